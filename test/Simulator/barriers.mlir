// RUN: norm-sim %s | FileCheck %s
// REQUIRES: build-tree

!shared = memref<4xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // CHECK: reverse: 3 2 1 0{{$}}
  gpu.func @reverse(%out: memref<4xf32>) workgroup(%shared: !shared) kernel
      attributes {sim.threads = 4} {
    %c3 = arith.constant 3 : index
    %i = gpu.thread_id x
    %j = arith.subi %c3, %i : index
    %v = memref.load %out[%i] : memref<4xf32>
    memref.store %v, %shared[%i] : !shared
    gpu.barrier
    %w = memref.load %shared[%j] : !shared
    memref.store %w, %out[%i] : memref<4xf32>
    gpu.return
  }

  // CHECK: no_barrier: block 0, thread 1: the load {{.*}} races: thread 0 has written offset 0 of shared buffer 0
  gpu.func @no_barrier(%out: memref<4xf32>) workgroup(%shared: !shared) kernel
      attributes {sim.threads = 4} {
    %c0 = arith.constant 0 : index
    %i = gpu.thread_id x
    %v = memref.load %out[%i] : memref<4xf32>
    memref.store %v, %shared[%i] : !shared
    %w = memref.load %shared[%c0] : !shared
    memref.store %w, %out[%i] : memref<4xf32>
    gpu.return
  }

  // CHECK: early_reuse: block 0, thread 3: the store {{.*}} races: another thread has read offset 12
  gpu.func @early_reuse(%out: memref<4xf32>) workgroup(%shared: !shared) kernel
      attributes {sim.threads = 4} {
    %c3 = arith.constant 3 : index
    %i = gpu.thread_id x
    %v = memref.load %out[%i] : memref<4xf32>
    memref.store %v, %shared[%i] : !shared
    gpu.barrier
    %w = memref.load %shared[%c3] : !shared
    memref.store %w, %shared[%i] : !shared
    gpu.return
  }

  // CHECK: some_threads: block 0, thread 0: waits for ever at the barrier {{.*}}: only 40 of 64 threads reach it
  gpu.func @some_threads() kernel attributes {sim.threads = 64} {
    %c40 = arith.constant 40 : index
    %i = gpu.thread_id x
    %inside = arith.cmpi ult, %i, %c40 : index
    scf.if %inside {
      gpu.barrier
    }
    gpu.return
  }

  // CHECK: two_barriers: block 0, thread 32: reaches the barrier at {{.*}}, while others are at another
  gpu.func @two_barriers() kernel attributes {sim.threads = 64} {
    %c32 = arith.constant 32 : index
    %i = gpu.thread_id x
    %first = arith.cmpi ult, %i, %c32 : index
    scf.if %first {
      gpu.barrier
    } else {
      gpu.barrier
    }
    gpu.return
  }

  // Each warp sums its own lanes, in f64, and adds the value of its lane 5.
  // CHECK: warp_sums: 501 1557{{$}}
  gpu.func @warp_sums(%in: memref<64xf32>, %out: memref<2xf32>) kernel
      attributes {sim.threads = 64} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c5 = arith.constant 5 : i32
    %c32 = arith.constant 32 : i32
    %lanes = arith.constant 32 : index
    %i = gpu.thread_id x
    %v = memref.load %in[%i] : memref<64xf32>
    %wide = arith.extf %v : f32 to f64
    %sum = scf.for %step = %c0 to %c5 step %c1 iter_args(%part = %wide) -> f64 : i32 {
      %offset = arith.shli %c1, %step : i32
      %other, %valid = gpu.shuffle xor %part, %offset, %c32 : f64
      %both = arith.addf %part, %other : f64
      scf.yield %both : f64
    }
    %fifth, %valid = gpu.shuffle idx %v, %c5, %c32 : f32
    %narrow = arith.truncf %sum : f64 to f32
    %total = arith.addf %narrow, %fifth : f32
    %warp = arith.divui %i, %lanes : index
    memref.store %total, %out[%warp] : memref<2xf32>
    gpu.return
  }

  // CHECK: shift: 1 2 3 -3{{$}}
  gpu.func @shift(%out: memref<4xf32>) kernel attributes {sim.threads = 4} {
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %i = gpu.thread_id x
    %v = memref.load %out[%i] : memref<4xf32>
    %next, %valid = gpu.shuffle down %v, %c1, %c4 : f32
    %negated = arith.negf %next : f32
    %w = arith.select %valid, %next, %negated : f32
    memref.store %w, %out[%i] : memref<4xf32>
    gpu.return
  }

  // CHECK: some_lanes: {{.*}} waits for ever at the shuffle {{.*}}: only 8 of 32 threads reach it
  gpu.func @some_lanes() kernel attributes {sim.threads = 32} {
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : index
    %c32 = arith.constant 32 : i32
    %i = gpu.thread_id x
    %inside = arith.cmpi ult, %i, %c8 : index
    scf.if %inside {
      %other, %valid = gpu.shuffle xor %c1, %c1, %c32 : i32
    }
    gpu.return
  }
}
