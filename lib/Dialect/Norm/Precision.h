//===- Precision.h - What a function asks of its arithmetic ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_PRECISION_H
#define NORMDIALECT_LIB_DIALECT_NORM_PRECISION_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::norm {

/// On a function or a module: its products may round f32 factors to TF32.
inline constexpr llvm::StringLiteral kAllowTF32AttrName = "norm.allow_tf32";

/// On a function, a module or a `norm.generic`: a sample's bits must not depend
/// on its batch.
inline constexpr llvm::StringLiteral kBatchInvariantAttrName =
    "norm.batch_invariant";

/// Returns true if `op`, or an op around it, has the attribute `name`.
inline bool isWithinAttr(Operation *op, StringRef name) {
  while (op && !op->hasAttr(name))
    op = op->getParentOp();
  return op;
}

inline bool isBatchInvariant(Operation *op) {
  return isWithinAttr(op, kBatchInvariantAttrName);
}

inline void setBatchInvariant(Operation *op) {
  op->setAttr(kBatchInvariantAttrName, UnitAttr::get(op->getContext()));
}

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_PRECISION_H
