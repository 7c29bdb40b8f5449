//===- NormToLinalg.h - Lowering one structured op to linalg --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOLINALG_NORMTOLINALG_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOLINALG_NORMTOLINALG_H

#include "NormDialect/Dialect/NormOps.h"

namespace mlir {
class RewriterBase;

namespace norm {

/// Replaces `op`, which has no communicator, by ops of upstream dialects. Each
/// tensor that they write is a new one, and is written once.
void lowerToLinalg(RewriterBase &rewriter, GenericOp op);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOLINALG_NORMTOLINALG_H
