//===- NormToLinalg.h - Lowering one structured op to linalg --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOLINALG_NORMTOLINALG_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOLINALG_NORMTOLINALG_H

#include "Conversion/Collectives/Message.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"

namespace mlir::norm {

/// Replaces `op`, which has no communicator, by ops of upstream dialects. Each
/// tensor that they write is a new one, and is written once.
void lowerToLinalg(RewriterBase &rewriter, GenericOp op);

/// Sends `header` and the tensors `statistics`, of rank 1 or more, to the ranks
/// of `comm`. Returns a tensor of `receivedWords` words with all the messages.
Value exchange(Value comm, const Exprs &header, ArrayRef<Value> statistics,
               Expr receivedWords);

/// Rewrites the collectives that `exchange` has left below `root`, and every
/// communicator, with upstream dialects.
LogicalResult convertCollectivesToCalls(Operation *root);

/// Like --norm-to-linalg, but leaves collectives to the lowering of host code.
/// That turns a failed one into the status of the call.
std::unique_ptr<Pass> createNormToLinalgForHostPass();

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOLINALG_NORMTOLINALG_H
