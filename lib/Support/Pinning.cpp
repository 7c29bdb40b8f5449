//===- Pinning.cpp - Arithmetic that leaves LLVM no choice ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Pinning.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::ArithFastMathInterface;
using arith::FastMathFlags;

static FastMathFlags getFlags(Operation *op) {
  auto flags = cast<ArithFastMathInterface>(op).getFastMathFlagsAttr();
  return flags ? flags.getValue() : FastMathFlags::none;
}

static bool mayFuse(Operation *op) {
  return bitEnumContainsAll(getFlags(op), FastMathFlags::contract) &&
         isa<Float32Type, Float64Type>(getElementTypeOrSelf(op->getResult(0)));
}

/// `sum` adds or subtracts.
static void fuseWithProduct(Operation *sum) {
  for (unsigned side : {0, 1}) {
    auto product = sum->getOperand(side).getDefiningOp<arith::MulFOp>();
    if (!product || !mayFuse(product))
      continue;
    ImplicitLocOpBuilder builder(sum->getLoc(), sum);
    Value factor = product.getLhs(), addend = sum->getOperand(1 - side);
    if (isa<arith::SubFOp>(sum)) {
      Value &subtracted = side == 0 ? addend : factor;
      subtracted = arith::NegFOp::create(builder, subtracted);
    }
    sum->replaceAllUsesWith(
        math::FmaOp::create(builder, factor, product.getRhs(), addend));
    sum->erase();
    if (product.use_empty())
      product.erase();
    return;
  }
}

void norm::pinArithmetic(Block &block, bool approximate) {
  block.walk([](Operation *op) {
    if (isa<arith::AddFOp, arith::SubFOp>(op) && mayFuse(op))
      fuseWithProduct(op);
  });
  block.walk([&](ArithFastMathInterface op) {
    FastMathFlags flags = getFlags(op);
    if (flags == FastMathFlags::none)
      return;
    bool isApproximate = approximate &&
                         bitEnumContainsAll(flags, FastMathFlags::afn) &&
                         !getElementTypeOrSelf(op->getResult(0)).isF64();
    flags = isApproximate ? flags & (FastMathFlags::afn | FastMathFlags::arcp)
                          : FastMathFlags::none;
    op->setAttr(op.getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(op.getContext(), flags));
  });
}
