//===- HostOps.td - What host code asks of the runtime --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_TD
#define NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "norm_host";
  let cppNamespace = "::mlir::norm::host";
  let summary = "Private ops that become calls of the runtime";
  let description = [{
    These ops are an implementation detail, and may change in any release.
  }];
  let extraClassDeclaration = [{
    /// How the names of the `gpu.module`s of our kernels start.
    static constexpr ::llvm::StringLiteral kKernelModulePrefix = "norm_kernels";
    /// On a `gpu.launch_func`: all its blocks are resident at once.
    static constexpr ::llvm::StringLiteral kCooperativeAttrName =
        "norm_host.cooperative";
    /// On a `gpu.launch_func`: it may start before the previous kernel ends.
    static constexpr ::llvm::StringLiteral kDependentAttrName =
        "norm_host.dependent";
    /// On a `gpu.launch_func`: its blocks stride over the work, so that the
    /// grid may be cut to those that are resident at once.
    static constexpr ::llvm::StringLiteral kPersistentAttrName =
        "norm_host.persistent";
    /// On an argument of a routine: its index in the runtime's array of
    /// pointers. A memref starts there, and a scalar is loaded from there.
    static constexpr ::llvm::StringLiteral kPointerAttrName =
        "norm_host.pointer";
    /// On an argument of a routine: its index among the call's extents.
    static constexpr ::llvm::StringLiteral kExtentAttrName = "norm_host.extent";
  }];
}

class Host_Op<string mnemonic, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits>;

def Host_EntryOp : Host_Op<"entry"> {
  let summary = "Makes a function callable through the C ABI";
  let description = [{
    Keeps the signature that a function had on tensors while that function,
    `run`, is lowered. `source_name` is its name in the input, and `symbol` its
    name in C. Planning memory sets `plan`, the routine that checks the extents
    and computes sizes, and `slots`, the number of parts of the workspace.
  }];
  let arguments = (ins StrAttr:$source_name, StrAttr:$symbol,
                       TypeAttrOf<FunctionType>:$signature,
                       StrArrayAttr:$argument_names,
                       DictArrayAttr:$argument_attrs, FlatSymbolRefAttr:$run,
                       OptionalAttr<FlatSymbolRefAttr>:$plan,
                       DefaultValuedAttr<I64Attr, "0">:$slots);
  let assemblyFormat = [{
    $source_name `as` $symbol `run` $run (`plan` $plan^)? `:` $signature
    attr-dict
  }];
}

def Host_RequireOp : Host_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    In `message`, `{0}` and `{1}` stand for `first` and `second`.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Index:$first,
                       Index:$second);
  let assemblyFormat = [{
    $condition `,` $message `(` $first `,` $second `)` attr-dict
  }];
}

def Host_TryLaunchOp : Host_Op<"try_launch", [SingleBlock, NoTerminator]> {
  let summary = "A launch that the GPU may decline";
  let description = [{
    The region holds one `gpu.launch_func`. It is left out, and `declined` is
    true, if the GPU has no room for its clusters or for all its cooperative
    blocks.
  }];
  let regions = (region SizedRegion<1>:$region);
  let results = (outs I1:$declined);
  let assemblyFormat = "$region attr-dict";
}

def Host_TensorMapOp : Host_Op<"tensor_map"> {
  let summary = "Describes a matrix to the TMA of sm_90";
  let description = [{
    The rows of `matrix` are contiguous, and aligned to 16 bytes. The TMA
    moves boxes of `box_rows` by `box_columns` elements, whose rows have
    64 or 128 bytes and are swizzled by as many. The result points at the map, which a
    launch passes by value. That launch must take the matrix's buffer too.
  }];
  let arguments = (ins MemRefRankOf<[F16, BF16], [2]>:$matrix,
                       I64Attr:$box_rows, I64Attr:$box_columns);
  let results = (outs AnyType:$map);
  let assemblyFormat = [{
    $matrix `box` $box_rows `by` $box_columns attr-dict
    `:` type($matrix) `->` type($map)
  }];
}

def Host_ParallelOp
    : Host_Op<"parallel", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Runs tasks on the threads of the CPU";
  let description = [{
    Each task has a list of `arguments`: its items per group, about how many
    elements those handle, and then its own. It is an `llvm.func` of a first
    item, an end, and its own arguments, with a pointer for each memref.

    An item may read what earlier tasks wrote for its own group. So the runtime
    can finish one task after another, or one group after another.
  }];
  let arguments = (ins FlatSymbolRefArrayAttr:$tasks, Index:$groups,
                       VariadicOfVariadic<AnyType, "counts">:$arguments,
                       DenseI32ArrayAttr:$counts);
  let assemblyFormat = [{
    $tasks `groups` $groups $arguments attr-dict `:` type($arguments)
  }];
}

