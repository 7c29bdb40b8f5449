// A fused GEMM in clusters, of which each takes three tiles. Each later run leaves out one kind of op.

// DEFINE: %{cases} = norm-test cases --target=sim %s
// RUN: %{cases} | FileCheck %s
// CHECK: schedule product: 1

// RUN: not %{cases} --sim-omit=norm_kernel.phase_wait 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: races with a write of offset

// RUN: not %{cases} --sim-omit=norm_kernel.wgmma_wait 2>&1 | FileCheck %s --check-prefix=IN-FLIGHT
// RUN: not %{cases} --sim-omit=norm_kernel.tma_wait 2>&1 | FileCheck %s --check-prefix=IN-FLIGHT
// IN-FLIGHT: the TMA load {{.*}} races with a read of offset

// RUN: not %{cases} --sim-omit=norm_kernel.proxy_fence 2>&1 | FileCheck %s --check-prefix=FENCE
// FENCE: with no proxy fence between

// RUN: not %{cases} --sim-omit=norm_kernel.phase_arrive 2>&1 | FileCheck %s --check-prefix=HANG
// HANG: waits for ever at the barrier {{.*}} lacks {{[1-9]}} arrivals

// RUN: not %{cases} --sim-omit=gpu.barrier 2>&1 | FileCheck %s --check-prefix=UNBORN
// RUN: not %{cases} --sim-omit=norm_kernel.cluster_wait 2>&1 | FileCheck %s --check-prefix=UNBORN
// UNBORN: comes before its barrier is known to be initialized

!x = tensor<700x200xbf16>
func.func @f(%a: tensor<700x200xbf16>, %w: tensor<200x200xbf16>, %residual: !x, %g: tensor<200xbf16>) -> !x {
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : tensor<700x200xbf16>, tensor<200x200xbf16>) outs(%zeros : !x) -> !x
  %sum = arith.addf %product, %residual : !x
  %r:3 = norm.layer_norm %sum scale(%g) axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.product<rows = 128, columns = 128, passes = 1, blocks = 2, stages = 2, slots = 2>}
      : (!x, tensor<200xbf16>) -> (!x, tensor<700xf32>, tensor<700xf32>)
  return %r#0 : !x
}
