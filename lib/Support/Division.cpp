//===- Division.cpp - Integer divisions that may have no result -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Division.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
enum class Kind { Other, Unsigned, SignedQuotient, SignedRemainder, Power };
} // namespace

static Kind classify(Operation *op) {
  return llvm::StringSwitch<Kind>(op->getName().getStringRef())
      .Cases({"arith.divui", "arith.ceildivui", "arith.remui", "index.divu",
              "index.ceildivu", "index.remu"},
             Kind::Unsigned)
      .Cases({"arith.divsi", "arith.ceildivsi", "arith.floordivsi",
              "index.divs", "index.ceildivs", "index.floordivs"},
             Kind::SignedQuotient)
      .Cases({"arith.remsi", "index.rems"}, Kind::SignedRemainder)
      .Case("math.ipowi", Kind::Power)
      .Default(Kind::Other);
}

bool norm::mayFailToDivide(Operation *op) {
  Kind kind = classify(op);
  if (kind == Kind::Other)
    return false;
  if (auto shaped = dyn_cast<ShapedType>(op->getResult(0).getType());
      shaped && (!isa<VectorType>(shaped) || shaped.getRank() != 1))
    return false;
  APInt second;
  if (!matchPattern(op->getOperand(1), m_ConstantInt(&second)))
    return true;
  if (kind == Kind::Power)
    return second.isNegative();
  return second.isZero() || (kind != Kind::Unsigned && second.isAllOnes());
}

static void useOneWhere(Expr condition, OpOperand &operand) {
  Expr old = condition.wrap(operand.get());
  operand.set(select(condition, old.like(1), old));
}

static Expr findFailingElements(ImplicitLocOpBuilder &builder, Operation *op) {
  Kind kind = classify(op);
  Expr first(builder, op->getOperand(0)), second(builder, op->getOperand(1));
  if (kind == Kind::Power) {
    Expr isZero = eq(first, 0);
    return isZero & (second < 0);
  }
  Expr isZero = eq(second, 0);
  // The remainder is 0, even where the quotient overflows.
  if (kind == Kind::SignedRemainder)
    useOneWhere(eq(second, -1), op->getOpOperand(1));
  if (kind != Kind::SignedQuotient)
    return isZero;
  Type type = first.getElementType();
  Expr isLeast = eq(
      first, llvm::minIntN(type.isIndex() ? IndexType::kInternalStorageBitWidth
                                          : type.getIntOrFloatBitWidth()));
  return isZero | (isLeast & eq(second, -1));
}

Expr norm::checkDivision(ImplicitLocOpBuilder &builder, Operation *op) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  return anyElement(findFailingElements(builder, op));
}

Expr norm::defuseDivision(ImplicitLocOpBuilder &builder, Operation *op) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  Expr fails = findFailingElements(builder, op);
  useOneWhere(fails, op->getOpOperand(1));
  return anyElement(fails);
}

StringRef norm::describeFailedDivision(Operation *op) {
  Kind kind = classify(op);
  if (kind == Kind::Power)
    return "the integer 0 is raised to a negative power";
  return kind == Kind::SignedQuotient
             ? "an integer is divided by 0, or the least integer by -1"
             : "an integer is divided by 0";
}

std::string norm::withPlace(const Twine &message, Location loc) {
  auto at = loc->findInstanceOf<FileLineColLoc>();
  if (!at)
    return message.str();
  return (message + " (for the op at " +
          llvm::sys::path::filename(at.getFilename()) + ":" +
          Twine(at.getLine()) + ")")
      .str();
}
