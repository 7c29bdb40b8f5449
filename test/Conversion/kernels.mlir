// The launches and the shape of the code that each schedule gives.
// RUN: norm-opt %s --split-input-file --norm-to-gpu | FileCheck %s

// A warp reads its row once, 16 bytes at a time, and needs no barrier.
// CHECK-LABEL: func.func @warp
// CHECK: gpu.launch_func {{.*}} blocks in (%c16{{.*}} threads in (%c128
// CHECK: gpu.func
// CHECK-NOT: workgroup
// CHECK-COUNT-3: load {{.*}} vector<8xf16>
// CHECK-NOT: {{load|gpu.barrier}}
// CHECK-COUNT-3: store {{.*}} vector<8xf16>
// CHECK-NOT: {{load|store|gpu.barrier}}
!x = tensor<64x768xf16>
func.func @warp(%x: !x) -> !x {
  %y:3 = norm.layer_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 8, vectors = 3, threads = 32, rows = 4>}
      : (!x) -> (!x, tensor<64xf32>, tensor<64xf32>)
  return %y#0 : !x
}

// -----
// CHECK-LABEL: func.func @block
// CHECK: gpu.launch_func {{.*}} blocks in (%c64{{.*}} threads in (%c256
// CHECK: gpu.func {{.*}} workgroup(
// CHECK: gpu.barrier
!x = tensor<64x1024xf32>
func.func @block(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 256>} : (!x) -> (!x, tensor<64xf32>)
  return %y#0 : !x
}

// -----
// CHECK-LABEL: func.func @cluster
// CHECK: gpu.launch_func {{.*}} clusters in (%c4{{.*}} blocks in (%c256{{.*}} threads in (%c64
!x = tensor<64x1024xf32>
func.func @cluster(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.row<lanes = 4, vectors = 1, threads = 64, blocks = 4>}
      : (!x) -> (!x, tensor<64xf32>)
  return %y#0 : !x
}

// -----
// CHECK-LABEL: func.func @stream
// CHECK: gpu.launch_func
// CHECK-NOT: gpu.launch_func
// CHECK-COUNT-2: scf.for
!x = tensor<?x?xf32>
func.func @stream(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5
      {norm.schedule = #norm.stream<lanes = 4, vectors = 2, threads = 64>} : (!x) -> (!x, tensor<?xf32>)
  return %y#0 : !x
}

// -----
// Partial results go through a buffer, not through atomics.
// CHECK-LABEL: func.func @split
// CHECK-COUNT-3: gpu.launch_func
// CHECK-NOT: {{atomic|gpu.launch_func}}
!x = tensor<4096x64xf32>
func.func @split(%x: !x) -> !x {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 0.5
      {norm.schedule = #norm.split<lanes = 4, vectors = 2, threads = 16, rows = 8, parts = 64, columns = true>}
      : (!x) -> (!x, tensor<64xf32>, tensor<64xf32>)
  return %y#0 : !x
}

// -----
// CHECK-LABEL: func.func @no_elements
// CHECK-NOT: gpu.launch_func
// CHECK: return
!x = tensor<0x64xf32>
func.func @no_elements(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.5 : (!x) -> (!x, tensor<0xf32>)
  return %y#0 : !x
}

// -----

// Blocks that hold much are kept to the registers that let two overlap.
// CHECK-LABEL: func.func @heavy_rows
// CHECK: gpu.func {{.*}} norm_kernel.resident_blocks = 2
!x = tensor<512x163840xbf16>
func.func @heavy_rows(%x: !x) -> !x {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 8, vectors = 10, threads = 256, blocks = 8>}
      : (!x) -> (!x, tensor<512xf32>)
  return %y#0 : !x
}
