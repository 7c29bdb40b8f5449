// RUN: norm-opt %s --split-input-file --verify-diagnostics --norm-fuse --norm-pin-arithmetic \
// RUN:   --norm-split-products --norm-split-sums --norm-select-schedule | FileCheck %s

// Only the function with the attribute changes. Its schedule is that of many rows.
// CHECK-LABEL: func.func @few_rows
// CHECK: #norm.row<lanes = 8, vectors = 8, threads = 256,
// CHECK-NOT: contract
// CHECK: math.fma
// CHECK-NOT: contract
// CHECK-LABEL: func.func @not_asked
// CHECK: #norm.row<{{.*}}blocks = 8
// CHECK: contract
!x = tensor<2x16384xbf16>
!p = tensor<16384xbf16>
!s = tensor<2xf32>
func.func @few_rows(%x: !x, %g: !p) -> !x attributes {norm.batch_invariant} {
  %r:3 = norm.layer_norm %x scale(%g) bias(%g) axes = [1] epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0 : !x
}
func.func @not_asked(%x: !x, %g: !p) -> !x {
  %r:3 = norm.layer_norm %x scale(%g) bias(%g) axes = [1] epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----

// Large groups have the same schedule in a batch of 1 and of 64.
// CHECK-LABEL: func.func @one
// CHECK: #norm.[[IMAGE:split<[^>]*>]]
// CHECK: #norm.[[STREAM:stream<[^>]*blocks = 8]]
// CHECK: #norm.[[SPLIT:split<[^>]*>]]
// CHECK-LABEL: func.func @many
// CHECK: #norm.[[IMAGE]]
// CHECK: #norm.[[STREAM]]
// CHECK: #norm.[[SPLIT]]
module attributes {norm.batch_invariant} {
  func.func @one(%a: tensor<1x65536x64xf16>, %b: tensor<1x500000xf16>, %c: tensor<1x4000000xf16>)
      -> (tensor<1x65536x64xf16>, tensor<1x500000xf16>, tensor<1x4000000xf16>) {
    %0:3 = norm.group_norm %a groups = 8 channel_axis = 2 epsilon = 1.0e-5
        : (tensor<1x65536x64xf16>) -> (tensor<1x65536x64xf16>, tensor<1x8xf32>, tensor<1x8xf32>)
    %1:2 = norm.rms_norm %b axes = [1] epsilon = 1.0e-5 : (tensor<1x500000xf16>) -> (tensor<1x500000xf16>, tensor<1xf32>)
    %2:2 = norm.rms_norm %c axes = [1] epsilon = 1.0e-5 : (tensor<1x4000000xf16>) -> (tensor<1x4000000xf16>, tensor<1xf32>)
    return %0#0, %1#0, %2#0 : tensor<1x65536x64xf16>, tensor<1x500000xf16>, tensor<1x4000000xf16>
  }
  func.func @many(%a: tensor<64x65536x64xf16>, %b: tensor<64x500000xf16>, %c: tensor<64x4000000xf16>)
      -> (tensor<64x65536x64xf16>, tensor<64x500000xf16>, tensor<64x4000000xf16>) {
    %0:3 = norm.group_norm %a groups = 8 channel_axis = 2 epsilon = 1.0e-5
        : (tensor<64x65536x64xf16>) -> (tensor<64x65536x64xf16>, tensor<64x8xf32>, tensor<64x8xf32>)
    %1:2 = norm.rms_norm %b axes = [1] epsilon = 1.0e-5 : (tensor<64x500000xf16>) -> (tensor<64x500000xf16>, tensor<64xf32>)
    %2:2 = norm.rms_norm %c axes = [1] epsilon = 1.0e-5 : (tensor<64x4000000xf16>) -> (tensor<64x4000000xf16>, tensor<64xf32>)
    return %0#0, %1#0, %2#0 : tensor<64x65536x64xf16>, tensor<64x500000xf16>, tensor<64x4000000xf16>
  }
}

// -----

// So do the cases of a dynamic width.
// CHECK-LABEL: func.func @widths
// CHECK: #norm.aligned<multiple = 8, schedule = #norm.cases<limits = [[WHOLE:\[64, 128, [0-9, ]*]]]
// CHECK-SAME: otherwise = #norm.cases<limits = [[RAGGED:\[64, 256, [0-9, ]*]]], schedules = [#norm.row<lanes = 1,
// CHECK: #norm.aligned<multiple = 8, schedule = #norm.cases<limits = [[WHOLE]]]
// CHECK-SAME: otherwise = #norm.cases<limits = [[RAGGED]]],
!one = tensor<1x?xf16>
!many = tensor<4096x?xf16>
func.func @widths(%a: !one, %b: !many) -> (!one, !many) attributes {norm.batch_invariant} {
  %0:2 = norm.rms_norm %a axes = [1] epsilon = 1.0e-5 : (!one) -> (!one, tensor<1xf32>)
  %1:2 = norm.rms_norm %b axes = [1] epsilon = 1.0e-5 : (!many) -> (!many, tensor<4096xf32>)
  return %0#0, %1#0 : !one, !many
}

// -----

// No number of rows is left to cuBLASLt.
// CHECK-LABEL: func.func @product
// CHECK: #norm.product<rows = {{64|128}}, columns = 192, blocks = 2,
// CHECK-NOT: #norm.{{row|cases}}
// CHECK: return
!a = tensor<?x4096xf16>
!w = tensor<4096x384xf16>
!x = tensor<?x384xf16>
func.func @product(%a: !a, %w: !w, %skip: !x) -> !x attributes {norm.batch_invariant} {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%skip : !x) -> !x
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<?xf32>)
  return %r#0 : !x
}

// -----

// Only what is rounded to a half type before it is returned is approximate.
// CHECK-LABEL: func.func @approximate
// CHECK: math.exp %{{.*}} fastmath<afn> : f32
// CHECK-LABEL: func.func @exact
// CHECK: math.exp %{{[0-9]+}} : f32
!x = tensor<4x64xf32>
!y = tensor<4x64xf16>
module attributes {norm.batch_invariant} {
  func.func @approximate(%x: !x) -> !y {
    %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<4xf32>)
    %e = math.exp %r#0 : !x
    %y = arith.truncf %e : !x to !y
    return %y : !y
  }
  func.func @exact(%x: !x) -> (!y, !x) {
    %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<4xf32>)
    %e = math.exp %r#0 : !x
    %y = arith.truncf %e : !x to !y
    return %y, %e : !y, !x
  }
}

// -----

// A given schedule may differ in what leaves the order alone.
// CHECK-LABEL: func.func @same_order
// CHECK: #norm.row<lanes = 8, vectors = 3, threads = 32, rows = 8, reverse = true
!x = tensor<?x768xf16>
func.func @same_order(%x: !x) -> !x attributes {norm.batch_invariant} {
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 8, vectors = 3, threads = 32, rows = 8, reverse = true>}
      : (!x) -> (!x, tensor<?xf32>)
  return %r#0 : !x
}

// -----

!x = tensor<?x768xf16>
func.func @other_order(%x: !x) -> !x attributes {norm.batch_invariant} {
  // expected-error @below {{does not fit this op: it is batch-invariant, and must add in the order of #norm.}}
  %r:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [8], schedules = [#norm.row<lanes = 8, vectors = 1, threads = 96>,
                                                              #norm.row<lanes = 8, vectors = 3, threads = 32>]>}
      : (!x) -> (!x, tensor<?xf32>)
  return %r#0 : !x
}

// -----

// expected-error @below {{"norm.batch_invariant" takes no value}}
func.func private @with_value() attributes {norm.batch_invariant = false}
