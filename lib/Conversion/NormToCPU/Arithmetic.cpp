//===- Arithmetic.cpp - Scalar ops on the vectors of a CPU ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/Arithmetic.h"
#include "Dialect/Norm/Domain.h"
#include "Support/Expansions.h"
#include "Support/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

constexpr int64_t kFractionBits = 23, kExponentBias = 127;
/// The bits of an f32 that a bf16 lacks.
constexpr int64_t kDroppedBits = 16;

static bool isHalf(Type type) { return isa<Float16Type, BFloat16Type>(type); }

static Type withWidthOf(Expr model, Type element) {
  return model.isVector() ? VectorType::get(model.getVectorWidth(), element)
                          : element;
}

template <typename CastOp>
static Expr convert(Expr value, Type element) {
  return value.wrap(CastOp::create(value.getBuilder(),
                                   withWidthOf(value, element), Value(value)));
}

static Expr toBits(Expr value) {
  return convert<arith::BitcastOp>(value, value.getBuilder().getI32Type());
}

static Expr fromBits(Expr bits) {
  return convert<arith::BitcastOp>(bits, bits.getBuilder().getF32Type());
}

template <typename ShiftOp>
static Expr shift(Expr bits, int64_t count) {
  ImplicitLocOpBuilder &builder = bits.getBuilder();
  Expr distance =
      Expr::constant(builder, bits.getType(), static_cast<double>(count));
  return bits.wrap(ShiftOp::create(builder, Value(bits), Value(distance)));
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

Type cpu::getCarrier(Type type) {
  return isHalf(type) ? Float32Type::get(type.getContext()) : type;
}

Type cpu::getStorage(Type type) {
  if (type.isBF16())
    return IntegerType::get(type.getContext(), 16);
  if (type.isInteger(1) || isFloat8(type))
    return IntegerType::get(type.getContext(), 8);
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

Expr cpu::fromStorage(Expr stored, Type type) {
  if (type.isBF16())
    return fromBits(shift<arith::ShLIOp>(
        convert<arith::ExtUIOp>(stored, stored.getBuilder().getI32Type()),
        kDroppedBits));
  if (isFloat8(type))
    return bitcast(stored, type);
  return type.isInteger(1) ? ne(stored, 0) : stored.to(getCarrier(type));
}

Expr cpu::toStorage(Expr value, Type type) {
  Type storage = getStorage(type);
  if (type.isBF16())
    return convert<arith::TruncIOp>(
        shift<arith::ShRUIOp>(toBits(value), kDroppedBits), storage);
  if (isFloat8(type))
    return getBits(value);
  return type.isInteger(1) ? convert<arith::ExtUIOp>(value, storage)
                           : value.to(storage);
}

/// Rounds to bf16, with ties to even. A NaN must have none of the dropped bits.
static Expr dropBits(Expr value) {
  Expr bits = toBits(value);
  Expr isOdd = shift<arith::ShRUIOp>(bits, kDroppedBits) & 1;
  Expr raised = bits + ((1 << (kDroppedBits - 1)) - 1) + isOdd;
  return fromBits(raised & -(1 << kDroppedBits));
}

Expr cpu::roundTo(Expr value, Type type) {
  if (!type.isBF16())
    return value.to(type).to(getCarrier(type));
  Expr isNumber = eq(value, value);
  Expr rounded = dropBits(value);
  return select(isNumber, rounded,
                value.like(std::numeric_limits<double>::quiet_NaN()));
}

Expr cpu::getElementIndices(ImplicitLocOpBuilder &builder, Type type,
                            int64_t vectorWidth) {
  auto numbers = llvm::map_to_vector(
      llvm::seq(vectorWidth), [&](int64_t elem) -> Attribute {
        return builder.getIntegerAttr(type, elem);
      });
  return {builder,
          arith::ConstantOp::create(
              builder, DenseElementsAttr::get(
                           VectorType::get(vectorWidth, type), numbers))};
}

//===----------------------------------------------------------------------===//
// Functions of f32
//
// Upstream's approximations use `math.fma` and `math.floor`, which the baseline
// of x86-64 has to call libm for, element by element. The polynomials here are
// minimax fits whose own error is below 0.2 ulps.
//===----------------------------------------------------------------------===//

/// The highest power comes first.
static Expr evaluatePolynomial(Expr x, ArrayRef<double> coefficients) {
  Expr result = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    result = mulAdd(result, x, x.like(coefficient));
  return result;
}

/// Unlike `min` and `max`, these are one instruction. They keep a NaN too.
static Expr atMost(Expr x, double limit) {
  Expr bound = x.like(limit);
  return select(x > bound, bound, x);
}

static Expr atLeast(Expr x, double limit) {
  Expr bound = x.like(limit);
  return select(x < bound, bound, x);
}

static Expr getPowerOfTwo(Expr exponent) {
  return fromBits(
      shift<arith::ShLIOp>(exponent + kExponentBias, kFractionBits));
}

/// Returns the i32 n and the float p with e^x = 2^n (1 + p).
static std::pair<Expr, Expr> splitExp(Expr x) {
  // Adding this leaves the nearest integer in the lowest bits.
  Expr magic = x.like(0x1.8p23);
  Expr shifted = mulAdd(x, x.like(llvm::numbers::log2e), magic);
  Expr n = shifted - magic;
  // This much of ln 2 times any n is exact.
  constexpr double kHigh = 0x1.63p-1;
  Expr rest = mulAdd(n, x.like(-kHigh), x);
  rest = mulAdd(n, x.like(kHigh - llvm::numbers::ln2), rest);
  Expr tail = evaluatePolynomial(rest, {0.00138825178, 0.00836653821,
                                        0.0416672006, 0.166665435, 0.49999997});
  Expr p = mulAdd(rest * rest, tail, rest);
  Expr bits = toBits(shifted);
  return {bits - toBits(magic), p};
}

static Expr computeExp(Expr x) {
  // Beyond these the result is 0 or infinite. Near them 2^n is no normal f32,
  // so it is applied in two halves.
  auto [n, p] = splitExp(atLeast(atMost(x, 89), -104));
  Expr half = shift<arith::ShRSIOp>(n, 1);
  Expr first = getPowerOfTwo(half);
  Expr second = getPowerOfTwo(n - half);
  return mulAdd(p, first, first) * second;
}

static Expr getMagnitude(Expr x) {
  return x.wrap(math::AbsFOp::create(x.getBuilder(), Value(x)));
}

static Expr withSignOf(Expr x, Expr magnitude) {
  return x.wrap(
      math::CopySignOp::create(x.getBuilder(), Value(magnitude), Value(x)));
}

/// tanh |x| = e / (e + 2), with e = e^(2 |x|) - 1. From 10 on it rounds to 1.
static Expr computeTanh(Expr x) {
  auto [n, p] = splitExp(atMost(getMagnitude(x), 10) * 2);
  Expr power = getPowerOfTwo(n);
  Expr e = mulAdd(p, power, power - 1);
  return withSignOf(x, e / (e + 2));
}

/// Below 1 this fits erf(x) / x, and above it ln erfc(x). From 4 on it is 1.
static Expr computeErf(Expr x) {
  Expr a = atMost(getMagnitude(x), 4);
  Expr near =
      a * evaluatePolynomial(a * a, {7.85386073e-05, -0.000801019371,
                                     0.00518832775, -0.0268538129, 0.112835854,
                                     -0.37612626, 1.12837911});
  auto [n, p] = splitExp(
      evaluatePolynomial(a - 1, {-0.00115722162, 0.00904574245, -0.0410445519,
                                 -0.843220353, -2.63895917, -1.84960556}));
  Expr power = getPowerOfTwo(n);
  Expr far = 1 - mulAdd(p, power, power);
  return withSignOf(x, select(a < 1, near, far));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

bool cpu::canApply(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (!isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      !llvm::all_of(types, isSupportedElement))
    return false;
  // A carrier keeps neither the bits of a NaN nor that a number is subnormal.
  if (isa<arith::BitcastOp, math::IsNormalOp>(op))
    return llvm::none_of(types, isHalf);
  return isa<arith::ConstantOp>(op) ||
         OpTrait::hasElementwiseMappableTraits(op);
}

/// Clones `op` onto `operands`, with `getType` of each result's type.
static Exprs cloneOnto(ImplicitLocOpBuilder &builder, Operation *op,
                       Exprs operands, function_ref<Type(Type)> getType) {
  const Expr *vector = llvm::find_if(operands, std::mem_fn(&Expr::isVector));
  bool hasVector = vector != operands.end();
  if (hasVector)
    for (Expr &operand : operands)
      operand = operand.broadcast(vector->getVectorWidth());
  Operation *clone = builder.clone(*op);
  clone->setOperands(llvm::to_vector_of<Value>(operands));
  Exprs results;
  for (Value result : clone->getResults()) {
    Type type = getType(result.getType());
    result.setType(hasVector ? withWidthOf(*vector, type) : type);
    results.emplace_back(builder, result);
  }
  return results;
}

bool cpu::isPolynomial(Operation *op) {
  return isa<math::ErfOp, math::ExpOp, math::TanhOp>(op) &&
         getCarrier(op->getResultTypes().front()).isF32();
}

/// Computes `op` in the precision of its carriers.
static Exprs applyUnrounded(ImplicitLocOpBuilder &builder, Operation *op,
                            const Exprs &operands) {
  if (!isPolynomial(op))
    return cloneOnto(builder, op, operands, getCarrier);
  if (isa<math::ExpOp>(op))
    return {computeExp(operands.front())};
  if (isa<math::TanhOp>(op))
    return {computeTanh(operands.front())};
  return {computeErf(operands.front())};
}

Exprs cpu::applyOp(ImplicitLocOpBuilder &builder, Operation *op,
                   Exprs operands) {
  Type type = op->getResultTypes().front(), carrier = getCarrier(type);
  if (isa<arith::ExtFOp>(op))
    return {operands.front().to(carrier)};
  if (auto round = dyn_cast<arith::TruncFOp>(op)) {
    Expr value = roundInPlace(
        operands.front(), cast<FloatType>(type),
        round.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even));
    return {value.getElementType().isF32() ? roundTo(value, type)
                                           : value.to(type).to(carrier)};
  }
  if (!isHalf(type))
    return applyUnrounded(builder, op, operands);

  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return {Expr::constant(
        builder, carrier,
        cast<FloatAttr>(constant.getValue()).getValueAsDouble())};
  // By way of an f32, these would round twice.
  if (isa<CastOpInterface>(op))
    return {cloneOnto(builder, op, operands, [](Type half) { return half; })
                .front()
                .to(carrier)};

  Exprs results = applyUnrounded(builder, op, operands);
  if (isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
          arith::MinNumFOp, arith::NegFOp, arith::SelectOp, math::AbsFOp>(op))
    return results;
  // A NaN from these is an operand or the default one.
  bool hasShortNaNs =
      type.isBF16() &&
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(op);
  for (Expr &result : results)
    result = hasShortNaNs ? dropBits(result) : roundTo(result, type);
  return results;
}
