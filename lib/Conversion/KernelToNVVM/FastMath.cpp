//===- FastMath.cpp - Math in single NVVM instructions --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each instruction here is within 2 units in the last place. An exponential or
// a reciprocal below the normal range becomes 0. None needs libdevice, so a
// plain norm compiles without a CUDA toolkit.
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::FastMathFlags;

static Value callIntrinsic(ImplicitLocOpBuilder &builder, StringRef name,
                           ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(builder, builder.getF32Type(),
                                       builder.getStringAttr(name), operands)
      .getResult(0);
}

static Value createConstant(ImplicitLocOpBuilder &builder, Type type,
                            double number) {
  return LLVM::ConstantOp::create(builder, type,
                                  builder.getFloatAttr(type, number));
}

static Value lowerElement(math::RsqrtOp, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  Type type = operands[0].getType();
  if (type.isF32())
    return callIntrinsic(builder, "llvm.nvvm.rsqrt.approx.f", operands);
  Value root = LLVM::SqrtOp::create(builder, operands[0]);
  return LLVM::FDivOp::create(builder, createConstant(builder, type, 1), root);
}

static Value lowerElement(math::SqrtOp op, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  if (operands[0].getType().isF64())
    return LLVM::SqrtOp::create(builder, operands[0]);
  // A reciprocal root is never subnormal, and those take four instructions
  // more.
  if (op.getOperand().getDefiningOp<math::RsqrtOp>())
    return callIntrinsic(builder, "llvm.nvvm.sqrt.approx.ftz.f", operands);
  return callIntrinsic(builder, "llvm.nvvm.sqrt.approx.f", operands);
}

static Value lowerElement(math::AbsFOp, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  return LLVM::FAbsOp::create(builder, operands[0]);
}

static Value lowerElement(math::FmaOp, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  return LLVM::FMAOp::create(builder, operands[0], operands[1], operands[2]);
}

static Value lowerElement(math::Exp2Op, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  return callIntrinsic(builder, "llvm.nvvm.ex2.approx.ftz.f32", operands);
}

static Value lowerElement(math::CopySignOp, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  return LLVM::CopySignOp::create(builder, operands[0], operands[1]);
}

static Value lowerElement(math::ExpOp, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  Value log2e =
      createConstant(builder, builder.getF32Type(), llvm::numbers::log2e);
  Value scaled = LLVM::FMulOp::create(builder, operands[0], log2e);
  return callIntrinsic(builder, "llvm.nvvm.ex2.approx.ftz.f32", scaled);
}

/// Matches 1 + exp(x), whose reciprocal cannot overflow.
static bool isSigmoidDivisor(Value value) {
  return matchPattern(value,
                      m_Op<arith::AddFOp>(m_Op<math::ExpOp>(), m_OneFloat()));
}

static Value lowerElement(arith::DivFOp op, ImplicitLocOpBuilder &builder,
                          ValueRange operands) {
  if (!bitEnumContainsAll(op.getFastmath(), FastMathFlags::arcp) &&
      !isSigmoidDivisor(op.getRhs()))
    return callIntrinsic(builder, "llvm.nvvm.div.full", operands);
  Value reciprocal =
      callIntrinsic(builder, "llvm.nvvm.rcp.approx.ftz.f", operands[1]);
  return LLVM::FMulOp::create(builder, operands[0], reciprocal);
}

template <typename OpTy>
static bool isApproximate(OpTy op) {
  return bitEnumContainsAll(op.getFastmath(), FastMathFlags::afn) &&
         !getElementTypeOrSelf(op.getType()).isF64();
}
static bool applies(math::AbsFOp) { return true; }
static bool applies(math::CopySignOp op) {
  return getElementTypeOrSelf(op.getType()).isF32();
}
static bool applies(math::FmaOp) { return true; }
static bool applies(math::RsqrtOp) { return true; }
static bool applies(math::SqrtOp op) {
  return isApproximate(op) || getElementTypeOrSelf(op.getType()).isF64();
}
static bool applies(math::Exp2Op op) { return isApproximate(op); }
static bool applies(math::ExpOp op) { return isApproximate(op); }
/// LLVM turns a relaxed division by a constant into a better product.
static bool applies(arith::DivFOp op) {
  return isApproximate(op) &&
         !(bitEnumContainsAll(op.getFastmath(), FastMathFlags::arcp) &&
           matchPattern(op.getRhs(), m_Constant()));
}

