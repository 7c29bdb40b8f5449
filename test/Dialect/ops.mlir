// Every form of every op survives as custom text, generic text and bytecode.
// RUN: norm-opt %s | norm-opt | FileCheck %s
// RUN: norm-opt %s --mlir-print-op-generic | norm-opt | FileCheck %s
// RUN: norm-opt %s --emit-bytecode | norm-opt | FileCheck %s

!x = tensor<?x8xbf16>
!w = tensor<8xf32>
!s = tensor<?xf32>

// CHECK-LABEL: @layer_norm
func.func @layer_norm(%x: !x, %w: !w, %d: tensor<2x0x4xf64>) {
  // CHECK-NEXT: norm.layer_norm %arg0 axes = [1] epsilon = 0.000000e+00 : (tensor<?x8xbf16>) -> (tensor<?x8xbf16>, tensor<?xf32>, tensor<?xf32>)
  %0:3 = norm.layer_norm %x axes = [1] epsilon = 0.0 : (!x) -> (!x, !s, !s)
  // CHECK-NEXT: norm.layer_norm %arg0 scale(%arg1) axes = [1] epsilon = 1.000000e-05 :
  %1:3 = norm.layer_norm %x scale(%w) axes = [1] epsilon = 1.0e-5 : (!x, !w) -> (!x, !s, !s)
  // CHECK-NEXT: norm.layer_norm %arg0 bias(%arg1) axes
  %2:3 = norm.layer_norm %x bias(%w) axes = [1] epsilon = 1.0e-5 : (!x, !w) -> (!x, !s, !s)
  // CHECK-NEXT: norm.layer_norm %arg0 scale(%arg1) bias(%arg1) {{.*}} -> (tensor<3x?xf16>, tensor<?xf32>, tensor<?xf32>, tensor<?xf32>)
  %3:4 = norm.layer_norm %x scale(%w) bias(%w) axes = [1] epsilon = 1.0e-5
      : (!x, !w, !w) -> (tensor<3x?xf16>, !s, !s, !s)
  // CHECK-NEXT: norm.layer_norm %arg2 axes = [0, 1, 2] {{.*}} tensor<f64>, tensor<f64>)
  %4:3 = norm.layer_norm %d axes = [0, 1, 2] epsilon = 1.0e-5
      : (tensor<2x0x4xf64>) -> (tensor<2x0x4xf64>, tensor<f64>, tensor<f64>)
  return
}

// CHECK-LABEL: @rms_norm
func.func @rms_norm(%x: !x, %w: !w) {
  // CHECK-NEXT: norm.rms_norm %arg0 axes = [0] epsilon = 5.000000e-01 :
  %0:2 = norm.rms_norm %x axes = [0] epsilon = 0.5 : (!x) -> (!x, !w)
  // CHECK-NEXT: norm.rms_norm %arg0 scale(%arg1) axes = [1] epsilon = 5.000000e-01 {note = "kept"} :
  %1:2 = norm.rms_norm %x scale(%w) axes = [1] epsilon = 0.5 {note = "kept"} : (!x, !w) -> (!x, !s)
  return
}

// CHECK-LABEL: @group_norm
func.func @group_norm(%x: !x, %w: !w) {
  // CHECK-NEXT: norm.group_norm %arg0 groups = 8 channel_axis = 1 epsilon = 5.000000e-01 :
  %0:3 = norm.group_norm %x groups = 8 channel_axis = 1 epsilon = 0.5
      : (!x) -> (!x, tensor<?x8xf32>, tensor<?x?xf32>)
  // CHECK-NEXT: norm.group_norm %arg0 scale(%arg1) bias(%arg1) groups = 2
  %1:3 = norm.group_norm %x scale(%w) bias(%w) groups = 2 channel_axis = 1 epsilon = 0.5
      : (!x, !w, !w) -> (!x, tensor<?x2xf32>, tensor<?x2xf32>)
  return
}

// CHECK-LABEL: @batch_norm
func.func @batch_norm(%x: !x, %w: !w, %v: !w, %f: f32, %t: tensor<f16>) {
  // CHECK-NEXT: norm.batch_norm %arg0 axes = [0] epsilon = 5.000000e-01 :
  %0:3 = norm.batch_norm %x axes = [0] epsilon = 0.5 : (!x) -> (!x, !w, !w)
  // CHECK-NEXT: norm.batch_norm %arg0 scale(%arg1) bias(%arg2) running(%arg1, %arg2) axes = [0] epsilon = 5.000000e-01 momentum = 1.000000e-01 unbiased :
  %1:5 = norm.batch_norm %x scale(%w) bias(%v) running(%w, %v) axes = [0] epsilon = 0.5
      momentum = 0.1 unbiased : (!x, !w, !w, !w, !w) -> (!x, !w, !w, !w, !w)
  // CHECK-NEXT: running(%arg1, %arg2) axes = [0] epsilon = 5.000000e-01 momentum(%arg3) :
  %2:5 = norm.batch_norm %x running(%w, %v) axes = [0] epsilon = 0.5 momentum(%f)
      : (!x, !w, !w, f32) -> (!x, !w, !w, !w, !w)
  // CHECK-NEXT: momentum(%arg4) unbiased : ({{.*}}, tensor<f16>)
  %3:5 = norm.batch_norm %x running(%w, %v) axes = [0] epsilon = 0.5 momentum(%t) unbiased
      : (!x, !w, !w, tensor<f16>) -> (!x, !w, !w, !w, !w)
  // CHECK-NEXT: norm.batch_norm_inference %arg0 mean(%arg1) variance(%arg2) axes = [0] epsilon = 5.000000e-01 :
  %4 = norm.batch_norm_inference %x mean(%w) variance(%v) axes = [0] epsilon = 0.5 : (!x, !w, !w) -> !x
  // CHECK-NEXT: mean(%arg1) variance(%arg2) scale(%arg2) bias(%arg1) axes
  %5 = norm.batch_norm_inference %x mean(%w) variance(%v) scale(%v) bias(%w) axes = [0] epsilon = 0.5
      : (!x, !w, !w, !w, !w) -> !x
  return
}

