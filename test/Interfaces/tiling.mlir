// RUN: split-file %s %t
// RUN: norm-opt %t/ops.mlir -o %t/before.mlir
// RUN: %mlir-opt %t/ops.mlir --transform-preload-library=transform-library-paths=%t/tile.mlir \
// RUN:   --transform-interpreter --canonicalize --cse -o %t/after.mlir
// RUN: FileCheck %t/ops.mlir < %t/after.mlir
// RUN: %python %S/Inputs/same.py %t/before.mlir %t/after.mlir

//--- tile.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %first = transform.structured.match attributes {first} in %root : (!op) -> !op
    transform.structured.tile_using_for %first tile_sizes [4] : (!op) -> (!op, !op)
    %second = transform.structured.match attributes {second} in %root : (!op) -> !op
    transform.structured.tile_using_for %second tile_sizes [0, 4] : (!op) -> (!op, !op)
    %both = transform.structured.match attributes {both} in %root : (!op) -> !op
    transform.structured.tile_using_for %both tile_sizes [2, 3] : (!op) -> (!op, !op, !op)
    %rows = transform.structured.match attributes {fuse_rows} in %root : (!op) -> !op
    transform.structured.fuse %rows tile_sizes [2] : (!op) -> (!op, !op)
    %columns = transform.structured.match attributes {fuse_columns} in %root : (!op) -> !op
    transform.structured.fuse %columns tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

//--- ops.mlir
// The extents are equal, so that a slice along a wrong axis would still verify.
!x = tensor<6x6x6xf32>
!plane = tensor<6x6xf32>
!line = tensor<6xf32>
!group = tensor<6x3xf32>

// CHECK-LABEL: @rows
// CHECK: scf.for
// CHECK: scf.for
// CHECK: norm.layer_norm %{{.*}} scale(%arg1) bias(%arg2) axes = [2]
// CHECK-SAME: -> (tensor<2x3x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
// CHECK: scf.for
// CHECK: norm.rms_norm {{.*}} -> (tensor<?x?xbf16>, tensor<?xf32>)
func.func @rows(%x: !x, %g: !line, %b: !line, %d: tensor<?x?xbf16>)
    -> (!x, !plane, !plane, !plane, tensor<?x?xbf16>, tensor<?xf32>) {
  %l:4 = norm.layer_norm %x scale(%g) bias(%b) axes = [2] epsilon = 1.0e-5 {both}
      : (!x, !line, !line) -> (!x, !plane, !plane, !plane)
  %r:2 = norm.rms_norm %d axes = [1] epsilon = 1.0e-5 {first}
      : (tensor<?x?xbf16>) -> (tensor<?x?xbf16>, tensor<?xf32>)
  return %l#0, %l#1, %l#2, %l#3, %r#0, %r#1
      : !x, !plane, !plane, !plane, tensor<?x?xbf16>, tensor<?xf32>
}

