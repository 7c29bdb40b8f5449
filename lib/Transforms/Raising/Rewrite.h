//===- Rewrite.h - Putting a named op in the place of a match -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_REWRITE_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_REWRITE_H

#include "Transforms/Raising/Calls.h"
#include "Transforms/Raising/Emit.h"

namespace mlir::norm::raising {

/// Erases nothing until `sweep`, so what was learned about a block stays true.
/// Until then, the block also has its calls inlined.
class BlockRewriter {
public:
  BlockRewriter(Block &block, InlinedCalls::Lookup lookup);

  /// Gives the users of the output of `match` the op that `emit` creates, and
  /// returns that.
  Operation *replace(Match &match,
                     function_ref<Replacement(ImplicitLocOpBuilder &)> emit);

  /// Erases what the replacements have left unused, but for `kept`, and nothing
  /// else.
  void sweep(const DenseSet<Operation *> &kept = {});

  InlinedCalls calls;
  BlockFacts facts;

private:
  void replaceScalar(Match &match, Value tensor);
  void dropShapeUses(Operation *op);

  /// The ops that may have become dead.
  DenseSet<Operation *> suspects;
  /// The `linalg.generic`s in whose bodies a value was replaced.
  DenseSet<Operation *> edited;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_REWRITE_H
