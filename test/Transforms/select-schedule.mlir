// The kind of schedule for each kind of shape. Only the parameters that define
// a kind are checked: the others are tuning.
// RUN: norm-opt %s --norm-fuse --norm-select-schedule \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: norm-opt %s --norm-fuse --norm-select-schedule=chip=sm_80 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SM80 --implicit-check-not=blocks
// RUN: norm-opt %s --norm-fuse --norm-select-schedule=schedule=stream \
// RUN:   | FileCheck %s --check-prefix=FORCED --implicit-check-not=norm.slab
// RUN: norm-opt %s --norm-fuse --norm-select-schedule=schedule=warp -o /dev/null \
// RUN:   2>&1 | FileCheck %s --check-prefix=MISFIT
// RUN: not norm-opt %s --norm-select-schedule=schedule=wrap 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNKNOWN

// MISFIT: remark: no 'warp' schedule fits this op on sm_90a, so it gets the default
// UNKNOWN: error: unknown schedule 'wrap'; expected one of sweep, subwarp, warp,

// CHECK-LABEL: @narrow
// CHECK: #norm.row<lanes = 8, vectors = {{[0-9]+}}, threads = {{4|8|16}},
// FORCED: #norm.stream<
func.func @narrow(%x: tensor<100000x80xf16>) -> tensor<100000x80xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<100000x80xf16>)
      -> (tensor<100000x80xf16>, tensor<100000xf32>)
  return %y#0 : tensor<100000x80xf16>
}

// CHECK-LABEL: @odd_width
// CHECK: #norm.row<lanes = 8, vectors = {{[0-9]+}}, threads = {{32|64}}
func.func @odd_width(%x: tensor<100000x777xf16>) -> tensor<100000x777xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<100000x777xf16>)
      -> (tensor<100000x777xf16>, tensor<100000xf32>)
  return %y#0 : tensor<100000x777xf16>
}

// CHECK-LABEL: @short_odd_width
// CHECK: #norm.row<lanes = 2,
func.func @short_odd_width(%x: tensor<100000x18xf16>) -> tensor<100000x18xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<100000x18xf16>)
      -> (tensor<100000x18xf16>, tensor<100000xf32>)
  return %y#0 : tensor<100000x18xf16>
}

// CHECK-LABEL: @wide
// CHECK: #norm.row<lanes = 8, vectors = {{[0-9]+}}, threads = {{128|256}}
func.func @wide(%x: tensor<10000x6144xf16>) -> tensor<10000x6144xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<10000x6144xf16>)
      -> (tensor<10000x6144xf16>, tensor<10000xf32>)
  return %y#0 : tensor<10000x6144xf16>
}

// CHECK-LABEL: @wider_than_a_block
// SM90: #norm.row<{{.*}} blocks = 8
// SM80: #norm.stream<
func.func @wider_than_a_block(%x: tensor<1000x200000xf16>) -> tensor<1000x200000xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<1000x200000xf16>)
      -> (tensor<1000x200000xf16>, tensor<1000xf32>)
  return %y#0 : tensor<1000x200000xf16>
}

// CHECK-LABEL: @few_long_rows
// CHECK: #norm.grid<lanes = 8, {{.*}} units = 3,
func.func @few_long_rows(%x: tensor<3x5000000xf16>) -> tensor<3x5000000xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<3x5000000xf16>)
      -> (tensor<3x5000000xf16>, tensor<3xf32>)
  return %y#0 : tensor<3x5000000xf16>
}

// CHECK-LABEL: @dynamic_width
// CHECK: #norm.stream<lanes = 8,
func.func @dynamic_width(%x: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      : (tensor<?x?xf16>)
      -> (tensor<?x?xf16>, tensor<?xf32>)
  return %y#0 : tensor<?x?xf16>
}

