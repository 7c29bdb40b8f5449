//===- KernelOps.td - What kernels need beyond the gpu dialect ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_KERNEL_KERNELOPS_TD
#define NORMDIALECT_LIB_DIALECT_KERNEL_KERNELOPS_TD

include "Dialect/Kernel/KernelBase.td"
include "Dialect/Kernel/PipelineOps.td"

def Kernel_MBarrier : MemRefRankOf<[I64], [0]>;

def Kernel_ClusterArriveOp : Kernel_Op<"cluster_arrive"> {
  let summary = "Arrives at the cluster's barrier, without waiting";
  let description = [{
    Every thread of the cluster must arrive. It publishes earlier `mbarrier_init`s,
    and orders no other access to memory.
  }];
  let assemblyFormat = "attr-dict";
}

def Kernel_ClusterWaitOp : Kernel_Op<"cluster_wait"> {
  let summary = "Waits until every thread of the cluster has arrived";
  let assemblyFormat = "attr-dict";
}

def Kernel_GridBarrierOp : Kernel_Op<"grid_barrier"> {
  let summary = "Waits until every thread of the grid has arrived";
  let description = [{
    Orders all accesses to memory. The launch must be `norm_host.cooperative`.
  }];
  let assemblyFormat = "attr-dict";
}

def Kernel_AnyOp : Kernel_Op<"any"> {
  let summary = "Returns true if a condition holds for any thread of the warp";
  let description = [{ The whole warp must run it. }];
  let arguments = (ins I1:$condition);
  let results = (outs I1:$result);
  let assemblyFormat = "$condition attr-dict";
}

def Kernel_MBarrierInitOp : Kernel_Op<"mbarrier_init"> {
  let summary = "Prepares an mbarrier to receive `bytes` bytes";
  let description = [{
    One thread of the block runs it. No thread may send to the mbarrier or wait on
    it until it has passed a cluster barrier after that.
  }];
  let arguments = (ins Kernel_MBarrier:$mbarrier, I32Attr:$bytes);
  let assemblyFormat = "$mbarrier `expect` $bytes attr-dict `:` type($mbarrier)";
}

def Kernel_SendOp : Kernel_Op<"send"> {
  let summary = "Stores a value in the shared memory of a block of the cluster";
  let description = [{
    Stores `value` at `buffer[index]` of the block whose rank in the cluster is
    `block`, and then counts its bytes in that block's `mbarrier`. The store is
    asynchronous: it is visible only after that block's `mbarrier_wait`, and that
    block must not exit before.
  }];
  let arguments = (ins AnyTypeOf<[F32, F64]>:$value,
                       MemRefRankOf<[F32, F64], [1]>:$buffer, Index:$index,
                       Kernel_MBarrier:$mbarrier, Index:$block);
  let assemblyFormat = [{
    $value `to` $buffer `[` $index `]` `,` $mbarrier `of` $block attr-dict
    `:` type($value) `,` type($buffer) `,` type($mbarrier)
  }];
}

def Kernel_MBarrierWaitOp : Kernel_Op<"mbarrier_wait"> {
  let summary = "Waits until an mbarrier has received all the bytes it expects";
  let arguments = (ins Kernel_MBarrier:$mbarrier);
  let assemblyFormat = "$mbarrier attr-dict `:` type($mbarrier)";
}

def Kernel_DependencyWaitOp : Kernel_Op<"dependency_wait"> {
  let summary = "Waits until the kernel before this one has finished";
  let description = [{
    A kernel that is launched as `norm_host.dependent` may start early, and must
    run this before it reads or writes global memory. It may prefetch earlier.
  }];
  let assemblyFormat = "attr-dict";
}

def Kernel_LaunchDependentsOp : Kernel_Op<"launch_dependents"> {
  let summary = "Lets a dependent kernel start once every block has run this";
  let assemblyFormat = "attr-dict";
}

def Kernel_KeepOrderOp : Kernel_Op<"keep_order"> {
  let summary = "Keeps the assembler from moving instructions across this point";
  let description = [{
    To save registers, `ptxas` moves a load down to its first use, behind
    arithmetic that waits for other loads. The two then wait for the memory one
    after the other. This op does nothing when it runs, and orders nothing
    between threads.
  }];
  let assemblyFormat = "attr-dict";
}

def Kernel_PrefetchOp : Kernel_Op<"prefetch"> {
  let summary = "Asks the L2 cache for an element, without waiting for it";
  let arguments = (ins MemRefRankOf<[AnyType], [1]>:$buffer, Index:$index);
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_OpaqueOp
    : Kernel_Op<"opaque", [MemoryEffects<[MemRead]>,
                           AllTypesMatch<["value", "result"]>]> {
  let summary = "Returns its operand, and hides that from the optimizer";
  let description = [{
    What is computed from the result is not merged with what was computed from
    the operand. That keeps a row in registers in its narrow type, rather than
    widened. Nor is the operand computed any later than here.

    The op counts as a read of all memory, so it stays behind any earlier wait.
    So do the uses of a result that arrives asynchronously, as a wgmma's does.
  }];
  let arguments = (ins AnyVectorOfNonZeroRank:$value);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Kernel_PinOp : Kernel_Op<"pin", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "An `opaque` that may be moved, and merged with an equal one";
  let arguments = (ins AnyVectorOfNonZeroRank:$value);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // NORMDIALECT_LIB_DIALECT_KERNEL_KERNELOPS_TD
