//===- KernelBase.td - The norm_kernel dialect ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_KERNEL_KERNELBASE_TD
#define NORMDIALECT_LIB_DIALECT_KERNEL_KERNELBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "norm_kernel";
  let cppNamespace = "::mlir::norm::kernel";
  let summary = "Private helper ops of generated kernels";
  let description = [{
    The emitters use these ops in place of vendor instructions. They are an
    implementation detail, and may change in any release.

    An *mbarrier* is a word of shared memory that counts the bytes which blocks of
    the cluster have sent to this block. It serves one exchange.
  }];
  let extraClassDeclaration = [{
    /// On a kernel: how many blocks should fit on an SM.
    static constexpr ::llvm::StringLiteral kResidentBlocksAttrName =
        "norm_kernel.resident_blocks";
    /// On a kernel: every value of type index fits in 32 bits, with its sign.
    static constexpr ::llvm::StringLiteral kNarrowIndicesAttrName =
        "norm_kernel.narrow_indices";
  }];
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

#endif // NORMDIALECT_LIB_DIALECT_KERNEL_KERNELBASE_TD
