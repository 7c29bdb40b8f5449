// The start of GPT-2's MLP, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.layer_norm {{.*}} scale({{.*}}) bias({{.*}}) axes = [2]

module {
  func.func @main(%arg0: tensor<1x8x32xf32>, %arg1: tensor<32xf32>, %arg2: tensor<32xf32>, %arg3: tensor<32x128xf32>, %arg4: tensor<128xf32>) -> tensor<1x8x128xf32> {
    %0 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %1 = tosa.const_shape  {values = dense<[1, 1, 32]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %2 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %3 = tosa.const_shape  {values = dense<[1, 32, 128]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %4 = tosa.const_shape  {values = dense<[8, 128]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %5 = tosa.const_shape  {values = dense<[1, 128]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %6 = tosa.const_shape  {values = dense<[1, 8, 128]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %7 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf64>}> : () -> tensor<1x1x1xf64>
    %8 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %9 = "tosa.const"() <{values = dense<9.99999974E-6> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %10 = tosa.cast %arg0 : (tensor<1x8x32xf32>) -> tensor<1x8x32xf64>
    %11 = tosa.reduce_sum %10 {axis = 2 : i32} : (tensor<1x8x32xf64>) -> tensor<1x8x1xf64>
    %12 = tosa.mul %11, %7, %0 : (tensor<1x8x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x8x1xf64>
    %13 = tosa.sub %10, %12 : (tensor<1x8x32xf64>, tensor<1x8x1xf64>) -> tensor<1x8x32xf64>
    %14 = tosa.mul %13, %13, %0 : (tensor<1x8x32xf64>, tensor<1x8x32xf64>, tensor<1xi8>) -> tensor<1x8x32xf64>
    %15 = tosa.reduce_sum %14 {axis = 2 : i32} : (tensor<1x8x32xf64>) -> tensor<1x8x1xf64>
    %16 = tosa.mul %15, %7, %0 : (tensor<1x8x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x8x1xf64>
    %17 = tosa.cast %16 : (tensor<1x8x1xf64>) -> tensor<1x8x1xf32>
    %18 = tosa.reduce_sum %arg0 {axis = 2 : i32} : (tensor<1x8x32xf32>) -> tensor<1x8x1xf32>
    %19 = tosa.mul %18, %8, %0 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x8x1xf32>
    %20 = tosa.add %17, %9 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>) -> tensor<1x8x1xf32>
    %21 = tosa.rsqrt %20 : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
    %22 = tosa.sub %arg0, %19 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>) -> tensor<1x8x32xf32>
    %23 = tosa.mul %22, %21, %0 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %24 = tosa.reshape %arg1, %1 : (tensor<32xf32>, !tosa.shape<3>) -> tensor<1x1x32xf32>
    %25 = tosa.mul %23, %24, %0 : (tensor<1x8x32xf32>, tensor<1x1x32xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %26 = tosa.reshape %arg2, %1 : (tensor<32xf32>, !tosa.shape<3>) -> tensor<1x1x32xf32>
    %27 = tosa.add %25, %26 : (tensor<1x8x32xf32>, tensor<1x1x32xf32>) -> tensor<1x8x32xf32>
    %28 = tosa.reshape %arg3, %3 : (tensor<32x128xf32>, !tosa.shape<3>) -> tensor<1x32x128xf32>
    %29 = tosa.matmul %27, %28, %2, %2 : (tensor<1x8x32xf32>, tensor<1x32x128xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x128xf32>
    %30 = tosa.reshape %29, %4 : (tensor<1x8x128xf32>, !tosa.shape<2>) -> tensor<8x128xf32>
    %31 = tosa.reshape %arg4, %5 : (tensor<128xf32>, !tosa.shape<2>) -> tensor<1x128xf32>
    %32 = tosa.add %30, %31 : (tensor<8x128xf32>, tensor<1x128xf32>) -> tensor<8x128xf32>
    %33 = tosa.reshape %32, %6 : (tensor<8x128xf32>, !tosa.shape<3>) -> tensor<1x8x128xf32>
    return %33 : tensor<1x8x128xf32>
  }
}
