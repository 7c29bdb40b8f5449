//===- Bufferize.cpp - Bufferization with the layouts of the C ABI --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/Signature.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTBUFFERIZEPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

static MemRefType getBufferType(const Parameter &parameter) {
  auto tensor = cast<RankedTensorType>(parameter.type);
  MemRefLayoutAttrInterface layout;
  if (!parameter.strides.empty())
    layout = StridedLayoutAttr::get(tensor.getContext(), 0, parameter.strides);
  return MemRefType::get(tensor.getShape(), tensor.getElementType(), layout);
}

static void bufferizeArgument(ImplicitLocOpBuilder &builder,
                              BlockArgument argument, MemRefType type) {
  Type tensorType = argument.getType();
  argument.setType(type);
  auto tensor = bufferization::ToTensorOp::create(
      builder, tensorType, argument, /*restrict=*/true, /*writable=*/false);
  argument.replaceAllUsesExcept(tensor, tensor);
}

static void bufferizeSignature(Entry entry) {
  Signature signature(entry.op);
  Block &body = entry.function.front();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(entry.op.getLoc(), &body);
  for (auto [argument, parameter] :
       llvm::zip_equal(body.getArguments(), signature.arguments))
    if (parameter.isTensor())
      bufferizeArgument(builder, argument, getBufferType(parameter));

  Operation *terminator = body.getTerminator();
  builder.setInsertionPoint(terminator);
  // Asked for a dense layout, upstream may just cast a view that is not dense.
  for (OpOperand &result : terminator->getOpOperands()) {
    Type type = bufferization::getMemRefTypeWithFullyDynamicLayout(
        cast<TensorType>(result.get().getType()));
    result.set(bufferization::ToBufferOp::create(builder, type, result.get(),
                                                 /*read_only=*/true));
  }

  entry.function.setType(builder.getFunctionType(
      body.getArgumentTypes(), terminator->getOperandTypes()));
  entry.function.removeArgAttrsAttr();
  entry.function.removeResAttrsAttr();
}

/// Expands ops such as `linalg.softmax`, which have no loops of their own.
static void decomposeAggregates(func::FuncOp function) {
  function.walk([](linalg::AggregatedOpInterface op) {
    OpBuilder builder(op);
    FailureOr<SmallVector<Value>> results = op.decomposeOperation(builder);
    if (failed(results))
      return;
    op->replaceAllUsesWith(*results);
    op->erase();
  });
}

/// Replaces the collapses that have no element to keep by new tensors. Upstream
/// gives that of `?x0` the extent 0, and then rejects that it is static. And it
/// may copy a strided one that kernels read through its source, and of which
/// only the sizes are asked.
static void replaceEmptyCollapses(func::FuncOp function) {
  function.walk([](tensor::CollapseShapeOp op) {
    ReifiedRankedShapedTypeDims shapes;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    bool isRead = !llvm::is_contained(op.getSrcType().getShape(), 0) &&
                  !llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::DimOp>);
    if (op.getSrcType().hasStaticShape() || isRead ||
        failed(reifyResultShapes(builder, op, shapes)))
      return;
    Value empty = tensor::EmptyOp::create(builder, shapes.front(),
                                          op.getType().getElementType());
    op.replaceAllUsesWith(
        builder.createOrFold<tensor::CastOp>(op.getType(), empty));
    op.erase();
  });
}

/// Reports the first op on tensors that upstream cannot bufferize.
static LogicalResult
checkBufferizable(func::FuncOp function,
                  const bufferization::BufferizationOptions &options) {
  WalkResult result = function.getBody().walk([&](Operation *op) -> WalkResult {
    if (options.dynCastBufferizableOp(op) ||
        (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>)))
      return success();
    return emitError(op->getLoc())
           << "'" << op->getName()
           << "' cannot be compiled; lower it to linalg first";
  });
  return failure(result.wasInterrupted());
}

namespace {
struct BufferizePass : norm::impl::HostBufferizePassBase<BufferizePass> {
  using Base::Base;

  void runOnOperation() override {
    bufferization::OneShotBufferizationOptions options;
    options.allowReturnAllocsFromLoops = true;
    // This skips the analysis, which takes quadratic time.
    options.copyBeforeWrite = gpu;
    bufferization::BufferizationState state;
    for (Entry entry : getEntries(getOperation())) {
      decomposeAggregates(entry.function);
      replaceEmptyCollapses(entry.function);
      bufferizeSignature(entry);
      if (failed(checkBufferizable(entry.function, options)) ||
          failed(runOneShotBufferize(entry.function, options, state)))
        return signalPassFailure();
    }
  }
};
} // namespace
