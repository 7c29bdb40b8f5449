//===- Patterns.h - The patterns that lower kernels to NVVM ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_PATTERNS_H
#define NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_PATTERNS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

namespace mlir::norm {

/// Lowers nontemporal accesses.
void populateCacheHintPatterns(const LLVMTypeConverter &converter,
                               RewritePatternSet &patterns);

/// Replaces the ops of PipelineOps.td by NVVM's, some of which need lowering
/// too.
void lowerPipelineOps(Operation *root);

/// Lowers the other ops of the norm_kernel dialect.
void populateHelperOpPatterns(const LLVMTypeConverter &converter,
                              RewritePatternSet &patterns);

/// Lowers `rsqrt`, and the ops that may be approximate, to single instructions.
/// These take precedence over calls of libdevice.
void populateFastMathPatterns(const LLVMTypeConverter &converter,
                              RewritePatternSet &patterns);

/// Replaces each clamp and the rounding to 8 bits behind it by the instruction
/// that does both. The chip must have that.
void saturateToFloat8(Operation *root);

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

#endif // NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_PATTERNS_H
