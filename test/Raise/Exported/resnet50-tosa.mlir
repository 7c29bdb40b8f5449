// A layer of ResNet-50, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.batch_norm_inference {{.*}} scale({{.*}}) bias({{.*}}) axes =

module {
  func.func @main(%arg0: tensor<1x8x4x4xf32>, %arg1: tensor<4x8x1x1xf32>, %arg2: tensor<4xf32>, %arg3: tensor<4xf32>, %arg4: tensor<4xf32>, %arg5: tensor<4xf32>) -> tensor<1x4x4x4xf32> {
    %0 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %1 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<4xf32>}> : () -> tensor<4xf32>
    %2 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %3 = tosa.const_shape  {values = dense<[1, 4, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %4 = tosa.const_shape  {values = dense<[4, 1, 1, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %5 = "tosa.const"() <{values = dense<9.99999974E-6> : tensor<1xf32>}> : () -> tensor<1xf32>
    %6 = "tosa.const"() <{values = dense<5.000000e-01> : tensor<1xf32>}> : () -> tensor<1xf32>
    %7 = tosa.transpose %arg0 {perms = array<i32: 0, 2, 3, 1>} : (tensor<1x8x4x4xf32>) -> tensor<1x4x4x8xf32>
    %8 = tosa.reshape %arg1, %4 : (tensor<4x8x1x1xf32>, !tosa.shape<4>) -> tensor<4x1x1x8xf32>
    %9 = tosa.conv2d %7, %8, %1, %0, %0 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x4x4x8xf32>, tensor<4x1x1x8xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x4xf32>
    %10 = tosa.transpose %9 {perms = array<i32: 0, 3, 1, 2>} : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
    %11 = tosa.add %arg5, %5 : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
    %12 = tosa.pow %11, %6 : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
    %13 = tosa.reciprocal %12 : (tensor<4xf32>) -> tensor<4xf32>
    %14 = tosa.reshape %arg4, %3 : (tensor<4xf32>, !tosa.shape<4>) -> tensor<1x4x1x1xf32>
    %15 = tosa.sub %10, %14 : (tensor<1x4x4x4xf32>, tensor<1x4x1x1xf32>) -> tensor<1x4x4x4xf32>
    %16 = tosa.reshape %13, %3 : (tensor<4xf32>, !tosa.shape<4>) -> tensor<1x4x1x1xf32>
    %17 = tosa.mul %15, %16, %2 : (tensor<1x4x4x4xf32>, tensor<1x4x1x1xf32>, tensor<1xi8>) -> tensor<1x4x4x4xf32>
    %18 = tosa.reshape %arg2, %3 : (tensor<4xf32>, !tosa.shape<4>) -> tensor<1x4x1x1xf32>
    %19 = tosa.mul %17, %18, %2 : (tensor<1x4x4x4xf32>, tensor<1x4x1x1xf32>, tensor<1xi8>) -> tensor<1x4x4x4xf32>
    %20 = tosa.reshape %arg3, %3 : (tensor<4xf32>, !tosa.shape<4>) -> tensor<1x4x1x1xf32>
    %21 = tosa.add %19, %20 : (tensor<1x4x4x4xf32>, tensor<1x4x1x1xf32>) -> tensor<1x4x4x4xf32>
    %22 = tosa.clamp %21 {max_val = 3.40282347E+38 : f32, min_val = 0.000000e+00 : f32} : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
    return %22 : tensor<1x4x4x4xf32>
  }
}
