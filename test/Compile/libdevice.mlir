// RUN: not env CUDA_HOME= PATH=%build/bin norm-compile %s --target=sm_80 \
// RUN:   --emit=ptx 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: a kernel calls __nv_{{.*}}, but the CUDA toolkit's nvvm/libdevice/libdevice.10.bc was not found

// RUN: %if ptxas %{ norm-compile %s --target=sm_80 --emit=ptx \
// RUN:   | FileCheck %s --implicit-check-not=.extern --implicit-check-not=sqrt.approx %}
// CHECK: sqrt.rn.f32

func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %erf = math.erf %x : tensor<?xf32>
  %y = math.sqrt %erf : tensor<?xf32>
  return %y : tensor<?xf32>
}
