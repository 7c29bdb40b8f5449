// Bodies that no one kernel takes become several ops.
// RUN: norm-opt %s --split-input-file --norm-split-sums=remarks --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=norm.generic
// RUN: norm-test cases --target=sim %s

!x = tensor<8x8xf32>
// CHECK-LABEL: @two_windows
// CHECK-COUNT-2: norm.generic
func.func @two_windows(%x: !x) -> !x {
  // expected-remark @+1 {{its windows run along different axes}}
  %y = norm.generic domain = [8, 8] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    %w = norm.window_sum %a along [0] before 1 after 1 : f32
    %b = norm.window_sum %w along [1] before 1 after 1 : f32
    norm.yield %b : f32
  } : (!x) -> !x
  return %y : !x
}

// -----

!x = tensor<8x8xf32>
// CHECK-LABEL: @in_sequence
// CHECK-COUNT-2: norm.generic
func.func @in_sequence(%x: !x) -> !x {
  // expected-remark @+1 {{its statistics run along different axes}}
  %y = norm.generic domain = [8, 8] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    %s = norm.sum %a over [1] : f32
    %b = norm.sum %s over [0] : f32
    norm.yield %b : f32
  } : (!x) -> !x
  return %y : !x
}

// -----

!x = tensor<8x8xf32>
// CHECK-LABEL: @two_axes
// CHECK-COUNT-2: norm.generic
func.func @two_axes(%x: !x) -> !x {
  // expected-remark @+1 {{its statistics run along different axes}}
  %y = norm.generic domain = [8, 8] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    %s = norm.sum %a over [0] : f32
    %t = norm.sum %a over [1] : f32
    %b = arith.addf %s, %t : f32
    norm.yield %b : f32
  } : (!x) -> !x
  return %y : !x
}

// -----

!x = tensor<8x8xf32>
// CHECK-LABEL: @window_and_sum
// CHECK-COUNT-2: norm.generic
func.func @window_and_sum(%x: !x) -> !x {
  // expected-remark @+1 {{it has both a window and statistics}}
  %y = norm.generic domain = [8, 8] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32):
    %w = norm.window_sum %a along [1] before 1 after 1 : f32
    %b = norm.sum %w over [1] : f32
    norm.yield %b : f32
  } : (!x) -> !x
  return %y : !x
}

// -----

!x = tensor<8x8xf32>
// CHECK-LABEL: @partial_result
// CHECK: norm.generic
func.func @partial_result(%x: !x) -> tensor<8xf32> {
  %y = norm.generic domain = [8, 8] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m)>] {
  ^bb0(%a: f32):
    %b = norm.count [1] : f32
    norm.yield %b : f32
  } : (!x) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// The attribute goes with the first round.
!x = tensor<8x256xf32>
// CHECK-LABEL: @forced
// CHECK: norm.generic {{.*}} {norm.schedule = #norm.split
// CHECK: norm.max
// CHECK: norm.generic
// CHECK-NOT: norm.schedule
// CHECK: norm.sum
func.func @forced(%x: !x) -> !x {
  // expected-remark @+1 {{its schedule cannot carry all its rounds of statistics}}
  %y = norm.generic domain = [8, 256] ins(%x) input_maps = [affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>]
      attributes {norm.schedule = #norm.split<lanes = 4, vectors = 1, threads = 32, parts = 2>} {
  ^bb0(%a: f32):
    %most = norm.max %a over [1] : f32
    %b = arith.subf %a, %most : f32
    %total = norm.sum %b over [1] : f32
    %c = arith.divf %b, %total : f32
    norm.yield %c : f32
  } : (!x) -> !x
  return %y : !x
}

// -----

// The first op reads only what the second waits for.
!x = tensor<200000x8xf32>
// CHECK-LABEL: @least_first
// CHECK: norm.generic {{.*}} ins(%arg1) input_maps
// CHECK: norm.generic
// CHECK-COUNT-2: norm.sum
func.func @least_first(%dy: !x, %x: !x) -> !x attributes {test.schedules = []} {
  // expected-remark @+1 {{its schedule cannot carry all its rounds of statistics}}
  %y = norm.generic domain = [200000, 8] ins(%dy, %x)
      input_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (m, n)>]
      result_maps = [affine_map<(m, n) -> (m, n)>] {
  ^bb0(%a: f32, %b: f32):
    %first = norm.sum %a over [0, 1] : f32
    %most = norm.max %b over [0, 1] : f32
    %c = arith.subf %b, %most : f32
    %second = norm.sum %c over [0, 1] : f32
    %ratio = arith.divf %first, %second : f32
    %d = arith.mulf %a, %ratio : f32
    norm.yield %d : f32
  } : (!x, !x) -> !x
  return %y : !x
}
