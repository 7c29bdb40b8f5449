// Two blocks of a cluster swap a value. Each later run plants one fault.
// REQUIRES: build-tree

// RUN: norm-sim %s | FileCheck %s
// CHECK: swap: 1 0 3 2{{$}}

// RUN: sed '/^ *norm_kernel.cluster_wait/d' %s > %t && norm-sim %t | FileCheck %s --check-prefix=UNOPENED
// UNOPENED: swap: block 0, thread 0: the send {{.*}} comes before block 1 has opened the mbarrier

// RUN: sed '/^ *norm_kernel.cluster_arrive/d' %s > %t && norm-sim %t | FileCheck %s --check-prefix=UNARRIVED
// UNARRIVED: swap: {{.*}} without having arrived

// RUN: sed '/^ *norm_kernel.mbarrier_wait/d' %s > %t && norm-sim %t | FileCheck %s --check-prefix=EXITED
// EXITED: swap: block 0, thread 0: the send {{.*}} goes to block 1, which has exited

// RUN: sed 's/expect 4/expect 8/' %s > %t && norm-sim %t | FileCheck %s --check-prefix=TOO-FEW
// TOO-FEW: swap: {{.*}} waits for ever at the mbarrier {{.*}}: only 4 of 8 bytes are sent

// RUN: sed 's/expect 4/expect 2/' %s > %t && norm-sim %t | FileCheck %s --check-prefix=TOO-MANY
// TOO-MANY: swap: {{.*}} to 4 bytes, but it expects 2

// RUN: sed 's/of %%peer/of %%block/' %s > %t && norm-sim %t | FileCheck %s --check-prefix=RANK
// RANK: swap: block {{[23]}}, {{.*}} goes to rank {{[23]}} of a cluster of 2

// RUN: sed 's/store %%late/store %%early/' %s > %t && norm-sim %t | FileCheck %s --check-prefix=EARLY
// EARLY: swap: {{.*}} offset 0 of shared buffer 0 was read before the wait

// RUN: sed 's/sim.threads = 1/sim.threads = 2/; s/if %%always/if %%first/' %s > %t
// RUN: norm-sim %t | FileCheck %s --check-prefix=BYSTANDER
// BYSTANDER: swap: {{.*}} {{has not waited for what was sent|was read before the wait}}

// RUN: sed 's/sim.blocks = 4/sim.blocks = 3/' %s > %t && norm-sim %t | FileCheck %s --check-prefix=RAGGED
// RAGGED: swap: clusters of 2 do not divide a grid of 3

!buffer = memref<1xf32, #gpu.address_space<workgroup>>
!mbarrier = memref<i64, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @swap(%in: memref<4xf32>, %out: memref<4xf32>)
      workgroup(%buffer: !buffer, %mbarrier: !mbarrier) kernel
      attributes {sim.blocks = 4, sim.cluster = 2, sim.threads = 1} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %always = arith.constant true
    %thread = gpu.thread_id x
    %block = gpu.block_id x
    %rank = gpu.cluster_block_id x
    %peer = arith.xori %rank, %c1 : index
    %first = arith.cmpi eq, %thread, %c0 : index
    scf.if %first {
      norm_kernel.mbarrier_init %mbarrier expect 4 : !mbarrier
    }
    norm_kernel.cluster_arrive
    norm_kernel.cluster_wait
    scf.if %first {
      %v = memref.load %in[%block] : memref<4xf32>
      norm_kernel.send %v to %buffer[%c0], %mbarrier of %peer : f32, !buffer, !mbarrier
    }
    %early = memref.load %buffer[%c0] : !buffer
    scf.if %always {
      norm_kernel.mbarrier_wait %mbarrier : !mbarrier
    }
    %late = memref.load %buffer[%c0] : !buffer
    memref.store %late, %out[%block] : memref<4xf32>
    gpu.return
  }
}
