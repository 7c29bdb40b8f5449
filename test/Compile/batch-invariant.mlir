// A ragged row takes single elements in this mode, however that is asked for.
// RUN: norm-compile %s --batch-invariant --remarks --target=sm_90a --emit=ptx -o %t.ptx 2>&1 | FileCheck %s
// RUN: norm-opt %s --norm-to-gpu="batch-invariant remarks whole-functions" -o /dev/null 2>&1 | FileCheck %s
// RUN: norm-opt %s --norm-to-nvvm="batch-invariant remarks whole-functions" -o /dev/null 2>&1 | FileCheck %s
// CHECK: remark: schedule 'block': #norm.row<lanes = 1,
// CHECK: remark: the matrix product calls cuBLASLt, which is not batch-invariant

// A caller takes the attribute from what is inlined into it.
// RUN: sed 's/test.marker/norm.batch_invariant/' %s > %t.mlir
// RUN: norm-compile %t.mlir --remarks --target=sm_90a --emit=ptx -o %t.same 2>&1 | FileCheck %s
// RUN: diff %t.ptx %t.same

// A schedule cannot be forced by name.
// RUN: norm-compile %s --batch-invariant --schedule=stream --remarks --target=sm_90a --emit=ptx -o %t.same 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FORCED
// FORCED: remark: no 'stream' schedule fits this op
// FORCED: remark: schedule 'block'

// ptxas may fuse only the sums and products that name no rounding. No FMA needs libdevice.
// RUN: env CUDA_HOME= PATH=%build/bin norm-compile %s --batch-invariant --target=sm_90a --emit=ptx \
// RUN:   | FileCheck %s --check-prefix=PTX --implicit-check-not='{{(add|sub|mul)\.f32}}'
// PTX: fma.rn.f32

// RUN: norm-run %s --batch-invariant --target=cpu --check

!x = tensor<8x1001xf32>
!p = tensor<1001xf32>
!s = tensor<8xf32>
!w = tensor<1001x4xf32>
!y = tensor<8x4xf32>
func.func private @layer(%x: !x, %g: !p) -> !x attributes {test.marker} {
  %r:3 = norm.layer_norm %x scale(%g) bias(%g) axes = [1] epsilon = 1.0e-5 : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0 : !x
}
func.func @f(%x: !x, %g: !p, %w: !w) -> !y {
  %normalized = call @layer(%x, %g) : (!x, !p) -> !x
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%normalized, %w : !x, !w) outs(%zeros : !y) -> !y
  return %y : !y
}
