// RUN: norm-opt %s --split-input-file --verify-diagnostics

// A name such as @apply_3 tests constraint 3 of that op's description.

func.func @apply_1_neither(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{needs either 'axes', or 'groups' and 'channel_axis'}}
  %0 = norm.apply %x rstd(%r)
      : (tensor<4x6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_1_both(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{needs either 'axes', or 'groups' and 'channel_axis'}}
  %0 = norm.apply %x rstd(%r) axes = [1] groups = 2 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_1_half(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{needs either 'axes', or 'groups' and 'channel_axis'}}
  %0 = norm.apply %x rstd(%g) groups = 2
      : (tensor<4x6xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_2(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'parameter_axes' names axis 2, but 'input' has rank 2}}
  %0 = norm.apply %x rstd(%r) axes = [1] parameter_axes = [2]
      : (tensor<4x6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_2_repeated(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'axes' repeats axis 1}}
  %0 = norm.apply %x rstd(%r) axes = [1, 1]
      : (tensor<4x6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_3_missing(%x: tensor<4x6xf32>, %r: tensor<4xf32>, %c: tensor<6xf32>) {
  // expected-error @below {{needs 'parameter_axes' for its 'scale' or 'bias'}}
  %0 = norm.apply %x rstd(%r) scale(%c) axes = [1]
      : (tensor<4x6xf32>, tensor<4xf32>, tensor<6xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_3_groups(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'parameter_axes' needs 'axes'}}
  %0 = norm.apply %x rstd(%g) parameter_axes = [1] groups = 2 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_3(%x: tensor<4x6xf32>, %r: tensor<4xf32>, %short: tensor<5xf32>) {
  // expected-error @below {{'bias' has extent 5 on axis 0, but 'input' has extent 6 on axis 1}}
  %0 = norm.apply %x rstd(%r) bias(%short) axes = [1] parameter_axes = [1]
      : (tensor<4x6xf32>, tensor<4xf32>, tensor<5xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_4(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'output' has extent 5 on axis 1, but 'input' has extent 6 on axis 1}}
  %0 = norm.apply %x rstd(%r) axes = [1]
      : (tensor<4x6xf32>, tensor<4xf32>)
      -> (tensor<4x5xf32>)
  return
}

// -----

func.func @apply_5(%x: tensor<4x6xf32>, %c: tensor<6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'mean' has extent 6 on axis 0, but 'input' has extent 4 on axis 0}}
  %0 = norm.apply %x mean(%c) rstd(%r) axes = [1]
      : (tensor<4x6xf32>, tensor<6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @apply_groups(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'rstd' has extent 2 on axis 1, but 'groups' is 3}}
  %0 = norm.apply %x rstd(%g) groups = 3 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @layer_norm_grad_1(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'axes' must not be empty}}
  %0:3 = norm.layer_norm_grad %x, %x mean(%r) rstd(%r) axes = []
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @layer_norm_grad_2(%narrow: tensor<4x5xf32>, %x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'grad_output' has extent 5 on axis 1, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.layer_norm_grad %narrow, %x mean(%r) rstd(%r) axes = [1]
      : (tensor<4x5xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @layer_norm_grad_2_result(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'grad_input' has extent 5 on axis 1, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.layer_norm_grad %x, %x mean(%r) rstd(%r) axes = [1]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>)
      -> (tensor<4x5xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @layer_norm_grad_3(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'grad_bias' has extent 5 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.layer_norm_grad %x, %x mean(%r) rstd(%r) axes = [1]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<5xf32>)
  return
}

// -----

func.func @layer_norm_grad_4(%x: tensor<4x6xf32>, %r: tensor<4xf32>, %c: tensor<6xf32>) {
  // expected-error @below {{'rstd' has extent 6 on axis 0, but 'input' has extent 4 on axis 0}}
  %0:3 = norm.layer_norm_grad %x, %x mean(%r) rstd(%c) axes = [1]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @layer_norm_grad_half_statistic(%x: tensor<4x6xf32>, %half: tensor<4xf16>, %r: tensor<4xf32>) {
  // expected-error @below {{operand #2 must be ranked tensor of 32-bit float or 64-bit float values}}
  %0:3 = norm.layer_norm_grad %x, %x mean(%half) rstd(%r) axes = [1]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf16>, tensor<4xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @rms_norm_grad_1(%x: tensor<4x6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'axes' names axis 2, but 'input' has rank 2}}
  %0:2 = norm.rms_norm_grad %x, %x rstd(%r) axes = [2]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @rms_norm_grad_3(%x: tensor<4x6xf32>, %r: tensor<4xf32>, %short: tensor<5xf32>) {
  // expected-error @below {{'scale' has extent 5 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:2 = norm.rms_norm_grad %x, %x rstd(%r) scale(%short) axes = [1]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<5xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @rms_norm_grad_4(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'rstd' must have rank 1, but has rank 2}}
  %0:2 = norm.rms_norm_grad %x, %x rstd(%g) axes = [1]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @group_norm_grad_1(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'channel_axis' must not be 0}}
  %0:3 = norm.group_norm_grad %x, %x mean(%g) rstd(%g) groups = 2 channel_axis = 0
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @group_norm_grad_3(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'grad_scale' has extent 5 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.group_norm_grad %x, %x mean(%g) rstd(%g) groups = 2 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>, tensor<5xf32>, tensor<6xf32>)
  return
}

// -----

func.func @group_norm_grad_4(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'mean' has extent 2 on axis 1, but 'groups' is 3}}
  %0:3 = norm.group_norm_grad %x, %x mean(%g) rstd(%g) groups = 3 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @group_norm_grad_5_zero(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'groups' must be positive, but is 0}}
  %0:3 = norm.group_norm_grad %x, %x mean(%g) rstd(%g) groups = 0 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @group_norm_grad_5(%x: tensor<4x6xf32>, %g: tensor<4x2xf32>) {
  // expected-error @below {{'groups' is 4, which does not divide the 6 channels of 'input'}}
  %0:3 = norm.group_norm_grad %x, %x mean(%g) rstd(%g) groups = 4 channel_axis = 1
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_1(%x: tensor<4x6xf32>) {
  // expected-error @below {{'axes' must increase, but has 0 after 1}}
  %0:3 = norm.batch_norm_grad %x, %x axes = [1, 0] epsilon = 0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_3(%x: tensor<4x6xf32>) {
  // expected-error @below {{'grad_scale' has extent 4 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.batch_norm_grad %x, %x axes = [0] epsilon = 0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>, tensor<4xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_4(%x: tensor<4x6xf32>, %r: tensor<4xf32>, %c: tensor<6xf32>) {
  // expected-error @below {{'mean' has extent 4 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.batch_norm_grad %x, %x mean(%r) rstd(%c) axes = [0]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<4xf32>, tensor<6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_5_neither(%x: tensor<4x6xf32>) {
  // expected-error @below {{needs either 'mean' and 'rstd', or 'epsilon' to recompute them}}
  %0:3 = norm.batch_norm_grad %x, %x axes = [0]
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_5_half(%x: tensor<4x6xf32>, %c: tensor<6xf32>) {
  // expected-error @below {{needs either 'mean' and 'rstd', or 'epsilon' to recompute them}}
  %0:3 = norm.batch_norm_grad %x, %x mean(%c) axes = [0]
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_5_both(%x: tensor<4x6xf32>, %c: tensor<6xf32>) {
  // expected-error @below {{needs either 'mean' and 'rstd', or 'epsilon' to recompute them}}
  %0:3 = norm.batch_norm_grad %x, %x mean(%c) rstd(%c) axes = [0] epsilon = 0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_grad_6(%x: tensor<4x6xf32>) {
  // expected-error @below {{'epsilon' must be at least 0, but is -5.0}}
  %0:3 = norm.batch_norm_grad %x, %x axes = [0] epsilon = -0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_inference_grad_3(%x: tensor<4x6xf32>, %c: tensor<6xf32>, %r: tensor<4xf32>) {
  // expected-error @below {{'scale' has extent 4 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.batch_norm_inference_grad %x, %x mean(%c) variance(%c) scale(%r) axes = [0] epsilon = 0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>, tensor<4xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_inference_grad_4(%x: tensor<4x6xf32>, %c: tensor<6xf32>, %short: tensor<5xf32>) {
  // expected-error @below {{'variance' has extent 5 on axis 0, but 'input' has extent 6 on axis 1}}
  %0:3 = norm.batch_norm_inference_grad %x, %x mean(%c) variance(%short) axes = [0] epsilon = 0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<5xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @batch_norm_inference_grad_5(%x: tensor<4x6xf32>, %c: tensor<6xf32>) {
  // expected-error @below {{'epsilon' must be at least 0}}
  %0:3 = norm.batch_norm_inference_grad %x, %x mean(%c) variance(%c) axes = [0] epsilon = -0.5
      : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
      -> (tensor<4x6xf32>, tensor<6xf32>, tensor<6xf32>)
  return
}

// -----

func.func @lrn_grad_1(%x: tensor<4x6xf32>) {
  // expected-error @below {{'axis' names axis 2, but 'input' has rank 2}}
  %0 = norm.lrn_grad %x, %x axis = 2 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @lrn_grad_2(%x: tensor<4x6xf32>) {
  // expected-error @below {{'window' must be two counts of at least 0, but is [1, -1]}}
  %0 = norm.lrn_grad %x, %x axis = 1 window = [1, -1] alpha = 1.0 beta = 1.0 k = 1.0
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @lrn_grad_3(%x: tensor<4x6xf32>) {
  // expected-error @below {{'beta' must be finite}}
  %0 = norm.lrn_grad %x, %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0x7FF0000000000000 k = 1.0
      : (tensor<4x6xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>)
  return
}

// -----

func.func @lrn_grad_4(%narrow: tensor<4x5xf32>, %x: tensor<4x6xf32>) {
  // expected-error @below {{'grad_output' has extent 5 on axis 1, but 'input' has extent 6 on axis 1}}
  %0 = norm.lrn_grad %narrow, %x axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0
      : (tensor<4x5xf32>, tensor<4x6xf32>)
      -> (tensor<4x6xf32>)
  return
}
