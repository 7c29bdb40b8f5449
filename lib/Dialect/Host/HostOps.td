//===- HostOps.td - What host code asks of the runtime --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_TD
#define NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "norm_host";
  let cppNamespace = "::mlir::norm::host";
  let summary = "Private ops that become calls of the runtime";
  let description = [{
    These ops are an implementation detail, and may change in any release.
  }];
}

class Host_Op<string mnemonic, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits>;

def Host_Matrices : MemRefRankOf<[F16, BF16, F32, F64], [3]>;

def Host_MatmulOp : Host_Op<"matmul"> {
  let summary = "A batch of matrix products on the GPU, by cuBLASLt";
  let description = [{
    Sets `out[b, m, n]` to the sum over k of `lhs[b, m, k] * rhs[b, k, n]`,
    accumulated in f32 (f64 for f64 operands) and rounded once. `out` has the
    operands' element type or the accumulator's. Any extent may be 0.

    The operands are strided, and may start at any element of their buffers. In
    `lhs` and `rhs` one of the two matrix strides is 1, and the other is at
    least the extent of that one's axis, unless its own axis has extent 1. `out`
    is dense. `scratch` is temporary memory for the library.
  }];
  let arguments = (ins Arg<Host_Matrices, "", [MemRead]>:$lhs,
                       Arg<Host_Matrices, "", [MemRead]>:$rhs,
                       Arg<Host_Matrices, "", [MemWrite]>:$out,
                       Arg<MemRefRankOf<[I8], [1]>, "",
                           [MemRead, MemWrite]>:$scratch);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $out `scratch` $scratch attr-dict `:` type(operands)
  }];
}

#endif // NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_TD
