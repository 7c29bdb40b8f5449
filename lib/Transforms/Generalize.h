//===- Generalize.h - Named ops as norm.generic ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_GENERALIZE_H
#define NORMDIALECT_LIB_TRANSFORMS_GENERALIZE_H

#include "NormDialect/Dialect/NormOps.h"

namespace mlir {
class RewriterBase;

namespace norm {

/// Replaces `op` by a `norm.generic` that computes the results that are used.
/// Returns that op, or null if `op` was dead. Its location has the name of
/// `op`.
GenericOp generalize(RewriterBase &rewriter, NamedOpInterface op);

/// Generalizes every named op below `root`.
void generalizeAll(RewriterBase &rewriter, Operation *root);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_TRANSFORMS_GENERALIZE_H
