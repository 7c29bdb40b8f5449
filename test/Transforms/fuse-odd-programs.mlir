// Unusual but valid programs keep their values through fusion and both
// lowerings. test/Tools/CaseFile.h has the format.
// RUN: norm-test cases %s
// RUN: norm-test cases %s --target=sim

!m = tensor<6x6xf32>
!v = tensor<6xf32>
func.func @map_reads_its_destination(%x: !m, %z: !m) -> !m {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %0 = linalg.map ins(%y#0 : !m) outs(%z : !m) (%a: f32, %old: f32) {
    %sum = arith.addf %a, %old : f32
    linalg.yield %sum : f32
  }
  return %0 : !m
}

// -----
!m = tensor<6x6xf32>
!v = tensor<6xf32>
#all = affine_map<(m, n) -> (m, n)>
#transposed = affine_map<(m, n) -> (n, m)>
func.func @several_results(%x: !m, %z: !m) -> (!m, !m, !m, !m) {
  %p:3 = linalg.generic {indexing_maps = [#all, #all, #transposed, #all],
                         iterator_types = ["parallel", "parallel"]}
      ins(%x : !m) outs(%z, %z, %z : !m, !m, !m) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    %sum = arith.addf %a, %b : f32
    %product = arith.mulf %a, %c : f32
    linalg.yield %sum, %product, %a : f32, f32, f32
  } -> (!m, !m, !m)
  %sum = arith.addf %p#0, %p#1 : !m
  %y:2 = norm.rms_norm %sum axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %c:2 = linalg.generic {indexing_maps = [#all, #all, #transposed, #all],
                         iterator_types = ["parallel", "parallel"]}
      ins(%y#0, %y#0 : !m, !m) outs(%p#2, %y#0 : !m, !m) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    %product = arith.mulf %a, %b : f32
    %difference = arith.subf %c, %d : f32
    linalg.yield %product, %difference : f32, f32
  } -> (!m, !m)
  return %p#1, %p#2, %c#0, %c#1 : !m, !m, !m, !m
}

// -----
!m = tensor<6x6xf32>
!v = tensor<6xf32>
func.func @one_value_in_three_roles(%g: !v, %out: !m) -> !m {
  %exp = math.exp %g : !v
  %x = linalg.broadcast ins(%exp : !v) outs(%out : !m) dimensions = [1]
  %sum = arith.addf %x, %out : !m
  %y:3 = norm.layer_norm %sum scale(%exp) bias(%exp) axes = [1] epsilon = 0.5
      : (!m, !v, !v) -> (!m, !v, !v)
  return %y#0 : !m
}

// -----
// FOR: M,K,N = 1,1,1 3,0,5 3,1,5 1,4,5 3,4,1
!x = tensor<${M}x${K}xf32>
!w = tensor<${K}x${N}xf32>
!t = tensor<${N}x${K}xf32>
!y = tensor<${M}x${N}xf32>
func.func @small_products(%x: !x, %t: !t, %init: !y) -> (!y, !y) {
  %empty = tensor.empty() : !w
  %w = linalg.transpose ins(%t : !t) outs(%empty : !w) permutation = [1, 0]
  %product = linalg.matmul ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!y) -> (!y, tensor<${M}xf32>)
  return %y#0, %product : !y, !y
}

// -----
// FOR: N = 0 1 7
!v = tensor<${N}xf32>
!s = tensor<f32>
func.func @rank_zero(%x: !v, %s: !s) -> (!s, tensor<1x1xf32>, !v) {
  %square = arith.mulf %s, %s : !s
  %addend = linalg.broadcast ins(%square : !s) outs(%x : !v) dimensions = [0]
  %sum = arith.addf %x, %addend : !v
  %y:3 = norm.layer_norm %sum axes = [0] epsilon = 0.5 : (!v) -> (!v, !s, !s)
  %shifted = arith.addf %y#1, %square : !s
  %matrix = tensor.expand_shape %y#2 [] output_shape [1, 1] : !s into tensor<1x1xf32>
  %negated = arith.negf %matrix : tensor<1x1xf32>
  return %shifted, %negated, %sum : !s, tensor<1x1xf32>, !v
}

// -----
!d = tensor<?x?xf32>
!v = tensor<?xf32>
func.func @casts_reveal_extents(%x: !d {test.data = {shape = array<i64: 1, 6>}})
    -> (tensor<f32>, tensor<2x3xf32>) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!d) -> (!d, !v)
  %one = tensor.cast %y#1 : !v to tensor<1xf32>
  %scalar = tensor.collapse_shape %one [] : tensor<1xf32> into tensor<f32>
  %0 = arith.negf %scalar : tensor<f32>
  %row = tensor.cast %y#0 : !d to tensor<1x6xf32>
  %flat = tensor.collapse_shape %row [[0, 1]] : tensor<1x6xf32> into tensor<6xf32>
  %matrix = tensor.expand_shape %flat [[0, 1]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
  %1 = arith.negf %matrix : tensor<2x3xf32>
  return %0, %1 : tensor<f32>, tensor<2x3xf32>
}

