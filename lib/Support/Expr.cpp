//===- Expr.cpp - Arithmetic on IR values, with operators -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using arith::FastMathFlags;

//===----------------------------------------------------------------------===//
// Expr
//===----------------------------------------------------------------------===//

Expr Expr::constant(ImplicitLocOpBuilder &builder, Type type, double number) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr attr;
  if (isa<FloatType>(element))
    attr = builder.getFloatAttr(element, number);
  else
    attr = builder.getIntegerAttr(element, static_cast<int64_t>(number));
  if (auto vector = dyn_cast<VectorType>(type))
    attr = DenseElementsAttr::get(vector, attr);
  return {builder, arith::ConstantOp::create(builder, attr)};
}

Expr Expr::index(ImplicitLocOpBuilder &builder, int64_t number) {
  return {builder, arith::ConstantIndexOp::create(builder, number)};
}

Expr Expr::boolean(ImplicitLocOpBuilder &builder, bool truth) {
  return {builder,
          arith::ConstantOp::create(builder, builder.getBoolAttr(truth))};
}

Expr Expr::likeInteger(int64_t number) const {
  Type type = getElementType();
  if (isa<FloatType>(type))
    return constant(*builder, type, static_cast<double>(number));
  return wrap(arith::ConstantOp::create(*builder,
                                        builder->getIntegerAttr(type, number)));
}

Type Expr::getElementType() const { return getElementTypeOrSelf(value); }

int64_t Expr::getVectorWidth() const {
  return isVector() ? cast<VectorType>(getType()).getNumElements() : 1;
}

std::optional<int64_t> Expr::getConstant() const {
  APInt bits;
  if (!matchPattern(value, m_ConstantInt(&bits)))
    return std::nullopt;
  return bits.getBitWidth() == 1 ? bits.getZExtValue() : bits.getSExtValue();
}

bool Expr::isConstant() const { return matchPattern(value, m_Constant()); }

template <typename OpTy, typename... Args>
static Expr fold(Expr context, Args &&...args) {
  ImplicitLocOpBuilder &builder = context.getBuilder();
  return context.wrap(builder.createOrFold<OpTy>(std::forward<Args>(args)...));
}

Expr Expr::to(Type elementType) const {
  Type from = getElementType();
  if (from == elementType)
    return *this;
  Type type =
      isVector() ? VectorType::get(getVectorWidth(), elementType) : elementType;
  if (from.isIndex() || elementType.isIndex()) {
    if (isa<FloatType>(elementType))
      return to(builder->getI64Type()).to(elementType);
    return fold<arith::IndexCastOp>(*this, type, value);
  }
  if (isa<IntegerType>(from))
    return fold<arith::SIToFPOp>(*this, type, value);

  unsigned fromBits = from.getIntOrFloatBitWidth();
  unsigned toBits = elementType.getIntOrFloatBitWidth();
  if (fromBits == toBits)
    return to(builder->getF32Type()).to(elementType);
  if (fromBits < toBits)
    return wrap(arith::ExtFOp::create(*builder, type, value));
  return wrap(arith::TruncFOp::create(*builder, type, value));
}

Expr Expr::broadcast(int64_t vectorWidth) const {
  if (isVector())
    return *this;
  return fold<vector::BroadcastOp>(
      *this, VectorType::get(vectorWidth, getType()), value);
}

Expr Expr::operator[](int64_t elem) const {
  return isVector() ? fold<vector::ExtractOp>(*this, value, elem) : *this;
}

Expr Expr::slice(int64_t first, int64_t count) const {
  if (count == getVectorWidth())
    return *this;
  return wrap(vector::ShuffleOp::create(
      *builder, value, value,
      llvm::to_vector(llvm::seq<int64_t>(first, first + count))));
}

//===----------------------------------------------------------------------===//
// Operators
//===----------------------------------------------------------------------===//

static bool isFloat(Expr expr) { return isa<FloatType>(expr.getElementType()); }

