//===- Patterns.h - The patterns that lower kernels to NVVM ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_PATTERNS_H
#define NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_PATTERNS_H

namespace mlir {
class LLVMTypeConverter;
class RewritePatternSet;

namespace norm {

/// Lowers nontemporal accesses.
void populateCacheHintPatterns(const LLVMTypeConverter &converter,
                               RewritePatternSet &patterns);

/// Lowers the ops of the norm_kernel dialect.
void populateHelperOpPatterns(const LLVMTypeConverter &converter,
                              RewritePatternSet &patterns);

/// Lowers `rsqrt`, and the ops that may be approximate, to single instructions.
/// These take precedence over calls of libdevice.
void populateFastMathPatterns(const LLVMTypeConverter &converter,
                              RewritePatternSet &patterns);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_CONVERSION_KERNELTONVVM_PATTERNS_H
