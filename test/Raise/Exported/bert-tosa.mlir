// BERT's output block, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.layer_norm {{.*}} scale({{.*}}) bias({{.*}}) axes = [2]

module {
  func.func @main(%arg0: tensor<1x8x32xf32>, %arg1: tensor<1x8x32xf32>, %arg2: tensor<32x32xf32>, %arg3: tensor<32xf32>, %arg4: tensor<32xf32>, %arg5: tensor<32xf32>) -> tensor<1x8x32xf32> {
    %0 = tosa.const_shape  {values = dense<[8, 32]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %1 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %2 = tosa.const_shape  {values = dense<[1, 8, 32]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %3 = tosa.const_shape  {values = dense<[1, 32, 32]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %4 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %5 = tosa.const_shape  {values = dense<[1, 32]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %6 = tosa.const_shape  {values = dense<[1, 1, 32]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %7 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf64>}> : () -> tensor<1x1x1xf64>
    %8 = "tosa.const"() <{values = dense<3.125000e-02> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %9 = "tosa.const"() <{values = dense<9.99999996E-13> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %10 = tosa.transpose %arg2 {perms = array<i32: 1, 0>} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %11 = tosa.reshape %10, %3 : (tensor<32x32xf32>, !tosa.shape<3>) -> tensor<1x32x32xf32>
    %12 = tosa.matmul %arg0, %11, %1, %1 : (tensor<1x8x32xf32>, tensor<1x32x32xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x32xf32>
    %13 = tosa.reshape %12, %0 : (tensor<1x8x32xf32>, !tosa.shape<2>) -> tensor<8x32xf32>
    %14 = tosa.reshape %arg3, %5 : (tensor<32xf32>, !tosa.shape<2>) -> tensor<1x32xf32>
    %15 = tosa.add %13, %14 : (tensor<8x32xf32>, tensor<1x32xf32>) -> tensor<8x32xf32>
    %16 = tosa.reshape %15, %2 : (tensor<8x32xf32>, !tosa.shape<3>) -> tensor<1x8x32xf32>
    %17 = tosa.add %16, %arg1 : (tensor<1x8x32xf32>, tensor<1x8x32xf32>) -> tensor<1x8x32xf32>
    %18 = tosa.cast %17 : (tensor<1x8x32xf32>) -> tensor<1x8x32xf64>
    %19 = tosa.reduce_sum %18 {axis = 2 : i32} : (tensor<1x8x32xf64>) -> tensor<1x8x1xf64>
    %20 = tosa.mul %19, %7, %4 : (tensor<1x8x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x8x1xf64>
    %21 = tosa.sub %18, %20 : (tensor<1x8x32xf64>, tensor<1x8x1xf64>) -> tensor<1x8x32xf64>
    %22 = tosa.mul %21, %21, %4 : (tensor<1x8x32xf64>, tensor<1x8x32xf64>, tensor<1xi8>) -> tensor<1x8x32xf64>
    %23 = tosa.reduce_sum %22 {axis = 2 : i32} : (tensor<1x8x32xf64>) -> tensor<1x8x1xf64>
    %24 = tosa.mul %23, %7, %4 : (tensor<1x8x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x8x1xf64>
    %25 = tosa.cast %24 : (tensor<1x8x1xf64>) -> tensor<1x8x1xf32>
    %26 = tosa.reduce_sum %17 {axis = 2 : i32} : (tensor<1x8x32xf32>) -> tensor<1x8x1xf32>
    %27 = tosa.mul %26, %8, %4 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x8x1xf32>
    %28 = tosa.add %25, %9 : (tensor<1x8x1xf32>, tensor<1x1x1xf32>) -> tensor<1x8x1xf32>
    %29 = tosa.rsqrt %28 : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
    %30 = tosa.sub %17, %27 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>) -> tensor<1x8x32xf32>
    %31 = tosa.mul %30, %29, %4 : (tensor<1x8x32xf32>, tensor<1x8x1xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %32 = tosa.reshape %arg4, %6 : (tensor<32xf32>, !tosa.shape<3>) -> tensor<1x1x32xf32>
    %33 = tosa.mul %31, %32, %4 : (tensor<1x8x32xf32>, tensor<1x1x32xf32>, tensor<1xi8>) -> tensor<1x8x32xf32>
    %34 = tosa.reshape %arg5, %6 : (tensor<32xf32>, !tosa.shape<3>) -> tensor<1x1x32xf32>
    %35 = tosa.add %33, %34 : (tensor<1x8x32xf32>, tensor<1x1x32xf32>) -> tensor<1x8x32xf32>
    return %35 : tensor<1x8x32xf32>
  }
}
