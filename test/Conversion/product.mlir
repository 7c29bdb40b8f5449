// RUN: norm-opt %s --split-input-file --norm-to-gpu | FileCheck %s
// RUN: norm-opt %s --split-input-file --norm-to-nvvm | FileCheck %s --check-prefix=NVVM
// RUN: not norm-opt %s --split-input-file --norm-to-gpu=chip=sm_90 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CHIP

// CHIP: does not fit this op: it needs sm_90a, but the target is sm_90

// The product needs neither the library nor a buffer. The factors, the residual
// and the result each get a map.
// CHECK-LABEL: func.func @one_kernel
// CHECK-NOT: norm_host.matmul
// CHECK: memref.alloc() : memref<1000x392xbf16>
// CHECK-NOT: memref.alloc
// CHECK: norm_host.tensor_map %{{.*}} box 128 by 64 : memref<1000x72xbf16
// CHECK: norm_host.tensor_map %{{.*}} box 64 by 64 : memref<72x392xbf16
// CHECK-COUNT-2: norm_host.tensor_map %{{.*}} box 64 by 64 : memref<1000x392xbf16
// CHECK-NOT: norm_host.matmul
// CHECK: gpu.launch_func {{.*}} clusters in {{.*}} dynamic_shared_memory_size
// CHECK-SAME: norm_host.persistent
// CHECK-NOT: gpu.launch_func
// CHECK: norm_kernel.tma_prefetch
// CHECK: norm_kernel.dependency_wait
// CHECK: norm_kernel.set_registers 40
// CHECK: norm_kernel.set_registers grow 232
// CHECK: norm_kernel.wgmma {{.*}} of bf16 {transposed}
// CHECK: norm_kernel.phase_wait {{.*}} cluster

// NVVM: llvm.func @norm_one_kernel_product
// NVVM-SAME: llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant
// NVVM: wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16
// NVVM-COUNT-4: llvm.call @normrt_tensor_map
!a = tensor<1000x72xbf16>
!w = tensor<72x392xbf16>
!y = tensor<1000x392xbf16>
func.func @one_kernel(%a: !a, %w: !w, %residual: !y) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %sum = arith.addf %product, %residual : !y
  %r:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 128, columns = 256, blocks = 2, stages = 3, slots = 2>}
      : (!y) -> (!y, tensor<1000xf32>)
  return %r#0 : !y
}

// -----

// Each path is a branch.
// CHECK-LABEL: func.func @two_paths
// CHECK: %[[LARGE:.*]] = arith.cmpi sge, %{{.*}}, %c512 : index
// CHECK: %[[SMALL:.*]] = arith.cmpi eq, %[[LARGE]], %false
// CHECK: scf.if %[[SMALL]]
// CHECK-NEXT: norm_host.matmul
// CHECK-NEXT: gpu.launch_func @norm_kernels::@norm_two_paths_row
// CHECK: scf.if %[[LARGE]]
// CHECK-COUNT-3: norm_host.tensor_map
// CHECK-NEXT: gpu.launch_func @norm_kernels::@norm_two_paths_product
!a = tensor<?x64xf16>
!w = tensor<64x256xf16>
!y = tensor<?x256xf16>
func.func @two_paths(%a: !a, %w: !w) -> !y {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f16
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !y
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !y) -> !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 64, columns = 256, stages = 4, slots = 2,
           from_rows = 512, otherwise = #norm.row<lanes = 8, vectors = 1, threads = 32>>}
      : (!y) -> (!y, tensor<?xf32>)
  return %r#0 : !y
}

// -----

// The sum is stored early, so a temporary is read before that: either result may
// have taken over its buffer. The maps are in the order of their first use.
// CHECK-LABEL: func.func @reused_buffer
// CHECK: memref.alloc() : memref<70x64xbf16>
// CHECK-COUNT-2: norm_host.tensor_map %{{.*}} : memref<{{.*}}xf16
// CHECK: norm_host.tensor_map %{{.*}} : memref<70x64xbf16
// CHECK-COUNT-2: norm_host.tensor_map %{{.*}} : memref<70x64xf16
!a = tensor<70x16xf16>
!w = tensor<16x64xf16>
!y = tensor<70x64xf16>
!g = tensor<70x64xbf16>
!s = tensor<70xf32>
#all = affine_map<(m, n) -> (m, n)>
func.func @reused_buffer(%a: !a, %w: !w, %z: !g) -> (!y, !y) {
  %gate:2 = norm.rms_norm %z axes = [1] epsilon = 1.0e-5 : (!g) -> (!g, !s)
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.generic domain = [70, 64] ins(%product, %gate#0)
      input_maps = [#all, #all] result_maps = [#all, #all]
      attributes {norm.schedule = #norm.product<rows = 64, columns = 64, stages = 2, slots = 2>} {
  ^bb0(%p: f16, %g: bf16):
    %early = arith.negf %p : f16
    %wide = arith.extf %p : f16 to f32
    %sum = norm.sum %wide over [1] : f32
    %factor = arith.extf %g : bf16 to f32
    %scaled = arith.mulf %sum, %factor : f32
    %late = arith.truncf %scaled : f32 to f16
    norm.yield %early, %late : f16, f16
  } : (!y, !g) -> (!y, !y)
  return %r#0, %r#1 : !y, !y
}
