//===- HelperOps.cpp - The norm_kernel dialect to NVVM --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An inbox is an mbarrier that expects one arrival, its owner's, and a number
// of bytes. Its first phase ends when the last byte is in.
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "Dialect/Kernel/KernelOps.h"
#include "Support/GPULimits.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::norm;

static Value createI32(ImplicitLocOpBuilder &builder, int64_t number) {
  return LLVM::ConstantOp::create(builder, builder.getI32Type(), number);
}

/// Creates one instruction that the NVVM dialect lacks.
static Value createAssembly(ImplicitLocOpBuilder &builder, Type result,
                            ValueRange operands, const Twine &assembly,
                            const Twine &constraints) {
  return LLVM::InlineAsmOp::create(
             builder, result, operands, assembly.str(), constraints.str(),
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::tailcallkind::TailCallKind::None, LLVM::AsmDialectAttr(),
             ArrayAttr())
      .getRes();
}

namespace {
/// Lowers an op without results, for which it passes `lower` a builder.
template <typename OpTy>
struct Lowering : ConvertOpToLLVMPattern<OpTy> {
  using ConvertOpToLLVMPattern<OpTy>::ConvertOpToLLVMPattern;
  using Adaptor = typename OpTy::Adaptor;

  LogicalResult
  matchAndRewrite(OpTy op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    lower(op, adaptor, builder);
    rewriter.eraseOp(op);
    return success();
  }

  void lower(OpTy op, Adaptor adaptor, ImplicitLocOpBuilder &builder) const;

  Value getAddress(ImplicitLocOpBuilder &builder, TypedValue<MemRefType> memref,
                   Value descriptor, ValueRange indices = {}) const {
    return LLVM::getStridedElementPtr(builder, builder.getLoc(),
                                      *this->getTypeConverter(),
                                      memref.getType(), descriptor, indices);
  }
};

template <>
void Lowering<kernel::ClusterArriveOp>::lower(
    kernel::ClusterArriveOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  NVVM::ClusterArriveRelaxedOp::create(builder, /*aligned=*/UnitAttr());
}

template <>
void Lowering<kernel::ClusterWaitOp>::lower(
    kernel::ClusterWaitOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  NVVM::ClusterWaitOp::create(builder, /*aligned=*/UnitAttr());
}

template <>
void Lowering<kernel::InboxOpenOp>::lower(kernel::InboxOpenOp op,
                                          Adaptor adaptor,
                                          ImplicitLocOpBuilder &builder) const {
  Value inbox = getAddress(builder, op.getInbox(), adaptor.getInbox());
  NVVM::MBarrierInitOp::create(builder, inbox, createI32(builder, 1),
                               /*predicate=*/Value());
  NVVM::MBarrierArriveExpectTxOp::create(
      builder, /*res=*/Type(), inbox, createI32(builder, op.getBytes()),
      NVVM::MemScopeKind::CTA, /*relaxed=*/false, /*predicate=*/Value());
  NVVM::FenceMbarrierInitOp::create(builder);
}

template <>
void Lowering<kernel::SendOp>::lower(kernel::SendOp op, Adaptor adaptor,
                                     ImplicitLocOpBuilder &builder) const {
  Type i32 = builder.getI32Type();
  Value block = adaptor.getBlock();
  if (block.getType() != i32)
    block = LLVM::TruncOp::create(builder, i32, block);
  auto inBlock = [&](Value address) -> Value {
    auto remote = LLVM::LLVMPointerType::get(
        builder.getContext(),
        static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
    return LLVM::PtrToIntOp::create(
        builder, i32, NVVM::MapaOp::create(builder, remote, address, block));
  };
  Value address = inBlock(getAddress(builder, op.getBuffer(),
                                     adaptor.getBuffer(), adaptor.getIndex()));
  Value inbox = inBlock(getAddress(builder, op.getInbox(), adaptor.getInbox()));
  bool isDouble = op.getValue().getType().isF64();
  createAssembly(
      builder, Type(), {address, adaptor.getValue(), inbox},
      Twine("st.async.shared::cluster.mbarrier::complete_tx::bytes") +
          (isDouble ? ".f64" : ".f32") + " [$0], $1, [$2];",
      Twine("r,") + (isDouble ? "d" : "f") + ",r,~{memory}");
}

template <>
void Lowering<kernel::InboxWaitOp>::lower(kernel::InboxWaitOp op,
                                          Adaptor adaptor,
                                          ImplicitLocOpBuilder &builder) const {
  Value inbox = getAddress(builder, op.getInbox(), adaptor.getInbox());
  Value phase = createI32(builder, 0);

  Block *before = builder.getBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  Block *poll = builder.createBlock(after);
  Value isDone = NVVM::MBarrierTryWaitOp::create(
      builder, builder.getI1Type(), inbox, phase, /*ticks=*/Value(),
      NVVM::MemScopeKind::CTA, /*relaxed=*/false);
  LLVM::CondBrOp::create(builder, isDone, after, poll);
  builder.setInsertionPointToEnd(before);
  LLVM::BrOp::create(builder, poll);
}

template <>
void Lowering<kernel::AwaitPredecessorOp>::lower(
    kernel::AwaitPredecessorOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);
}

template <>
void Lowering<kernel::ReleaseSuccessorOp>::lower(
    kernel::ReleaseSuccessorOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  NVVM::GriddepcontrolOp::create(builder,
                                 NVVM::GridDepActionKind::launch_dependents);
}

/// Passes each 32-bit word through an empty piece of assembly.
struct OpaqueLowering : ConvertOpToLLVMPattern<kernel::OpaqueOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(kernel::OpaqueOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    auto type = cast<VectorType>(adaptor.getValue().getType());
    Type i32 = builder.getI32Type();
    int64_t count = type.getNumElements() * type.getElementTypeBitWidth() / 32;
    Value words = LLVM::BitcastOp::create(builder, VectorType::get(count, i32),
                                          adaptor.getValue());
    for (int64_t index : llvm::seq(count)) {
      Value position = createI32(builder, index);
      Value word = LLVM::ExtractElementOp::create(builder, words, position);
      word = createAssembly(builder, i32, word, "mov.b32 $0, $1;", "=r,r");
      words = LLVM::InsertElementOp::create(builder, words, word, position);
    }
    rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(op, type, words);
    return success();
  }
};

