// RUN: norm-opt %s --norm-raise=statistics --norm-fuse=statistics -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COUNTS
// RUN: norm-opt %s --norm-raise --norm-fuse --mlir-pass-statistics -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COUNTS
// COUNTS-DAG: (S) 0 layer-norm
// COUNTS-DAG: (S) 2 rms-norm
// COUNTS-DAG: (S) 0 look-alikes
// COUNTS-DAG: (S) 2 absorbed

// Both layers launch one kernel.
// RUN: norm-opt %s --norm-to-gpu | FileCheck %s --check-prefix=GPU \
// RUN:   --implicit-check-not=tosa. --implicit-check-not=gpu.func
// GPU: gpu.launch_func @norm_kernels::@[[KERNEL:[a-z_0-9]+]] blocks
// GPU: gpu.launch_func @norm_kernels::@[[KERNEL]] blocks
// GPU: gpu.func @[[KERNEL]](

// RUN: norm-opt %s --norm-to-gpu=raise=false | FileCheck %s --check-prefix=OFF \
// RUN:   --implicit-check-not=gpu.
// OFF-COUNT-2: tosa.reduce_sum

// RUN: norm-run %s --target=cpu --check --remarks 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RUN-ON
// RUN: %if gpu %{ norm-run %s --target=cuda --check --remarks 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RUN-ON %}
// RUN-ON-COUNT-2: remark: raised norm.rms_norm
// RUN-ON: check passed

// RUN: norm-run %s --target=cpu --check --remarks --no-raise 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RUN-OFF --implicit-check-not=raised
// RUN-OFF: check passed

// RUN: norm-compile %s --target=cpu --emit=object --remarks -o %t.o 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COMPILE
// RUN: norm-compile %s --target=cpu --emit=object --remarks --no-raise -o %t.o 2>&1 \
// RUN:   | not grep raised
// COMPILE-COUNT-2: remark: raised norm.rms_norm

!x = tensor<8x64xf32>
!s = tensor<8x1xf32>
!c = tensor<1x1xf32>
!i = tensor<1xi8>

func.func @layers(%a: !x, %b: !x) -> (!x, !x) {
  %shift = "tosa.const"() <{values = dense<0> : !i}> : () -> !i
  %share = "tosa.const"() <{values = dense<0.015625> : !c}> : () -> !c

  %0 = tosa.mul %a, %a, %shift : (!x, !x, !i) -> !x
  %1 = tosa.reduce_sum %0 {axis = 1 : i32} : (!x) -> !s
  %2 = tosa.mul %1, %share, %shift : (!s, !c, !i) -> !s
  %3 = tosa.rsqrt %2 : (!s) -> !s
  %4 = tosa.mul %a, %3, %shift : (!x, !s, !i) -> !x
  %5 = tosa.tanh %4 : (!x) -> !x

  %10 = tosa.mul %b, %b, %shift : (!x, !x, !i) -> !x
  %11 = tosa.reduce_sum %10 {axis = 1 : i32} : (!x) -> !s
  %12 = tosa.mul %11, %share, %shift : (!s, !c, !i) -> !s
  %13 = tosa.rsqrt %12 : (!s) -> !s
  %14 = tosa.mul %b, %13, %shift : (!x, !s, !i) -> !x
  %15 = tosa.tanh %14 : (!x) -> !x
  return %5, %15 : !x, !x
}
