// RUN: norm-opt %s --norm-fuse --verify-diagnostics --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic

!x = tensor<8x8xf32>
!v = tensor<8xf32>

// The norm's output is recomputed from the one copy of x - mean, and a
// residual's gradient is added to dx.
// CHECK-LABEL: @activation_and_residual
// CHECK:      norm.generic domain = [8, 8] ins(%arg1, %arg2, %arg3, %arg4, %arg5, %arg0, %arg6)
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[MEAN:.*]]: f32, %[[RSTD:.*]]: f32, %{{.*}}: f32, %{{.*}}: f32, %{{.*}}: f32, %{{.*}}: f32):
// CHECK:      %[[HALF_MEAN:.*]] = arith.mulf %[[MEAN]],
// CHECK-NEXT: %[[HALF_X:.*]] = arith.mulf %[[X]],
// CHECK-NEXT: arith.subf %[[HALF_X]], %[[HALF_MEAN]]
// CHECK-NOT:  %[[X]],
// CHECK:      norm.yield
// CHECK-NEXT: } :
// CHECK-NEXT: return
func.func @activation_and_residual(%dy: !x, %x: !x, %m: !v, %r: !v, %g: !v, %b: !v, %skip: !x)
    -> (!x, !v, !v) {
  %zero = arith.constant dense<0.0> : !x
  %y = norm.apply %x mean(%m) rstd(%r) scale(%g) bias(%b) axes = [1] parameter_axes = [1]
      : (!x, !v, !v, !v, !v) -> !x
  %positive = arith.cmpf ogt, %y, %zero : !x
  %dz = arith.select %positive, %dy, %zero : tensor<8x8xi1>, !x
  %d:3 = norm.layer_norm_grad %dz, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !v, !v, !v) -> (!x, !v, !v)
  %dx = arith.addf %d#0, %skip : !x
  return %dx, %d#1, %d#2 : !x, !v, !v
}

// The reshapes of x into groups are one input, also for one sample and for a
// dynamic number of channels. The addend's gradient is a fifth sum.
!image = tensor<1x5x?xf32>
!groups = tensor<1x2xf32>
!channels = tensor<?xf32>
// CHECK-LABEL: @groups
// CHECK:      norm.generic domain = [1, 5, 2, %{{.*}}] ins(%{{[^,]*}}, %arg2, %arg3, %{{[^,]*}}, %{{[^,]*}})
// CHECK-DAG:  norm.sum %{{.*}} over [1, 3]
// CHECK-DAG:  norm.sum %{{.*}} over [1, 3]
// CHECK-DAG:  norm.sum %{{.*}} over [0, 1]
// CHECK-DAG:  norm.sum %{{.*}} over [0, 1]
// CHECK-DAG:  norm.sum %{{.*}} over [1] :
// CHECK-NOT:  linalg.
func.func @groups(%dy: !image, %x: !image, %m: !groups, %r: !groups, %g: !channels)
    -> (!image, !channels, !channels, tensor<1x?xf32>) {
  %y = norm.apply %x mean(%m) rstd(%r) scale(%g) groups = 2 channel_axis = 2
      : (!image, !groups, !groups, !channels) -> !image
  %dz = arith.mulf %y, %dy : !image
  %d:3 = norm.group_norm_grad %dz, %x mean(%m) rstd(%r) scale(%g) groups = 2 channel_axis = 2
      : (!image, !image, !groups, !groups, !channels) -> (!image, !channels, !channels)
  %two = arith.constant 2 : index
  %width = tensor.dim %d#0, %two : !image
  %empty = tensor.empty(%width) : tensor<1x?xf32>
  %zero = arith.constant 0.0 : f32
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x?xf32>) -> tensor<1x?xf32>
  %addend = linalg.reduce { arith.addf } ins(%d#0 : !image) outs(%init : tensor<1x?xf32>)
      dimensions = [1]
  return %d#0, %d#1, %d#2, %addend : !image, !channels, !channels, tensor<1x?xf32>
}

// BatchNorm's two sums are its parameters' gradients, and a round before them
// recomputes the statistics.
// CHECK-LABEL: @recomputed
// CHECK:      norm.generic domain = [8, 8] ins(%arg1, %arg0, %arg2)
// CHECK:      norm.scaled_moments
// CHECK:      %[[DBIAS:.*]] = norm.sum
// CHECK:      %[[HALF:.*]] = norm.sum
// CHECK:      %[[DSCALE:.*]] = arith.mulf %[[HALF]],
// CHECK-NOT:  norm.sum
// CHECK:      norm.yield %{{.*}}, %[[DSCALE]], %[[DBIAS]]
func.func @recomputed(%dy: !x, %x: !x, %g: !v) -> (!x, !v, !v) {
  %d:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0] epsilon = 0.5
      : (!x, !x, !v) -> (!x, !v, !v)
  return %d#0, %d#1, %d#2 : !x, !v, !v
}