// CHECK-LABEL: @samples
// CHECK: scf.for
// CHECK: norm.group_norm {{.*}} -> (tensor<?x6x6xf32>, tensor<?x3xf32>, tensor<?x3xf32>)
// CHECK: scf.for
// CHECK: norm.apply {{.*}} -> tensor<?x6x6xf32>
// CHECK: scf.for
// CHECK: norm.lrn {{.*}} -> (tensor<2x3x6xf32>, tensor<2x3x6xf32>)
// CHECK: scf.for
// CHECK: norm.lrn_grad {{.*}} -> tensor<2x3x6xf32>
func.func @samples(%x: !x, %dy: !x, %g: !line) -> (!x, !x, !x, !x) {
  %n:3 = norm.group_norm %x scale(%g) groups = 3 channel_axis = 1 epsilon = 1.0e-5 {first}
      : (!x, !line) -> (!x, !group, !group)
  %a = norm.apply %dy mean(%n#1) rstd(%n#2) bias(%g) groups = 3 channel_axis = 1 {first}
      : (!x, !group, !group, !line) -> !x
  %w:2 = norm.lrn %x axis = 2 window = [1, 2] alpha = 0.5 beta = 0.75 k = 1.0 {both}
      : (!x) -> (!x, !x)
  %dx = norm.lrn_grad %dy, %x axis = 2 window = [1, 2] alpha = 0.5 beta = 0.75 k = 1.0 {both}
      : (!x, !x) -> !x
  return %n#0, %a, %w#0, %dx : !x, !x, !x, !x
}

// CHECK-LABEL: @channels
// CHECK: scf.for
// CHECK: norm.batch_norm {{.*}} -> (tensor<6x?x6xf32>, tensor<?xf32>
// CHECK: scf.for
// CHECK: norm.batch_norm_inference {{.*}} -> tensor<2x3x6xf32>
// CHECK: scf.for
// CHECK: norm.batch_norm_grad {{.*}} -> (tensor<6x?x6xf32>, tensor<?xf32>, tensor<?xf32>)
func.func @channels(%x: !x, %dy: !x, %g: !line, %m: !line, %v: !line, %f: f32)
    -> (!x, !line, !line, !x, !x, !line, !line) {
  %t:5 = norm.batch_norm %x scale(%g) running(%m, %v) axes = [0, 2] epsilon = 1.0e-5
      momentum(%f) unbiased {second}
      : (!x, !line, !line, !line, f32) -> (!x, !line, !line, !line, !line)
  %i = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0, 2] epsilon = 1.0e-5 {both}
      : (!x, !line, !line) -> !x
  %d:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0, 2] epsilon = 1.0e-5 {second}
      : (!x, !x, !line) -> (!x, !line, !line)
  return %t#0, %t#3, %t#4, %i, %d#0, %d#1, %d#2 : !x, !line, !line, !x, !x, !line, !line
}

// One tensor is read along two maps.
// CHECK-LABEL: @structured
// CHECK: scf.for
// CHECK: norm.generic domain = [%{{.*}}, 6, 6]
// CHECK: (tensor<?x6xf32>, tensor<6x6xf32>, f32) -> (tensor<6x?xf32>, tensor<?x1xf32>)
func.func @structured(%a: !plane, %s: f32) -> (!plane, tensor<6x1xf32>) {
  %y:2 = norm.generic domain = [6, 6, 6] ins(%a, %a, %s)
      input_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                    affine_map<(m, n, k) -> ()>]
      result_maps = [affine_map<(m, n, k) -> (n, m)>, affine_map<(m, n, k) -> (m, 0)>]
      attributes {first} {
  ^bb0(%lhs: f32, %rhs: f32, %shift: f32):
    %product = norm.dot %lhs, %rhs over [2] : f32 -> f32
    %mean, %variance = norm.moments %product over [1] : f32
    %centred = arith.subf %product, %mean : f32
    %shifted = arith.addf %centred, %shift : f32
    norm.yield %shifted, %variance : f32, f32
  } : (!plane, !plane, f32) -> (!plane, tensor<6x1xf32>)
  return %y#0, %y#1 : !plane, tensor<6x1xf32>
}

// A norm joins its consumer's loop over rows, and stays out of one over columns.
// CHECK-LABEL: @producers
// CHECK: scf.for
// CHECK: linalg.exp {{.*}} -> tensor<2x6xf32>
// CHECK: norm.rms_norm {{.*}} -> (tensor<2x6xf32>, tensor<2xf32>)
// CHECK: scf.yield
// CHECK: norm.rms_norm {{.*}} -> (tensor<6x6xf32>, tensor<6xf32>)
// CHECK: scf.for
// CHECK-NOT: norm.
func.func @producers(%x: !plane) -> !plane {
  %empty = tensor.empty() : !plane
  %e = linalg.exp ins(%x : !plane) outs(%empty : !plane) -> !plane
  %a:2 = norm.rms_norm %e axes = [1] epsilon = 1.0e-5 : (!plane) -> (!plane, !line)
  %b = linalg.negf {fuse_rows} ins(%a#0 : !plane) outs(%empty : !plane) -> !plane
  %c:2 = norm.rms_norm %b axes = [1] epsilon = 1.0e-5 : (!plane) -> (!plane, !line)
  %d = linalg.abs {fuse_columns} ins(%c#0 : !plane) outs(%empty : !plane) -> !plane
  return %d : !plane
}
