// RUN: norm-opt %s --norm-fuse=whole-functions \
// RUN:   | FileCheck %s --check-prefix=WHOLE --implicit-check-not=norm.generic
// RUN: norm-opt %s --norm-fuse=absorb=false \
// RUN:   | FileCheck %s --check-prefix=APART --implicit-check-not=norm.generic
// RUN: norm-opt %s --norm-fuse="whole-functions absorb=false" | grep norm.generic | count 4

// WHOLE: norm.generic
// WHOLE: norm.scaled_squares
// WHOLE: math.tanh %{{.*}} : f32
// WHOLE: norm.generic
// WHOLE: norm.dot
// WHOLE: math.exp %{{.*}} : f32

// APART: norm.generic
// APART: math.tanh %{{.*}} : tensor
// APART: linalg.matmul
!m = tensor<8x8xf32>
func.func @f(%x: !m) -> !m {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!m) -> (!m, tensor<8xf32>)
  %tanh = math.tanh %y#0 : !m
  %product = linalg.matmul ins(%tanh, %x : !m, !m) outs(%x : !m) -> !m
  %exp = math.exp %product : !m
  return %exp : !m
}
