// --check names the op that reads outside a tensor, and the whole position.
//
// RUN: norm-run %s --target=cpu --entry=inside --check | FileCheck %s --check-prefix=INSIDE
// RUN: not norm-run %s --target=cpu --entry=outside --check 2>&1 | FileCheck %s

!table = tensor<1x4x1xf32>
!positions = tensor<1x2xi32>
!picked = tensor<1x2x1xf32>

// INSIDE: check passed
func.func @inside(%table: !table) -> !picked {
  %positions = arith.constant dense<[[3, 0]]> : !positions
  %picked = tosa.gather %table, %positions : (!table, !positions) -> !picked
  return %picked : !picked
}

func.func @outside(%table: !table) -> !picked {
  %positions = arith.constant dense<[[3, -2000000000]]> : !positions
  // CHECK: [[@LINE+1]]:13: error: this reads position [0, -2000000000, 0] of a tensor of shape 1x4x1
  %picked = tosa.gather %table, %positions : (!table, !positions) -> !picked
  return %picked : !picked
}
