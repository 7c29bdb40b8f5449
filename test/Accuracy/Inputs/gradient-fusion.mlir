// Gradients with neighbours, and in place. test/Tools/CaseFile.h has the format.

// dx overwrites dy or x, and the scale's gradient is accumulated in place.
// FOR: DY,X = norm.inplace,test.unused test.unused,norm.inplace
!x = tensor<300x72xf32>
!p = tensor<72xf32>
!s = tensor<300xf32>
func.func @in_place(%dy: !x {${DY} = 0}, %x: !x {${X} = 0}, %g: !p, %r: !s,
                    %total: !p {norm.inplace = 1}) -> (!x, !p) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) scale(%g) axes = [1] : (!x, !x, !s, !p) -> (!x, !p)
  %new = arith.addf %total, %d#1 : !p
  return %d#0, %new : !x, !p
}

// -----
// A step of gradient descent overwrites the scale that dx is computed from.
!x = tensor<300x72xf32>
!p = tensor<72xf32>
!s = tensor<300xf32>
func.func @descent(%dy: !x, %x: !x, %g: !p {norm.inplace = 1}, %r: !s,
                   %h: !p {norm.inplace = 3}, %m: !p) -> (!x, !p, !x, !p) {
  %r1:2 = norm.rms_norm_grad %dy, %x rstd(%r) scale(%g) axes = [1] : (!x, !x, !s, !p) -> (!x, !p)
  %new_g = arith.subf %g, %r1#1 : !p
  %b:3 = norm.batch_norm_grad %dy, %x mean(%m) rstd(%m) scale(%h) axes = [0]
      : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  %new_h = arith.subf %h, %b#1 : !p
  return %r1#0, %new_g, %b#0, %new_h : !x, !p, !x, !p
}

// -----
// Each element is read by its neighbours' threads too.
// FOR: AXIS = 1 2
!x = tensor<2x72x72xf32>
func.func @lrn_in_place(%dy: !x {norm.inplace = 0}, %x: !x) -> !x {
  %dx = norm.lrn_grad %dy, %x axis = ${AXIS} window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  return %dx : !x
}

// -----
// A ReLU behind a residual: its masked gradient is the residual's too. The bias
// of the layer in front takes the sum of dx.
// FOR: AXES,KEPT = 0;1,2 0;2,1
!x = tensor<5x24x24xf16>
!p = tensor<24xf32>
func.func @residual_block(%dy: !x, %x: !x, %residual: !x, %g: !p, %b: !p, %m: !p,
                          %r: !p {test.data = {positive}}) -> (!x, !p, !p, !x, !p) {
  %zero = arith.constant dense<0.0> : !x
  %y = norm.apply %x mean(%m) rstd(%r) scale(%g) bias(%b) axes = [${AXES}] parameter_axes = [${KEPT}]
      : (!x, !p, !p, !p, !p) -> !x
  %sum = arith.addf %y, %residual : !x
  %positive = arith.cmpf ogt, %sum, %zero : !x
  %dz = arith.select %positive, %dy, %zero : tensor<5x24x24xi1>, !x
  %d:3 = norm.batch_norm_grad %dz, %x mean(%m) rstd(%r) scale(%g) axes = [${AXES}]
      : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  %wide = arith.extf %d#0 : !x to tensor<5x24x24xf32>
  %init = arith.constant dense<0.0> : !p
  %bias = linalg.reduce { arith.addf } ins(%wide : tensor<5x24x24xf32>) outs(%init : !p)
      dimensions = [${AXES}]
  return %d#0, %d#1, %d#2, %dz, %bias : !x, !p, !p, !x, !p
}

// -----
// An addend per sample and channel, and its gradient, with and without dx.
// FOR: PIXELS,AXIS = 1,2 2,1
// FOR: DX,TDX = 0,!x 1,!p
!x = tensor<3x40x40xf32>
!p = tensor<40xf32>
!s = tensor<3x8xf32>
!addend = tensor<3x40xf32>
func.func @addend(%dy: !x, %x: !x, %addend: !addend, %g: !p, %m: !s,
                  %r: !s {test.data = {positive}}) -> (${TDX}, !p, !addend) {
  %spread = linalg.broadcast ins(%addend : !addend) outs(%x : !x) dimensions = [${PIXELS}]
  %sum = arith.addf %x, %spread : !x
  %y = norm.apply %sum mean(%m) rstd(%r) scale(%g) groups = 8 channel_axis = ${AXIS}
      : (!x, !s, !s, !p) -> !x
  %slope = math.tanh %y : !x
  %dz = arith.mulf %dy, %slope : !x
  %d:3 = norm.group_norm_grad %dz, %sum mean(%m) rstd(%r) scale(%g) groups = 8 channel_axis = ${AXIS}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  %init = arith.constant dense<0.0> : !addend
  %daddend = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%init : !addend)
      dimensions = [${PIXELS}]
  return %d#${DX}, %d#2, %daddend : ${TDX}, !p, !addend
}

// -----
// A parameter's gradient is not known until the last row, so its user along the
// rows stays outside. The shape is square, so that a wrong axis type-checks.
!x = tensor<40x40xf32>
!v = tensor<40xf32>
func.func @spread_gradient(%dy: !x, %x: !x, %r: !v) -> !x {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) axes = [1] : (!x, !x, !v) -> (!x, !v)
  %difference = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (n)>, affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]} ins(%d#1 : !v) outs(%d#0 : !x) {
  ^bb0(%a: f32, %b: f32):
    %element = arith.subf %b, %a : f32
    linalg.yield %element : f32
  } -> !x
  return %difference : !x
}

// -----
// dy comes from the next layer's product, and the types all differ.
!x = tensor<33x64xbf16>
!s = tensor<33xf32>
!dy = tensor<33x64xf32>
func.func @after_product(%a: tensor<33x16xf16>, %w: tensor<16x64xf16>, %x: !x,
                         %g: tensor<64xf16>, %m: !s, %r: !s)
    -> (!x, tensor<64xf64>, tensor<64xbf16>) {
  %zero = arith.constant dense<0.0> : !dy
  %dy = linalg.matmul ins(%a, %w : tensor<33x16xf16>, tensor<16x64xf16>) outs(%zero : !dy) -> !dy
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!dy, !x, !s, !s, tensor<64xf16>) -> (!x, tensor<64xf64>, tensor<64xbf16>)
  return %d#0, %d#1, %d#2 : !x, tensor<64xf64>, tensor<64xbf16>
}