/// Returns the address of a nontemporal access of 16 bytes, or null for
/// another.
template <typename OpTy>
Value getStreamingAddress(const LLVMTypeConverter &converter, OpTy op,
                          typename OpTy::Adaptor adaptor, OpBuilder &builder) {
  if (!op.getNontemporal() || op.getAlignment() != kVectorBytes)
    return {};
  Value address = LLVM::getStridedElementPtr(
      builder, op.getLoc(), converter, op.getMemRefType(), adaptor.getBase(),
      adaptor.getIndices());
  return LLVM::AddrSpaceCastOp::create(
      builder, op.getLoc(),
      LLVM::LLVMPointerType::get(
          builder.getContext(),
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Global)),
      address);
}

constexpr int64_t kVectorWords = kVectorBytes / 4;

/// NVPTX ignores `nontemporal`, so these two spell out the cache operator.
struct StreamingLoadLowering : ConvertOpToLLVMPattern<vector::LoadOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(vector::LoadOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Value address =
        getStreamingAddress(*getTypeConverter(), op, adaptor, rewriter);
    if (!address)
      return failure();
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    Type i32 = builder.getI32Type();
    Value loaded =
        createAssembly(builder,
                       LLVM::LLVMStructType::getLiteral(
                           getContext(), SmallVector<Type>(kVectorWords, i32)),
                       address, "ld.global.cs.v4.b32 {$0, $1, $2, $3}, [$4];",
                       "=r,=r,=r,=r,l");
    Value words =
        LLVM::PoisonOp::create(builder, VectorType::get(kVectorWords, i32));
    for (int64_t index : llvm::seq(kVectorWords)) {
      Value word = LLVM::ExtractValueOp::create(builder, loaded, index);
      words = LLVM::InsertElementOp::create(builder, words, word,
                                            createI32(builder, index));
    }
    rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(
        op, getTypeConverter()->convertType(op.getType()), words);
    return success();
  }
};

struct StreamingStoreLowering : ConvertOpToLLVMPattern<vector::StoreOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(vector::StoreOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Value address =
        getStreamingAddress(*getTypeConverter(), op, adaptor, rewriter);
    if (!address)
      return failure();
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    Value words = LLVM::BitcastOp::create(
        builder, VectorType::get(kVectorWords, builder.getI32Type()),
        adaptor.getValueToStore());
    SmallVector<Value> operands = {address};
    for (int64_t index : llvm::seq(kVectorWords))
      operands.push_back(LLVM::ExtractElementOp::create(
          builder, words, createI32(builder, index)));
    createAssembly(builder, Type(), operands,
                   "st.global.cs.v4.b32 [$0], {$1, $2, $3, $4};",
                   "l,r,r,r,r,~{memory}");
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void norm::populateHelperOpPatterns(const LLVMTypeConverter &converter,
                                    RewritePatternSet &patterns) {
  patterns
      .add<Lowering<kernel::ClusterArriveOp>, Lowering<kernel::ClusterWaitOp>,
           Lowering<kernel::InboxOpenOp>, Lowering<kernel::SendOp>,
           Lowering<kernel::InboxWaitOp>, Lowering<kernel::AwaitPredecessorOp>,
           Lowering<kernel::ReleaseSuccessorOp>, OpaqueLowering>(converter);
  constexpr unsigned kAbovePlain = 2;
  patterns.add<StreamingLoadLowering, StreamingStoreLowering>(converter,
                                                              kAbovePlain);
}
