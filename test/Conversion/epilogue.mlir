// RUN: norm-opt %s --split-input-file --norm-to-gpu="whole-functions=true remarks=true" \
// RUN:   2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t
// RUN: norm-opt %s --split-input-file --norm-to-gpu="whole-functions=true fuse=false" \
// RUN:   | FileCheck %s --check-prefix=UNFUSED --implicit-check-not=finished
// DEFINE: %{cases} = norm-test cases --target=sim %S/../Accuracy/Inputs/epilogues.mlir
// RUN: %{cases} --case="M=37"
// RUN: %{cases} --case="init T=f16"
// RUN: %{cases} --case="two_layers T=f32"

// UNFUSED: norm_host.matmul

// The kernel runs only if the library declines.
// REMARK: calls cuBLASLt, whose epilogue takes the bias and the ReLU
// CHECK-LABEL: func.func @taken
// CHECK: %[[DECLINED:.*]] = norm_host.matmul {{.*}} finished %{{.*}} bias %{{.*}} {relu} :
// CHECK: scf.if %[[DECLINED]]
// CHECK-NEXT: gpu.launch_func
!y = tensor<8x8xf32>
func.func @taken(%a: !y, %w: !y, %b: tensor<8xf32>) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %init = linalg.broadcast ins(%b : tensor<8xf32>) outs(%zeros : !y) dimensions = [0]
  %product = linalg.matmul ins(%a, %w : !y, !y) outs(%init : !y) -> !y
  %y = arith.maximumf %product, %zeros : !y
  return %y : !y
}

// -----
// REMARK-NOT: whose epilogue
// CHECK-LABEL: func.func @bias_per_row
// CHECK-NOT: finished
!y = tensor<8x8xf32>
func.func @bias_per_row(%a: !y, %w: !y, %b: tensor<8xf32>) -> !y {
  %empty = tensor.empty() : !y
  %init = linalg.broadcast ins(%b : tensor<8xf32>) outs(%empty : !y) dimensions = [1]
  %y = linalg.matmul ins(%a, %w : !y, !y) outs(%init : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: func.func @drops_nan
// CHECK-NOT: finished
func.func @drops_nan(%a: !y, %w: !y) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !y, !y) outs(%zeros : !y) -> !y
  %y = arith.maxnumf %product, %zeros : !y
  return %y : !y
}

// CHECK-LABEL: func.func @overwrites_a_factor
// CHECK-NOT: finished
func.func @overwrites_a_factor(%a: !y {norm.inplace = 0}, %w: !y) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !y, !y) outs(%zeros : !y) -> !y
  %y = arith.maximumf %product, %zeros : !y
  return %y : !y
}

// CHECK-LABEL: func.func @product_is_returned
// CHECK-NOT: finished
func.func @product_is_returned(%a: !y, %w: !y) -> (!y, !y) {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !y, !y) outs(%zeros : !y) -> !y
  %y = arith.maximumf %product, %zeros : !y
  return %y, %product : !y, !y
}
