// RUN: norm-opt %s --norm-to-nvvm | norm-opt > %t
// RUN: FileCheck %s --check-prefix=LOWERED < %t
// RUN: FileCheck %s --check-prefix=KEPT < %t
// RUN: FileCheck %s --check-prefix=KERNELS < %t
// RUN: norm-opt %s --norm-to-gpu=chip=sm_80 | FileCheck %s --check-prefix=GPU
// RUN: not norm-opt %s --norm-to-nvvm=whole-functions 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WHOLE

// KERNELS-NOT: gpu.module
// KERNELS: @normrt_ptx({{.*}}.entry norm_whole_{{.*}}.entry norm_fn_main_

// LOWERED-NOT: func.func @whole
// LOWERED-LABEL: llvm.func internal @normrt_plan_whole(
// LOWERED: llvm.call @normrt_refuse
// LOWERED-LABEL: llvm.func internal @normrt_run_whole(
// LOWERED-NOT: unrealized_conversion_cast
// LOWERED: llvm.call @normrt_launch
// LOWERED: llvm.func @whole(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64) -> i32
// LOWERED: llvm.func @whole_workspace_bytes(
// LOWERED: llvm.func @whole_result_shapes(
// LOWERED: llvm.func @whole_prepare(
// LOWERED: llvm.func @whole_signature(

// GPU-LABEL: func.func @whole(
// GPU-SAME: tensor<?x64xf32>
// GPU-NOT: norm_host.require
// GPU: gpu.launch_func
func.func @whole(%x: tensor<?x64xf32>, %skip: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %sum = arith.addf %x, %skip : tensor<?x64xf32>
  %y, %rstd = norm.rms_norm %sum axes = [1] epsilon = 1.0e-6
      : (tensor<?x64xf32>) -> (tensor<?x64xf32>, tensor<?xf32>)
  return %y : tensor<?x64xf32>
}

// A function with an op of another compiler keeps its name and its tensors.
// KEPT-LABEL: func.func @main(%{{.*}}: tensor<?xf32>
// KEPT-NOT: {{norm_host|arith.cmpi eq}}
// KEPT: linalg.conv_1d
// KEPT: call @normrt_stage0(
// KEPT: return %{{.*}} : tensor<?xf32>
func.func @main(%x: tensor<?xf32>, %w: tensor<3xf32>, %init: tensor<?xf32>) -> tensor<?xf32> {
  // WHOLE: [[#@LINE+1]]:10: error: 'linalg.conv_1d' cannot run on the GPU
  %sum = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<3xf32>)
      outs(%init : tensor<?xf32>) -> tensor<?xf32>
  %y, %rstd = norm.rms_norm %sum axes = [0] epsilon = 1.0e-6
      : (tensor<?xf32>) -> (tensor<?xf32>, tensor<f32>)
  return %y : tensor<?xf32>
}
