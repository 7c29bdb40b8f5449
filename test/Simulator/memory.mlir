// RUN: norm-sim %s | FileCheck %s
// REQUIRES: build-tree

!shared = memref<4xf32, #gpu.address_space<workgroup>>
!bytes = memref<?xi8, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // CHECK: copy: 4 5 6 7 0 1 2 3{{$}}
  gpu.func @copy(%in: memref<8xf32>, %out: memref<8xf32>) kernel
      attributes {sim.blocks = 2} {
    %c4 = arith.constant 4 : index
    %block = gpu.block_id x
    %from = arith.muli %block, %c4 : index
    %to = arith.subi %c4, %from : index
    %v = vector.load %in[%from] {alignment = 16} : memref<8xf32>, vector<4xf32>
    vector.store %v, %out[%to] {alignment = 16} : memref<8xf32>, vector<4xf32>
    gpu.return
  }

  // CHECK: tail: block 0, thread 1: the load at {{.*}}memory.mlir:[[@LINE+6]]:{{[0-9]+}} is out of bounds: 16 bytes at offset 16 of argument 0, which has 28
  gpu.func @tail(%in: memref<7xf32>, %out: memref<8xf32>) kernel
      attributes {sim.threads = 2} {
    %c4 = arith.constant 4 : index
    %thread = gpu.thread_id x
    %i = arith.muli %thread, %c4 : index
    %v = vector.load %in[%i] : memref<7xf32>, vector<4xf32>
    vector.store %v, %out[%i] : memref<8xf32>, vector<4xf32>
    gpu.return
  }

  // The real buffer counts, whatever a cast claims.
  // CHECK: before: {{.*}} the store {{.*}} is out of bounds: 4 bytes at offset -4 of argument 0
  gpu.func @before(%out: memref<8xf32>) kernel {
    %c0 = arith.constant 0 : index
    %offset = arith.constant -1 : index
    %one = arith.constant 1.0 : f32
    %view = memref.reinterpret_cast %out to offset: [%offset], sizes: [9], strides: [1]
        : memref<8xf32> to memref<9xf32, strided<[1], offset: ?>>
    memref.store %one, %view[%c0] : memref<9xf32, strided<[1], offset: ?>>
    gpu.return
  }

  // CHECK: misaligned: block 0, thread 1: the store {{.*}} is not 16-byte aligned: offset 4 of argument 0
  gpu.func @misaligned(%out: memref<8xf32>) kernel attributes {sim.threads = 2} {
    %i = gpu.thread_id x
    %v = arith.constant dense<1.0> : vector<4xf32>
    vector.store %v, %out[%i] {alignment = 16} : memref<8xf32>, vector<4xf32>
    gpu.return
  }

  // CHECK: input: {{.*}} changes argument 0, which is read-only
  gpu.func @input(%in: memref<1xf32>, %out: memref<1xf32>) kernel {
    %i = gpu.thread_id x
    %one = arith.constant 1.0 : f32
    memref.store %one, %in[%i] : memref<1xf32>
    gpu.return
  }

  // The second block does not see what the first one stored.
  // CHECK: poison: {{-?}}nan {{-?}}nan{{$}}
  gpu.func @poison(%out: memref<2xf32>) workgroup(%shared: !shared) kernel
      attributes {sim.blocks = 2} {
    %i = gpu.thread_id x
    %block = gpu.block_id x
    %one = arith.constant 1.0 : f32
    %v = memref.load %shared[%i] : !shared
    memref.store %v, %out[%block] : memref<2xf32>
    memref.store %one, %shared[%i] : !shared
    gpu.return
  }

  // CHECK: undeclared_alignment: {{.*}} is not 16-byte aligned: offset 0 of shared buffer 1
  gpu.func @undeclared_alignment()
      workgroup(%declared: !shared {llvm.align = 16}, %plain: !shared) kernel {
    %i = gpu.thread_id x
    %v = arith.constant dense<1.0> : vector<4xf32>
    vector.store %v, %declared[%i] {alignment = 16} : !shared, vector<4xf32>
    vector.store %v, %plain[%i] {alignment = 16} : !shared, vector<4xf32>
    gpu.return
  }

  // CHECK: dynamic: block 0, thread 2: {{.*}} 4 bytes at offset 24 of shared buffer 0, which has 24
  gpu.func @dynamic() kernel attributes {sim.threads = 4, sim.shared_bytes = 24} {
    %i = gpu.thread_id x
    %c16 = arith.constant 16 : index
    %one = arith.constant 1.0 : f32
    %bytes = gpu.dynamic_shared_memory : !bytes
    %view = memref.view %bytes[%c16][] : !bytes to !shared
    memref.store %one, %view[%i] : !shared
    gpu.return
  }

  // CHECK: last_writer: byte 2 of argument 1 depends on the order in which threads run
  gpu.func @last_writer(%in: memref<2xf32>, %out: memref<1xf32>) kernel
      attributes {sim.blocks = 2} {
    %i = gpu.thread_id x
    %block = gpu.block_id x
    %v = memref.load %in[%block] : memref<2xf32>
    memref.store %v, %out[%i] : memref<1xf32>
    gpu.return
  }

  // The second order starts from the memory that the first one did.
  // CHECK: in_place: 0 2 4{{$}}
  gpu.func @in_place(%out: memref<3xf32>) kernel attributes {sim.threads = 3} {
    %i = gpu.thread_id x
    %v = memref.load %out[%i] : memref<3xf32>
    %twice = arith.addf %v, %v : f32
    memref.store %twice, %out[%i] : memref<3xf32>
    gpu.return
  }

  // CHECK: divide: block 0, thread 0: the integer division {{.*}} is by zero
  gpu.func @divide(%out: memref<2xf32>) kernel {
    %thread = gpu.thread_id x
    %block = gpu.block_id x
    %one = arith.constant 1.0 : f32
    %i = arith.divui %block, %thread : index
    memref.store %one, %out[%i] : memref<2xf32>
    gpu.return
  }

  // CHECK: other_size: {{.*}} declared for a size of 32, but launched with 64
  gpu.func @other_size() kernel
      attributes {known_block_size = array<i32: 32, 1, 1>, sim.threads = 64} {
    gpu.return
  }

  // CHECK: large_block: the launch has 1025 threads per block
  gpu.func @large_block() kernel attributes {sim.threads = 1025} {
    gpu.return
  }
}
