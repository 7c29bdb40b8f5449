// RUN: norm-compile %s --target=sm_80 --emit=ptx | FileCheck %s -DCHIP=sm_80
// RUN: norm-compile %s --target=sm_90a --emit=ptx -o %t.ptx
// RUN: FileCheck %s -DCHIP=sm_90a < %t.ptx

// These kernels need no libdevice.
// RUN: env CUDA_HOME= PATH=%build/bin norm-compile %s --target=sm_89 --emit=ptx \
// RUN:   | FileCheck %s -DCHIP=sm_89

// RUN: %if ptxas %{ norm-compile %s --target=sm_86 --emit=object -o %t.o %}

// RUN: norm-compile %s --target=sm_90 --emit=ptx -o /dev/null 2>&1 | count 0
// RUN: norm-compile %s --target=sm_90 --emit=ptx -o /dev/null --remarks 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARKS
// REMARKS: remark: fused arith.mulf + arith.addf

// CHECK: .target [[CHIP]]

// CHECK-LABEL: .entry norm_exact_1
// CHECK-NOT: {{fma|ftz}}
// CHECK: mul.rn.f32
// CHECK-NOT: {{fma|ftz}}
// CHECK: add.rn.f32
// CHECK-NOT: {{fma|ftz}}
func.func @exact.1(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %product = arith.mulf %a, %a : tensor<?xf32>
  %y = arith.addf %product, %b : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: .entry norm_contracted
// CHECK: fma.rn.f32
func.func @contracted(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %product = arith.mulf %a, %a fastmath<contract> : tensor<?xf32>
  %y = arith.addf %product, %b fastmath<contract> : tensor<?xf32>
  return %y : tensor<?xf32>
}