/// Creates `OpTy` from `prefix`, then the two operands with equal elements.
template <typename OpTy, typename... Prefix>
static Expr binary(Expr lhs, Expr rhs, Prefix... prefix) {
  if (lhs.isVector())
    rhs = rhs.broadcast(lhs.getVectorWidth());
  else if (rhs.isVector())
    lhs = lhs.broadcast(rhs.getVectorWidth());
  if (isFloat(lhs) && !(lhs.isConstant() && rhs.isConstant()))
    return lhs.wrap(
        OpTy::create(lhs.getBuilder(), prefix..., Value(lhs), Value(rhs)));
  return fold<OpTy>(lhs, prefix..., Value(lhs), Value(rhs));
}

template <typename FloatOp, typename IntegerOp>
static Expr arithmetic(Expr lhs, Expr rhs) {
  return isFloat(lhs) ? binary<FloatOp>(lhs, rhs) : binary<IntegerOp>(lhs, rhs);
}

static Expr compare(Expr lhs, Expr rhs, CmpFPredicate onFloats,
                    CmpIPredicate onIntegers) {
  return isFloat(lhs) ? binary<arith::CmpFOp>(lhs, rhs, onFloats)
                      : binary<arith::CmpIOp>(lhs, rhs, onIntegers);
}

template <typename OpTy>
static Expr withFlags(Expr lhs, Expr rhs, FastMathFlags flags) {
  Value result = binary<OpTy>(lhs, rhs);
  if (auto op = result.getDefiningOp<OpTy>();
      op && !(lhs.isConstant() && rhs.isConstant()))
    op.setFastmath(flags);
  return lhs.wrap(result);
}

Expr norm::operator+(Expr lhs, Expr rhs) {
  return arithmetic<arith::AddFOp, arith::AddIOp>(lhs, rhs);
}
Expr norm::operator-(Expr lhs, Expr rhs) {
  return arithmetic<arith::SubFOp, arith::SubIOp>(lhs, rhs);
}
Expr norm::operator*(Expr lhs, Expr rhs) {
  return arithmetic<arith::MulFOp, arith::MulIOp>(lhs, rhs);
}
Expr norm::operator/(Expr lhs, Expr rhs) {
  return arithmetic<arith::DivFOp, arith::DivUIOp>(lhs, rhs);
}
Expr norm::operator%(Expr lhs, Expr rhs) {
  return binary<arith::RemUIOp>(lhs, rhs);
}
Expr norm::ceilDiv(Expr lhs, Expr rhs) { return (lhs + (rhs - 1)) / rhs; }
Expr norm::operator&(Expr lhs, Expr rhs) {
  return binary<arith::AndIOp>(lhs, rhs);
}
Expr norm::operator|(Expr lhs, Expr rhs) {
  return binary<arith::OrIOp>(lhs, rhs);
}
Expr norm::operator<<(Expr lhs, Expr rhs) {
  return binary<arith::ShLIOp>(lhs, rhs);
}
Expr norm::operator<(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, CmpFPredicate::OLT, CmpIPredicate::slt);
}
Expr norm::operator<=(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, CmpFPredicate::OLE, CmpIPredicate::sle);
}
Expr norm::operator>(Expr lhs, Expr rhs) { return rhs < lhs; }
Expr norm::operator>=(Expr lhs, Expr rhs) { return rhs <= lhs; }
Expr norm::eq(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, CmpFPredicate::OEQ, CmpIPredicate::eq);
}
Expr norm::ne(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, CmpFPredicate::UNE, CmpIPredicate::ne);
}
Expr norm::min(Expr lhs, Expr rhs) {
  return arithmetic<arith::MinimumFOp, arith::MinSIOp>(lhs, rhs);
}
Expr norm::max(Expr lhs, Expr rhs) {
  return arithmetic<arith::MaximumFOp, arith::MaxSIOp>(lhs, rhs);
}

Expr norm::select(Expr condition, Expr ifTrue, Expr ifFalse) {
  for (Expr operand : {condition, ifTrue, ifFalse}) {
    if (!operand.isVector())
      continue;
    ifTrue = ifTrue.broadcast(operand.getVectorWidth());
    ifFalse = ifFalse.broadcast(operand.getVectorWidth());
  }
  return fold<arith::SelectOp>(condition, Value(condition), Value(ifTrue),
                               Value(ifFalse));
}

Expr norm::zeroUnless(Expr condition, Expr value) {
  return select(condition, value, value.like(0));
}