// A `!norm.comm`, which this dialect only passes on.
defvar Host_Comm = AnyType;

def Host_NumRanksOp : Host_Op<"num_ranks", [Pure]> {
  let summary = "The number of ranks of a communicator";
  let arguments = (ins Host_Comm:$comm);
  let results = (outs Index:$result);
  let assemblyFormat = "$comm attr-dict `:` type($comm)";
}

def Host_Word : MemRefRankOf<[I32], [0]>;

def Host_FaultFlagOp : Host_Op<"fault_flag", [MemoryEffects<[MemWrite]>]> {
  let summary = "A word through which a kernel fails a call that has returned";
  let description = [{
    A kernel stores 1 in `flag`. The runtime then reports `status`, a
    `NormStatus`, and `message` to whoever next checks or uses `comm`; or
    without one, the call's stream. The flag lies in host memory.
  }];
  let arguments = (ins I32Attr:$status, StrAttr:$message,
                       Optional<Host_Comm>:$comm);
  let results = (outs Host_Word:$flag);
  let assemblyFormat = [{
    $status `,` $message (`of` $comm^ `:` type($comm))? attr-dict `->`
    type($flag)
  }];
}

def Host_CounterOp : Host_Op<"counter", [MemoryEffects<[MemWrite]>]> {
  let summary = "The word in which kernels count a communicator's collectives";
  let description = [{
    `counter` must not be accessed unless it `exists`.
  }];
  let arguments = (ins Host_Comm:$comm);
  let results = (outs Host_Word:$counter, I1:$exists);
  let assemblyFormat = "$comm attr-dict `:` type($comm) `->` type($counter)";
}

def Host_Words : MemRefRankOf<[F32, F64], [1]>;

def Host_AllGatherOp
    : Host_Op<"all_gather", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Gives every rank the message of each, in rank order";
  let description = [{
    Both buffers are dense, and `receive` has room for a `send` per rank. On the
    CPU this op also fills in the turn and the seals of `send`, and fails the
    call unless all the seals that arrive hold.
  }];
  let arguments = (ins Host_Comm:$comm, Host_Words:$send, Host_Words:$receive);
  let assemblyFormat = [{
    $send `into` $receive `across` $comm attr-dict `:` type(operands)
  }];
}

def Host_Matrices : MemRefRankOf<[F16, BF16, F32, F64], [3]>;

def Host_MatmulOp : Host_Op<"matmul", [AttrSizedOperandSegments]> {
  let summary = "A batch of matrix products on the GPU, by cuBLASLt";
  let description = [{
    Sets `out[b, m, n]` to the sum over k of `lhs[b, m, k] * rhs[b, k, n]`,
    accumulated in f32 (f64 for f64 operands) and rounded once. `out` has the
    operands' element type or the accumulator's. Any extent may be 0.

    The operands are strided, and may start at any element of their buffers. In
    `lhs` and `rhs` one of the two matrix strides is 1, and the other is at
    least the extent of that one's axis, unless its own axis has extent 1. `out`
    is dense. `scratch` is temporary memory for the library. With `tf32`, f32
    operands may be rounded to TF32.

    With `finished`, which is like `out` and may be `out`, the library is asked
    to add `bias` to each row, take the `relu`, round once, and write only that
    buffer. If it cannot, it writes only `out`, and `declined` is true.

    For an op that is `rare`, the library is not loaded ahead of time.
  }];
  let arguments = (ins Arg<Host_Matrices, "", [MemRead]>:$lhs,
                       Arg<Host_Matrices, "", [MemRead]>:$rhs,
                       Arg<Host_Matrices, "", [MemWrite]>:$out,
                       Arg<MemRefRankOf<[I8], [1]>, "",
                           [MemRead, MemWrite]>:$scratch,
                       Arg<Optional<Host_Matrices>, "", [MemWrite]>:$finished,
                       Arg<Optional<MemRefRankOf<[F16, BF16, F32, F64], [1]>>,
                           "", [MemRead]>:$bias,
                       UnitAttr:$relu, UnitAttr:$tf32, UnitAttr:$rare);
  let results = (outs I1:$declined);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $out `scratch` $scratch (`finished` $finished^)?
    (`bias` $bias^)? attr-dict `:` type(operands)
  }];
}

#endif // NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_TD
