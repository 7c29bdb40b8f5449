// A function with a product, a plain and a cooperative kernel, a constant and a
// copy gives the same bits when repeated, captured in a graph, and called from
// other threads and contexts.

// REQUIRES: cc, cuda-toolkit
// RUN: mkdir -p %t
// RUN: norm-compile %s -o %t/libf.so --target=%if sm_90 %{sm_90a%} %else %{sm_80%}
// RUN: %cc -O1 -Wall -Werror %S/Inputs/same-bits.c -I%t %t/libf.so %cuda_driver \
// RUN:   -lpthread -lm -o %t/test
// RUN: %if gpu %{ %t/test | tee %t/log | FileCheck %s %}

// On a later GPU, this runs from PTX.
// RUN: norm-compile %s -o %t/libf.so --target=sm_80
// RUN: %if gpu %{ %t/test | FileCheck %s %}

// CHECK: repeated
// CHECK-NEXT: captured
// CHECK-NEXT: grid{{.*}} us
// CHECK: cuBLASLt matmul: {{.*}} us
// CHECK: memcpy: {{.*}} us
// CHECK-NEXT: two streams
// CHECK-NEXT: no current context
// CHECK-NEXT: two contexts
// CHECK-NEXT: first call captured

func.func @f(%x: tensor<?x256xf32>) -> (tensor<?x256xf32>, tensor<?x256xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x256xf32>
  %square = tensor.extract_slice %x[0, 0] [256, 256] [1, 1]
      : tensor<?x256xf32> to tensor<256x256xf32>
  %weight, %saved:2 = norm.batch_norm %square axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.grid<lanes = 4, vectors = 1, threads = 16, rows = 4, parts = 16,
                                  units = 2, kept = 1, stashed = 1, columns = true>}
      : (tensor<256x256xf32>) -> (tensor<256x256xf32>, tensor<256xf32>, tensor<256xf32>)
  %empty = tensor.empty(%rows) : tensor<?x256xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x256xf32>)
      -> tensor<?x256xf32>
  %product = linalg.matmul ins(%x, %weight : tensor<?x256xf32>, tensor<256x256xf32>)
      outs(%zeros : tensor<?x256xf32>) -> tensor<?x256xf32>

  %four = arith.constant dense<[0.0, 2.0, 4.0, 6.0]> : tensor<4xf32>
  %room = tensor.empty() : tensor<64x4xf32>
  %many = linalg.broadcast ins(%four : tensor<4xf32>) outs(%room : tensor<64x4xf32>)
      dimensions = [0]
  %bias = tensor.collapse_shape %many [[0, 1]] : tensor<64x4xf32> into tensor<256xf32>
  %y, %mean, %rstd = norm.layer_norm %product bias(%bias) axes = [1] epsilon = 1.0e-5
      : (tensor<?x256xf32>, tensor<256xf32>)
      -> (tensor<?x256xf32>, tensor<?xf32>, tensor<?xf32>)
  return %y, %y : tensor<?x256xf32>, tensor<?x256xf32>
}
