// Schedules that do not fit, and ops that no schedule takes.
// RUN: norm-opt %s --split-input-file --norm-to-gpu=chip=sm_80 --verify-diagnostics

!x = tensor<4x128xf32>
func.func @pointwise(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: the op has statistics}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.pointwise<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x128xf32>
func.func @no_statistics(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: the op has no statistics}}
  %y:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4x128xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x128xf32>
func.func @cluster(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: sm_80 has no clusters of 2 blocks}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 32, blocks = 2>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x132xf32>
func.func @short(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: it holds 128 elements, but a row needs 132}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x?xf32>
func.func @dynamic_width(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: registers can only hold a row of a static, positive width}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x128xf32>
func.func @window_in_rows(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: a window needs 'columns = true'}}
  %y:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0
      {norm.schedule = #norm.pointwise<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4x128xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x128xf32>
func.func @wide_window(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: a wide window across the channels needs 1 lane}}
  %y:2 = norm.lrn %x axis = 1 window = [50, 50] alpha = 1.0 beta = 1.0 k = 1.0
      {norm.schedule = #norm.pointwise<lanes = 4, vectors = 1, threads = 32, columns = true>}
      : (!x) -> (!x, tensor<4x128xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x4x?xf32>
func.func @dynamic_groups(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: columns need groups of a static, positive number of channels}}
  %y:3 = norm.group_norm %x groups = 2 channel_axis = 2 epsilon = 0.5
      {norm.schedule = #norm.slab<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4x2xf32>, tensor<4x2xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x6xf32>
func.func @odd_channels(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: the channels are not known to be a multiple of 4 lanes}}
  %y:2 = norm.rms_norm %x axes = [0] epsilon = 0.5
      {norm.schedule = #norm.slab<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<6xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x4x20xf32>
func.func @broken_groups(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: a slab of 128 channels does not hold whole groups of 10}}
  %y:3 = norm.group_norm %x groups = 2 channel_axis = 2 epsilon = 0.5
      {norm.schedule = #norm.slab<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<4x2xf32>, tensor<4x2xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x16384xf32>
func.func @shared_memory(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: it needs}}
  %y:2 = norm.rms_norm %x axes = [0] epsilon = 0.5
      {norm.schedule = #norm.slab<lanes = 16, vectors = 4, threads = 1024>}
      : (!x) -> (!x, tensor<16384xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<?x128xf32>
func.func @dynamic_pixels(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: a slab needs a static, positive number of pixels}}
  %y:2 = norm.rms_norm %x axes = [0] epsilon = 0.5
      {norm.schedule = #norm.slab<lanes = 4, vectors = 1, threads = 32>}
      : (!x) -> (!x, tensor<128xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<3x128xf32>
func.func @many_pixels(%x: !x) -> !x {
  // expected-error @+1 {{does not fit this op: it holds 2 pixels, but there are 3}}
  %y:2 = norm.rms_norm %x axes = [0] epsilon = 0.5
      {norm.schedule = #norm.slab<lanes = 4, vectors = 1, threads = 32, rows = 2>}
      : (!x) -> (!x, tensor<128xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<8x8xi4>
func.func @element_type(%x: !x) -> !x {
  // expected-error @+1 {{no GPU schedule takes this op: it has elements of type 'i4'}}
  %y = norm.generic domain = [8, 8] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: i4):
    %b = arith.addi %a, %a : i4
    norm.yield %b : i4
  } : (!x) -> !x
  return %y : !x
}