// An unused gradient costs neither a sum nor an input.
// CHECK-LABEL: @unused
// CHECK:      norm.generic domain = [8, 8] ins(%arg0)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: norm.sum %{{.*}} over [0]
// CHECK-NEXT: norm.yield
// CHECK:      norm.generic
// CHECK-NOT:  over [0]
// CHECK:      norm.generic domain = [8, 8] ins(%arg0, %arg3, %arg4)
// CHECK-NOT:  norm.sum
// CHECK:      return
func.func @unused(%dy: !x, %x: !x, %m: !v, %r: !v, %g: !v) -> (!v, !x, !x) {
  %a:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0] epsilon = 0.5
      : (!x, !x, !v) -> (!x, !v, !v)
  %b:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      : (!x, !x, !v, !v, !v) -> (!x, !v, !v)
  %c:3 = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%r) scale(%g)
      axes = [0] epsilon = 0.5 : (!x, !x, !v, !v, !v) -> (!x, !v, !v)
  return %a#2, %b#0, %c#0 : !v, !x, !x
}

// CHECK-LABEL: @windows
// CHECK:      norm.generic
// CHECK-NOT:  {{arith.divf|math.powf}}
// CHECK:      norm.window_sum %{{.*}} along [1] before 2 after 1
// CHECK-NOT:  {{arith.divf|math.powf}}
// CHECK:      norm.window_sum %{{.*}} along [1] before 1 after 2
func.func @windows(%dy: !x, %x: !x, %init: !v) -> !v {
  %dx = norm.lrn_grad %dy, %x axis = 1 window = [2, 1] alpha = 0.5 beta = 0.75 k = 1.0
      : (!x, !x) -> !x
  // expected-remark @below {{a sum does not join a product, a window or a collective}}
  %sum = linalg.reduce { arith.addf } ins(%dx : !x) outs(%init : !v) dimensions = [0]
  return %sum : !v
}

// CHECK-LABEL: @declined
// CHECK:      norm.generic
func.func @declined(%dy: !x, %x: !x, %r: !v, %init: tensor<f32>)
    -> (tensor<f32>, tensor<f32>, !x) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%r) axes = [1] : (!x, !x, !v) -> (!x, !v)
  // expected-remark @below {{it sums along other axes than the norm}}
  %all = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%init : tensor<f32>) dimensions = [0, 1]
  // expected-remark @below {{it reduces a result that is already reduced}}
  %twice = linalg.reduce { arith.addf } ins(%d#1 : !v) outs(%init : tensor<f32>) dimensions = [0]
  // expected-remark @below {{it spreads a sum that is only complete at the end}}
  %spread = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (n)>, affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]} ins(%d#1 : !v) outs(%d#0 : !x) {
  ^bb0(%a: f32, %b: f32):
    %difference = arith.subf %b, %a : f32
    linalg.yield %difference : f32
  } -> !x
  return %all, %twice, %spread : tensor<f32>, tensor<f32>, !x
}

// CHECK-LABEL: @two_rounds
// CHECK:      norm.generic
// CHECK-COUNT-3: norm.sum
func.func @two_rounds(%dy: !x, %x: !x, %r: !v, %init: !v) -> (!x, !v) {
  %d:3 = norm.batch_norm_grad %dy, %x mean(%r) rstd(%r) axes = [0] : (!x, !x, !v, !v) -> (!x, !v, !v)
  %sum = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%init : !v) dimensions = [0]
  // expected-remark @below {{it joins sums that are complete at different times}}
  %both = arith.addf %sum, %d#2 : !v
  return %d#0, %both : !x, !v
}

// CHECK-LABEL: @collective
// CHECK:      norm.generic
// CHECK:      linalg.reduce
func.func @collective(%dy: !x, %x: !x, %comm: !norm.comm, %r: !v, %init: !v) -> !v {
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%r) rstd(%r) axes = [0]
      : (!x, !x, !norm.comm, !v, !v) -> (!x, !v, !v)
  // expected-remark @below {{a sum does not join a product, a window or a collective}}
  %sum = linalg.reduce { arith.addf } ins(%d#0 : !x) outs(%init : !v) dimensions = [0]
  return %sum : !v
}

// A forced schedule keeps an op whole.
// CHECK-LABEL: @forced
// CHECK:      norm.generic {{.*}} {norm.schedule =
// CHECK:      norm.generic
func.func @forced(%x: !x, %r: !v) -> !x {
  %y = norm.apply %x rstd(%r) axes = [1]
      {norm.schedule = #norm.stream<lanes = 1, vectors = 1, threads = 32>} : (!x, !v) -> !x
  %d:2 = norm.rms_norm_grad %y, %x rstd(%r) axes = [1] : (!x, !x, !v) -> (!x, !v)
  return %d#0 : !x
}
