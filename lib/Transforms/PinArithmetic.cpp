//===- PinArithmetic.cpp - The same roundings in every kernel -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Rounds.h"
#include "Dialect/Norm/Precision.h"
#include "NormDialect/Transforms/Passes.h"
#include "Support/Pinning.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::norm;
using arith::FastMathFlags;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMPINARITHMETICPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

static bool isNarrow(Value value) {
  auto type = dyn_cast<FloatType>(value.getType());
  return type && type.getWidth() <= 16;
}

/// Lets `exp` and division be approximate where their value is rounded to 16
/// bits or fewer, and reaches a wider result only by way of a statistic. The
/// emitters ask instead which results are full-size, and in a batch of one the
/// gradient of a scale is.
static void markApproximations(GenericOp op) {
  SmallVector<Value> narrow;
  for (Operation &nested : *op.getBody())
    llvm::append_range(narrow,
                       llvm::make_filter_range(nested.getResults(), isNarrow));
  SetVector<Value> rounded = findSources(narrow, [](Value) { return true; });
  SetVector<Value> exposed =
      findSources(op.getYieldedValues(), [](Value value) {
        return !isNarrow(value) && !isReduced(value);
      });

  for (Value value : rounded) {
    Operation *scalar = value.getDefiningOp();
    if (!isa_and_present<math::ExpOp, arith::DivFOp>(scalar) ||
        (exposed.contains(value) && !isNarrow(value)))
      continue;
    auto relaxed = cast<arith::ArithFastMathInterface>(scalar);
    FastMathFlags flags =
        relaxed.getFastMathFlagsAttr().getValue() | FastMathFlags::afn;
    // The lowering would find a sigmoid only if no broadcast hides it.
    if (isa<arith::DivFOp>(scalar) &&
        matchPattern(scalar->getOperand(1),
                     m_Op<arith::AddFOp>(m_Op<math::ExpOp>(), m_OneFloat())))
      flags = flags | FastMathFlags::arcp;
    scalar->setAttr(relaxed.getFastMathAttrName(),
                    arith::FastMathFlagsAttr::get(op.getContext(), flags));
  }
}

/// Returns true for a named op that takes no statistics, such as LRN, on a GPU.
/// Batch invariance costs those nothing. A given schedule keeps its own order.
static bool isInvariantByDefault(GenericOp op) {
  auto origin = dyn_cast<NameLoc>(op.getLoc());
  return origin && origin.getName().getValue().starts_with("norm.") &&
         Rounds(op).getAll().empty() && op.getOps<DotOp>().empty() &&
         !op->hasAttr(NormDialect::kScheduleAttrName);
}

namespace {
struct PinArithmeticPass
    : norm::impl::NormPinArithmeticPassBase<PinArithmeticPass> {
  using Base::Base;

  void runOnOperation() override {
    Operation *root = getOperation();
    if (batchInvariant && !isa<FunctionOpInterface, ModuleOp>(root)) {
      root->emitError("batch-invariant needs a function or a module");
      return signalPassFailure();
    }
    if (batchInvariant)
      setBatchInvariant(root);
    root->walk([&](GenericOp op) {
      if (approximate && !isBatchInvariant(op) && isInvariantByDefault(op))
        setBatchInvariant(op);
      if (!isBatchInvariant(op))
        return;
      if (approximate)
        markApproximations(op);
      pinArithmetic(*op.getBody(), approximate);
    });
  }
};
} // namespace
