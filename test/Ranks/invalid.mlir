// RUN: norm-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4xf32>
!p = tensor<4xf32>
func.func @short_bias(%x: !x, %comm: !norm.comm, %b: tensor<3xf32>) {
  // expected-error @+1 {{'bias' has extent 3 on axis 0, but 'input' has extent 4 on axis 1}}
  %r:3 = norm.sync_batch_norm %x across(%comm) bias(%b) axes = [0] epsilon = 0.5
      : (!x, !norm.comm, tensor<3xf32>) -> (!x, !p, !p)
  return
}

// -----

!x = tensor<2x4xf32>
!p = tensor<4xf32>
func.func @short_rstd(%x: !x, %comm: !norm.comm, %m: !p, %r: tensor<2xf32>) {
  // expected-error @+1 {{'rstd' has extent 2 on axis 0, but 'input' has extent 4 on axis 1}}
  %d:3 = norm.sync_batch_norm_grad %x, %x across(%comm) mean(%m) rstd(%r) axes = [0]
      : (!x, !x, !norm.comm, !p, tensor<2xf32>) -> (!x, !p, !p)
  return
}

// -----

func.func @no_statistic(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    // expected-error @+1 {{needs at least one statistic}}
    %n = norm.all_reduce across(%group) per [1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @not_a_statistic(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    // expected-error @+1 {{takes all the results of each statistic, in order}}
    %r:3 = norm.all_reduce %s, %element across(%group) per [1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @half_the_moments(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %m, %v = norm.moments %element over [0] : f32
    // expected-error @+1 {{takes all the results of each statistic, in order}}
    %r:2 = norm.all_reduce %m across(%group) per [1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @other_dimensions(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    %t = norm.sum %element over [0, 1] : f32
    // expected-error @+1 {{has statistics over both [0] and [0, 1]}}
    %r:3 = norm.all_reduce %s, %t across(%group) per [1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @per_a_reduced_dimension(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    // expected-error @+1 {{is per dimension 0, which its statistics reduce}}
    %r:2 = norm.all_reduce %s across(%group) per [0, 1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @per_too_few(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    // expected-error @+1 {{has a statistic that varies along dimension 1, which 'per' does not name}}
    %r:2 = norm.all_reduce %s across(%group) per [] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @chosen_in_the_body(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    %true = arith.constant true
    %chosen = arith.select %true, %group, %group : !norm.comm
    // expected-error @+1 {{needs an argument of the body as its communicator}}
    %r:2 = norm.all_reduce %s across(%chosen) per [1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

func.func @two_collectives(%x: tensor<3x4xf32>, %comm: !norm.comm) {
  norm.generic domain = [3, 4] ins(%x, %comm)
      input_maps = [affine_map<(n, c) -> (n, c)>, affine_map<(n, c) -> ()>] result_maps = [] {
  ^bb0(%element: f32, %group: !norm.comm):
    %s = norm.sum %element over [0] : f32
    %q:2 = norm.all_reduce %s across(%group) per [1] : f32
    // expected-error @+1 {{is the second collective of its norm.generic}}
    %r:2 = norm.all_reduce %s across(%group) per [1] : f32
  } : (tensor<3x4xf32>, !norm.comm) -> ()
  return
}

// -----

!x = tensor<2x4xf32>
// expected-note @+1 {{prior use here}}
func.func @across_a_tensor(%x: !x, %g: tensor<4xf32>) {
  // expected-error @+1 {{expects different type than prior uses: '!norm.comm' vs 'tensor<4xf32>'}}
  %r:2 = norm.rms_norm %x across(%g) axes = [1] epsilon = 0.5 : (!x, tensor<4xf32>) -> (!x, tensor<2xf32>)
  return
}

// -----

!x = tensor<2x4xf32>
func.func @two_communicators(%x: !x, %comm: !norm.comm) {
  // expected-error @+1 {{takes at most one communicator, and then at most one scale}}
  %r:2 = norm.rms_norm %x across(%comm) scale(%comm) axes = [1] epsilon = 0.5
      : (!x, !norm.comm, !norm.comm) -> (!x, tensor<2xf32>)
  return
}
