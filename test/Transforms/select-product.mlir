// RUN: norm-opt %s --split-input-file --norm-to-gpu="remarks=true" -o /dev/null 2>&1 \
// RUN:   | grep -E 'remark: (the matrix|schedule)' > %t
// RUN: FileCheck %s < %t
// RUN: norm-opt %s --split-input-file --norm-to-gpu="remarks=true schedule=product" \
// RUN:   -o /dev/null 2>&1 | grep 'remark: the matrix' | FileCheck %s --check-prefix=FORCED
// RUN: norm-opt %s --split-input-file --norm-to-gpu="remarks=true chip=sm_90" \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=OTHER --implicit-check-not=norm.product
// RUN: norm-opt %s --split-input-file --norm-to-gpu="fuse=false whole-functions=true" \
// RUN:   | FileCheck %s --check-prefix=UNFUSED --implicit-check-not=wgmma

// OTHER: the matrix product calls cuBLASLt: only sm_90a has a kernel that includes the norm
// UNFUSED: norm_host.matmul

// CHECK: schedule 'product': #norm.product<rows = 64, {{.*}}resident = true>
// CHECK-NEXT: computed in the norm's kernel: one kernel should take
// FORCED: computed in the norm's kernel
!a = tensor<60000x128xf16>
!w = tensor<128x200xf16>
!y = tensor<60000x200xf16>
func.func @small_weight(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<60000xf32>)
  return %r#0 : !y
}

// -----
// CHECK: #norm.product<rows = 128, {{.*}}passes = 2, blocks = 2
// CHECK-NEXT: computed in the norm's kernel
// FORCED: computed in the norm's kernel
!a = tensor<16000x1000xbf16>
!w = tensor<1000x1000xbf16>
!y = tensor<16000x1000xbf16>
func.func @cluster(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<16000xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: one kernel should take {{[0-9.]+}} us, and two
// FORCED: computed in the norm's kernel
!a = tensor<16x4096xbf16>
!w = tensor<4096x1024xbf16>
!y = tensor<16x1024xbf16>
func.func @few_rows(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<16xf32>)
  return %r#0 : !y
}

// -----
// Wide tiles for many rows, narrow ones for fewer, and the library for the rest.
// That includes rows which would leave a second round nearly empty.
// CHECK: #norm.product<rows = 128, columns = 256, {{.*}} otherwise = #norm.product<rows = 64
// CHECK-SAME: otherwise = #norm.cases<{{.*}} except = [{{[0-9]+, [0-9]+}}
// CHECK-NEXT: computed in the norm's kernel: that should be faster for some numbers of rows
// FORCED: computed in the norm's kernel
!a = tensor<?x4096xbf16>
!w = tensor<4096x256xbf16>
!y = tensor<?x256xbf16>
func.func @dynamic(%a: !a, %w: !w) -> !y {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !y
  %zeros = linalg.fill ins(%zero : bf16) outs(%empty : !y) -> !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<?xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: its factors are not f16 or bf16
// FORCED: calls cuBLASLt
!a = tensor<4096x256xf32>
!w = tensor<256x256xf32>
!y = tensor<4096x256xf32>
func.func @f32(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<4096xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: its rows are wider than 1024
// FORCED: has a kernel of its own: its rows are wider
!a = tensor<4096x256xf16>
!w = tensor<256x1032xf16>
!y = tensor<4096x1032xf16>
func.func @wide(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<4096xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: K and N are not both multiples of 8
// FORCED: calls cuBLASLt
!a = tensor<4096x100xf16>
!w = tensor<100x256xf16>
!y = tensor<4096x256xf16>
func.func @ragged(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<4096xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: the statistics are not those of its rows
// FORCED: has a kernel of its own
!a = tensor<4096x256xf16>
!w = tensor<256x256xf16>
!y = tensor<4096x256xf16>
func.func @columns(%a: !a, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [0] epsilon = 1.0e-5 : (!y) -> (!y, tensor<256xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: it is needed in memory
// FORCED: has a kernel of its own
!a = tensor<4096x256xf16>
!w = tensor<256x256xf16>
!y = tensor<4096x256xf16>
func.func @returned(%a: !a, %w: !w) -> (!y, !y) {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<4096xf32>)
  return %r#0, %product : !y, !y
}

// -----
// CHECK: calls cuBLASLt: a result overwrites one of its factors
// FORCED: calls cuBLASLt
!a = tensor<4096x256xf16>
!w = tensor<256x256xf16>
!y = tensor<4096x256xf16>
func.func @in_place(%a: !a {norm.inplace = 0}, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<4096xf32>)
  return %r#0 : !y
}

// -----
// CHECK: calls cuBLASLt: the rows of its left factor are not contiguous and 16-byte aligned
// FORCED: calls cuBLASLt
!a = tensor<4096x256xf16>
!w = tensor<256x256xf16>
!y = tensor<4096x256xf16>
func.func @unaligned(%a: !a {norm.alignment = 8}, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%zeros : !y) -> !y
  %r:2 = norm.rms_norm %product axes = [1] epsilon = 1.0e-5 : (!y) -> (!y, tensor<4096xf32>)
  return %r#0 : !y
}
