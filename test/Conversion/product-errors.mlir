// RUN: norm-opt %s --split-input-file --norm-to-gpu --verify-diagnostics

!a = tensor<512x64xf16>
!w = tensor<64x256xf16>
!y = tensor<512x256xf16>
func.func @f(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  // expected-error @below {{it covers 192 columns, but a row has 256}}
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 64, columns = 192, stages = 4, slots = 2>}
      : (!y) -> (!y, tensor<512xf32>)
  return %r#0 : !y
}

// -----
!a = tensor<512x64xf16>
!w = tensor<64x256xf16>
!y = tensor<512x256xf16>
func.func @f(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  // expected-error @below {{bytes of shared memory, and 232448 are available}}
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 128, columns = 256, stages = 5, slots = 1>}
      : (!y) -> (!y, tensor<512xf32>)
  return %r#0 : !y
}

// -----
!a = tensor<512x64xf16>
!w = tensor<64x256xf16>
!y = tensor<512x256xf16>
func.func @f(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  // expected-error @below {{would hold 256 registers of elements}}
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 128, columns = 256, passes = 3, stages = 2, slots = 1>}
      : (!y) -> (!y, tensor<512xf32>)
  return %r#0 : !y
}

// -----
!a = tensor<512x64xf32>
!w = tensor<64x256xf32>
!y = tensor<512x256xf32>
func.func @f(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  // expected-error @below {{because its factors are not f16 or bf16}}
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 64, columns = 256, stages = 4, slots = 2>}
      : (!y) -> (!y, tensor<512xf32>)
  return %r#0 : !y
}

// -----
// expected-error @below {{'rows' must be 64, 128 or 256}}
#schedule = #norm.product<rows = 32, columns = 64, stages = 4, slots = 2>

// -----
// expected-error @below {{'columns' must be a multiple of 32}}
#schedule = #norm.product<rows = 64, columns = 72, stages = 4, slots = 2>

// -----
// expected-error @below {{'blocks' must be from 1 to 4}}
#schedule = #norm.product<rows = 64, columns = 64, blocks = 5, stages = 4, slots = 2>

// -----
// expected-error @below {{'stages' must be from 2 to 32}}
#schedule = #norm.product<rows = 64, columns = 64, stages = 1, slots = 1>

// -----
// expected-error @below {{'from_rows' and 'otherwise' go together}}
#schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, from_rows = 9>

// -----
// expected-error @below {{'otherwise' must be a schedule}}
#schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, from_rows = 9, otherwise = 1>

// -----
// expected-error @below {{'except' needs 'otherwise'}}
#schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, except = [1, 2]>

// -----
#row = #norm.row<lanes = 8, vectors = 1, threads = 32>
// expected-error @below {{'except' must have pairs of numbers, in ascending order}}
#schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, from_rows = 9, otherwise = #row, except = [20, 30, 40]>

// -----
// expected-error @below {{without slots, 'rows' must be 8, 16, 32 or 64}}
#schedule = #norm.product<rows = 128, columns = 8, stages = 4, slots = 0>

// -----
// expected-error @below {{'multicast' excludes}}
#schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, multicast = true, panels = 1>

// -----
!y = tensor<64x64xf16>
#all = affine_map<(m, n) -> (m, n)>
func.func @no_norm(%a: !y, %w: !y) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !y, !y) outs(%zeros : !y) -> !y
  // expected-error @below {{it has no prologue, because its left factor is not the result of a norm}}
  %y = norm.generic domain = [64, 64] ins(%product) input_maps = [#all] result_maps = [#all]
      attributes {norm.schedule = #norm.product<rows = 64, columns = 64, stages = 4, slots = 2, panels = 1>} {
  ^bb0(%element: f16):
    norm.yield %element : f16
  } : (!y) -> !y
  return %y : !y
}
