// RUN: norm-opt %s --split-input-file --verify-diagnostics \
// RUN:   --norm-to-gpu="whole-functions=true" | FileCheck %s

// CHECK-LABEL: func.func @asked
// CHECK: norm_host.matmul {{.*}} {tf32}
// CHECK-LABEL: func.func @not_asked
// CHECK-NOT: {tf32}
// CHECK: return
!y = tensor<8x8xf32>
func.func @asked(%a: !y, %w: !y) -> !y attributes {norm.allow_tf32} {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%a, %w : !y, !y) outs(%zeros : !y) -> !y
  return %y : !y
}
func.func @not_asked(%a: !y, %w: !y) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%a, %w : !y, !y) outs(%zeros : !y) -> !y
  return %y : !y
}

// -----
// CHECK-LABEL: func.func @in_module
// CHECK: norm_host.matmul {{.*}} {tf32} : memref<1x8x8xf32
// CHECK-NOT: {tf32}
!y = tensor<8x8xf32>
!d = tensor<8x8xf64>
module attributes {norm.allow_tf32} {
  func.func @in_module(%a: !y, %b: !d) -> (!y, !d) {
    %zeros = arith.constant dense<0.0> : !y
    %wide = arith.constant dense<0.0> : !d
    %y = linalg.matmul ins(%a, %a : !y, !y) outs(%zeros : !y) -> !y
    %d = linalg.matmul ins(%b, %b : !d, !d) outs(%wide : !d) -> !d
    return %y, %d : !y, !d
  }
}

// -----
// expected-error @below {{"norm.allow_tf32" takes no value}}
func.func private @with_value() attributes {norm.allow_tf32 = false}

// -----
// expected-error @below {{"norm.allow_tf32" belongs on a function or a module}}
%c = arith.constant {norm.allow_tf32} 0.0 : f32
