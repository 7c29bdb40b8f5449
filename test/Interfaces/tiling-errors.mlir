// RUN: split-file %s %t
// RUN: %mlir-opt %t/ops.mlir --split-input-file --verify-diagnostics=only-expected \
// RUN:   --transform-preload-library=transform-library-paths=%t/tile.mlir --transform-interpreter

//--- tile.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match interface {TilingInterface} in %root : (!op) -> !op
    transform.structured.tile_using_for %op tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

//--- ops.mlir
func.func @reduced(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  // expected-error @below {{cannot be tiled along loop 1, whose iterations are not independent}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.0
      : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?xf32>)
  return %y#0 : tensor<?x?xf32>
}

// -----

func.func @groups(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{cannot be tiled along loop 1}}
  %y:3 = norm.group_norm %x groups = 2 channel_axis = 1 epsilon = 0.0
      : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x2xf32>, tensor<4x2xf32>)
  return %y#0 : tensor<4x4xf32>
}

// -----

func.func @window(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{cannot be tiled along loop 1}}
  %y:2 = norm.lrn %x axis = 1 window = [1, 1] alpha = 1.0 beta = 1.0 k = 1.0
      : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>)
  return %y#0 : tensor<4x4xf32>
}

// -----

// The gradient of the scale sums over the kept axis.
func.func @parameter(%x: tensor<4x4xf32>, %r: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{cannot be tiled along loop 1}}
  %d:2 = norm.rms_norm_grad %x, %x rstd(%r) axes = [0]
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>)
  return %d#1 : tensor<4xf32>
}

// -----

func.func @position() -> tensor<4x4xindex> {
  // expected-error @below {{cannot be tiled along loop 1}}
  %y = norm.generic domain = [4, 4] ins() input_maps = []
      result_maps = [affine_map<(m, n) -> (m, n)>] {
    %n = norm.index [1]
    norm.yield %n : index
  } : () -> tensor<4x4xindex>
  return %y : tensor<4x4xindex>
}