// CHECK-LABEL: @lrn
func.func @lrn(%x: !x) {
  // CHECK-NEXT: norm.lrn %arg0 axis = 1 window = [2, 0] alpha = 2.000000e-05 beta = 7.500000e-01 k = 1.000000e+00 :
  %0:2 = norm.lrn %x axis = 1 window = [2, 0] alpha = 2.0e-5 beta = 0.75 k = 1.0
      : (!x) -> (!x, tensor<?x8xf32>)
  return
}

// CHECK-LABEL: @generic
func.func @generic(%x: !x, %w: tensor<8x4x1xbf16>, %f: f32, %rows: index) {
  // CHECK-NEXT: norm.generic domain = [%arg3, 4, 8] ins(%arg0, %arg1, %arg2) input_maps = [#{{.*}}, #{{.*}}, #{{.*}}] result_maps = [#{{.*}}, #{{.*}}] attributes {note} {
  %0:2 = norm.generic domain = [%rows, 4, 8] ins(%x, %w, %f)
      input_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n, 0)>,
                    affine_map<(m, n, k) -> ()>]
      result_maps = [affine_map<(m, n, k) -> (m)>, affine_map<(m, n, k) -> (n, m)>]
      attributes {note} {
  // CHECK-NEXT: ^bb0(%[[A:.*]]: bf16, %[[B:.*]]: bf16, %{{.*}}: f32):
  ^bb0(%a: bf16, %b: bf16, %c: f32):
    // CHECK-NEXT: %[[DOT:.*]] = norm.dot %[[A]], %[[B]] over [2] : bf16 -> f32
    %dot = norm.dot %a, %b over [2] : bf16 -> f32
    // CHECK-NEXT: norm.moments %[[DOT]] over [1] : f32
    %mean, %variance = norm.moments %dot over [1] : f32
    // CHECK-NEXT: norm.window_sum %[[DOT]] along [0, 1] before 1 after 2 : f32
    %window = norm.window_sum %dot along [0, 1] before 1 after 2 : f32
    // CHECK-NEXT: %[[SUM:.*]] = norm.sum %{{.*}} over [1] : f32
    %sum = norm.sum %window over [1] : f32
    // CHECK-NEXT: norm.count [] : f64
    %count = norm.count [] : f64
    // CHECK-NEXT: %[[INDEX:.*]] = norm.index [1, 0]
    %index = norm.index [1, 0]
    // CHECK-NEXT: norm.yield %[[SUM]], %[[INDEX]] : f32, index
    norm.yield %sum, %index : f32, index
  // CHECK-NEXT: } : (tensor<?x8xbf16>, tensor<8x4x1xbf16>, f32) -> (tensor<?xf32>, tensor<4x?xindex>)
  } : (!x, tensor<8x4x1xbf16>, f32) -> (!s, tensor<4x?xindex>)

  // CHECK-NEXT: norm.generic domain = [] ins() input_maps = [] result_maps = [] {
  norm.generic domain = [] ins() input_maps = [] result_maps = [] {
    norm.yield
  } : () -> ()
  return
}

// A parameter that has its default value is not printed.
// CHECK-LABEL: @schedules
// CHECK-SAME: #norm.row<lanes = 8, vectors = 3, threads = 32>
// CHECK-SAME: #norm.row<lanes = 4, vectors = 2, threads = 256, blocks = 2, preload = true, reverse = true>
// CHECK-SAME: #norm.slab<lanes = 4, vectors = 2, threads = 5, rows = 7, blocks = 4, preload = true>
// CHECK-SAME: #norm.stream<lanes = 1, vectors = 4, threads = 8, rows = 4, blocks = 2, columns = true>
// CHECK-SAME: #norm.split<lanes = 2, vectors = 1, threads = 64, rows = 2, parts = 9, columns = true>
// CHECK-SAME: #norm.pointwise<lanes = 8, vectors = 1, threads = 128, columns = true>
func.func private @schedules() attributes {all = [
  #norm.row<threads = 32, lanes = 8, vectors = 3, rows = 1, preload = false>,
  #norm.row<lanes = 4, vectors = 2, threads = 256, blocks = 2, preload = true, reverse = true>,
  #norm.slab<lanes = 4, vectors = 2, threads = 5, rows = 7, blocks = 4, preload = true>,
  #norm.stream<lanes = 1, vectors = 4, threads = 8, rows = 4, blocks = 2, columns = true>,
  #norm.split<lanes = 2, vectors = 1, threads = 64, rows = 2, parts = 9, columns = true>,
  #norm.pointwise<lanes = 8, vectors = 1, threads = 128, columns = true>]}

// CHECK-LABEL: @attributes
// CHECK-SAME: {norm.inplace = 0 : i64}
// CHECK-SAME: {norm.alignment = 4 : i64, norm.strides = array<i64: 2>}
func.func @attributes(%x: !x {norm.inplace = 0},
                      %w: !w {norm.strides = array<i64: 2>, norm.alignment = 4}) -> !x {
  // CHECK-NEXT: {norm.schedule = #norm.row<lanes = 8, vectors = 1, threads = 1, rows = 32>}
  %0:2 = norm.rms_norm %x scale(%w) axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 8, vectors = 1, threads = 1, rows = 32>}
      : (!x, !w) -> (!x, !s)
  return %0#0 : !x
}
