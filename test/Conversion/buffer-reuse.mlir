// A result takes over the buffer of a temporary that nothing else reads.
// RUN: norm-opt %s --norm-to-gpu | FileCheck %s

!m = tensor<16x16xf32>
!v = tensor<16xf32>

// CHECK-LABEL: func.func @reused
// CHECK: %[[PRODUCT:.*]] = memref.alloc() : memref<16x16xf32>
// CHECK-NOT: memref.alloc() : memref<16x16xf32>
// CHECK: gpu.launch_func
// CHECK: bufferization.to_tensor %[[PRODUCT]]
func.func @reused(%x: !m) -> !m {
  %zero = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%x, %x : !m, !m) outs(%zero : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0 : !m
}

// CHECK-LABEL: func.func @product_is_returned
// CHECK-COUNT-2: memref.alloc() : memref<16x16xf32>
func.func @product_is_returned(%x: !m) -> (!m, !m) {
  %zero = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%x, %x : !m, !m) outs(%zero : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0, %product : !m, !m
}

// The product would overwrite the residual.
// CHECK-LABEL: func.func @result_is_in_place
// CHECK-COUNT-2: memref.alloc() : memref<16x16xf32>
func.func @result_is_in_place(%x: !m, %residual: !m {norm.inplace = 0}) -> !m {
  %zero = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%x, %x : !m, !m) outs(%zero : !m) -> !m
  %sum = arith.addf %product, %residual : !m
  %y:2 = norm.rms_norm %sum axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0 : !m
}

// A window reads its neighbours' elements.
// CHECK-LABEL: func.func @window
// CHECK-COUNT-2: memref.alloc() : memref<16x16xf32>
func.func @window(%x: !m) -> !m {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %z:2 = norm.lrn %y#0 axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0
      : (!m) -> (!m, !m)
  return %z#0 : !m
}

// Each round of the loop reads the same temporary.
// CHECK-LABEL: func.func @loop
// CHECK: memref.alloc() : memref<16x16xf32>
// CHECK: scf.for
// CHECK: memref.alloc() : memref<16x16xf32>
func.func @loop(%x: !m, %start: index, %end: index, %step: index) -> !m {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %last = scf.for %i = %start to %end step %step iter_args(%unused = %x) -> !m {
    %z:2 = norm.rms_norm %y#0 axes = [0] epsilon = 0.5 : (!m) -> (!m, !v)
    scf.yield %z#0 : !m
  }
  return %last : !m
}
