// What stays outside, and the remark that says why.
// RUN: norm-opt %s --norm-fuse=remarks --verify-diagnostics | FileCheck %s

!m = tensor<8x8xf32>
!v = tensor<8xf32>
#all = affine_map<(m, n) -> (m, n)>

func.func private @observe(!m)

// An op between two norms goes to the later one, and brings its product along.
func.func @between_norms(%x: !m, %w: !m) -> !m {
  %first:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %zeros = arith.constant dense<0.0> : !m
  %product = linalg.matmul ins(%first#0, %w : !m, !m) outs(%zeros : !m) -> !m
  %sum = arith.addf %first#0, %product : !m
  // expected-remark @+1 {{fused linalg.matmul + arith.addf + norm.layer_norm + math.tanh}}
  %second:3 = norm.layer_norm %sum axes = [1] epsilon = 0.5 : (!m) -> (!m, !v, !v)
  %y = math.tanh %second#0 : !m
  return %y : !m
}

// CHECK-LABEL: @sum_feeds_the_scale
// CHECK-NEXT: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: %[[SCALE:.*]] = tensor.extract_slice %[[SUM]]
// CHECK-NEXT: norm.generic {{.*}} ins(%[[SUM]], %[[SCALE]])
func.func @sum_feeds_the_scale(%x: !m, %r: !m) -> !m {
  // expected-remark @+1 {{did not fuse arith.addf: another path leads from one to the other}}
  %sum = arith.addf %x, %r : !m
  %scale = tensor.extract_slice %sum[0, 0] [1, 8] [1, 1] : !m to !v
  %y:2 = norm.rms_norm %sum scale(%scale) axes = [1] epsilon = 0.5 : (!m, !v) -> (!m, !v)
  return %y#0 : !m
}

func.func @side_effect_in_between(%x: !m) -> !m {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  call @observe(%y#0) : (!m) -> ()
  // expected-remark @+1 {{an op with side effects between them needs the earlier result}}
  %z = math.exp %y#0 : !m
  return %z : !m
}

// CHECK-LABEL: @enlarges
// CHECK: %[[Y:.*]] = norm.generic
// CHECK: linalg.broadcast ins(%[[Y]]
func.func @enlarges(%x: !m, %out: tensor<8x8x8xf32>) -> tensor<8x8x8xf32> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  // expected-remark @+1 {{did not fuse linalg.broadcast: it enlarges the result}}
  %z = linalg.broadcast ins(%y#0 : !m) outs(%out : tensor<8x8x8xf32>) dimensions = [0]
  return %z : tensor<8x8x8xf32>
}

func.func @statistic_along_the_wrong_axis(%x: !m) -> !m {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  // expected-remark @+1 {{it reads the results at other positions than those they are computed at}}
  %z = linalg.elementwise kind = #linalg.elementwise_kind<mul>
      indexing_maps = [#all, affine_map<(m, n) -> (n)>, #all]
      ins(%y#0, %y#1 : !m, !v) outs(%x : !m) -> !m
  return %z : !m
}

func.func @mixing_reshape(%x: tensor<4x6xf32>) -> tensor<6x4xf32> {
  // expected-remark @+1 {{a reshape between them mixes the axes}}
  %exp = math.exp %x : tensor<4x6xf32>
  %flat = tensor.collapse_shape %exp [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %mixed = tensor.expand_shape %flat [[0, 1]] output_shape [6, 4] : tensor<24xf32> into tensor<6x4xf32>
  %y:2 = norm.rms_norm %mixed axes = [1] epsilon = 0.5 : (tensor<6x4xf32>) -> (tensor<6x4xf32>, tensor<6xf32>)
  return %y#0 : tensor<6x4xf32>
}

// A constant does enter the loop.
func.func @other_block(%x: !m, %n: index) -> !m {
  // expected-remark @+1 {{did not fuse math.exp: it is in another block}}
  %exp = math.exp %x : !m
  %twos = arith.constant dense<2.0> : !v
  %result = scf.for %i = %n to %n step %n iter_args(%total = %x) -> !m {
    // expected-remark @+1 {{fused arith.constant + norm.rms_norm + arith.addf}}
    %y:2 = norm.rms_norm %exp scale(%twos) axes = [1] epsilon = 0.5 : (!m, !v) -> (!m, !v)
    %next = arith.addf %total, %y#0 : !m
    scf.yield %next : !m
  }
  return %result : !m
}

func.func @products(%x: !m, %w: !m, %g: !v) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  // expected-remark @+1 {{the fused op already has a matrix product}}
  %first = linalg.matmul ins(%x, %x : !m, !m) outs(%zeros : !m) -> !m
  // expected-remark @+1 {{did not fuse math.exp: a matrix product reads its result from memory}}
  %exp = math.exp %x : !m
  %second = linalg.matmul ins(%exp, %w : !m, !m) outs(%first : !m) -> !m
  // expected-remark @+1 {{fused linalg.matmul + norm.rms_norm}}
  %y:2 = norm.rms_norm %second axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  // expected-remark @+1 {{did not fuse linalg.matvec: its elements are each used more than once}}
  %scale = linalg.matvec ins(%w, %g : !m, !v) outs(%g : !v) -> !v
  // expected-remark @+1 {{its statistics are neither over the same rows nor over parts of them}}
  %z:2 = norm.rms_norm %y#0 scale(%scale) axes = [0] epsilon = 0.5 : (!m, !v) -> (!m, !v)
  return %z#0 : !m
}

func.func @types(%x: !m, %half: tensor<8x8xf16>) -> tensor<8x8xf8E3M4> {
  // expected-remark @+1 {{it multiplies an unsupported combination of types}}
  %product = linalg.matmul ins(%x, %half : !m, tensor<8x8xf16>) outs(%x : !m) -> !m
  %y:2 = norm.rms_norm %product axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  // expected-remark @+1 {{it has an operand or a result of an unsupported type}}
  %z = arith.truncf %y#0 : !m to tensor<8x8xf8E3M4>
  return %z : tensor<8x8xf8E3M4>
}

// A constant index on a longer axis takes a slice.
func.func @maps(%x: !m) -> (!m, !m) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  // expected-remark @+1 {{one of its maps is not a transpose or a broadcast}}
  %diagonal = linalg.elementwise kind = #linalg.elementwise_kind<exp>
      indexing_maps = [affine_map<(m, n) -> (m, m)>, #all] ins(%y#0 : !m) outs(%x : !m) -> !m
  // expected-remark @+1 {{one of its maps is not a transpose or a broadcast}}
  %first_row = linalg.elementwise kind = #linalg.elementwise_kind<add>
      indexing_maps = [#all, affine_map<(m, n) -> (0, n)>, #all]
      ins(%y#0, %x : !m, !m) outs(%x : !m) -> !m
  return %diagonal, %first_row : !m, !m
}

#map = {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
func.func @bodies(%x: !m, %ok: i1, %z: complex<f32>) -> (!m, !m, !m) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  // expected-remark @+1 {{its body has side effects}}
  %0 = linalg.generic #map ins(%y#0 : !m) outs(%x : !m) {
  ^bb0(%a: f32, %unused: f32):
    cf.assert %ok, "checked"
    linalg.yield %a : f32
  } -> !m
  // expected-remark @+1 {{it gathers along more than one axis}}
  %1 = linalg.generic #map ins(%y#0 : !m) outs(%x : !m) {
  ^bb0(%a: f32, %unused: f32):
    %i = arith.constant 1 : index
    %entry = tensor.extract %x[%i, %i] : !m
    linalg.yield %entry : f32
  } -> !m
  // expected-remark @+1 {{its body uses a value that is not a supported scalar}}
  %2 = linalg.generic #map ins(%y#0 : !m) outs(%x : !m) {
  ^bb0(%a: f32, %unused: f32):
    %real = complex.re %z : complex<f32>
    linalg.yield %real : f32
  } -> !m
  return %0, %1, %2 : !m, !m, !m
}

// CHECK-LABEL: @unrelated
// CHECK-NEXT: arith.constant dense<0.0
// CHECK-NEXT: tensor.empty
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: math.exp
// CHECK-NEXT: norm.generic
// CHECK: linalg.softmax
// CHECK-NEXT: math.tanh
func.func @unrelated(%x: !m) -> (!m, !m) {
  %zeros = arith.constant dense<0.0> : !m
  %unused = tensor.empty() : !m
  %product = linalg.matmul ins(%x, %x : !m, !m) outs(%zeros : !m) -> !m
  %exp = math.exp %product : !m
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, !v)
  %softmax = linalg.softmax dimension(1) ins(%y#0 : !m) outs(%x : !m) -> !m
  %tanh = math.tanh %softmax : !m
  return %exp, %tanh : !m, !m
}
