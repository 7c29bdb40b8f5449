// RUN: norm-opt %s --norm-host-declare-entries --norm-host-check-shapes \
// RUN:   --norm-host-bufferize --norm-host-plan-memory --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

// Four temporaries in a chain take turns in two slots, pointers 3 and 4, and the
// last op writes through the reshape into the result, pointer 2.
// CHECK-LABEL: norm_host.entry "chain"
// CHECK-SAME: slots = 2

// CHECK-LABEL: func @normrt_plan_chain(
// CHECK-SAME: %[[M:[^:]*]]: index {norm_host.extent = 0 : i64}
// CHECK-SAME: %[[SIZES:[^:]*]]: memref<3xindex> {norm_host.pointer = 0 : i64}
// CHECK: norm_host.require
// CHECK-NOT: linalg
// CHECK-COUNT-3: memref.store %{{.*}}, %[[SIZES]]

// CHECK-LABEL: func @normrt_run_chain(
// CHECK-SAME: %[[OUT:[^:]*]]: memref<f32> {norm_host.pointer = 2 : i64}
// CHECK-SAME: %[[T0:[^:]*]]: memref<f32> {norm_host.pointer = 3 : i64}
// CHECK-SAME: %[[T2:[^:]*]]: memref<f32> {norm_host.pointer = 3 : i64}
// CHECK-SAME: %[[T1:[^:]*]]: memref<f32> {norm_host.pointer = 4 : i64}
// CHECK-SAME: %[[T3:[^:]*]]: memref<f32> {norm_host.pointer = 4 : i64}
// CHECK-NOT: norm_host.require
// CHECK: %[[V0:.*]] = memref.reinterpret_cast %[[T0]]
// CHECK: %[[V1:.*]] = memref.reinterpret_cast %[[T1]]
// CHECK: %[[V2:.*]] = memref.reinterpret_cast %[[T2]]
// CHECK: %[[V3:.*]] = memref.reinterpret_cast %[[T3]]
// CHECK: %[[Y:.*]] = memref.reinterpret_cast %[[OUT]]
// CHECK: linalg.add {{.*}} outs(%[[V0]]
// CHECK: linalg.exp ins(%[[V0]] {{.*}} outs(%[[V1]]
// CHECK: linalg.exp ins(%[[V1]] {{.*}} outs(%[[V2]]
// CHECK: linalg.exp ins(%[[V2]] {{.*}} outs(%[[V3]]
// CHECK: linalg.exp ins(%[[V3]] {{.*}} outs(%[[Y]]
!t = tensor<?x4xf32>
func.func @chain(%a: !t, %b: !t) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : !t
  %e0 = tensor.empty(%rows) : !t
  %e1 = tensor.empty(%rows) : !t
  %e2 = tensor.empty(%rows) : !t
  %e3 = tensor.empty(%rows) : !t
  %e4 = tensor.empty(%rows) : !t
  %0 = linalg.add ins(%a, %b : !t, !t) outs(%e0 : !t) -> !t
  %1 = linalg.exp ins(%0 : !t) outs(%e1 : !t) -> !t
  %2 = linalg.exp ins(%1 : !t) outs(%e2 : !t) -> !t
  %3 = linalg.exp ins(%2 : !t) outs(%e3 : !t) -> !t
  %4 = linalg.exp ins(%3 : !t) outs(%e4 : !t) -> !t
  %flat = tensor.collapse_shape %4 [[0, 1]] : !t into tensor<?xf32>
  return %flat : tensor<?xf32>
}

// A view keeps the first temporary alive to the end.
// CHECK-LABEL: norm_host.entry "view"
// CHECK-SAME: slots = 3
!s = tensor<4xf32>
func.func @view(%a: tensor<2x2xf32>, %b: !s) -> !s {
  %e0 = tensor.empty() : tensor<2x2xf32>
  %e1 = tensor.empty() : !s
  %e2 = tensor.empty() : !s
  %e3 = tensor.empty() : !s
  %0 = linalg.exp ins(%a : tensor<2x2xf32>) outs(%e0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %flat = tensor.collapse_shape %0 [[0, 1]] : tensor<2x2xf32> into !s
  %1 = linalg.exp ins(%b : !s) outs(%e1 : !s) -> !s
  %2 = linalg.exp ins(%1 : !s) outs(%e2 : !s) -> !s
  %3 = linalg.add ins(%flat, %2 : !s, !s) outs(%e3 : !s) -> !s
  return %3 : !s
}