// -----
// FOR: A,B,C = 2,3,8 0,3,8 2,0,8 1,1,2
!d = tensor<?x?x?xf32>
!f = tensor<?x?xf32>
func.func @dynamic_reshapes(%x: !d {test.data = {shape = array<i64: ${A}, ${B}, ${C}>}})
    -> (!d, !d, !f) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %exp = math.exp %x : !d
  %flat = tensor.collapse_shape %exp [[0, 1], [2]] : !d into !f
  %y:3 = norm.group_norm %flat groups = 2 channel_axis = 1 epsilon = 0.5 : (!f) -> (!f, !f, !f)
  %a = tensor.dim %exp, %c0 : !d
  %b = tensor.dim %exp, %c1 : !d
  %c = tensor.dim %y#0, %c1 : !f
  %back = tensor.expand_shape %y#0 [[0, 1], [2]] output_shape [%a, %b, %c] : !f into !d
  %sum = arith.addf %back, %exp : !d
  return %sum, %exp, %y#1 : !d, !d, !f
}

// -----
// The indices follow their dimensions when GroupNorm splits the channels.
!m = tensor<3x6xf32>
!s = tensor<3x2xf32>
#all = affine_map<(m, n) -> (m, n)>
func.func @indices_and_captures(%x: !m, %factor: f32) -> !m {
  %y:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 0.5 : (!m) -> (!m, !s, !s)
  %z = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%y#0 : !m) outs(%x : !m) {
  ^bb0(%a: f32, %unused: f32):
    %row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %above = arith.cmpi ugt, %column, %row : index
    %masked = arith.select %above, %factor, %a : f32
    linalg.yield %masked : f32
  } -> !m
  return %z : !m
}

// -----
// A window runs over a dimension that its neighbours split.
!m = tensor<2x12xf32>
!c = tensor<2x3x4xf32>
func.func @split_window(%x: !c) -> (!c, !m) {
  %tanh = math.tanh %x : !c
  %flat = tensor.collapse_shape %tanh [[0], [1, 2]] : !c into !m
  %y:2 = norm.lrn %flat axis = 1 window = [3, 2] alpha = 0.5 beta = 0.75 k = 1.0 : (!m) -> (!m, !m)
  %back = tensor.expand_shape %y#0 [[0], [1, 2]] output_shape [2, 3, 4] : !m into !c
  %sum = arith.addf %back, %tanh : !c
  return %sum, %y#1 : !c, !m
}

// -----
!m = tensor<6x6xf32>
!v = tensor<6xf32>
func.func @square_of_itself(%x: !m) -> !m {
  %t = linalg.transpose ins(%x : !m) outs(%x : !m) permutation = [1, 0]
  %product = linalg.matmul ins(%t, %t : !m, !m) outs(%t : !m) -> !m
  %flipped = linalg.transpose ins(%product : !m) outs(%x : !m) permutation = [1, 0]
  %sum = arith.addf %product, %flipped : !m
  %y:2 = norm.rms_norm %sum axes = [0] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0 : !m
}

// -----
!m = tensor<6x6xf32>
!v = tensor<6xf32>
func.func @operands_without_an_axis(%x: !v, %w: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  %rows = linalg.broadcast ins(%x : !v) outs(%zeros : !m) dimensions = [0]
  %columns = linalg.broadcast ins(%x : !v) outs(%zeros : !m) dimensions = [1]
  %product = linalg.matmul ins(%rows, %columns : !m, !m) outs(%w : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  return %y#0 : !m
}

// -----
// Nothing is read: the input is a constant and the scale a scalar.
!m = tensor<6x6xf32>
!v = tensor<6xf32>
func.func @uniform_operands(%f: f32, %flag: i1) -> (!m, !v, !m) {
  %x = arith.constant dense<3.0> : !m
  %scale = tensor.splat %f : !v
  %y:2 = norm.rms_norm %x scale(%scale) axes = [1] epsilon = 0.5 : (!m, !v) -> (!m, !v)
  %chosen = arith.select %flag, %y#0, %x : !m
  return %chosen, %y#1, %x : !m, !v, !m
}

// -----
// The statistics of one norm are the parameters of the next.
!m = tensor<6x6xf32>
!v = tensor<6xf32>
func.func @statistics_as_parameters(%x: !m) -> !m {
  %first:4 = norm.layer_norm %x axes = [0] epsilon = 0.5 : (!m) -> (!m, !v, !v, !v)
  %twice = arith.addf %first#3, %first#3 : !v
  %y = norm.batch_norm_inference %first#0 mean(%first#1) variance(%twice) scale(%first#2)
      axes = [1] epsilon = 0.5 : (!m, !v, !v, !v) -> !m
  %sum = arith.addf %y, %first#0 : !m
  return %sum : !m
}
