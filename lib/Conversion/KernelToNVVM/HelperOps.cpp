//===- HelperOps.cpp - The norm_kernel dialect to NVVM --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each mbarrier expects one arrival, its owner's, and a
// number of bytes. Its first phase ends when the last byte is in.
//
//===----------------------------------------------------------------------===//

#include "Conversion/KernelToNVVM/Patterns.h"
#include "Dialect/Kernel/KernelOps.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::norm;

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

/// Returns the address of the word that the driver gives each cooperative
/// launch: the second of an area whose address is in two environment registers.
static Value getGridCounter(ImplicitLocOpBuilder &builder) {
  Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  Value high =
      LLVM::ZExtOp::create(builder, i64, NVVM::EnvReg1Op::create(builder, i32));
  Value low =
      LLVM::ZExtOp::create(builder, i64, NVVM::EnvReg2Op::create(builder, i32));
  high = LLVM::ShlOp::create(builder, high,
                             LLVM::ConstantOp::create(builder, i64, 32));
  Value area = LLVM::OrOp::create(builder, high, low);
  return LLVM::AddOp::create(builder, area,
                             LLVM::ConstantOp::create(builder, i64, 4));
}

/// One thread of each block adds to the counter. All together add 2^31, so its
/// sign flips with the last arrival, and it never needs a reset.
template <>
void Lowering<kernel::GridBarrierOp>::lower(
    kernel::GridBarrierOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  Type i32 = builder.getI32Type();
  Value zero = createI32(builder, 0), one = createI32(builder, 1);
  auto compare = [&](LLVM::ICmpPredicate predicate, Value value) -> Value {
    return LLVM::ICmpOp::create(builder, predicate, value, zero);
  };
  Block *before = builder.getBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  Block *arrive = builder.createBlock(after);
  Block *poll = builder.createBlock(after);

  builder.setInsertionPointToEnd(before);
  NVVM::Barrier0Op::create(builder);
  LLVM::CondBrOp::create(
      builder,
      compare(LLVM::ICmpPredicate::eq, NVVM::ThreadIdXOp::create(builder, i32)),
      arrive, after);

  builder.setInsertionPointToEnd(arrive);
  Value counter = getGridCounter(builder);
  Value others =
      LLVM::SubOp::create(builder, NVVM::GridDimXOp::create(builder, i32), one);
  Value rest =
      LLVM::SubOp::create(builder, createI32(builder, INT32_MIN), others);
  Value share = LLVM::SelectOp::create(
      builder,
      compare(LLVM::ICmpPredicate::eq, NVVM::BlockIdXOp::create(builder, i32)),
      rest, one);
  Value old = createAssembly(builder, i32, {counter, share},
                             "atom.add.release.gpu.u32 $0, [$1], $2;",
                             "=r,l,r,~{memory}");
  LLVM::BrOp::create(builder, poll);

  builder.setInsertionPointToEnd(poll);
  Value now = createAssembly(builder, i32, counter,
                             "ld.acquire.gpu.u32 $0, [$1];", "=r,l,~{memory}");
  LLVM::CondBrOp::create(
      builder,
      compare(LLVM::ICmpPredicate::slt, LLVM::XOrOp::create(builder, old, now)),
      after, poll);

  builder.setInsertionPointToStart(after);
  NVVM::Barrier0Op::create(builder);
}

