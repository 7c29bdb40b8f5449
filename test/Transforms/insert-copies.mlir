// RUN: norm-opt %s --norm-fuse=whole-functions --norm-insert-copies \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic

!m = tensor<8x8xf32>
!v = tensor<8xf32>

// CHECK-LABEL: @collapse_with_gaps
// CHECK-NEXT: %[[SLICE:.*]] = tensor.extract_slice
// CHECK-NEXT: %[[COPY:.*]] = norm.generic domain = [8, 2, 4] ins(%[[SLICE]])
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape %[[COPY]]
// CHECK-NEXT: norm.generic {{.*}} ins(%[[FLAT]])
func.func @collapse_with_gaps(%x: tensor<8x2x6xf32>) -> !m {
  %slice = tensor.extract_slice %x[0, 0, 0] [8, 2, 4] [1, 1, 1] : tensor<8x2x6xf32> to tensor<8x2x4xf32>
  %flat = tensor.collapse_shape %slice [[0], [1, 2]] : tensor<8x2x4xf32> into !m
  %y:2 = norm.rms_norm %flat axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0 : !m
}

// CHECK-LABEL: @collapse_without_gaps
// CHECK: norm.generic
func.func @collapse_without_gaps(%x: tensor<8x6x4xf32>) -> !m {
  %slice = tensor.extract_slice %x[0, 2, 0] [8, 2, 4] [1, 1, 1] : tensor<8x6x4xf32> to tensor<8x2x4xf32>
  %flat = tensor.collapse_shape %slice [[0], [1, 2]] : tensor<8x2x4xf32> into !m
  %y:2 = norm.rms_norm %flat axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0 : !m
}

// CHECK-LABEL: @writer_is_last_reader
// CHECK-NEXT: norm.generic {{.*}} ins(%arg0, %arg1, %arg2)
func.func @writer_is_last_reader(%x: !m {norm.inplace = 0}, %m: !v {norm.inplace = 1},
                                 %v: !v {norm.inplace = 2}) -> (!m, !v, !v) {
  %y:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 0.5 momentum = 0.1
      : (!m, !v, !v) -> (!m, !v, !v, !v, !v)
  return %y#0, %y#3, %y#4 : !m, !v, !v
}

// CHECK-LABEL: @neighbours_read_it
// CHECK-NEXT: %[[COPY:.*]] = norm.generic {{.*}} ins(%arg0)
// CHECK: norm.generic {{.*}} ins(%[[COPY]])
func.func @neighbours_read_it(%x: !m {norm.inplace = 0}) -> !m {
  %y:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0 : (!m) -> (!m, !m)
  return %y#0 : !m
}

// CHECK-LABEL: @transposed
// CHECK-NEXT: %[[COPY:.*]] = norm.generic {{.*}} ins(%arg0)
// CHECK: norm.generic {{.*}} ins(%[[COPY]])
func.func @transposed(%x: !m {norm.inplace = 0}) -> !m {
  %y = linalg.transpose ins(%x : !m) outs(%x : !m) permutation = [1, 0]
  return %y : !m
}

// Every thread of a channel reads the old mean, as its bias.
// CHECK-LABEL: @group_reads_it
// CHECK-NEXT: %[[COPY:.*]] = norm.generic domain = [8] ins(%arg1)
// CHECK: norm.generic {{.*}} ins(%arg0, %[[COPY]])
func.func @group_reads_it(%x: !m, %m: !v {norm.inplace = 1}) -> (!m, !v) {
  %y:5 = norm.batch_norm %x bias(%m) running(%m, %m) axes = [0] epsilon = 0.5 momentum = 0.1
      : (!m, !v, !v, !v) -> (!m, !v, !v, !v, !v)
  return %y#0, %y#3 : !m, !v
}

// The kernel that finishes the sum of dx runs after the scale's gradient is written.
// CHECK-LABEL: @final_sum_reads_it
// CHECK-NEXT: %[[COPY:.*]] = norm.generic domain = [8] ins(%arg2)
// CHECK: norm.generic {{.*}}%[[COPY]]
func.func @final_sum_reads_it(%dy: !m, %x: !m, %total: !v {norm.inplace = 1}, %s: !v) -> (!m, !v, !v) {
  %d:3 = norm.batch_norm_grad %dy, %x mean(%s) rstd(%s) axes = [0] : (!m, !m, !v, !v) -> (!m, !v, !v)
  %sum = linalg.reduce { arith.addf } ins(%d#0 : !m) outs(%total : !v) dimensions = [0]
  return %d#0, %d#1, %sum : !m, !v, !v
}

// CHECK-LABEL: @read_later
// CHECK-NEXT: %[[COPY:.*]] = norm.generic {{.*}} ins(%arg0)
// CHECK: norm.generic {{.*}} ins(%[[COPY]])
// CHECK: norm.generic {{.*}} ins(%[[COPY]])
func.func @read_later(%x: !m {norm.inplace = 0}) -> (!m, !m) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %z:2 = norm.rms_norm %x axes = [0] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0, %z#0 : !m, !m
}
