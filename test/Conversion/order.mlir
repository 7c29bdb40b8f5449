// What must follow a wait stays behind it.
//
// RUN: norm-opt %s --loop-invariant-code-motion --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func @fence
// CHECK: scf.for
// CHECK: norm_kernel.wgmma_wait
// CHECK-NEXT: norm_kernel.opaque
// CHECK-NEXT: vector.store
func.func @fence(%sums: vector<2xf32>, %out: memref<?xf32>, %count: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %count step %c2 {
    norm_kernel.wgmma_wait 0
    %ready = norm_kernel.opaque %sums : vector<2xf32>
    %unused = norm_kernel.opaque %ready : vector<2xf32>
    vector.store %ready, %out[%i] : memref<?xf32>, vector<2xf32>
  }
  return
}
