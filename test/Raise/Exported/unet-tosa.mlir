// A UNet's norm and SiLU, as torch-mlir 20261001 with PyTorch 2.10.0 exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check

// CHECK: norm.group_norm %arg0 scale(%arg1) bias(%arg2) groups = 4 channel_axis = 1

module {
  func.func @main(%arg0: tensor<1x32x3x3xf32>, %arg1: tensor<32xf32>, %arg2: tensor<32xf32>) -> tensor<1x32x3x3xf32> {
    %0 = "tosa.const"() <{values = dense<[[32, 8, 1, 1]]> : tensor<1x4xi32>}> : () -> tensor<1x4xi32>
    %1 = tosa.const_shape  {values = dense<[1, 4, 8, 9]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %2 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %3 = tosa.const_shape  {values = dense<[1, 4, 8, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %4 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %5 = tosa.const_shape  {values = dense<[1, 32, 1]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %6 = tosa.const_shape  {values = dense<[32, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %7 = tosa.const_shape  {values = dense<[1, 32]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %8 = tosa.const_shape  {values = dense<[1, 32, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %9 = "tosa.const"() <{values = dense<0.013888888888888888> : tensor<1x1x1x1xf64>}> : () -> tensor<1x1x1x1xf64>
    %10 = "tosa.const"() <{values = dense<0.013888889> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %11 = "tosa.const"() <{values = dense<9.99999997E-7> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %cst = arith.constant dense_resource<torch_tensor_1_32_torch.int64> : tensor<1x32xi64>
    %cst_0 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_1> : tensor<1x32xi64>
    %cst_1 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_2> : tensor<1x32xi64>
    %cst_2 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_3> : tensor<1x32xi64>
    %12 = "tosa.const"() <{values = dense<0> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
    %13 = "tosa.const"() <{values = dense<1> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
    %14 = "tosa.const"() <{values = dense<4> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
    %15 = "tosa.const"() <{values = dense<8> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
    %cst_3 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_4> : tensor<1x32xi64>
    %cst_4 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_5> : tensor<1x32xi64>
    %cst_5 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_6> : tensor<1x32xi64>
    %cst_6 = arith.constant dense_resource<torch_tensor_1_32_torch.int64_7> : tensor<1x32xi64>
    %16 = tosa.reshape %arg0, %1 : (tensor<1x32x3x3xf32>, !tosa.shape<4>) -> tensor<1x4x8x9xf32>
    %17 = tosa.cast %16 : (tensor<1x4x8x9xf32>) -> tensor<1x4x8x9xf64>
    %18 = tosa.reduce_sum %17 {axis = 2 : i32} : (tensor<1x4x8x9xf64>) -> tensor<1x4x1x9xf64>
    %19 = tosa.reduce_sum %18 {axis = 3 : i32} : (tensor<1x4x1x9xf64>) -> tensor<1x4x1x1xf64>
    %20 = tosa.mul %19, %9, %2 : (tensor<1x4x1x1xf64>, tensor<1x1x1x1xf64>, tensor<1xi8>) -> tensor<1x4x1x1xf64>
    %21 = tosa.sub %17, %20 : (tensor<1x4x8x9xf64>, tensor<1x4x1x1xf64>) -> tensor<1x4x8x9xf64>
    %22 = tosa.mul %21, %21, %2 : (tensor<1x4x8x9xf64>, tensor<1x4x8x9xf64>, tensor<1xi8>) -> tensor<1x4x8x9xf64>
    %23 = tosa.reduce_sum %22 {axis = 2 : i32} : (tensor<1x4x8x9xf64>) -> tensor<1x4x1x9xf64>
    %24 = tosa.reduce_sum %23 {axis = 3 : i32} : (tensor<1x4x1x9xf64>) -> tensor<1x4x1x1xf64>
    %25 = tosa.mul %24, %9, %2 : (tensor<1x4x1x1xf64>, tensor<1x1x1x1xf64>, tensor<1xi8>) -> tensor<1x4x1x1xf64>
    %26 = tosa.cast %25 : (tensor<1x4x1x1xf64>) -> tensor<1x4x1x1xf32>
    %27 = tosa.reduce_sum %16 {axis = 2 : i32} : (tensor<1x4x8x9xf32>) -> tensor<1x4x1x9xf32>
    %28 = tosa.reduce_sum %27 {axis = 3 : i32} : (tensor<1x4x1x9xf32>) -> tensor<1x4x1x1xf32>
    %29 = tosa.mul %28, %10, %2 : (tensor<1x4x1x1xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<1x4x1x1xf32>
    %30 = tosa.add %26, %11 : (tensor<1x4x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x4x1x1xf32>
    %31 = tosa.rsqrt %30 : (tensor<1x4x1x1xf32>) -> tensor<1x4x1x1xf32>
    %32 = tosa.reshape %arg1, %3 : (tensor<32xf32>, !tosa.shape<4>) -> tensor<1x4x8x1xf32>
    %33 = tosa.mul %31, %32, %2 : (tensor<1x4x1x1xf32>, tensor<1x4x8x1xf32>, tensor<1xi8>) -> tensor<1x4x8x1xf32>
    %34 = tosa.negate %29, %4, %4 : (tensor<1x4x1x1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x1x1xf32>
    %35 = tosa.mul %34, %33, %2 : (tensor<1x4x1x1xf32>, tensor<1x4x8x1xf32>, tensor<1xi8>) -> tensor<1x4x8x1xf32>
    %36 = tosa.reshape %arg2, %3 : (tensor<32xf32>, !tosa.shape<4>) -> tensor<1x4x8x1xf32>
    %37 = tosa.add %35, %36 : (tensor<1x4x8x1xf32>, tensor<1x4x8x1xf32>) -> tensor<1x4x8x1xf32>
    %38 = tosa.cast %cst : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %39 = tosa.add %38, %13 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %40 = tosa.greater %12, %38 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %41 = tosa.select %40, %39, %38 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %42 = tosa.reshape %41, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %43 = tosa.cast %cst_0 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %44 = tosa.add %43, %14 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %45 = tosa.greater %12, %43 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %46 = tosa.select %45, %44, %43 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %47 = tosa.reshape %46, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %48 = tosa.cast %cst_1 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %49 = tosa.add %48, %15 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %50 = tosa.greater %12, %48 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %51 = tosa.select %50, %49, %48 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %52 = tosa.reshape %51, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %53 = tosa.cast %cst_2 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %54 = tosa.add %53, %13 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %55 = tosa.greater %12, %53 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %56 = tosa.select %55, %54, %53 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %57 = tosa.reshape %56, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %58 = tosa.concat %42, %47, %52, %57 {axis = 2 : i32} : (tensor<1x32x1xi32>, tensor<1x32x1xi32>, tensor<1x32x1xi32>, tensor<1x32x1xi32>) -> tensor<1x32x4xi32>
    %59 = tosa.reshape %33, %5 : (tensor<1x4x8x1xf32>, !tosa.shape<3>) -> tensor<1x32x1xf32>
    %60 = tosa.reshape %58, %6 : (tensor<1x32x4xi32>, !tosa.shape<2>) -> tensor<32x4xi32>
    %61 = tosa.mul %60, %0, %2 : (tensor<32x4xi32>, tensor<1x4xi32>, tensor<1xi8>) -> tensor<32x4xi32>
    %62 = tosa.reduce_sum %61 {axis = 1 : i32} : (tensor<32x4xi32>) -> tensor<32x1xi32>
    %63 = tosa.reshape %62, %7 : (tensor<32x1xi32>, !tosa.shape<2>) -> tensor<1x32xi32>
    %64 = tosa.gather %59, %63 : (tensor<1x32x1xf32>, tensor<1x32xi32>) -> tensor<1x32x1xf32>
    %65 = tosa.cast %cst_3 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %66 = tosa.add %65, %13 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %67 = tosa.greater %12, %65 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %68 = tosa.select %67, %66, %65 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %69 = tosa.reshape %68, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %70 = tosa.cast %cst_4 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %71 = tosa.add %70, %14 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %72 = tosa.greater %12, %70 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %73 = tosa.select %72, %71, %70 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %74 = tosa.reshape %73, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %75 = tosa.cast %cst_5 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %76 = tosa.add %75, %15 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %77 = tosa.greater %12, %75 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %78 = tosa.select %77, %76, %75 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %79 = tosa.reshape %78, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %80 = tosa.cast %cst_6 : (tensor<1x32xi64>) -> tensor<1x32xi32>
    %81 = tosa.add %80, %13 : (tensor<1x32xi32>, tensor<1x1xi32>) -> tensor<1x32xi32>
    %82 = tosa.greater %12, %80 : (tensor<1x1xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
    %83 = tosa.select %82, %81, %80 : (tensor<1x32xi1>, tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
    %84 = tosa.reshape %83, %5 : (tensor<1x32xi32>, !tosa.shape<3>) -> tensor<1x32x1xi32>
    %85 = tosa.concat %69, %74, %79, %84 {axis = 2 : i32} : (tensor<1x32x1xi32>, tensor<1x32x1xi32>, tensor<1x32x1xi32>, tensor<1x32x1xi32>) -> tensor<1x32x4xi32>
    %86 = tosa.reshape %37, %5 : (tensor<1x4x8x1xf32>, !tosa.shape<3>) -> tensor<1x32x1xf32>
    %87 = tosa.reshape %85, %6 : (tensor<1x32x4xi32>, !tosa.shape<2>) -> tensor<32x4xi32>
    %88 = tosa.mul %87, %0, %2 : (tensor<32x4xi32>, tensor<1x4xi32>, tensor<1xi8>) -> tensor<32x4xi32>
    %89 = tosa.reduce_sum %88 {axis = 1 : i32} : (tensor<32x4xi32>) -> tensor<32x1xi32>
    %90 = tosa.reshape %89, %7 : (tensor<32x1xi32>, !tosa.shape<2>) -> tensor<1x32xi32>
    %91 = tosa.gather %86, %90 : (tensor<1x32x1xf32>, tensor<1x32xi32>) -> tensor<1x32x1xf32>
    %92 = tosa.reshape %64, %8 : (tensor<1x32x1xf32>, !tosa.shape<4>) -> tensor<1x32x1x1xf32>
    %93 = tosa.reshape %91, %8 : (tensor<1x32x1xf32>, !tosa.shape<4>) -> tensor<1x32x1x1xf32>
    %94 = tosa.mul %arg0, %92, %2 : (tensor<1x32x3x3xf32>, tensor<1x32x1x1xf32>, tensor<1xi8>) -> tensor<1x32x3x3xf32>
    %95 = tosa.add %94, %93 : (tensor<1x32x3x3xf32>, tensor<1x32x1x1xf32>) -> tensor<1x32x3x3xf32>
    %96 = tosa.sigmoid %95 : (tensor<1x32x3x3xf32>) -> tensor<1x32x3x3xf32>
    %97 = tosa.mul %95, %96, %2 : (tensor<1x32x3x3xf32>, tensor<1x32x3x3xf32>, tensor<1xi8>) -> tensor<1x32x3x3xf32>
    return %97 : tensor<1x32x3x3xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_1_32_torch.int64: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_1_32_torch.int64_1: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000200000000000000020000000000000002000000000000000200000000000000020000000000000002000000000000000200000000000000020000000000000003000000000000000300000000000000030000000000000003000000000000000300000000000000030000000000000003000000000000000300000000000000",
      torch_tensor_1_32_torch.int64_2: "0x0800000000000000000000000100000000000000020000000000000003000000000000000400000000000000050000000000000006000000000000000700000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000060000000000000007000000000000000000000000000000010000000000000002000000000000000300000000000000040000000000000005000000000000000600000000000000070000000000000000000000000000000100000000000000020000000000000003000000000000000400000000000000050000000000000006000000000000000700000000000000",
      torch_tensor_1_32_torch.int64_3: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_1_32_torch.int64_4: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_1_32_torch.int64_5: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000200000000000000020000000000000002000000000000000200000000000000020000000000000002000000000000000200000000000000020000000000000003000000000000000300000000000000030000000000000003000000000000000300000000000000030000000000000003000000000000000300000000000000",
      torch_tensor_1_32_torch.int64_6: "0x0800000000000000000000000100000000000000020000000000000003000000000000000400000000000000050000000000000006000000000000000700000000000000000000000000000001000000000000000200000000000000030000000000000004000000000000000500000000000000060000000000000007000000000000000000000000000000010000000000000002000000000000000300000000000000040000000000000005000000000000000600000000000000070000000000000000000000000000000100000000000000020000000000000003000000000000000400000000000000050000000000000006000000000000000700000000000000",
      torch_tensor_1_32_torch.int64_7: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
  }
#-}
