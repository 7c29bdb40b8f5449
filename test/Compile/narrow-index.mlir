// Each lane reads its counts at remainders that the optimizer narrows to i8. In
// that type, the 256 bytes between two of them are 0, and LLVM's vectorizer
// would merge the loads. lib/Compiler/ByteOffsets.h prevents it.

// RUN: norm-compile %s --target=sm_90a --emit=ptx -o %t.ptx \
// RUN:   --print-after=load-store-vectorizer 2>&1 | FileCheck %s
// CHECK-COUNT-3: urem i8 {{.*}}, 65

!x = tensor<2000x4x8xf64>
!s = tensor<4xf64>
func.func @f(%x: !x) -> !x {
  %r:3 = norm.batch_norm %x axes = [0, 2] epsilon = 1.0e-5
      {norm.schedule = #norm.slab<lanes = 2, vectors = 4, threads = 4, rows = 64, blocks = 8>}
      : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}
