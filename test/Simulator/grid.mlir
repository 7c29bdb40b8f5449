// Blocks exchange values through global memory. Each later run plants a fault.
// REQUIRES: build-tree

// RUN: norm-sim %s | FileCheck %s
// CHECK: reverse: 2 1 0{{$}}

// RUN: sed '/^ *norm_kernel.grid_barrier/d' %s > %t && norm-sim %t | FileCheck %s --check-prefix=RACE
// RACE: reverse: byte {{[0-9]+}} of argument 0 depends on the order

// RUN: sed 's/, sim.cooperative//' %s > %t && norm-sim %t | FileCheck %s --check-prefix=PLAIN
// PLAIN: reverse: {{.*}} needs a cooperative launch

gpu.module @kernels {
  gpu.func @reverse(%out: memref<3xf32>) kernel
      attributes {sim.blocks = 3, sim.cooperative} {
    %c2 = arith.constant 2 : index
    %i = gpu.block_id x
    %j = arith.subi %c2, %i : index
    %v = memref.load %out[%j] : memref<3xf32>
    norm_kernel.grid_barrier
    memref.store %v, %out[%i] : memref<3xf32>
    gpu.return
  }
}
