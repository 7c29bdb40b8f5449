//===- Calls.h - Calls that are inlined for a while -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// JAX puts a variance, a clamp or a choice into a private function of its own.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_CALLS_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_CALLS_H

#include "mlir/IR/Block.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::norm::raising {

/// Puts a copy of the callee's body behind each call of a block. The users of
/// the call read that copy, until `restore` gives them the call back.
class InlinedCalls {
public:
  /// Returns the body to inline for a call, or null. It must return
  /// tensors, and have no effects but calls for which the same holds.
  using Lookup = function_ref<Block *(CallOpInterface)>;

  InlinedCalls(Block &block, Lookup lookup);

  /// If `op` is a copy, its call will not be restored.
  void keepInlined(Operation *op);

  /// Returns the ops that this may leave unused.
  SmallVector<Operation *> restore();

  /// Returns true if `op` is one of the calls.
  bool isPure(Operation *op) const { return calls.contains(op); }

private:
  /// In program order, so a call comes before those of its callee.
  SetVector<Operation *> calls;
  DenseSet<Operation *> kept;
  /// For each copy, the call that it was made for.
  DenseMap<Operation *, Operation *> callOf;
  /// For each call, the copy's results.
  DenseMap<Operation *, SmallVector<Value>> results;
};

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_CALLS_H