// CHECK-LABEL: @groups_of_twenty_channels
// CHECK: #norm.slab<lanes = 8,
func.func @groups_of_twenty_channels(%x: tensor<4x144x640xf16>) -> tensor<4x144x640xf16> {
  %y:3 = norm.group_norm %x groups = 32 channel_axis = 2 epsilon = 1.0e-5
      : (tensor<4x144x640xf16>)
      -> (tensor<4x144x640xf16>, tensor<4x32xf32>, tensor<4x32xf32>)
  return %y#0 : tensor<4x144x640xf16>
}

// CHECK-LABEL: @many_pixels
// CHECK: #norm.grid<lanes = 8, {{.*}} cached = {{.*}} columns = true
func.func @many_pixels(%x: tensor<3000000x48xf16>) -> tensor<3000000x48xf16> {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<3000000x48xf16>)
      -> (tensor<3000000x48xf16>, tensor<48xf32>, tensor<48xf32>)
  return %y#0 : tensor<3000000x48xf16>
}

// CHECK-LABEL: @statistics_alone
// CHECK: #norm.split<
func.func @statistics_alone(%x: tensor<50000000x96xf16>) -> tensor<96xf32> {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<50000000x96xf16>)
      -> (tensor<50000000x96xf16>, tensor<96xf32>, tensor<96xf32>)
  return %y#1 : tensor<96xf32>
}

// Too small to pay for a grid's barriers.
// CHECK-LABEL: @some_pixels
// CHECK: #norm.split<lanes = 8, {{.*}} columns = true
func.func @some_pixels(%x: tensor<100000x48xf16>) -> tensor<100000x48xf16> {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<100000x48xf16>)
      -> (tensor<100000x48xf16>, tensor<48xf32>, tensor<48xf32>)
  return %y#0 : tensor<100000x48xf16>
}

// CHECK-LABEL: @dynamic_pixels
// CHECK: #norm.{{split|stream}}<lanes = 8, {{.*}} columns = true
func.func @dynamic_pixels(%x: tensor<?x48xf16>) -> tensor<?x48xf16> {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      : (tensor<?x48xf16>)
      -> (tensor<?x48xf16>, tensor<48xf32>, tensor<48xf32>)
  return %y#0 : tensor<?x48xf16>
}

// CHECK-LABEL: @given
// CHECK: #norm.row<lanes = 2, vectors = 5, threads = 64>
// FORCED: #norm.row<lanes = 2, vectors = 5, threads = 64>
func.func @given(%x: tensor<16x640xf16>) -> tensor<16x640xf16> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 2, vectors = 5, threads = 64>}
      : (tensor<16x640xf16>)
      -> (tensor<16x640xf16>, tensor<16xf32>)
  return %y#0 : tensor<16x640xf16>
}

// CHECK-LABEL: @window
// CHECK: #norm.pointwise<lanes = 8, {{.*}} columns = true>
// FORCED: #norm.pointwise<
func.func @window(%x: tensor<500x64xf16>) -> tensor<500x64xf16> {
  %y:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (tensor<500x64xf16>) -> (tensor<500x64xf16>, tensor<500x64xf32>)
  return %y#0 : tensor<500x64xf16>
}

// Long runs along the window would leave most of the GPU idle.
// CHECK-LABEL: @one_image
// CHECK: #norm.pointwise<lanes = 1, vectors = 4,
func.func @one_image(%x: tensor<1x128x729xf16>) -> tensor<1x128x729xf16> {
  %y:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0
      : (tensor<1x128x729xf16>) -> (tensor<1x128x729xf16>, tensor<1x128x729xf32>)
  return %y#0 : tensor<1x128x729xf16>
}

// CHECK-LABEL: @small_planes
// CHECK: #norm.pointwise<lanes = 8, {{.*}} columns = true>
func.func @small_planes(%x: tensor<64x512x7x7xf16>, %p: tensor<512xf32>)
    -> tensor<64x512x7x7xf16> {
  %y = norm.batch_norm_inference %x mean(%p) variance(%p) axes = [0, 2, 3] epsilon = 1.0e-5
      : (tensor<64x512x7x7xf16>, tensor<512xf32>, tensor<512xf32>) -> tensor<64x512x7x7xf16>
  return %y : tensor<64x512x7x7xf16>
}
