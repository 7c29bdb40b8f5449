// A number in parentheses is that of the constraint in the op's description.
// RUN: norm-opt %s --split-input-file --verify-diagnostics

// generic (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{has 1 inputs, but 0 maps for them}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{result 0 needs a map from 2 dimensions to 2 axes}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (1)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{input 0 needs a map from 3 dimensions to 2 axes}}
  %0 = norm.generic domain = [4, 8, 2] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{input 0 needs a map of distinct dimensions and zeros}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, m)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{input 0 needs a map of distinct dimensions and zeros}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n + 1)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (2)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{input 0 has extent 4 on axis 0, but its map gives that axis extent 1}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (0, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (3)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{result 0 has extent 4 on axis 0, but its map gives that axis extent 8}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (n, m)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (3): two static axes on one dynamic dimension
func.func @f(%x: tensor<4x8xf32>, %rows: index) {
  // expected-error @+1 {{result 0 has extent 5 on axis 0, but its map gives that axis extent 4}}
  %0 = norm.generic domain = [%rows, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<5x8xf32>
  return
}

// -----

// generic (3)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{has the negative extent -4}}
  %0 = norm.generic domain = [-4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{has 1 inputs, but its body has 2}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32, %b: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (4)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{result 0 has element type 'f16', but the body has 'f32'}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf16>
  return
}

// -----

// generic (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{result 0 varies along dimension 1, which its map lacks}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m)>] {
  ^bb0(%a: f32):
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4xf32>
  return
}

// -----

// generic (5)
func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{result 0 varies along dimension 0, which its map lacks}}
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (n)>] {
  ^bb0(%a: f32):
    %s = norm.sum %a over [1] : f32
    norm.yield %s : f32
  } : (tensor<4x8xf32>) -> tensor<8xf32>
  return
}

// -----

// generic (6)
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{has side effects}}
    vector.print %a : f32
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (6)
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{must work on scalars}}
    %t = tensor.splat %a : tensor<2xf32>
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// generic (6)
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{must work on scalars}}
    scf.execute_region {
      %t = tensor.splat %a : tensor<2xf32>
      scf.yield
    }
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// The body is in SSA form.
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{uses a value before its definition}}
    %b = arith.addf %a, %b : f32
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// Dimensions lie in the domain.
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{names dimension 2, but the domain has 2}}
    %s = norm.sum %a over [2] : f32
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// Dimensions are distinct.
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{repeats dimension 1}}
    %i = norm.index [1, 1]
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// A product accumulates in the compute type.
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{must accumulate in 'f32', but gives 'f64'}}
    %d = norm.dot %a, %a over [1] : f32 -> f64
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// A product reads its operands from memory.
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    %b = arith.negf %a : f32
    // expected-error @+1 {{must multiply arguments of the body}}
    %d = norm.dot %a, %b over [1] : f32 -> f32
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// Both operands have the summed dimensions.
func.func @f(%x: tensor<8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{sums along dimension 0, which the map of input 0 lacks}}
    %d = norm.dot %a, %a over [0] : f32 -> f32
    norm.yield %a : f32
  } : (tensor<8xf32>) -> tensor<4x8xf32>
  return
}

// -----

// A window has no negative side.
func.func @f(%x: tensor<4x8xf32>) {
  %0 = norm.generic domain = [4, 8] ins(%x)
      input_maps = [affine_map<(m, n) -> (m, n)>] result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    // expected-error @+1 {{attribute 'before' failed to satisfy constraint}}
    %w = norm.window_sum %a along [1] before -1 after 1 : f32
    norm.yield %a : f32
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @outside_a_body() {
  // expected-error @+1 {{expects parent op 'norm.generic'}}
  %0 = norm.index [0]
  return
}
