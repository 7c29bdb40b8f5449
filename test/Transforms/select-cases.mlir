// RUN: norm-opt %s --split-input-file --verify-diagnostics --norm-fuse \
// RUN:   --norm-select-schedule=chip=sm_90a | FileCheck %s

// One sample has too few groups to fill the GPU, and many have plenty. Limits
// count groups here.
// CHECK-LABEL: @dynamic_batch
// CHECK: #norm.cases<limits = [64, {{.*}}], schedules = [#norm.split<
// CHECK-SAME: #norm.grid<
// CHECK-SAME: #norm.stream<{{[^>]*}}>]>
!x = tensor<?x4096x640xbf16>
func.func @dynamic_batch(%x: !x) -> !x {
  %y:3 = norm.group_norm %x groups = 32 channel_axis = 2 epsilon = 1.0e-5
      : (!x) -> (!x, tensor<?x32xf32>, tensor<?x32xf32>)
  return %y#0 : !x
}

// -----

// Registers hold a group of a dynamic size up to a limit, and a split takes any.
// CHECK-LABEL: @dynamic_group
// CHECK: #norm.cases<limits = [{{.*}}], schedules = [#norm.slab<
// CHECK-SAME: #norm.grid<
// CHECK-SAME: #norm.split<{{[^>]*}}>]>
!x = tensor<?x196x1024xf16>
func.func @dynamic_group(%x: !x) -> !x {
  %y:3 = norm.batch_norm %x axes = [0, 1] epsilon = 1.0e-5
      : (!x) -> (!x, tensor<1024xf32>, tensor<1024xf32>)
  return %y#0 : !x
}

// -----

// Whole vectors are held, with a case for each half step. A ragged row is read twice.
// CHECK-LABEL: @dynamic_width
// CHECK: #norm.aligned<multiple = 8, schedule = #norm.cases<limits = [{{.*}}1024, 1536, 2048, 3072,
// CHECK-SAME: schedules = [#norm.row<lanes = 8,
// CHECK-SAME: otherwise = #norm.cases<{{.*}} schedules = [#norm.stream<lanes = 8,
!x = tensor<?x?xf16>
func.func @dynamic_width(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<?xf32>)
  return %y#0 : !x
}

// -----

// Planes of any size have wide accesses, and a cluster walks many of them.
// CHECK-LABEL: @dynamic_planes
// CHECK: #norm.aligned<
// CHECK-NOT: lanes = {{[124]}}
// CHECK-SAME: #norm.stream<lanes = 8, vectors = 2, threads = 256, blocks = 8
// CHECK-SAME: #norm.split<lanes = 8,
!x = tensor<?x64x?x?xf16>
func.func @dynamic_planes(%x: !x) -> !x {
  %y:3 = norm.batch_norm %x axes = [0, 2, 3] epsilon = 1.0e-5
      : (!x) -> (!x, tensor<64xf32>, tensor<64xf32>)
  return %y#0 : !x
}

// -----

// Without statistics, a small plane gets a narrow team too. Channels that are
// last have a static row, and need one schedule.
// CHECK-LABEL: @pointwise
// CHECK: #norm.cases<limits = [128, {{.*}}], schedules = [#norm.pointwise<lanes = 8, vectors = 2, threads = 4,
// CHECK-SAME: #norm.pointwise<lanes = 8, vectors = 4, threads = 128>]>
// CHECK: norm.schedule = #norm.pointwise<
!first = tensor<?x64x?x?xf16>
!last = tensor<?x?x?x64xf16>
!p = tensor<64xf32>
func.func @pointwise(%a: !first, %b: !last, %m: !p, %v: !p) -> (!first, !last) {
  %y = norm.batch_norm_inference %a mean(%m) variance(%v) axes = [0, 2, 3] epsilon = 1.0e-5
      : (!first, !p, !p) -> !first
  %z = norm.batch_norm_inference %b mean(%m) variance(%v) axes = [0, 1, 2] epsilon = 1.0e-5
      : (!last, !p, !p) -> !last
  return %y, %z : !first, !last
}

// -----

// CHECK-LABEL: @window
// CHECK: norm.schedule = #norm.pointwise<
!x = tensor<?x64x?x?xf32>
func.func @window(%x: !x) -> !x {
  %y:2 = norm.lrn %x axis = 1 window = [2, 2] alpha = 0.1 beta = 0.75 k = 1.0 : (!x) -> (!x, !x)
  return %y#0 : !x
}

// -----

// Each of a group's 4 planes may take one more vector.
!x = tensor<2x8x?xf32>
func.func @planes_too_large(%x: !x, %g: tensor<8xf32>) -> !x {
  // expected-error @below {{up to 128, it holds 128 elements, but a row needs 144}}
  %y:3 = norm.group_norm %x scale(%g) groups = 2 channel_axis = 1 epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [128], schedules = [
        #norm.row<lanes = 4, vectors = 1, threads = 32>,
        #norm.stream<lanes = 4, vectors = 1, threads = 32>]>}
      : (!x, tensor<8xf32>) -> (!x, tensor<2x2xf32>, tensor<2x2xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x?xf32>
func.func @limit_too_large(%x: !x) -> !x {
  // expected-error @below {{up to 256, it holds 128 elements, but a row needs 259}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [256], schedules = [
        #norm.row<lanes = 4, vectors = 1, threads = 32>,
        #norm.stream<lanes = 4, vectors = 1, threads = 32>]>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}

// -----

!x = tensor<4x?xf32>
func.func @last_has_no_limit(%x: !x) -> !x {
  // expected-error @below {{registers can only hold a row of a static, positive width}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [64], schedules = [
        #norm.row<lanes = 4, vectors = 1, threads = 32>,
        #norm.row<lanes = 4, vectors = 8, threads = 32>]>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}

// -----

#one = #norm.stream<lanes = 4, vectors = 1, threads = 32>
// expected-error @below {{one more schedule than limits, but there are 1 and 1}}
#cases = #norm.cases<limits = [8], schedules = [#one]>

// -----

#one = #norm.stream<lanes = 4, vectors = 1, threads = 32>
// expected-error @below {{'limits' must be from 9 to}}
#cases = #norm.cases<limits = [8, 8], schedules = [#one, #one, #one]>

// -----

#one = #norm.stream<lanes = 4, vectors = 1, threads = 32>
// expected-error @below {{a case must be a plain schedule, but is 3 : i64}}
#cases = #norm.cases<limits = [8], schedules = [#one, 3]>

// -----

#one = #norm.stream<lanes = 4, vectors = 1, threads = 32>
// expected-error @below {{'multiple' must be a power of two, but is 12}}
#aligned = #norm.aligned<multiple = 12, schedule = #one, otherwise = #one>

// -----

#one = #norm.stream<lanes = 4, vectors = 1, threads = 32>
!x = tensor<?x64xf32>
func.func @nothing_to_divide(%x: !x) -> !x {
  // expected-error @below {{the op has no row or plane of a dynamic size}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.aligned<multiple = 4, schedule = #one, otherwise = #one>}
      : (!x) -> (!x, tensor<?xf32>)
  return %y#0 : !x
}

// -----

#one = #norm.stream<lanes = 4, vectors = 1, threads = 32>
!x = tensor<4x64xf32>
func.func @no_sums(%x: !x) -> !x {
  // expected-error @below {{the op has no sums that can take a pass of their own}}
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 {norm.schedule = #norm.passes<sums = #one, rest = #one>}
      : (!x) -> (!x, tensor<4xf32>)
  return %y#0 : !x
}
