//===- CacheHints.cpp - Lower the accesses that steer the cache -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "Target/GPULimits.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;

static constexpr int64_t kVectorWords = kVectorBytes / 4;

static Value getGlobalAddress(const LLVMTypeConverter &converter,
                              ImplicitLocOpBuilder &builder, MemRefType type,
                              Value descriptor, ValueRange indices) {
  Value address = LLVM::getStridedElementPtr(
      builder, builder.getLoc(), converter, type, descriptor, indices);
  return LLVM::AddrSpaceCastOp::create(
      builder,
      LLVM::LLVMPointerType::get(
          builder.getContext(),
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Global)),
      address);
}

static Value lowerStreaming(ImplicitLocOpBuilder &builder, Value address,
                            vector::LoadOp op, vector::LoadOp::Adaptor) {
  Type i32 = builder.getI32Type();
  Value loaded = createAssembly(
      builder,
      LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                       SmallVector<Type>(kVectorWords, i32)),
      address, "ld.global.cs.v4.b32 {$0, $1, $2, $3}, [$4];", "=r,=r,=r,=r,l");
  Value words =
      LLVM::PoisonOp::create(builder, VectorType::get(kVectorWords, i32));
  for (int64_t index : llvm::seq(kVectorWords)) {
    Value word = LLVM::ExtractValueOp::create(builder, loaded, index);
    words = LLVM::InsertElementOp::create(builder, words, word,
                                          createI32(builder, index));
  }
  return words;
}

static Value lowerStreaming(ImplicitLocOpBuilder &builder, Value address,
                            vector::StoreOp, vector::StoreOp::Adaptor adaptor) {
  Value words = LLVM::BitcastOp::create(
      builder, VectorType::get(kVectorWords, builder.getI32Type()),
      adaptor.getValueToStore());
  SmallVector<Value> operands = {address};
  for (int64_t index : llvm::seq(kVectorWords))
    operands.push_back(LLVM::ExtractElementOp::create(
        builder, words, createI32(builder, index)));
  return createAssembly(builder, Type(), operands,
                        "st.global.cs.v4.b32 [$0], {$1, $2, $3, $4};",
                        "l,r,r,r,r,~{memory}");
}

namespace {
/// NVPTX ignores `nontemporal`, so this spells out the cache operator for the
/// accesses of 16 bytes.
template <typename OpTy>
struct StreamingLowering : ConvertOpToLLVMPattern<OpTy> {
  using ConvertOpToLLVMPattern<OpTy>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(OpTy op, typename OpTy::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!op.getNontemporal() || op.getAlignment() != kVectorBytes)
      return failure();
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    const LLVMTypeConverter &converter = *this->getTypeConverter();
    Value address = getGlobalAddress(converter, builder, op.getMemRefType(),
                                     adaptor.getBase(), adaptor.getIndices());
    if (Value words = lowerStreaming(builder, address, op, adaptor))
      rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(
          op, converter.convertType(op.getVectorType()), words);
    else
      rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void norm::populateCacheHintPatterns(const LLVMTypeConverter &converter,
                                     RewritePatternSet &patterns) {
  constexpr unsigned kAbovePlain = 2;
  patterns.add<StreamingLowering<vector::LoadOp>,
               StreamingLowering<vector::StoreOp>>(converter, kAbovePlain);
}
