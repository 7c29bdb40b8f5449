// The choice follows the chip's row, and the settings after its name.
// DEFINE: %{select} = norm-opt %s --norm-generalize --norm-select-schedule=chip
// RUN: %{select}=sm_90a > %t.default
// RUN: %{select}=h100 | diff - %t.default
// RUN: %{select}=sm_90a:sms=132:l2=51200:bandwidth=3352 | diff - %t.default
// RUN: FileCheck %s --check-prefixes=CHECK,H100 < %t.default
// RUN: %{select}=b200 > %t.b200
// RUN: %{select}=sm_103 | diff - %t.b200
// RUN: FileCheck %s --check-prefixes=CHECK,B200 < %t.b200
// RUN: %{select}=h100:sms=50:row-warps=8 | FileCheck %s --check-prefixes=CHECK,SET

// The driver's figures select the nearest model.
// RUN: %{select}=h200 > %t.h200
// RUN: %{select}=sm_90a:sms=132:l2=61440:bandwidth=4814 | diff - %t.h200
// RUN: FileCheck %s --check-prefixes=CHECK,H200 < %t.h200

// Every row is valid, and so are the extremes of the settings.
// RUN: %{select}=a100 && %{select}=a10 && %{select}=l4 && %{select}=rtx5090
// RUN: %{select}=h100:sms=1:l2=1:bandwidth=1:shared=1:cluster=1
// RUN: %{select}=h100:sms=512:l2=16777216:bandwidth=16777216

// RUN: not %{select}=h300 2>&1 | FileCheck %s --check-prefix=MODEL
// RUN: not %{select}=h100:cores=4 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not %{select}=h100:sms=0 2>&1 | FileCheck %s --check-prefix=VALUE
// RUN: not %{select}=h100:sms=many 2>&1 | FileCheck %s --check-prefix=VALUE
// MODEL: error: unknown target 'h300'; {{.*}} or one of a100, a10, l4, h100, h200, b200, rtx5090
// NAME: error: in the target 'h100:cores=4', there is no setting 'cores'; use sms, l2,
// VALUE: error: in the target '{{.*}}', sms must be from 1 to 512

// A grid has a block for each SM.
// CHECK-LABEL: @one_large_group
// H100: #norm.grid<{{.*}} parts = 128,
// B200: #norm.grid<{{.*}} parts = 147,
// SET: #norm.grid<{{.*}} parts = 50,
func.func @one_large_group(%x: tensor<1x33554432xbf16>) -> tensor<1x33554432xbf16> {
  %y, %rstd = norm.rms_norm %x axes = [1] epsilon = 1.0e-6
      : (tensor<1x33554432xbf16>) -> (tensor<1x33554432xbf16>, tensor<1xf32>)
  return %y : tensor<1x33554432xbf16>
}

// CHECK-LABEL: @narrow_rows
// H100: #norm.row<lanes = 8, vectors = 3, threads = 16, rows = 4, preload = true, fence = true>
// SET: #norm.row<lanes = 8, vectors = 3, threads = 16, rows = 16,
func.func @narrow_rows(%x: tensor<65536x384xbf16>) -> tensor<65536x384xbf16> {
  %y, %rstd = norm.rms_norm %x axes = [1] epsilon = 1.0e-6
      : (tensor<65536x384xbf16>) -> (tensor<65536x384xbf16>, tensor<65536xf32>)
  return %y : tensor<65536x384xbf16>
}

// A row's own settings replace those of the H100.
// CHECK-LABEL: @narrow_moments
// H100: #norm.row<lanes = 8, vectors = 3, threads = 16, rows = 4, preload = true
// H200-NOT: preload = true
func.func @narrow_moments(%x: tensor<65536x384xbf16>, %w: tensor<384xbf16>) -> tensor<65536x384xbf16> {
  %y, %mean, %rstd = norm.layer_norm %x scale(%w) axes = [1] epsilon = 1.0e-6
      : (tensor<65536x384xbf16>, tensor<384xbf16>) -> (tensor<65536x384xbf16>, tensor<65536xf32>, tensor<65536xf32>)
  return %y : tensor<65536x384xbf16>
}

// Selection decides only the hints that are left out.
// CHECK-LABEL: @own_hints
// CHECK: #norm.row<lanes = 8, vectors = 8, threads = 64, preload = true, fence = false, compact = true>
func.func @own_hints(%x: tensor<16384x4096xbf16>) -> tensor<16384x4096xbf16> {
  %y, %rstd = norm.rms_norm %x axes = [1] epsilon = 1.0e-6
      {norm.schedule = #norm.row<lanes = 8, vectors = 8, threads = 64, preload = true, fence = false>}
      : (tensor<16384x4096xbf16>) -> (tensor<16384x4096xbf16>, tensor<16384xf32>)
  return %y : tensor<16384x4096xbf16>
}
