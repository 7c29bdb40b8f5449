// RUN: norm-opt %s --split-input-file --norm-raise --verify-diagnostics \
// RUN:   --allow-unregistered-dialect | FileCheck %s

!x = tensor<?x4xf32>
!c = tensor<4xf32>
#all = affine_map<(n, c) -> (n, c)>
#c = affine_map<(n, c) -> (c)>

// The input and the output lie inside one body, with the guard of a reciprocal.
// Another assertion stays, and so does an op that was dead before.
// CHECK-LABEL: @inside_a_body
// CHECK:       "other.op"
// CHECK:       math.exp
// CHECK:       %[[X:.*]] = linalg.generic
// CHECK:         math.tanh
// CHECK:       %[[Y:.*]] = norm.batch_norm_inference %[[X]] mean(%arg1) variance(%arg2) axes = [0]
// CHECK:       linalg.generic {{.*}} ins(%arg0, %[[Y]] :
// CHECK-NOT:     sqrt
// CHECK:         cf.assert {{.*}} "positive"
// CHECK-NOT:     cf.assert
// CHECK:         math.absf
func.func @inside_a_body(%x: !x, %mean: !c, %variance: !c) -> !x {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %foreign = "other.op"(%x) : (!x) -> !x
  %dead = math.exp %x : !x
  %y = linalg.generic {indexing_maps = [#all, #c, #c, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean, %variance : !x, !c, !c) outs(%x : !x) {
  ^bb0(%a: f32, %m: f32, %v: f32, %out: f32):
    %positive = arith.cmpf ogt, %a, %zero : f32
    cf.assert %positive, "positive"
    %0 = math.tanh %a : f32
    %shifted = arith.addf %v, %one : f32
    %1 = math.sqrt %shifted : f32
    %nonzero = arith.cmpf one, %1, %zero : f32
    cf.assert %nonzero, "nonzero"
    %2 = arith.divf %one, %1 : f32
    %3 = arith.subf %0, %m : f32
    %4 = arith.mulf %3, %2 : f32
    %5 = math.absf %4 : f32
    linalg.yield %5 : f32
  } -> !x
  return %y : !x
}

// -----

!x = tensor<3x4xf32>
!s = tensor<3xf32>

// Named linalg ops, arith on tensors and splats, in a loop.
// CHECK-LABEL: @in_a_loop
// CHECK:       scf.for {{.*}} iter_args(%[[X:.*]] = %arg0)
// CHECK-NEXT:    %[[Y:[a-z]*]], %{{.*}} = norm.rms_norm %[[X]] axes = [1] epsilon = 5.000000e-01
// CHECK-NEXT:    scf.yield %[[Y]]
func.func @in_a_loop(%first: !x, %n: index) -> !x {
  %zeros = arith.constant dense<0.0> : !s
  %count = arith.constant dense<4.0> : !s
  %epsilon = arith.constant dense<0.5> : !s
  %last = scf.for %i = %n to %n step %n iter_args(%x = %first) -> !x {
    %0 = linalg.square ins(%x : !x) outs(%x : !x) -> !x
    %1 = linalg.reduce { arith.addf } ins(%0 : !x) outs(%zeros : !s) dimensions = [1]
    %2 = arith.divf %1, %count : !s
    %3 = arith.addf %2, %epsilon : !s
    %4 = linalg.rsqrt ins(%3 : !s) outs(%3 : !s) -> !s
    %5 = linalg.broadcast ins(%4 : !s) outs(%0 : !x) dimensions = [1]
    %6 = linalg.mul ins(%x, %5 : !x, !x) outs(%0 : !x) -> !x
    scf.yield %6 : !x
  }
  return %last : !x
}

// -----

!g = tensor<1x2x1xf32>
!i = tensor<1xi8>

// A gather of the statistics is a reshape only if it keeps their order.
// CHECK-LABEL: @swapped_groups
// CHECK-NOT:   norm.
func.func @swapped_groups(%x: tensor<1x2x4xf32>) -> tensor<1x2x4xf32> {
  %shift = "tosa.const"() <{values = dense<0> : !i}> : () -> !i
  %share = arith.constant dense<0.25> : !g
  %order = arith.constant dense<[[1, 0]]> : tensor<1x2xi32>
  %0 = arith.mulf %x, %x : tensor<1x2x4xf32>
  %1 = tosa.reduce_sum %0 {axis = 2 : i32} : (tensor<1x2x4xf32>) -> !g
  %2 = arith.mulf %1, %share : !g
  // expected-remark @below {{its statistics pass through a gather that is not known to keep their order}}
  %3 = tosa.rsqrt %2 : (!g) -> !g
  %4 = tosa.gather %3, %order : (!g, tensor<1x2xi32>) -> !g
  %5 = tosa.mul %x, %4, %shift : (tensor<1x2x4xf32>, !g, !i) -> tensor<1x2x4xf32>
  return %5 : tensor<1x2x4xf32>
}

// -----

// A graph region may have a cycle.
// CHECK: math.rsqrt
%0 = arith.mulf %1, %1 : tensor<4xf32>
%1 = math.rsqrt %0 : tensor<4xf32>

// -----

!x = tensor<?x4xf32>
#all = affine_map<(n, c) -> (n, c)>
#c = affine_map<(n, c) -> (c)>

// With a dynamic loop, upstream's verifier misses that 4 is not 5.
// CHECK-LABEL: @conflicting_extents
// CHECK-NOT:   norm.
func.func @conflicting_extents(%x: !x, %mean: tensor<5xf32>, %variance: tensor<4xf32>) -> !x {
  %y = linalg.generic {indexing_maps = [#all, #c, #c, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %mean, %variance : !x, tensor<5xf32>, tensor<4xf32>) outs(%x : !x) {
  ^bb0(%a: f32, %m: f32, %v: f32, %out: f32):
    %0 = math.rsqrt %v : f32
    %1 = arith.subf %a, %m : f32
    %2 = arith.mulf %1, %0 : f32
    linalg.yield %2 : f32
  } -> !x
  return %y : !x
}
