// The last norm of ViT, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.layer_norm {{.*}} scale({{.*}}) bias({{.*}}) axes = [2]

module {
  func.func @main(%arg0: tensor<1x8x32xf32>, %arg1: tensor<32xf32>, %arg2: tensor<32xf32>) -> tensor<1x8x32xf32> {
    %0 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %1 = tosa.const_shape  {values = dense<[1, 1, 32]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %2 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf64>}> : () -> tensor<1x1x1xf64>
    %3 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %4 = "tosa.const"() <{values = dense<9.99999996E-13> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %5 = tosa.cast %arg0 : (tensor<1x8x32xf32>) -> tensor<1x8x32xf64>
    %6 = tosa.reduce_sum %5 {axis = 2 : i32} : (tensor<1x8x32xf64>) -> tensor<1x8x1xf64>
    %7 = tosa.mul %6, %2, %0 : (tensor<1x8x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x8x1xf64>
    %8 = tosa.sub %5, %7 : (tensor<1x8x32xf64>, tensor<1x8x1xf64>) -> tensor<1x8x32xf64>
    %9 = tosa.mul %8, %8, %0 : (tensor<1x8x32xf64>, tensor<1x8x32xf64>, tensor<1xi8>) -> tensor<1x8x32xf64>
    %10 = tosa.reduce_sum %9 {axis = 2 : i32} : (tensor<1x8x32xf64>) -> tensor<1x8x1xf64>
    %11 = tosa.mul %10, %2, %0 : (tensor<1x8x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x8x1xf64>
    %12 = tosa.cast %11 : (tensor<1x8x1xf64>) -> tensor<1x8x1xf32>
    %13 = tosa.reduce_sum %arg0 {axis = 2 : i32} : (tensor<1x8x32xf32>) -> tensor<1x8x1xf32>
    %14 = tosa.mul %13, %3, %0 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x8x1xf32>
    %15 = tosa.add %12, %4 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>) -> tensor<1x8x1xf32>
    %16 = tosa.rsqrt %15 : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
    %17 = tosa.sub %arg0, %14 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>) -> tensor<1x8x32xf32>
    %18 = tosa.mul %17, %16, %0 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %19 = tosa.reshape %arg1, %1 : (tensor<32xf32>, !tosa.shape<3>) -> tensor<1x1x32xf32>
    %20 = tosa.mul %18, %19, %0 : (tensor<1x8x32xf32>, tensor<1x1x32xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %21 = tosa.reshape %arg2, %1 : (tensor<32xf32>, !tosa.shape<3>) -> tensor<1x1x32xf32>
    %22 = tosa.add %20, %21 : (tensor<1x8x32xf32>, tensor<1x1x32xf32>) -> tensor<1x8x32xf32>
    return %22 : tensor<1x8x32xf32>
  }
}
