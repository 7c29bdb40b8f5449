// AlexNet's LRN, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.lrn {{.*}} axis = 1 window = [2, 2] alpha = 2.000000e-05 beta = 7.5

module {
  func.func @main(%arg0: tensor<1x12x3x3xf32>) -> tensor<1x12x3x3xf32> {
    %0 = tosa.const_shape  {values = dense<[1, 12, 9]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %1 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %2 = tosa.const_shape  {values = dense<[1, 1, 12, 9]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %3 = tosa.const_shape  {values = dense<[0, 0, 0, 0, 2, 2, 0, 0]> : tensor<8xindex>} : () -> !tosa.shape<8>
    %4 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %5 = tosa.const_shape  {values = dense<[1, 12, 3, 3]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %6 = tosa.const_shape  {values = dense<[1, 16, 9, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %7 = "tosa.const"() <{values = dense<9.99999974E-5> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %8 = "tosa.const"() <{values = dense<2.000000e+00> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %9 = "tosa.const"() <{values = dense<7.500000e-01> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %10 = tosa.reshape %arg0, %0 : (tensor<1x12x3x3xf32>, !tosa.shape<3>) -> tensor<1x12x9xf32>
    %11 = tosa.mul %10, %10, %1 : (tensor<1x12x9xf32>, tensor<1x12x9xf32>, tensor<1xi8>) -> tensor<1x12x9xf32>
    %12 = tosa.reshape %11, %2 : (tensor<1x12x9xf32>, !tosa.shape<4>) -> tensor<1x1x12x9xf32>
    %13 = tosa.pad %12, %3, %4 : (tensor<1x1x12x9xf32>, !tosa.shape<8>, tensor<1xf32>) -> tensor<1x1x16x9xf32>
    %14 = tosa.reshape %13, %6 : (tensor<1x1x16x9xf32>, !tosa.shape<4>) -> tensor<1x16x9x1xf32>
    %15 = tosa.avg_pool2d %14, %4, %4 {acc_type = f32, kernel = array<i64: 5, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x16x9x1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x12x9x1xf32>
    %16 = tosa.reshape %15, %0 : (tensor<1x12x9x1xf32>, !tosa.shape<3>) -> tensor<1x12x9xf32>
    %17 = tosa.mul %16, %7, %1 : (tensor<1x12x9xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x12x9xf32>
    %18 = tosa.add %17, %8 : (tensor<1x12x9xf32>, tensor<1x1x1xf32>) -> tensor<1x12x9xf32>
    %19 = tosa.pow %18, %9 : (tensor<1x12x9xf32>, tensor<1x1x1xf32>) -> tensor<1x12x9xf32>
    %20 = tosa.reciprocal %19 : (tensor<1x12x9xf32>) -> tensor<1x12x9xf32>
    %21 = tosa.mul %10, %20, %1 : (tensor<1x12x9xf32>, tensor<1x12x9xf32>, tensor<1xi8>) -> tensor<1x12x9xf32>
    %22 = tosa.reshape %21, %5 : (tensor<1x12x9xf32>, !tosa.shape<4>) -> tensor<1x12x3x3xf32>
    return %22 : tensor<1x12x3x3xf32>
  }
}
