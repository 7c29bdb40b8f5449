// RUN: norm-opt %s --norm-host-declare-entries --norm-generalize \
// RUN:   --norm-host-check-shapes | FileCheck %s

// Checks read the arguments' extents, never an intermediate's, and a pair is
// compared once.
// CHECK-LABEL: func @chain(
// CHECK-SAME: %[[A:[^:]*]]: tensor<?x8xf32>, %[[B:[^:]*]]: tensor<?x8xf32>)
// CHECK-DAG: %[[M:.*]] = tensor.dim %[[A]]
// CHECK-DAG: %[[N:.*]] = tensor.dim %[[B]]
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %[[N]], %[[M]]
// CHECK: norm_host.require %[[SAME]], "axis 0 of argument 1 (skip) is {0}, but must equal axis 0 of argument 0 (arg0), {1} {{.*}}"(%[[N]], %[[M]])
// CHECK-NOT: {{tensor.dim|norm_host.require}}
// CHECK: norm.generic domain = [%[[M]], 8]
// CHECK-NOT: {{tensor.dim|norm_host.require}}
// CHECK: return
func.func @chain(%a: tensor<?x8xf32>, %b: tensor<?x8xf32> loc("skip")) -> tensor<?x8xf32> {
  %sum = arith.addf %a, %b : tensor<?x8xf32>
  %y, %rstd = norm.rms_norm %sum axes = [1] epsilon = 1.0e-6
      : (tensor<?x8xf32>) -> (tensor<?x8xf32>, tensor<?xf32>)
  %z = arith.mulf %y, %b : tensor<?x8xf32>
  return %z : tensor<?x8xf32>
}

// CHECK-LABEL: func @fixed(
// CHECK-NEXT: tensor.extract_slice
// CHECK-NEXT: arith.addf
// CHECK-NEXT: return
func.func @fixed(%a: tensor<8xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %half = tensor.extract_slice %a[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %sum = arith.addf %half, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}

// A check in a branch does not stand for one after it.
// CHECK-LABEL: func @branch(
// CHECK: scf.if
// CHECK: norm_host.require
// CHECK: } else {
// CHECK: norm_host.require
// CHECK-NEXT: arith.mulf
func.func @branch(%a: tensor<?xf32>, %b: tensor<?xf32>, %add: i1)
    -> (tensor<?xf32>, tensor<?xf32>) {
  %chosen = scf.if %add -> tensor<?xf32> {
    %sum = arith.addf %a, %b : tensor<?xf32>
    scf.yield %sum : tensor<?xf32>
  } else {
    scf.yield %a : tensor<?xf32>
  }
  %product = arith.mulf %a, %b : tensor<?xf32>
  return %chosen, %product : tensor<?xf32>, tensor<?xf32>
}

// CHECK-LABEL: func private @no_entry(
// CHECK-NEXT: arith.addf
func.func private @no_entry(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %sum = arith.addf %a, %b : tensor<?xf32>
  return %sum : tensor<?xf32>
}
