// Llama's norm, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.rms_norm %arg0 axes = [2] epsilon = 9.9999999999999995E-7

module {
  func.func @main(%arg0: tensor<1x8x32xbf16>, %arg1: tensor<32xbf16>) -> tensor<1x8x32xbf16> {
    %0 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %1 = tosa.const_shape  {values = dense<[1, 1, 32]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %2 = "tosa.const"() <{values = dense<2.000000e+00> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %3 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %4 = "tosa.const"() <{values = dense<9.99999997E-7> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %5 = tosa.cast %arg0 : (tensor<1x8x32xbf16>) -> tensor<1x8x32xf32>
    %6 = tosa.pow %5, %2 : (tensor<1x8x32xf32>, tensor<1x1x1xf32>) -> tensor<1x8x32xf32>
    %7 = tosa.reduce_sum %6 {axis = 2 : i32} : (tensor<1x8x32xf32>) -> tensor<1x8x1xf32>
    %8 = tosa.mul %7, %3, %0 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x8x1xf32>
    %9 = tosa.add %8, %4 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>) -> tensor<1x8x1xf32>
    %10 = tosa.rsqrt %9 : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
    %11 = tosa.mul %5, %10, %0 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %12 = tosa.cast %11 : (tensor<1x8x32xf32>) -> tensor<1x8x32xbf16>
    %13 = tosa.reshape %arg1, %1 : (tensor<32xbf16>, !tosa.shape<3>) -> tensor<1x1x32xbf16>
    %14 = tosa.mul %13, %12, %0 : (tensor<1x1x32xbf16>, tensor<1x8x32xbf16>, tensor<1xi8>) -> tensor<1x8x32xbf16>
    return %14 : tensor<1x8x32xbf16>
  }
}
