//===- Rewrite.h - Replaces a match by a named op -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_REWRITE_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_REWRITE_H

#include "Transforms/Raising/Form.h"

namespace mlir::norm::raising {

/// Erases nothing until `sweep`, so what was learned about a block stays true.
class BlockRewriter {
public:
  explicit BlockRewriter(BlockFacts &facts) : facts(facts) {}

  /// Gives the users of the output of `match` a named op, and returns that.
  Operation *replace(Match &match, const Form &form);

  /// Erases what the replacements have left unused, and nothing else.
  void sweep();

private:
  void replaceScalar(Match &match, Value tensor);
  void dropShapeUses(Operation *op);

  BlockFacts &facts;
  /// The ops that may have become dead.
  DenseSet<Operation *> suspects;
  /// The `linalg.generic`s in whose bodies a value was replaced.
  DenseSet<Operation *> edited;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_REWRITE_H
