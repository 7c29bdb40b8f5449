// Products whose dynamic rows are repeated; test/Tools/Large.cpp says how. The
// first argument is the large one.

// The result is large, in one kernel and, being too wide for that, in two.
// FOR: N = 1000 1032
!x = tensor<?x${N}xf16>
!a = tensor<?x16xf16>
!w = tensor<16x${N}xf16>
!s = tensor<?xf32>
func.func @large_result(%residual: !x {test.data = {shape = array<i64: 37, ${N}>}},
                        %a: !a {test.data = {shape = array<i64: 37, 16>}}, %w: !w) -> (!x, !s)
    attributes {test.schedules = ["product"]} {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%residual : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
!x = tensor<?x64xbf16>
!a = tensor<?x1000xbf16>
!w = tensor<1000x64xbf16>
!s = tensor<?xf32>
func.func @large_factor(%a: !a {test.data = {shape = array<i64: 37, 1000>}},
                        %w: !w {test.data = {deviation = 0.1, spread = 0.0}},
                        %residual: !x {test.data = {shape = array<i64: 37, 64>}}) -> (!x, !s)
    attributes {test.schedules = ["product"]} {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%residual : !x) -> !x
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s)
  return %r#0, %r#1 : !x, !s
}
