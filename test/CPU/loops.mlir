// RUN: norm-opt %s --norm-host-declare-entries --norm-fuse --norm-host-emit-loops | FileCheck %s
// RUN: not norm-opt %s --norm-host-emit-loops=vector-bits=100 2>&1 | FileCheck %s --check-prefix=BITS
// BITS: vector-bits must be 128, 256 or 512, but is 100

// A row goes through both its sweeps in one launch, and the second layer shares
// the tasks of the first.
// CHECK-LABEL: func @rows(
// CHECK:       norm_host.parallel [@[[SUMS:[^,]*]], @[[SCALE:[^,]*]]] groups %c100
// CHECK:       norm_host.parallel [@[[SUMS]], @[[SCALE]]] groups %c100
// CHECK-NOT:   norm.generic
!x = tensor<100x768xf32>
func.func @rows(%x: !x, %other: !x) -> (!x, !x) {
  %a:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<100xf32>)
  %b:2 = norm.rms_norm %other axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<100xf32>)
  return %a#0, %b#0 : !x, !x
}

// Groups of 3 channels still fill the vectors, from tables per channel.
// CHECK-LABEL: func @groups(
// CHECK:       memref.alloc() : memref<2x32x3xf32>
// CHECK:       norm_host.parallel [@[[COLUMNS:[^,]*]], @{{[^,]*}}, @{{[^,]*}}, @[[APPLY:[^,]*]]] groups %c2
!image = tensor<2x400x96xbf16>
func.func @groups(%x: !image) -> !image {
  %y:3 = norm.group_norm %x groups = 32 channel_axis = 2 epsilon = 1.0e-5
      : (!image) -> (!image, tensor<2x32xf32>, tensor<2x32xf32>)
  return %y#0 : !image
}

// CHECK:      llvm.func internal @[[COLUMNS]](
// CHECK:      llvm.load {{.*}} -> vector<16xi16>
// CHECK:      llvm.func internal @[[APPLY]](
// CHECK:      llvm.store {{.*}} : vector<16xi16>
