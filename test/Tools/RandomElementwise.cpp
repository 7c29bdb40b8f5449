//===- RandomElementwise.cpp - Random elementwise ops ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ProgramBuilder.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

Tensor ProgramBuilder::addOperand(const Tensor &input,
                                  ArrayRef<int64_t> positions) {
  return addArgument(select(input.axes, positions), input.getElementType());
}

namespace {
/// Builds formulas, on scalars and on tensors alike.
struct Formula {
  template <typename OpTy, typename... Args>
  Value make(Args... args) {
    return OpTy::create(builder, args...);
  }

  Value build(Random &random, Value x) {
    switch (random.below(12)) {
    case 0:
      return make<arith::MaximumFOp>(x, constant(0));
    case 1:
      return leakyRelu(x);
    case 2:
      return silu(x);
    case 3:
      return gelu(x);
    case 4:
      return make<math::TanhOp>(x);
    case 5:
      return make<arith::MulFOp>(x, constant(0.3));
    case 6:
      return make<arith::MulFOp>(operand(), x);
    case 7:
      return make<arith::SubFOp>(x, operand());
    case 8:
      return make<math::FmaOp>(operand(), x, x);
    default:
      return make<arith::AddFOp>(x, operand());
    }
  }

  Value leakyRelu(Value x) {
    Value positive =
        make<arith::CmpFOp>(arith::CmpFPredicate::OGT, x, constant(0));
    return make<arith::SelectOp>(positive, x,
                                 make<arith::MulFOp>(x, constant(0.125)));
  }

  Value silu(Value x) {
    Value decay = make<math::ExpOp>(make<arith::NegFOp>(x));
    return make<arith::DivFOp>(x, make<arith::AddFOp>(decay, constant(1)));
  }

  Value gelu(Value x) {
    Value erf = make<math::ErfOp>(make<arith::MulFOp>(x, constant(M_SQRT1_2)));
    Value twice = make<arith::AddFOp>(erf, constant(1));
    return make<arith::MulFOp>(twice, make<arith::MulFOp>(x, constant(0.5)));
  }

  /// Returns `dy` times the derivative of a ReLU or a SiLU at `x`.
  Value buildGradient(Random &random, Value x, Value dy) {
    if (random.chance(50)) {
      Value zero = constant(0);
      return make<arith::SelectOp>(
          make<arith::CmpFOp>(arith::CmpFPredicate::OGT, x, zero), dy, zero);
    }
    // Unlike exp, tanh does not overflow a half type.
    Value half = constant(0.5), one = constant(1);
    Value tanh = make<math::TanhOp>(make<arith::MulFOp>(x, half));
    Value sigmoid = make<math::FmaOp>(tanh, half, half);
    Value factor = make<math::FmaOp>(x, make<arith::SubFOp>(one, sigmoid), one);
    return make<arith::MulFOp>(dy, make<arith::MulFOp>(sigmoid, factor));
  }

  ImplicitLocOpBuilder &builder;
  function_ref<Value(double)> constant;
  function_ref<Value()> operand;
};
} // namespace

Tensor ProgramBuilder::applyOnTensors(const Tensor &input) {
  auto constant = [&](double number) {
    return createFilled(createEmptyLike(input, input.getElementType()), number);
  };
  auto operand = [&] {
    Shape positions = random.subset(input.getRank(), 75);
    return broadcastLike(addOperand(input, positions), positions, input);
  };
  return {Formula{builder, constant, operand}.build(random, input.value),
          input.axes};
}

Tensor ProgramBuilder::applyDerivative(const Tensor &input, const Tensor &dy) {
  auto constant = [&](double number) {
    return createFilled(createEmptyLike(input, input.getElementType()), number);
  };
  return {Formula{builder, constant, /*operand=*/{}}.buildGradient(
              random, input.value, dy.value),
          input.axes};
}