namespace {
/// Lowers an op element by element, with half types widened to f32.
template <typename OpTy>
struct ElementwiseLowering : ConvertOpToLLVMPattern<OpTy> {
  using ConvertOpToLLVMPattern<OpTy>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(OpTy op, typename OpTy::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto vector = dyn_cast<VectorType>(op.getType());
    if (!applies(op) || (vector && vector.getRank() != 1))
      return failure();

    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    Type element = getElementTypeOrSelf(op.getType());
    bool isHalf = element.getIntOrFloatBitWidth() < 32;
    auto compute = [&](Value position) -> Value {
      SmallVector<Value> operands(adaptor.getOperands());
      for (Value &operand : operands) {
        if (position)
          operand = LLVM::ExtractElementOp::create(builder, operand, position);
        if (isHalf)
          operand =
              LLVM::FPExtOp::create(builder, builder.getF32Type(), operand);
      }
      Value result = lowerElement(op, builder, operands);
      return isHalf ? LLVM::FPTruncOp::create(builder, element, result)
                    : result;
    };

    Value result =
        vector ? LLVM::PoisonOp::create(builder, vector) : compute(Value());
    for (int64_t elem : llvm::seq(vector ? vector.getNumElements() : 0)) {
      Value position =
          LLVM::ConstantOp::create(builder, builder.getI32Type(), elem);
      result = LLVM::InsertElementOp::create(builder, result, compute(position),
                                             position);
    }
    rewriter.replaceOp(op, result);
    return success();
  }
};

/// Widens each pair of bf16 with a shift and a mask. The conversion instruction
/// first unpacks the pair, which makes three instructions of two.
struct WidenBFloatPairs : ConvertOpToLLVMPattern<arith::ExtFOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(arith::ExtFOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type || type.getRank() != 1 || type.getNumElements() % 2 != 0 ||
        !type.getElementType().isF32() ||
        !getElementTypeOrSelf(op.getIn()).isBF16())
      return failure();

    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    int32_t pairs = type.getNumElements() / 2;
    auto wordsType = VectorType::get(pairs, builder.getI32Type());
    auto splat = [&](uint32_t bits) -> Value {
      return LLVM::ConstantOp::create(builder, wordsType,
                                      DenseElementsAttr::get(wordsType, bits));
    };
    Value words = LLVM::BitcastOp::create(builder, wordsType, adaptor.getIn());
    Value even = LLVM::ShlOp::create(builder, words, splat(16));
    Value odd = LLVM::AndOp::create(builder, words, splat(0xffff0000));
    SmallVector<int32_t> order;
    for (int32_t pair : llvm::seq(pairs))
      order.append({pair, pairs + pair});
    rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(
        op, type, LLVM::ShuffleVectorOp::create(builder, even, odd, order));
    return success();
  }
};
} // namespace

void norm::populateFastMathPatterns(const LLVMTypeConverter &converter,
                                    RewritePatternSet &patterns) {
  constexpr unsigned kAboveLibdevice = 20;
  patterns.add<
      ElementwiseLowering<math::AbsFOp>, ElementwiseLowering<math::FmaOp>,
      ElementwiseLowering<math::RsqrtOp>, ElementwiseLowering<math::SqrtOp>,
      ElementwiseLowering<math::ExpOp>, ElementwiseLowering<math::Exp2Op>,
      ElementwiseLowering<math::CopySignOp>, ElementwiseLowering<arith::DivFOp>,
      WidenBFloatPairs>(converter, kAboveLibdevice);
}
