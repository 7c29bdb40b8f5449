// RUN: split-file %s %t
// RUN: norm-opt %t/ops.mlir -o %t/before.mlir
// RUN: %mlir-opt %t/ops.mlir --transform-preload-library=transform-library-paths=%t/decompose.mlir \
// RUN:   --transform-interpreter -o %t/after.mlir
// RUN: FileCheck %s --implicit-check-not=norm. < %t/after.mlir
// RUN: %python %S/Inputs/same.py %t/before.mlir %t/after.mlir --reordered

// CHECK: linalg.generic

//--- decompose.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %ops = transform.structured.match ops {["norm.apply", "norm.lrn_grad", "norm.generic"]}
        in %root : (!op) -> !op
    transform.structured.decompose_interface %ops : (!op) -> !op
    transform.yield
  }
}

//--- ops.mlir
// Upstream's transform op takes only ops with one result.
!x = tensor<?x6xf16>
!group = tensor<?x3xf32>

func.func @f(%x: !x, %m: !group, %r: !group) -> (!x, !x, tensor<f32>) {
  %y = norm.apply %x mean(%m) rstd(%r) groups = 3 channel_axis = 1 : (!x, !group, !group) -> !x
  %dx = norm.lrn_grad %y, %x axis = 1 window = [1, 2] alpha = 0.5 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %m, %c0 : !group
  %v = norm.generic domain = [%rows, 3] ins(%m) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> ()>] {
  ^bb0(%element: f32):
    %mean, %variance = norm.moments %element over [0, 1] : f32
    norm.yield %variance : f32
  } : (!group) -> tensor<f32>
  return %y, %dx, %v : !x, !x, tensor<f32>
}
