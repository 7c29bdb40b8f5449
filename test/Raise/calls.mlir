// RUN: norm-opt %s --norm-raise --verify-diagnostics | FileCheck %s
// RUN: norm-run %s --entry=guarded --target=cpu --check 2>&1 | FileCheck %s --check-prefix=VALUES
// VALUES: check passed

#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
!x = tensor<8x64xf32>
!s = tensor<8xf32>

// A mean square that is NaN unless `n - ddof` is positive, as `jnp.var` has it.
// CHECK-LABEL: func private @mean_square(
// CHECK: linalg.generic
// CHECK: call @where
func.func private @mean_square(%x: !x, %ddof: tensor<f32>) -> !s {
  %zeros = arith.constant dense<0.0> : !s
  %sum = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%zeros : !s) {
  ^bb0(%a: f32, %partial: f32):
    %wrapped = tensor.from_elements %a : tensor<f32>
    %b = tensor.extract %wrapped[] : tensor<f32>
    %square = arith.mulf %a, %b : f32
    %total = arith.addf %partial, %square : f32
    linalg.yield %total : f32
  } -> !s
  %n = arith.constant dense<64.0> : tensor<f32>
  %count = linalg.sub ins(%n, %ddof : tensor<f32>, tensor<f32>) outs(%n : tensor<f32>) -> tensor<f32>
  %counts = linalg.broadcast ins(%count : tensor<f32>) outs(%zeros : !s) dimensions = [0]
  %mean = arith.divf %sum, %counts : !s
  %result = call @where(%count, %mean) : (tensor<f32>, !s) -> !s
  return %result : !s
}

func.func private @where(%count: tensor<f32>, %mean: !s) -> !s {
  %zero = arith.constant 0.0 : f32
  %nan = arith.constant 0x7FC00000 : f32
  %scalar = tensor.extract %count[] : tensor<f32>
  %positive = arith.cmpf ogt, %scalar, %zero : f32
  %result = linalg.map ins(%mean : !s) outs(%mean : !s) (%a: f32, %unused: f32) {
    %chosen = arith.select %positive, %a, %nan : f32
    linalg.yield %chosen : f32
  }
  return %result : !s
}

// The root is judged where the function is called.
func.func private @divide(%x: !x, %mean: !s) -> !x {
  // expected-remark @+1 {{the variance is unbiased}}
  %root = math.sqrt %mean : !s
  %roots = linalg.broadcast ins(%root : !s) outs(%x : !x) dimensions = [1]
  %y = arith.divf %x, %roots : !x
  return %y : !x
}

func.func private @activation(%x: !x) -> !x {
  %y = math.tanh %x : !x
  return %y : !x
}

// CHECK-LABEL: func @guarded(
// CHECK-NEXT: %[[X:.*]] = call @activation(%arg0)
// CHECK-NEXT: %[[Y:.*]], %{{.*}} = norm.rms_norm %[[X]] axes = [1]
// CHECK-NEXT: %[[Z:.*]] = call @activation(%[[Y]])
// CHECK-NEXT: return %[[Z]]
func.func @guarded(%input: !x) -> !x {
  %ddof = arith.constant dense<0.0> : tensor<f32>
  %x = call @activation(%input) : (!x) -> !x
  %mean = call @mean_square(%x, %ddof) : (!x, tensor<f32>) -> !s
  %y = call @divide(%x, %mean) : (!x, !s) -> !x
  %z = call @activation(%y) : (!x) -> !x
  return %z : !x
}

// CHECK-LABEL: func @unbiased(
// CHECK-NEXT: arith.constant
// CHECK-NEXT: call @mean_square
// CHECK-NEXT: call @divide
// CHECK-NEXT: return
func.func @unbiased(%x: !x) -> !x {
  %ddof = arith.constant dense<1.0> : tensor<f32>
  %mean = call @mean_square(%x, %ddof) : (!x, tensor<f32>) -> !s
  %y = call @divide(%x, %mean) : (!x, !s) -> !x
  return %y : !x
}

// CHECK-LABEL: func private @recursive(
// CHECK-NEXT: call @recursive
func.func private @recursive(%x: !x) -> !x {
  %y = call @recursive(%x) : (!x) -> !x
  return %y : !x
}

// CHECK-LABEL: func @other_block(
// CHECK-NOT: norm.
func.func @other_block(%x: !x, %flag: i1) -> !s {
  %zeros = arith.constant dense<0.0> : !s
  %squares = arith.mulf %x, %x : !x
  %sum = linalg.reduce { arith.addf } ins(%squares : !x) outs(%zeros : !s) dimensions = [1]
  %result = scf.if %flag -> !s {
    // expected-remark @+1 {{its sum of squares is in another block}}
    %root = math.sqrt %sum : !s
    scf.yield %root : !s
  } else {
    scf.yield %sum : !s
  }
  return %result : !s
}
