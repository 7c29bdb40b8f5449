//===- LibraryEpilogue.cpp - A bias and a ReLU that cuBLASLt can apply ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Gemm/FusedGemm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns what `value` is a cast of, between the types of the result and the
/// accumulator. The library keeps the latter until it stores.
static Value skipCasts(Value value, Type result, Type accumulator) {
  while (Operation *op = value.getDefiningOp()) {
    auto round = dyn_cast<arith::TruncFOp>(op);
    bool isCast = round ? !round.getRoundingmode() : isa<arith::ExtFOp>(op);
    if (!isCast ||
        !llvm::is_contained({result, accumulator}, op->getOperand(0).getType()))
      break;
    value = op->getOperand(0);
  }
  return value;
}

/// Returns x if `value` is max(x, 0) in a form that keeps a NaN; or null.
static Value matchReLU(Value value) {
  auto isZero = [](Value operand) {
    return matchPattern(operand, m_PosZeroFloat());
  };
  if (auto max = value.getDefiningOp<arith::MaximumFOp>())
    return isZero(max.getRhs())   ? max.getLhs()
           : isZero(max.getLhs()) ? max.getRhs()
                                  : Value();
  auto select = value.getDefiningOp<arith::SelectOp>();
  auto compare =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  bool isReLU = compare &&
                compare.getPredicate() == arith::CmpFPredicate::UGT &&
                compare.getLhs() == select.getTrueValue() &&
                isZero(compare.getRhs()) && isZero(select.getFalseValue());
  return isReLU ? select.getTrueValue() : Value();
}

/// Returns true if the user's input `index` is one contiguous row.
static bool isBias(const LibraryEpilogue &epilogue, unsigned index,
                   const MatmulForm &form) {
  GenericOp user = epilogue.user;
  Access access =
      Access::ofInput(user.getInputs()[index], getInputIndexing(user, index),
                      llvm::map_to_vector(user.getExtents(), SymbolicSize::of));
  Dims indexing = getInputIndexing(user, epilogue.input), rows, columns;
  for (auto [axis, dim] : llvm::enumerate(indexing))
    if (dim != kUnitAxis)
      (axis + form.n.size() < indexing.size() ? rows : columns).push_back(dim);
  // The result could take over the buffer of a row of its own type.
  return access.root && !isOverwritten(access) &&
         user.getInputs()[index].getType() != user.getType(0) &&
         access.element == getElementTypeOrSelf(user.getType(0)) &&
         access.getStride(columns) == SymbolicSize(1) &&
         llvm::all_of(access.getRuns(rows),
                      [](const Run &run) { return run.stride == 0; });
}

/// Fills in the bias and the ReLU, and says whether the body is no more.
static bool matchBody(LibraryEpilogue &epilogue, DotOp dot,
                      const MatmulForm &form) {
  Value value = epilogue.user.getYieldedValues().front();
  Type result = value.getType();
  if (result != dot.getType() && result != dot.getLhs().getType())
    return false;
  auto skip = [&](Value cast) {
    return skipCasts(cast, result, dot.getType());
  };

  value = skip(value);
  if (Value operand = matchReLU(value)) {
    epilogue.hasReLU = true;
    value = skip(operand);
  }
  Value element = epilogue.user.getBody()->getArgument(epilogue.input);
  auto sum = value.getDefiningOp<arith::AddFOp>();
  if (!sum)
    return value == element;
  Value lhs = skip(sum.getLhs()), rhs = skip(sum.getRhs());
  auto bias = dyn_cast<BlockArgument>(lhs == element ? rhs : lhs);
  if ((lhs != element && rhs != element) || !bias || bias == element ||
      bias.getOwner() != epilogue.user.getBody())
    return false;
  epilogue.bias = bias.getArgNumber();
  return isBias(epilogue, *epilogue.bias, form);
}

std::optional<LibraryEpilogue> LibraryEpilogue::match(GenericOp matmul) {
  DotOp dot = getPlainMatmul(matmul);
  if (!dot || !matmul->hasOneUse())
    return std::nullopt;
  OpOperand &use = *matmul->use_begin();
  auto user = dyn_cast<GenericOp>(use.getOwner());
  if (!user || user->getBlock() != matmul->getBlock() ||
      user.getNumResults() != 1 || user.getAllReduce())
    return std::nullopt;

  auto input = static_cast<unsigned>(llvm::find(user.getInputs(), use.get()) -
                                     user.getInputs().begin());
  LibraryEpilogue epilogue = {user, input};
  MatmulForm form(dot);
  // The library reads the factors later than the matmul's op would have.
  if (getResultIndexing(user, 0) != getInputIndexing(user, input) ||
      !form.isAddressable(0) || !form.isAddressable(1) ||
      llvm::any_of(form.operands, isOverwritten) ||
      !matchBody(epilogue, dot, form))
    return std::nullopt;
  return epilogue;
}
