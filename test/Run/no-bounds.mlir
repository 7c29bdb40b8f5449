// A check that would accept any result fails, and writes nothing.
//
// DEFINE: %{check} = norm-run %s --target=cpu --check
// RUN: rm -f %t.npy
// RUN: not %{check} --entry=pole --output=%t.npy 2>&1 | FileCheck %s
// RUN: not ls %t.npy
// RUN: not %{check} --entry=wide 2>&1 | FileCheck %s
// CHECK-NOT: ok
// CHECK: error: result 0 cannot be checked: 4 of its 4 elements have no bound

// The divisor may be zero, within its error.
func.func @pole(%x: tensor<4x768xbf16>) -> tensor<4xbf16> {
  %zero = arith.constant dense<0.0> : tensor<4xbf16>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<4x768xbf16>)
      outs(%zero : tensor<4xbf16>) dimensions = [1]
  %y = arith.divf %sum, %sum : tensor<4xbf16>
  return %y : tensor<4xbf16>
}

// The bounds are finite, but far above the sums.
func.func @wide(%x: tensor<4x4096xbf16>) -> tensor<4xbf16> {
  %zero = arith.constant dense<0.0> : tensor<4xbf16>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<4x4096xbf16>)
      outs(%zero : tensor<4xbf16>) dimensions = [1]
  return %sum : tensor<4xbf16>
}

// A result that was checked does not vouch for another.
// RUN: not %{check} --entry=second 2>&1 | FileCheck %s --check-prefix=SECOND
// SECOND: error: result 1 cannot be checked: 4 of its 4 elements
func.func @second(%x: tensor<64xf32>) -> (tensor<64xf32>, tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  return %x, %empty : tensor<64xf32>, tensor<4xf32>
}

// RUN: %{check} --entry=cancels | FileCheck %s --check-prefix=PASSES
// PASSES: check passed
func.func @cancels(%x: tensor<4xf32>) -> tensor<4xf32> {
  %e = math.exp %x : tensor<4xf32>
  %y = arith.subf %e, %e : tensor<4xf32>
  return %y : tensor<4xf32>
}
