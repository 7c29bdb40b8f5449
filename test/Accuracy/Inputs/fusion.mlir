// Programs on which fusion goes wrong. The shapes are square, so that a wrong
// axis still has the right type. test/Tools/CaseFile.h has the format.

!x = tensor<40x40xf32>
!s = tensor<40xf32>
func.func @sum_survives(%x: !x, %residual: !x {norm.inplace = 1}) -> (!x, !x, !x) {
  %sum = arith.addf %x, %residual : !x
  %r:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %other = arith.mulf %sum, %x : !x
  return %r#0, %sum, %other : !x, !x, !x
}

// -----
// FOR: T = bf16 f32
!x = tensor<40x40x${T}>
!s = tensor<40xf32>
func.func @product_survives(%a: !x, %w: !x, %residual: !x) -> (!x, !x, !x) {
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : !x, !x) outs(%zeros : !x) -> !x
  %sum = arith.addf %product, %residual : !x
  %r:3 = norm.layer_norm %sum axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %other = arith.negf %product : !x
  return %r#0, %product, %other : !x, !x, !x
}

// -----
// The product needs the sum before the norm has run, and cannot be fused.
!x = tensor<40x40xf32>
!s = tensor<40xf32>
func.func @user_in_between(%x: !x, %residual: !x, %w: !x) -> (!x, !x) {
  %sum = arith.addf %x, %residual : !x
  %product = linalg.matmul ins(%w, %sum : !x, !x) outs(%x : !x) -> !x
  %r:3 = norm.layer_norm %sum axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %product : !x, !x
}

// -----
// Making the sum a result of the norm would close a cycle.
!x = tensor<40x40xf32>
!s = tensor<40xf32>
func.func @user_feeds_scale(%x: !x, %residual: !x) -> !x {
  %sum = arith.addf %x, %residual : !x
  %columns:2 = norm.rms_norm %sum axes = [0] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %row = tensor.extract_slice %sum[3, 0] [1, 40] [1, 1] : !x to !s
  %r:3 = norm.layer_norm %sum scale(%columns#1) bias(%row) axes = [1] epsilon = 1.0e-5
      : (!x, !s, !s) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----
// FOR: ADDED,SCALED = 0,1 1,0
!x = tensor<40x40xf32>
!s = tensor<40xf32>
func.func @broadcast_operands(%x: !x, %residual: !s, %scale: !s) -> !x {
  %empty = tensor.empty() : !x
  %residuals = linalg.broadcast ins(%residual : !s) outs(%empty : !x) dimensions = [${ADDED}]
  %sum = arith.addf %x, %residuals : !x
  %r:3 = norm.layer_norm %sum axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %scales = linalg.broadcast ins(%scale : !s) outs(%empty : !x) dimensions = [${SCALED}]
  %y = arith.mulf %r#0, %scales : !x
  return %y : !x
}

// -----
// The statistics are laid along the axis that they were reduced over, and the
// output is read at two places.
!x = tensor<40x40xf32>
!s = tensor<40xf32>
func.func @crossed_users(%x: !x) -> (!x, !x) {
  %empty = tensor.empty() : !x
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %means = linalg.broadcast ins(%r#1 : !s) outs(%empty : !x) dimensions = [0]
  %shifted = arith.addf %r#0, %means : !x
  %transposed = linalg.transpose ins(%r#0 : !x) outs(%empty : !x) permutation = [1, 0]
  %difference = arith.subf %r#0, %transposed : !x
  return %shifted, %difference : !x, !x
}

// -----
!x = tensor<24x24xf32>
!s = tensor<24xf32>
!large = tensor<24x24x24xf32>
func.func @enlarging_consumer(%x: !x, %addend: !large) -> !large {
  %r:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  %empty = tensor.empty() : !large
  %repeated = linalg.broadcast ins(%r#0 : !x) outs(%empty : !large) dimensions = [1]
  %y = arith.addf %repeated, %addend : !large
  return %y : !large
}

// -----
// FOR: T = f16 f32
!x = tensor<40x40x${T}>
!p = tensor<40x${T}>
!s = tensor<40xf32>
func.func @bias_as_init(%a: !x, %w: !x {test.data = {deviation = 0.1, spread = 0.0}},
                        %bias: !p) -> (!x, !s) {
  %empty = tensor.empty() : !x
  %init = linalg.broadcast ins(%bias : !p) outs(%empty : !x) dimensions = [0]
  %product = linalg.matmul ins(%a, %w : !x, !x) outs(%init : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1 : !x, !s
}

// -----
// Folding the norm into the constant weight must not change its other user.
!x = tensor<3x3xf32>
!p = tensor<3xf32>
func.func @shared_weight(%a: !x, %b: !x) -> (!x, !x) {
  %w = arith.constant dense<[[1.0, -2.0, 0.5], [0.25, 3.0, -1.0], [2.0, 1.5, 4.0]]> : !x
  %mean = arith.constant dense<[0.5, -1.0, 2.0]> : !p
  %variance = arith.constant dense<[4.0, 0.25, 9.0]> : !p
  %zeros = arith.constant dense<0.0> : !x
  %first = linalg.matmul ins(%a, %w : !x, !x) outs(%zeros : !x) -> !x
  %y = norm.batch_norm_inference %first mean(%mean) variance(%variance) axes = [0]
      epsilon = 1.0e-5 : (!x, !p, !p) -> !x
  %second = linalg.matmul ins(%b, %w : !x, !x) outs(%zeros : !x) -> !x
  return %y, %second : !x, !x
}

// -----
// The cast before the weight is part of the program: the two values round to
// the same bf16, which only the stated result can tell.
!x = tensor<2x8xf32>
!h = tensor<2x8xbf16>
func.func @cast_is_kept(%x: !x {test.data = {values = array<f64: 1.001, 0.999>}})
    -> (!x {test.expect = array<f64: 1.0>}) {
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 0.0 : (!x) -> (!x, tensor<2xf32>)
  %narrow = arith.truncf %r#0 : !x to !h
  %wide = arith.extf %narrow : !h to !x
  return %wide : !x
}
