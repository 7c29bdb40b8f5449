//===- Assembly.h - Builders that the lowerings share ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_ASSEMBLY_H
#define NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_ASSEMBLY_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

namespace mlir::norm {

inline Value createI32(ImplicitLocOpBuilder &builder, int64_t number) {
  return LLVM::ConstantOp::create(builder, builder.getI32Type(), number);
}

/// Creates one instruction that the NVVM dialect lacks.
inline Value createAssembly(ImplicitLocOpBuilder &builder, Type result,
                            ValueRange operands, const Twine &assembly,
                            const Twine &constraints) {
  return LLVM::InlineAsmOp::create(
             builder, result, operands, assembly.str(), constraints.str(),
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::tailcallkind::TailCallKind::None, LLVM::AsmDialectAttr(),
             ArrayAttr())
      .getRes();
}

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_ASSEMBLY_H
