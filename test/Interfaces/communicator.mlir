// A collective is inlined, and otherwise left alone.

// RUN: split-file %s %t
// RUN: norm-opt %t/ops.mlir --inline -o %t/named.mlir
// RUN: norm-opt %t/named.mlir --norm-fuse -o %t/generic.mlir
// RUN: FileCheck %s --check-prefix=INLINED --implicit-check-not=call < %t/named.mlir
// INLINED-COUNT-2: norm.sync_batch_norm

// RUN: not %mlir-opt %t/named.mlir --one-shot-bufferize 2>&1 | FileCheck %s --check-prefix=BUFFER
// BUFFER: has a communicator, so it must be lowered by norm-to-linalg before bufferization
// RUN: %mlir-opt %t/named.mlir --one-shot-bufferize=allow-unknown-ops | FileCheck %s --check-prefix=INLINED
// RUN: norm-opt %t/generic.mlir --norm-to-linalg | %mlir-opt --one-shot-bufferize | not grep tensor.empty

// DEFINE: %{apply} = not %mlir-opt --transform-preload-library=transform-library-paths=%t/transforms.mlir
// RUN: %{apply} %t/named.mlir --transform-interpreter=entry-point=tile 2>&1 | FileCheck %s --check-prefix=TILE
// RUN: %{apply} %t/generic.mlir --transform-interpreter=entry-point=tile 2>&1 | FileCheck %s --check-prefix=TILE
// TILE: has a communicator, so it cannot be tiled
// RUN: %{apply} %t/generic.mlir --transform-interpreter=entry-point=decompose 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DECOMPOSE
// DECOMPOSE: decompose_interface failed to apply

//--- ops.mlir
!x = tensor<4x4xf32>
!channel = tensor<4xf32>

func.func private @layer(%x: !x, %comm: !norm.comm) -> !x {
  %y:3 = norm.sync_batch_norm %x across(%comm) axes = [0] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !channel, !channel)
  return %y#0 : !x
}

func.func @f(%x: !x, %comm: !norm.comm) -> !x {
  %y = call @layer(%x, %comm) : (!x, !norm.comm) -> !x
  %unused = call @layer(%x, %comm) : (!x, !norm.comm) -> !x
  return %y : !x
}

//--- transforms.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @tile(%root: !op {transform.readonly}) {
    %ops = transform.structured.match interface {TilingInterface} in %root : (!op) -> !op
    transform.structured.tile_using_for %ops tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
  transform.named_sequence @decompose(%root: !op {transform.readonly}) {
    %ops = transform.structured.match interface {TilingInterface} in %root : (!op) -> !op
    transform.structured.decompose_interface %ops : (!op) -> !op
    transform.yield
  }
}
