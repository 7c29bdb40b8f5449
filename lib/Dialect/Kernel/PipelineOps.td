//===- PipelineOps.td - The ops of a GEMM's pipeline ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are the asynchronous copies, barriers and matrix instructions of sm_90a.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_KERNEL_PIPELINEOPS_TD
#define NORMDIALECT_LIB_DIALECT_KERNEL_PIPELINEOPS_TD

include "Dialect/Kernel/KernelBase.td"
include "mlir/Dialect/LLVMIR/LLVMOpBase.td"

defvar Kernel_Shared = LLVM_PointerInAddressSpace<3>;
// A kernel's parameter, from `norm_host.tensor_map`.
defvar Kernel_Map = LLVM_PointerInAddressSpace<0>;

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

def Kernel_ElectOp : Kernel_Op<"elect"> {
  let summary = "Returns true in one thread of the warp";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_SetRegistersOp : Kernel_Op<"set_registers"> {
  let summary = "Changes the registers of each thread of a warpgroup";
  let arguments = (ins I32Attr:$count, UnitAttr:$grows);
  let assemblyFormat = "(`grow` $grows^)? $count attr-dict";
}

def Kernel_WarpBarrierOp : Kernel_Op<"warp_barrier"> {
  let summary = "Waits until every thread of the warp has arrived";
  let assemblyFormat = "attr-dict";
}

def Kernel_PartialBarrierOp : Kernel_Op<"partial_barrier"> {
  let summary = "A barrier for the only `threads` threads that give `team`";
  let description = [{ Teams are numbered from 0 to 14. }];
  let arguments = (ins I32:$team, I32Attr:$threads);
  let assemblyFormat = "$team `,` $threads attr-dict";
}

//===----------------------------------------------------------------------===//
// Barriers with phases
//===----------------------------------------------------------------------===//

def Kernel_PhaseInitOp : Kernel_Op<"phase_init"> {
  let summary = "Prepares a barrier in 8 bytes of shared memory";
  let description = [{
    A phase of the barrier ends once `arrivals` arrivals and all the expected
    bytes are in. The next one then starts.
  }];
  let arguments = (ins Kernel_Shared:$barrier, I32Attr:$arrivals);
  let assemblyFormat = "$barrier `,` $arrivals attr-dict";
}

def Kernel_PhasePublishOp : Kernel_Op<"phase_publish"> {
  let summary = "Makes new barriers known to TMA and to the cluster";
  let assemblyFormat = "attr-dict";
}

def Kernel_PhaseArriveOp : Kernel_Op<"phase_arrive"> {
  let summary = "Arrives at a barrier, if `condition` holds or is absent";
  let arguments = (ins Kernel_Shared:$barrier, Optional<I1>:$condition);
  let assemblyFormat = "$barrier (`if` $condition^)? attr-dict";
}

def Kernel_PhaseArriveInOp : Kernel_Op<"phase_arrive_in"> {
  let summary = "Arrives at the barrier of a block of the cluster";
  let arguments = (ins Kernel_Shared:$barrier, I32:$block, I1:$condition);
  let assemblyFormat = "$barrier `of` $block `if` $condition attr-dict";
}

def Kernel_PhaseExpectOp : Kernel_Op<"phase_expect"> {
  let summary = "Arrives at a barrier, whose phase then also waits for `bytes`";
  let arguments = (ins Kernel_Shared:$barrier, I32:$bytes);
  let assemblyFormat = "$barrier `,` $bytes attr-dict";
}

def Kernel_PhaseWaitOp : Kernel_Op<"phase_wait"> {
  let summary = "Waits until the current phase has not the given parity";
  let description = [{
    So a thread can tell only the last two phases apart, and the phase before the
    first has ended from the start. With `cluster`, it also acquires what other
    blocks have sent.
  }];
  let arguments = (ins Kernel_Shared:$barrier, I32:$parity, UnitAttr:$cluster);
  let assemblyFormat = "$barrier `,` $parity (`cluster` $cluster^)? attr-dict";
}

def Kernel_PhaseSendOp : Kernel_Op<"phase_send"> {
  let summary = "Stores a value in a block of the cluster, at a barrier there";
  let arguments = (ins F32:$value, Kernel_Shared:$target,
                       Kernel_Shared:$barrier, I32:$block);
  let assemblyFormat = [{
    $value `to` $target `,` $barrier `of` $block attr-dict
  }];
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

def Kernel_TmaLoadOp : Kernel_Op<"tma_load"> {
  let summary = "Starts to copy a box, and counts its bytes at `barrier`";
  let description = [{
    Each row of the box becomes a line of 128 bytes, in which unit `u` of 16 bytes
    lies at `u ^ (line % 8)`; or of 64 bytes, with it at `u ^ (line / 2 % 4)`.
    Elements outside the matrix are 0. If there are several `blocks`, the copy
    goes to that many of the cluster, and counts at each one's barrier.
  }];
  let arguments = (ins Kernel_Map:$map, I32:$row, I32:$column,
                       Kernel_Shared:$target, Kernel_Shared:$barrier,
                       DefaultValuedAttr<I32Attr, "1">:$blocks);
  let assemblyFormat = [{
    $map `[` $row `,` $column `]` `to` $target `,` $barrier attr-dict
  }];
}

def Kernel_TmaStoreOp : Kernel_Op<"tma_store"> {
  let summary = "Starts a copy to the part of a box that is inside the matrix";
  let arguments = (ins Kernel_Map:$map, I32:$row, I32:$column,
                       Kernel_Shared:$source);
  let assemblyFormat = "$source `to` $map `[` $row `,` $column `]` attr-dict";
}

def Kernel_TmaWaitOp : Kernel_Op<"tma_wait"> {
  let summary = "Waits until all but `pending` stores have read their source";
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def Kernel_TmaPrefetchOp : Kernel_Op<"tma_prefetch"> {
  let summary = "Brings a box into the L2 cache, or without one, the map";
  let arguments = (ins Kernel_Map:$map, Variadic<I32>:$rowAndColumn);
  let assemblyFormat = "$map `[` $rowAndColumn `]` attr-dict";
}

def Kernel_ProxyFenceOp : Kernel_Op<"proxy_fence"> {
  let summary = "Orders this thread's use of shared memory before TMA's";
  let description = [{
    A barrier alone does not, not even a read before a write by TMA. The same goes
    for the tensor cores.
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

def Kernel_ReadMatricesOp : Kernel_Op<"read_matrices"> {
  let summary = "Loads four 8 x 8 matrices of 16-bit elements";
  let description = [{
    Each thread of the warp names one of the 32 rows. It gets a pair from each
    matrix: pair `lane % 4` of row `lane / 4`.
  }];
  let arguments = (ins Kernel_Shared:$row);
  let results = (outs LLVM_AnyStruct:$words);
  let assemblyFormat = "$row attr-dict `:` type($words)";
}

def Kernel_WriteMatricesOp : Kernel_Op<"write_matrices"> {
  let summary = "Is the inverse of `read_matrices`";
  let arguments = (ins Kernel_Shared:$row, Variadic<I32>:$words);
  let assemblyFormat = "$words `to` $row attr-dict";
}

def Kernel_WgmmaFenceOp : Kernel_Op<"wgmma_fence"> {
  let summary = "Starts a group of `wgmma`s";
  let assemblyFormat = "attr-dict";
}

def Kernel_WgmmaOp
    : Kernel_Op<"wgmma", [AllTypesMatch<["sums", "result"]>]> {
  let summary = "Starts to add a product to a warpgroup's 64 rows of sums";
  let description = [{
    The factors have 16 elements along K, and lie in shared memory as `tma_load`
    leaves them. Each is given by the low word of its descriptor, in units of 16
    bytes: its address in 14 bits, and from bit 16 the distance between its boxes.
    Lines run along K, but for an `rhs` that is `transposed`.
    
    Without `accumulates`, the earlier sums are ignored. A thread has sums
    `2 i` and `2 i + 1` in row `lane / 4 + i % 2 * 8` of its warp's 16, from column
    `i / 2 * 8 + lane % 4 * 2` on. Only the first `rows` lines of `lhs` need to
    hold a factor. The sums of the others are undefined.
  }];
  let arguments = (ins LLVM_AnyStruct:$sums, I32:$lhs, I32:$rhs,
                       TypeAttr:$element, UnitAttr:$transposed,
                       UnitAttr:$accumulates,
                       DefaultValuedAttr<I32Attr, "64">:$rows);
  let results = (outs LLVM_AnyStruct:$result);
  let assemblyFormat = [{
    $sums `,` $lhs `,` $rhs `of` $element attr-dict `:` type($sums)
  }];
}

def Kernel_WgmmaCommitOp : Kernel_Op<"wgmma_commit"> {
  let summary = "Ends a group of `wgmma`s";
  let assemblyFormat = "attr-dict";
}

def Kernel_WgmmaWaitOp : Kernel_Op<"wgmma_wait"> {
  let summary = "Waits until all but the last `pending` groups have finished";
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "$pending attr-dict";
}

#endif // NORMDIALECT_LIB_DIALECT_KERNEL_PIPELINEOPS_TD
