// One library gives the same bits in several contexts, also after one is gone.
//
// REQUIRES: gpu, cc, numpy
// RUN: norm-compile %s --target=sm_80 -o %t.so
// RUN: %python %S/Inputs/contexts.py %t.so

!x = tensor<4099x16xf32>
!s = tensor<16xf32>
func.func @normalize(%x: !x) -> !x {
  %r:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}
