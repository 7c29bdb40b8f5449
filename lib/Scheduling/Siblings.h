//===- Siblings.h - Ops that differ only in their operands ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_SIBLINGS_H
#define NORMDIALECT_LIB_SCHEDULING_SIBLINGS_H

#include "Dialect/Norm/Domain.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::norm {

/// Returns true if the two have the same body and maps.
bool computeAlike(GenericOp first, GenericOp second);

/// Returns true if the two are one tensor, or equal reshapes of one.
bool isSameTensor(Value lhs, Value rhs);

/// Returns true if the domain of `second` can go on that of `first` along
/// `dim`, with no copy. They must compute alike.
bool canJoinAlong(GenericOp first, GenericOp second, int64_t dim);

/// Creates one op for the domains of `ops`, one after another along `dim`. It
/// reads concatenations of their inputs, or what `wholes` has for an input of
/// the first.
GenericOp createJoint(OpBuilder &outer, ArrayRef<GenericOp> ops, int64_t dim,
                      const IRMapping &wholes = {});

/// Returns the slice of `joint` that stands for each result of `ops`.
IRMapping sliceJoint(OpBuilder &outer, GenericOp joint, ArrayRef<GenericOp> ops,
                     int64_t dim);

void replaceBySlices(RewriterBase &rewriter, ArrayRef<GenericOp> ops,
                     const IRMapping &slices);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_SIBLINGS_H
