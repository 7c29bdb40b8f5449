//===- Models.h - What the external models share --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_INTERFACES_MODELS_H
#define NORMDIALECT_LIB_INTERFACES_MODELS_H

#include "Dialect/Norm/Domain.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::norm {

/// Loads the dialects whose ops the models create.
void loadModelDialects(MLIRContext *context);

/// Gives `Model` to every named op and to `norm.generic`.
template <template <typename OpTy> class Model>
void attachToNormOps(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, NormDialect *dialect) {
    loadModelDialects(context);
    GenericOp::attachInterface<Model<GenericOp>>(*context);
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (&name.getDialect() == dialect &&
          name.hasInterface<NamedOpInterface>())
        name.attachInterface<Model<NamedOpInterface>>();
  });
}

/// A collective must run exactly once on each rank, so it is never copied.
inline bool hasCommunicator(Operation *op) { return !isMemoryEffectFree(op); }

/// Returns a function, in no module, that takes the operands of `op` and
/// computes `results`, which are among those of `op`, with `norm.generic`s.
OwningOpRef<func::FuncOp> outlineGeneralized(Operation *op, ValueRange results);

/// Computes `results` of `op` with upstream ops, at the builder's insertion
/// point. `op` itself stays.
SmallVector<Value> decompose(OpBuilder &builder, Operation *op,
                             ValueRange results);

/// Ties the axes of an op's operands and results to its loops.
struct LoopSpace {
  /// For an axis that no loop runs along.
  static constexpr int64_t kNoLoop = kUnitAxis;

  /// `op` is a named op or a `norm.generic`.
  static LoopSpace get(Operation *op);

  /// The loops whose iterations are independent, and write different elements
  /// of every result.
  DimSet parallel;
  /// For each value, the loop of each axis. A scalar has no axes.
  SmallVector<Dims> operands, results;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_INTERFACES_MODELS_H
