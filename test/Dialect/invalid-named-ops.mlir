// A number in parentheses is that of the constraint in the op's description.
// RUN: norm-opt %s --split-input-file --verify-diagnostics

// layer_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' must not be empty}}
  %0:3 = norm.layer_norm %x axes = [] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' names axis 2, but 'input' has rank 2}}
  %0:3 = norm.layer_norm %x axes = [2] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' names axis -1, but 'input' has rank 2}}
  %0:3 = norm.layer_norm %x axes = [-1] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (1)
func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{'axes' names axis 0, but 'input' has rank 0}}
  %0:3 = norm.layer_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>)
  return
}

// -----

// layer_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' repeats axis 1}}
  %0:3 = norm.layer_norm %x axes = [1, 1] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' must increase, but has 0 after 1}}
  %0:3 = norm.layer_norm %x axes = [1, 0] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'epsilon' must be at least 0, but is -1.0}}
  %0:3 = norm.layer_norm %x axes = [1] epsilon = -1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'epsilon' must be finite, but is nan}}
  %0:3 = norm.layer_norm %x axes = [1] epsilon = 0x7FF8000000000000
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (3)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'scale' must have rank 1, but has rank 2}}
  %0:3 = norm.layer_norm %x scale(%x) axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (3)
func.func @f(%x: tensor<4x8xf32>, %b: tensor<7xf32>) {
  // expected-error @+1 {{'bias' has extent 7 on axis 0, but 'input' has extent 8 on axis 1}}
  %0:3 = norm.layer_norm %x bias(%b) axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<7xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (3)
func.func @f(%x: tensor<4x?xf32>, %g: tensor<8xf32>, %b: tensor<7xf32>) {
  // expected-error @+1 {{'bias' has extent 7 on axis 0, but 'scale' has extent 8 on axis 0}}
  %0:3 = norm.layer_norm %x scale(%g) bias(%b) axes = [1] epsilon = 1.0e-5
      : (tensor<4x?xf32>, tensor<8xf32>, tensor<7xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'output' has extent 8 on axis 0, but 'input' has extent 4 on axis 0}}
  %0:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<8x4xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'mean' has extent 8 on axis 0, but 'input' has extent 4 on axis 0}}
  %0:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<4xf32>)
  return
}

// -----

// layer_norm (5)
func.func @f(%x: tensor<4x8xf16>) {
  // expected-error @+1 {{'rstd' must have the compute type 'f32', but has 'f16'}}
  %0:3 = norm.layer_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf16>) -> (tensor<4x8xf16>, tensor<4xf32>, tensor<4xf16>)
  return
}

// -----

// layer_norm (5)
func.func @f(%x: tensor<4x8xf32>, %g: tensor<8xf64>) {
  // expected-error @+1 {{'variance' must have the compute type 'f64', but has 'f32'}}
  %0:4 = norm.layer_norm %x scale(%g) axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<8xf64>) -> (tensor<4x8xf32>, tensor<4xf64>, tensor<4xf64>, tensor<4xf32>)
  return
}

// -----

// rms_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' names axis 2}}
  %0:2 = norm.rms_norm %x axes = [2] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

// rms_norm (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'epsilon' must be at least 0}}
  %0:2 = norm.rms_norm %x axes = [1] epsilon = -1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

// rms_norm (3)
func.func @f(%x: tensor<4x8xf32>, %g: tensor<4xf32>) {
  // expected-error @+1 {{'scale' has extent 4 on axis 0, but 'input' has extent 8}}
  %0:2 = norm.rms_norm %x scale(%g) axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<4xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

// rms_norm (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'output' must have rank 2, but has rank 1}}
  %0:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<8xf32>, tensor<4xf32>)
  return
}

// -----

// rms_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'rstd' must have rank 1, but has rank 2}}
  %0:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x1xf32>)
  return
}

// -----

// group_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'channel_axis' names axis 2, but 'input' has rank 2}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 2 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'channel_axis' must not be 0}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 0 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'epsilon' must be at least 0}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = -1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (3)
func.func @f(%x: tensor<4x8xf32>, %g: tensor<2xf32>) {
  // expected-error @+1 {{'scale' has extent 2 on axis 0, but 'input' has extent 8 on axis 1}}
  %0:3 = norm.group_norm %x scale(%g) groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<2xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'output' must have rank 2, but has rank 3}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x2x4xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'mean' must have rank 2, but has rank 1}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'rstd' has extent 8 on axis 1, but 'groups' is 2}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x8xf32>)
  return
}

// -----

// group_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'rstd' must have the compute type 'f32'}}
  %0:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf64>)
  return
}

// -----

// group_norm (6)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'groups' must be positive, but is 0}}
  %0:3 = norm.group_norm %x groups = 0 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (6)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'groups' is 3, which does not divide the 8 channels of 'input'}}
  %0:3 = norm.group_norm %x groups = 3 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// group_norm (6)