template <>
void Lowering<kernel::MBarrierInitOp>::lower(
    kernel::MBarrierInitOp op, Adaptor adaptor,
    ImplicitLocOpBuilder &builder) const {
  Value mbarrier = getAddress(builder, op.getMbarrier(), adaptor.getMbarrier());
  NVVM::MBarrierInitOp::create(builder, mbarrier, createI32(builder, 1),
                               /*predicate=*/Value());
  NVVM::MBarrierArriveExpectTxOp::create(
      builder, /*res=*/Type(), mbarrier, createI32(builder, op.getBytes()),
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
  Value mbarrier =
      inBlock(getAddress(builder, op.getMbarrier(), adaptor.getMbarrier()));
  bool isDouble = op.getValue().getType().isF64();
  createAssembly(
      builder, Type(), {address, adaptor.getValue(), mbarrier},
      Twine("st.async.shared::cluster.mbarrier::complete_tx::bytes") +
          (isDouble ? ".f64" : ".f32") + " [$0], $1, [$2];",
      Twine("r,") + (isDouble ? "d" : "f") + ",r,~{memory}");
}

template <>
void Lowering<kernel::MBarrierWaitOp>::lower(
    kernel::MBarrierWaitOp op, Adaptor adaptor,
    ImplicitLocOpBuilder &builder) const {
  Value mbarrier = getAddress(builder, op.getMbarrier(), adaptor.getMbarrier());
  Value phase = createI32(builder, 0);

  Block *before = builder.getBlock();
  Block *after = before->splitBlock(builder.getInsertionPoint());
  Block *poll = builder.createBlock(after);
  Value isDone = NVVM::MBarrierTryWaitOp::create(
      builder, builder.getI1Type(), mbarrier, phase, /*ticks=*/Value(),
      NVVM::MemScopeKind::CLUSTER, /*relaxed=*/false);
  LLVM::CondBrOp::create(builder, isDone, after, poll);
  builder.setInsertionPointToEnd(before);
  LLVM::BrOp::create(builder, poll);
}

template <>
void Lowering<kernel::DependencyWaitOp>::lower(
    kernel::DependencyWaitOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);
}

template <>
void Lowering<kernel::LaunchDependentsOp>::lower(
    kernel::LaunchDependentsOp, Adaptor, ImplicitLocOpBuilder &builder) const {
  NVVM::GriddepcontrolOp::create(builder,
                                 NVVM::GridDepActionKind::launch_dependents);
}

/// PTX has no instruction for the purpose. This one only counts for a profiler,
/// and ptxas keeps it in its place.
template <>
void Lowering<kernel::KeepOrderOp>::lower(kernel::KeepOrderOp, Adaptor,
                                          ImplicitLocOpBuilder &builder) const {
  createAssembly(builder, Type(), {}, "pmevent 0;", "~{memory}");
}

template <>
void Lowering<kernel::PrefetchOp>::lower(kernel::PrefetchOp op, Adaptor adaptor,
                                         ImplicitLocOpBuilder &builder) const {
  Value address = getAddress(builder, op.getBuffer(), adaptor.getBuffer(),
                             adaptor.getIndex());
  createAssembly(builder, Type(), address, "prefetch.L2 [$0];", "l");
}

/// Passes each 32-bit word through an empty piece of assembly.
template <typename OpTy>
struct OpaqueLowering : ConvertOpToLLVMPattern<OpTy> {
  using ConvertOpToLLVMPattern<OpTy>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(OpTy op, typename OpTy::Adaptor adaptor,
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

struct AnyLowering : ConvertOpToLLVMPattern<kernel::AnyOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(kernel::AnyOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    rewriter.replaceOpWithNewOp<NVVM::VoteSyncOp>(
        op, op.getType(), /*mask=*/createI32(builder, -1),
        adaptor.getCondition(), NVVM::VoteSyncKind::any);
    return success();
  }
};
} // namespace

void norm::populateHelperOpPatterns(const LLVMTypeConverter &converter,
                                    RewritePatternSet &patterns) {
  patterns
      .add<Lowering<kernel::ClusterArriveOp>, Lowering<kernel::ClusterWaitOp>,
           Lowering<kernel::GridBarrierOp>, Lowering<kernel::MBarrierInitOp>,
           Lowering<kernel::SendOp>, Lowering<kernel::MBarrierWaitOp>,
           Lowering<kernel::DependencyWaitOp>,
           Lowering<kernel::LaunchDependentsOp>, Lowering<kernel::KeepOrderOp>,
           Lowering<kernel::PrefetchOp>, OpaqueLowering<kernel::OpaqueOp>,
           OpaqueLowering<kernel::PinOp>, AnyLowering>(converter);
}
