// RUN: norm-opt %s --norm-fuse --norm-split-sums --norm-select-schedule | FileCheck %s
// RUN: norm-opt %s --norm-fuse --norm-split-sums=remarks -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK
// RUN: not norm-opt %s --norm-fuse --norm-select-schedule 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SKIPPED

// REMARK: remark: its schedule cannot carry the sums along other axes
// SKIPPED: error: {{.*}} it has sums along other axes; run --norm-split-sums first

// CHECK-LABEL: @rows
// CHECK: norm.generic {{.*}} #norm.sweep<lanes = 8,
// CHECK-NOT: norm.generic
!x = tensor<?x768xbf16>
!p = tensor<768xbf16>
!s = tensor<?xf32>
func.func @rows(%dy: !x, %x: !x, %m: !s, %r: !s, %g: !p) -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// CHECK-LABEL: @frozen_parameters
// CHECK: norm.generic {{.*}} #norm.row<
// CHECK-NOT: norm.generic
func.func @frozen_parameters(%dy: !x, %x: !x, %m: !s, %r: !s, %g: !p) -> !x {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0 : !x
}

// CHECK-LABEL: @channels_last
// CHECK: norm.generic {{.*}} columns = true
// CHECK-NOT: norm.generic
!nhwc = tensor<?x?x768xbf16>
!groups = tensor<?x32xf32>
func.func @channels_last(%dy: !nhwc, %x: !nhwc, %m: !groups, %r: !groups) -> (!nhwc, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) groups = 32 channel_axis = 2
      : (!nhwc, !nhwc, !groups, !groups) -> (!nhwc, !p, !p)
  return %d#0, %d#1, %d#2 : !nhwc, !p, !p
}

// Some widths carry the sums, so the others have them as a pass of the same op.
// CHECK-LABEL: @dynamic_width
// CHECK: #norm.sweep<{{.*}}#norm.passes<
// CHECK-NOT: norm.generic
!any = tensor<?x?xf32>
func.func @dynamic_width(%dy: !any, %x: !any, %r: !s) -> (!any, !s) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) axes = [1] : (!any, !any, !s) -> (!any, !s)
  return %d#0, %d#1 : !any, !s
}

// The parameters come first, so that dx may overwrite dy.
// CHECK-LABEL: @too_wide
// CHECK: norm.generic
// CHECK-NOT: over [1]
// CHECK: norm.sum {{.*}} over [0]
// CHECK: norm.generic
// CHECK-NOT: over [0]
// CHECK: return
!wide = tensor<?x40000xf32>
func.func @too_wide(%dy: !wide, %x: !wide, %r: !s) -> (!wide, tensor<40000xf32>) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) axes = [1] : (!wide, !wide, !s) -> (!wide, tensor<40000xf32>)
  return %d#0, %d#1 : !wide, tensor<40000xf32>
}

// A sum that depends on the statistics reads what the op has written.
// CHECK-LABEL: @sum_of_a_result
// CHECK: %[[CENTRED:.*]] = norm.generic
// CHECK: norm.moments
// CHECK: norm.generic {{.*}} ins(%[[CENTRED]])
// CHECK-NEXT: ^bb0
// CHECK-NEXT: norm.sum
#both = affine_map<(m, n) -> (m, n)>
func.func @sum_of_a_result(%x: !any, %rows: index, %width: index) -> (!any, !s) {
  %r:2 = norm.generic domain = [%rows, %width] ins(%x) input_maps = [#both]
      result_maps = [#both, affine_map<(m, n) -> (n)>] {
  ^bb0(%element: f32):
    %mean, %variance = norm.moments %element over [1] : f32
    %centred = arith.subf %element, %mean : f32
    %sum = norm.sum %centred over [0] : f32
    norm.yield %centred, %sum : f32, f32
  } : (!any) -> (!any, !s)
  return %r#0, %r#1 : !any, !s
}

// CHECK-LABEL: @one_row
// CHECK: norm.generic
// CHECK-NOT: {{over \[0\]|norm.generic}}
// CHECK: return
!row = tensor<1x768xbf16>
func.func @one_row(%dy: !row, %x: !row, %r: tensor<1xf32>) -> (!row, !p) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) axes = [1] : (!row, !row, tensor<1xf32>) -> (!row, !p)
  return %d#0, %d#1 : !row, !p
}