func.func @f(%x: tensor<4x?xf32>, %b: tensor<7xf32>) {
  // expected-error @+1 {{'groups' is 2, which does not divide the 7 channels of 'bias'}}
  %0:3 = norm.group_norm %x bias(%b) groups = 2 channel_axis = 1 epsilon = 1.0e-5
      : (tensor<4x?xf32>, tensor<7xf32>) -> (tensor<4x?xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return
}

// -----

// batch_norm (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axes' repeats axis 0}}
  %0:3 = norm.batch_norm %x axes = [0, 0] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'epsilon' must be finite, but is INF}}
  %0:3 = norm.batch_norm %x axes = [0] epsilon = 0x7FF0000000000000
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (3)
func.func @f(%x: tensor<4x8xf32>, %g: tensor<4xf32>) {
  // expected-error @+1 {{'scale' has extent 4 on axis 0, but 'input' has extent 8 on axis 1}}
  %0:3 = norm.batch_norm %x scale(%g) axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<4xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (3)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<4xf32>) {
  // expected-error @+1 {{'running_variance' has extent 4}}
  %0:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.1
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<4xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (3)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{'new_mean' has extent 4}}
  %0:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.1
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<4xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'output' has extent 9}}
  %0:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x9xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'mean' must have the compute type 'f32', but has 'bf16'}}
  %0:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xbf16>, tensor<8xf32>)
  return
}

// -----

// batch_norm (6)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{'running' and 'momentum' come together or not at all}}
  %0:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (6)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'running' and 'momentum' come together or not at all}}
  %0:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5 momentum = 0.1
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (6)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>, %f: f32) {
  // expected-error @+1 {{'momentum' is given both as a constant and as an operand}}
  %0:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum(%f) {momentum = 0.1}
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, f32) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (6)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'unbiased' needs 'running'}}
  %0:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5 unbiased
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (6)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{must have 5 or 6 results with 'running', but has 3}}
  %0:3 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.1
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (6)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{must have 3 or 4 results without 'running', but has 5}}
  %0:5 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm (7)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{'momentum' must lie in [0, 1], but is 1.5}}
  %0:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 1.5
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

// batch_norm_inference (1)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{'axes' must not be empty}}
  %0 = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>)
  return
}

// -----

// batch_norm_inference (2)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{'epsilon' must be at least 0}}
  %0 = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0] epsilon = -1.0
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>)
  return
}

// -----

// batch_norm_inference (3)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<4xf32>) {
  // expected-error @+1 {{'variance' has extent 4 on axis 0, but 'input' has extent 8 on axis 1}}
  %0 = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<4xf32>) -> (tensor<4x8xf32>)
  return
}

// -----

// batch_norm_inference (4)
func.func @f(%x: tensor<4x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf32>) {
  // expected-error @+1 {{'output' must have rank 2}}
  %0 = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0] epsilon = 1.0e-5
      : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<8xf32>)
  return
}

// -----

// lrn (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'axis' names axis 2, but 'input' has rank 2}}
  %0:2 = norm.lrn %x axis = 2 window = [1, 1] alpha = 1.0 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf32>)
  return
}

// -----

// lrn (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'window' must be two counts of at least 0, but is [5]}}
  %0:2 = norm.lrn %x axis = 1 window = [5] alpha = 1.0 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf32>)
  return
}

// -----

// lrn (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'window' must be two counts of at least 0, but is [1, -1]}}
  %0:2 = norm.lrn %x axis = 1 window = [1, -1] alpha = 1.0 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf32>)
  return
}

// -----

// lrn (3)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'k' must be finite}}
  %0:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 0x7FF0000000000000
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf32>)
  return
}

// -----

// lrn (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'output' has extent 6}}
  %0:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x6xf32>, tensor<4x8xf32>)
  return
}

// -----

// lrn (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'base' must have rank 2}}
  %0:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>)
  return
}

// -----

// lrn (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'base' must have the compute type 'f32', but has 'f16'}}
  %0:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 0.75 k = 1.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf16>)
  return
}

// -----

// l2_norm (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'rnorm' has extent 8}}
  %0:2 = norm.l2_norm %x axes = [1] epsilon = 0.0 floor = 0.0
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>)
  return
}

// -----

// l2_norm (6)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{'floor' must be 0, or from 2^-126 to 2^126}}
  %0:2 = norm.l2_norm %x axes = [1] epsilon = 0.0 floor = 1.0e-40
      : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

// l2_norm_grad (5)
func.func @f(%x: tensor<4x8xf32>, %r: tensor<4xf32>) {
  // expected-error @+1 {{'floor' must be 0}}
  %0:2 = norm.l2_norm_grad %x, %x rnorm(%r) axes = [1] floor = -1.0
      : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4xf32>) -> (tensor<4x8xf32>, tensor<8xf32>)
  return
}
