// RUN: not norm-compile %s --tune --target=cpu 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: not norm-compile %s --tune --target=sm_80 --emit=ptx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EMIT
// RUN: not norm-compile %s --target=sm_80 --extents=4 2>&1 | FileCheck %s --check-prefix=EXTENTS
// CPU: error: --tune needs a GPU target
// EMIT: error: --tune writes IR
// EXTENTS: error: --extents is for --tune

// Without a GPU, an earlier output stays.
// RUN: echo kept > %t.mlir
// RUN: not env CUDA_VISIBLE_DEVICES=-1 norm-compile %s --tune --target=sm_80 -o %t.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NONE
// RUN: grep kept %t.mlir
// NONE: error: --tune needs a GPU:

// RUN: %if sm_90 %{ norm-compile %s --tune --target=sm_90a --extents=8192,72 -o %t.mlir \
// RUN:   2>&1 | tee %t.log | FileCheck %s --check-prefix=PROGRESS %}
// RUN: %if sm_90 %{ FileCheck %s --input-file=%t.mlir %}
// RUN: %if sm_90 %{ norm-run %t.mlir --target=cuda --extents=33,1001 --check %}
// PROGRESS: @f, 1 of 1: 1 x norm.rms_norm
// PROGRESS: us #norm.
// PROGRESS: times the speed of the first
// CHECK: func.func @f(%activations:
// CHECK: norm.rms_norm {{.*}} {norm.schedule = #norm.
!x = tensor<?x?xf16>
func.func @f(%activations: !x) -> !x {
  %y:2 = norm.rms_norm %activations axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<?xf32>)
  return %y#0 : !x
}
