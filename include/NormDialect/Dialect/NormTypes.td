//===- NormTypes.td - The types of the norm dialect -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMTYPES_TD
#define NORMDIALECT_DIALECT_NORMTYPES_TD

include "NormDialect/Dialect/NormBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The trait of an op that uses a communicator. It writes the default resource,
// so it also keeps its place among calls that may communicate.
defvar Norm_Collective = MemoryEffects<[MemRead, MemWrite]>;

def Norm_CommType : TypeDef<Norm_Dialect, "Comm"> {
  let mnemonic = "comm";
  let summary = "communicator";
  let description = [{
    One rank's end of a group of ranks that compute together. It arrives as a
    function argument, which in C is a `const NormComm *`.

    An op that uses one is a *collective*, and has side effects: it is never
    removed, merged or reordered, whether or not its results are used. All the
    ranks of a group must run the same sequence of collectives.
  }];
}

#endif // NORMDIALECT_DIALECT_NORMTYPES_TD
