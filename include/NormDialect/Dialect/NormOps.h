//===- NormOps.h - The ops of the norm dialect ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMOPS_H
#define NORMDIALECT_DIALECT_NORMOPS_H

#include "NormDialect/Dialect/NormDialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir {
class PatternRewriter;

namespace norm {
namespace detail {
FloatType getComputeType(Operation *op);
LogicalResult verifyDomainOp(Operation *op);

/// Returns the communicator among `operands`, or null.
Value findComm(ValueRange operands);
/// Returns those of `values` that are not null.
SmallVector<Value, 2> getPresent(ArrayRef<Value> values);
LogicalResult verifyCommAndScale(Operation *op, ValueRange operands);
} // namespace detail

/// The trait of a named op whose groups may be spread over ranks.
template <typename OpTy>
class Sharded : public OpTrait::TraitBase<OpTy, Sharded> {
public:
  /// Returns the communicator, or null.
  Value getComm() { return detail::findComm(getGroup()); }

  /// Returns the scale, or null.
  TypedValue<RankedTensorType> getScale() {
    return getGroup().empty()
               ? nullptr
               : dyn_cast<TypedValue<RankedTensorType>>(getGroup().back());
  }

  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    if (getComm())
      effects.append(
          {{MemoryEffects::Read::get()}, {MemoryEffects::Write::get()}});
  }

  Speculation::Speculatability getSpeculatability() {
    return getComm() ? Speculation::NotSpeculatable : Speculation::Speculatable;
  }

  static LogicalResult verifyTrait(Operation *op) {
    return detail::verifyCommAndScale(op, cast<OpTy>(op).getCommAndScale());
  }

private:
  OperandRange getGroup() {
    return static_cast<OpTy *>(this)->getCommAndScale();
  }
};
} // namespace norm
} // namespace mlir

#include "NormDialect/Dialect/NormInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "NormDialect/Dialect/NormTypes.h.inc"

#define GET_OP_CLASSES
#include "NormDialect/Dialect/NormOps.h.inc"

#endif // NORMDIALECT_DIALECT_NORMOPS_H