Tensor ProgramBuilder::applyNamed(const Tensor &input) {
  Value empty = createEmptyLike(input, input.getElementType());
  if (random.chance(15))
    return {linalg::NegFOp::create(builder, input.value, empty).getResult(0),
            input.axes};
  Shape positions = random.subset(input.getRank(), 75);
  SmallVector<Value> operands = {
      input.value,
      broadcastLike(addOperand(input, positions), positions, input)};
  Operation *op =
      random.chance(50) ? linalg::AddOp::create(builder, operands, empty)
      : random.chance(50)
          ? linalg::MulOp::create(builder, operands, empty)
          : linalg::MaxOp::create(builder, operands, empty).getOperation();
  return {op->getResult(0), input.axes};
}

Tensor ProgramBuilder::applyGeneric(const Tensor &input) {
  Type type = input.getElementType();
  int64_t rank = input.getRank();
  AffineMap identity = builder.getMultiDimIdentityMap(rank);
  SmallVector<Value> inputs = {input.value};
  SmallVector<AffineMap> maps = {identity};
  Value empty = createEmptyLike(input, type);

  // The body is built first, as it decides which operands there are.
  auto body = std::make_unique<Block>();
  ImplicitLocOpBuilder inner(builder.getLoc(), builder.getContext());
  inner.setInsertionPointToStart(body.get());
  auto read = [&](Type element) -> Value {
    Shape positions =
        random.chance(10) ? random.permutation(rank) : random.subset(rank, 70);
    inputs.push_back(addArgument(select(input.axes, positions), element).value);
    maps.push_back(getMap(positions, rank, builder.getContext()));
    return body->addArgument(element, builder.getLoc());
  };
  auto constant = [&](double number) -> Value {
    return arith::ConstantOp::create(random.chance(50) ? builder : inner,
                                     builder.getFloatAttr(type, number));
  };
  auto operand = [&]() -> Value {
    if (random.chance(75))
      return read(type);
    if (random.chance(35))
      return addScalarArgument(type);
    if (random.chance(50) || rank == 0)
      return arith::SIToFPOp::create(
          inner, type, read(builder.getIntegerType(random.pick({8, 32}))));
    Value index = linalg::IndexOp::create(inner, random.below(rank));
    Value cycle = arith::RemUIOp::create(
        inner, index, arith::ConstantIndexOp::create(inner, 5));
    return arith::SIToFPOp::create(
        inner, type,
        arith::IndexCastOp::create(inner, builder.getI32Type(), cycle));
  };

  Value x = body->addArgument(type, builder.getLoc());
  Value result = Formula{inner, constant, operand}.build(random, x);
  if (random.chance(10)) {
    result =
        arith::SelectOp::create(inner, read(builder.getI1Type()), result, x);
  } else if (random.chance(10)) {
    Value negative = arith::CmpFOp::create(inner, arith::CmpFPredicate::OLT,
                                           result, constant(0));
    auto branch = scf::IfOp::create(inner, type, negative, true);
    OpBuilder::InsertionGuard guard(inner);
    inner.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(inner,
                         math::ExpM1Op::create(inner, result).getResult());
    inner.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(inner, result);
    result = branch.getResult(0);
  }
  linalg::YieldOp::create(inner, result);
  body->addArgument(type, builder.getLoc());

  maps.push_back(identity);
  auto generic = linalg::GenericOp::create(
      builder, empty.getType(), inputs, empty, maps,
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel));
  generic.getRegion().push_back(body.release());
  return {generic.getResult(0), input.axes};
}

Tensor ProgramBuilder::applyElementwise(const Tensor &input) {
  if (random.chance(50))
    return applyGeneric(input);
  return random.chance(60) ? applyOnTensors(input) : applyNamed(input);
}

Tensor ProgramBuilder::convert(const Tensor &input, Type element) {
  Type from = input.getElementType(), to = getTensorType(input.axes, element);
  if (from == element)
    return input;
  if (from.getIntOrFloatBitWidth() == element.getIntOrFloatBitWidth())
    return convert(convert(input, builder.getF32Type()), element);
  if (from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return {arith::ExtFOp::create(builder, to, input.value), input.axes};
  return {arith::TruncFOp::create(builder, to, input.value), input.axes};
}
