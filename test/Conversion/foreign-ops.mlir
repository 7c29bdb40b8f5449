// The GPU pipelines leave alone what they do not own.
// RUN: norm-opt %s --norm-to-gpu | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: norm-opt %s --norm-to-nvvm=chip=sm_80 | FileCheck %s --check-prefixes=CHECK,NVVM

!m = tensor<8x8xf32>

// CHECK: module attributes {gpu.container_module
// CHECK-LABEL: gpu.module @theirs
// CHECK-NEXT: gpu.func @kernel() kernel
// GPU-NEXT: arith.constant 0
// CHECK: gpu.barrier
gpu.module @theirs {
  gpu.func @kernel() kernel {
    %dead = arith.constant 0 : index
    gpu.barrier
    gpu.return
  }
}

// CHECK-LABEL: func.func @no_norm(%arg0: tensor<8x8xf32>)
// CHECK-NEXT: tensor.empty
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: math.exp %{{.*}} : tensor<8x8xf32>
// CHECK-NEXT: return
func.func @no_norm(%x: !m) -> !m {
  %unused = tensor.empty() : !m
  %product = linalg.matmul ins(%x, %x : !m, !m) outs(%x : !m) -> !m
  %exp = math.exp %product : !m
  return %exp : !m
}

// GPU-LABEL: func.func @mixed
// GPU: linalg.softmax dimension(1) ins(%arg0 : tensor<8x8xf32>)
// GPU: gpu.launch_func @norm_kernels::
// GPU: linalg.softmax dimension(0) ins(%{{.*}} : tensor<8x8xf32>)
// NVVM-LABEL: @mixed
// NVVM: linalg.softmax dimension(1)
// NVVM: call @normrt_stage0
// NVVM: linalg.softmax dimension(0)
func.func @mixed(%x: !m) -> !m {
  %before = linalg.softmax dimension(1) ins(%x : !m) outs(%x : !m) -> !m
  %y:2 = norm.rms_norm %before axes = [1] epsilon = 0.5 : (!m) -> (!m, tensor<8xf32>)
  %after = linalg.softmax dimension(0) ins(%y#0 : !m) outs(%x : !m) -> !m
  return %after : !m
}

// GPU-LABEL: gpu.module @norm_kernels
// GPU: gpu.func
// NVVM-NOT: gpu.module
// NVVM: llvm.mlir.global private constant @normrt_ptx({{.*}}.target sm_80