Expr norm::fusableMul(Expr lhs, Expr rhs) {
  return withFlags<arith::MulFOp>(lhs, rhs, FastMathFlags::contract);
}
Expr norm::fusableAdd(Expr lhs, Expr rhs) {
  return withFlags<arith::AddFOp>(lhs, rhs, FastMathFlags::contract);
}
Expr norm::mulAdd(Expr lhs, Expr rhs, Expr addend) {
  return fusableAdd(fusableMul(lhs, rhs), addend);
}

Expr norm::mulSub(Expr lhs, Expr rhs, Expr subtrahend) {
  return withFlags<arith::SubFOp>(fusableMul(lhs, rhs), subtrahend,
                                  FastMathFlags::contract);
}

Expr norm::fastDiv(Expr lhs, Expr rhs) {
  return withFlags<arith::DivFOp>(lhs, rhs,
                                  FastMathFlags::arcp | FastMathFlags::afn);
}

Expr norm::rsqrt(Expr operand) {
  return operand.wrap(math::RsqrtOp::create(operand.getBuilder(), operand));
}

Expr norm::bitcast(Expr value, Type element) {
  Type type = value.isVector()
                  ? VectorType::get(value.getVectorWidth(), element)
                  : element;
  return fold<arith::BitcastOp>(value, type, Value(value));
}

Expr norm::getBits(Expr value) {
  unsigned width = value.getElementType().getIntOrFloatBitWidth();
  return bitcast(value, value.getBuilder().getIntegerType(width));
}

//===----------------------------------------------------------------------===//
// Vectors and sums
//===----------------------------------------------------------------------===//

Expr norm::concat(ArrayRef<Expr> pieces) {
  Expr first = pieces.front();
  if (!first.isVector()) {
    auto type = VectorType::get(pieces.size(), first.getType());
    return first.wrap(vector::FromElementsOp::create(
        first.getBuilder(), type, llvm::to_vector_of<Value>(pieces)));
  }
  if (pieces.size() == 1)
    return first;
  Expr low = concat(pieces.take_front(pieces.size() / 2));
  Expr high = concat(pieces.drop_front(pieces.size() / 2));
  return first.wrap(vector::ShuffleOp::create(
      first.getBuilder(), low, high,
      llvm::to_vector(
          llvm::seq<int64_t>(low.getVectorWidth() + high.getVectorWidth()))));
}

Expr norm::sum(ArrayRef<Expr> terms) {
  if (terms.size() == 1)
    return terms.front();
  // A few terms are added one by one, so that each product among them can fuse.
  constexpr size_t kMaxSerialTerms = 8;
  size_t cut =
      terms.size() <= kMaxSerialTerms ? terms.size() - 1 : terms.size() / 2;
  Expr low = sum(terms.take_front(cut));
  Expr high = sum(terms.drop_front(cut));
  return isFloat(low) ? fusableAdd(low, high) : low + high;
}

Expr norm::anyElement(Expr condition) {
  if (!condition.isVector())
    return condition;
  return condition.wrap(vector::ReductionOp::create(
      condition.getBuilder(), vector::CombiningKind::OR, condition));
}

Expr norm::sumElements(Expr vector) {
  SmallVector<Expr> pieces;
  for (int64_t elem : llvm::seq(vector.getVectorWidth()))
    pieces.push_back(vector[elem]);
  return sum(pieces);
}

Expr norm::subtractSquares(Expr lhs, Expr rhs) {
  unsigned precision =
      cast<FloatType>(lhs.getElementType()).getFPMantissaWidth();
  Expr noise = lhs * std::ldexp(16.0, -static_cast<int>(precision));
  Expr difference = lhs - rhs;
  Expr isNoise = difference < noise;
  return select(isNoise, lhs.like(0), difference);
}

CompensatedSum CompensatedSum::operator+(Expr term) const {
  if (!excess)
    return {total + term, {}};
  Expr corrected = term - excess;
  Expr next = total + corrected;
  Expr error = (next - total) - corrected;
  // Once the total is infinite the error is not a number, and must not turn
  // the total into one.
  return {next, zeroUnless(eq(error - error, 0), error)};
}
