// DEFINE: %{run} = norm-run %s --target=cpu

// RUN: not %{run} 2>&1 | FileCheck %s --check-prefix=SEVERAL
// SEVERAL: error: the module has several public functions; choose one with --entry: scalars, rows, inference, border, unsupported, packed
// RUN: not %{run} --entry=twice 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: error: the module has no public function 'twice'
// RUN: not norm-run %t.absent 2>&1 | FileCheck %s --check-prefix=FILE
// FILE: error: cannot read {{.*}}.absent: No such file or directory

func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}

// RUN: %{run} --entry=scalars --input=-1.5 --input=7 | FileCheck %s --check-prefix=SCALARS
// SCALARS: running scalars on cpu
// SCALARS-NEXT: result 0 (2 f32): 11 11{{$}}
// RUN: not %{run} --entry=scalars --input=1 --input=200 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: error: argument 1 (%n): 200: this is not a value of i8
// RUN: not %{run} --entry=scalars --input=1e39 --input=1 2>&1 | FileCheck %s --check-prefix=FLOAT
// FLOAT: error: argument 0 (%a): 1e39: this is not a value of f32
// RUN: not %{run} --entry=scalars --input=1 2>&1 | FileCheck %s --check-prefix=COUNT
// COUNT: error: 'scalars' takes 2 arguments, but 1 inputs were given
// RUN: not %{run} --entry=scalars --input=1 --input=%t.npy 2>&1 | FileCheck %s --check-prefix=INPUT
// INPUT: error: argument 1 (%n): {{.*}}.npy: No such file or directory
// RUN: not %{run} --entry=scalars --input=1 --input=1 --seed=1 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: error: --extents and --seed are for random inputs
func.func @scalars(%a: f32, %n: i8) -> tensor<2xf32> {
  %empty = tensor.empty() : tensor<2xf32>
  %sums = linalg.map outs(%empty : tensor<2xf32>) (%unused: f32) {
    %b = arith.sitofp %n : i8 to f32
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  }
  %y = func.call @twice(%sums) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// RUN: %{run} --entry=rows --check --benchmark | FileCheck %s --check-prefix=DEFAULT
// DEFAULT: result 0 (256x256 f16): ok
// DEFAULT-NEXT: result 1 (256 f32): ok
// DEFAULT-NEXT: check passed
// DEFAULT-NEXT: call: {{[0-9.]+}} us
// RUN: %{run} --entry=rows --extents=3,5,5 | FileCheck %s --check-prefix=EACH
// EACH: result 0 (3x5 f16): {{.*}} ...
// RUN: not %{run} --entry=rows --extents=3,5 2>&1 | FileCheck %s --check-prefix=FEW
// FEW: error: 'rows' has 3 dynamic extents, but 2 were given
// RUN: not %{run} --entry=rows --extents=3,5,4 2>&1 | FileCheck %s --check-prefix=UNEQUAL
// RUN: not %{run} --entry=rows --extents=3,5,4 --check 2>&1 | FileCheck %s --check-prefix=UNEQUAL
// UNEQUAL: error: {{.*[45].*[45]}}
// RUN: not %{run} --entry=rows --extents=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: extents must not be negative
// RUN: not %{run} --entry=rows --extents=4000000000 2>&1 | FileCheck %s --check-prefix=HUGE
// HUGE: error: argument 0 (%x): shape 4000000000x4000000000 has more elements than the limit of 4294967296

// A seed gives the same inputs each time, and another seed gives others.
// RUN: %{run} --entry=rows --extents=4 --seed=1 > %t.1
// RUN: %{run} --entry=rows --extents=4 --seed=1 | diff %t.1 -
// RUN: %{run} --entry=rows --extents=4 --seed=2 | not diff %t.1 -
func.func @rows(%x: tensor<?x?xf16>, %g: tensor<?xf16>) -> (tensor<?x?xf16>, tensor<?xf32>) {
  %r:2 = norm.rms_norm %x scale(%g) axes = [1] epsilon = 1.0e-6
      : (tensor<?x?xf16>, tensor<?xf16>) -> (tensor<?x?xf16>, tensor<?xf32>)
  return %r#0, %r#1 : tensor<?x?xf16>, tensor<?xf32>
}

// Random variances are positive, also once the op has lost its name.
// RUN: %{run} --entry=inference | FileCheck %s --check-prefix=POSITIVE --implicit-check-not=nan
// RUN: norm-opt %s --norm-fuse | norm-run - --target=cpu --entry=inference \
// RUN:   | FileCheck %s --check-prefix=POSITIVE --implicit-check-not=nan
// POSITIVE: result 0 (1x8 f32):
func.func @inference(%x: tensor<1x8xf32>, %m: tensor<8xf32>, %v: tensor<8xf16>) -> tensor<1x8xf32> {
  %y = norm.batch_norm_inference %x mean(%m) variance(%v) axes = [0] epsilon = 1.0e-5
      : (tensor<1x8xf32>, tensor<8xf32>, tensor<8xf16>) -> tensor<1x8xf32>
  return %y : tensor<1x8xf32>
}

// So is the border of a pad whose root is taken.
// RUN: %{run} --entry=border | FileCheck %s --check-prefix=POSITIVE --implicit-check-not=nan
func.func @border(%x: tensor<1x4xf32>, %fill: f32) -> tensor<1x8xf32> {
  %wide = tensor.pad %x low[0, 0] high[0, 4] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : f32
  } : tensor<1x4xf32> to tensor<1x8xf32>
  %y = math.sqrt %wide : tensor<1x8xf32>
  return %y : tensor<1x8xf32>
}

// RUN: not %{run} --entry=unsupported 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: error: cannot pass tensor<2xf128> to or from 'unsupported'
func.func @unsupported(%x: tensor<2xf128>) -> tensor<2xf128> {
  return %x : tensor<2xf128>
}

// RUN: not %{run} --entry=packed 2>&1 | FileCheck %s --check-prefix=OVERLAP
// OVERLAP: error: the strides of argument 'x' put different elements at one address
func.func @packed(%x: tensor<2x2xf32> {norm.strides = array<i64: 1, 1>}) -> tensor<2x2xf32> {
  %y = arith.negf %x : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
