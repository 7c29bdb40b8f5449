//===- Collectives.cpp - Collectives beside linalg ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToLinalg/NormToLinalg.h"
#include "Dialect/Host/HostOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;
using namespace mlir::norm;

static Value flatten(ImplicitLocOpBuilder &builder, Value tensor) {
  int64_t rank = cast<RankedTensorType>(tensor.getType()).getRank();
  if (rank == 1)
    return tensor;
  ReassociationIndices all = llvm::to_vector<2>(llvm::seq(rank));
  return tensor::CollapseShapeOp::create(builder, tensor,
                                         ArrayRef<ReassociationIndices>(all));
}

Value norm::exchange(Value comm, const Exprs &header,
                     ArrayRef<Value> statistics, Expr receivedWords) {
  ImplicitLocOpBuilder &builder = receivedWords.getBuilder();
  SmallVector<Value> parts = {tensor::FromElementsOp::create(
      builder, llvm::to_vector_of<Value>(header))};
  // Upstream bufferizes an empty part to a view that does not verify.
  for (Value statistic : statistics)
    if (!llvm::is_contained(cast<ShapedType>(statistic.getType()).getShape(),
                            0))
      parts.push_back(flatten(builder, statistic));
  // The runtime overwrites this part with the seals.
  if (parts.size() > 1)
    parts.push_back(parts.back());
  auto message = tensor::ConcatOp::create(builder, /*dim=*/0, parts);

  Type word = header.front().getType();
  Value send = bufferization::ToBufferOp::create(
      builder, MemRefType::get(message.getType().getShape(), word), message);
  Value receive = memref::AllocOp::create(
      builder, MemRefType::get(ShapedType::kDynamic, word),
      Value(receivedWords));
  host::AllGatherOp::create(builder, comm, send, receive);
  return bufferization::ToTensorOp::create(
      builder, RankedTensorType::get(ShapedType::kDynamic, word), receive,
      /*restrict=*/true, /*writable=*/true);
}

/// Calls a function of NormDialect/Comm.h, and declares it if that is new.
static FailureOr<Value> call(ImplicitLocOpBuilder &builder, StringRef name,
                             Type result, ValueRange arguments) {
  Operation *module =
      SymbolTable::getNearestSymbolTable(builder.getBlock()->getParentOp());
  FunctionType type = builder.getFunctionType(arguments.getTypes(), result);
  Operation *symbol = SymbolTable::lookupSymbolIn(module, name);
  auto function = dyn_cast_or_null<func::FuncOp>(symbol);
  if (symbol && (!function || function.getFunctionType() != type))
    return symbol->emitError() << "'" << name << "' must be a function of type "
                               << type << ", since collectives call it";
  if (!function) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&module->getRegion(0).front());
    function = func::FuncOp::create(builder, name, type);
    function.setPrivate();
  }
  return func::CallOp::create(builder, function, arguments).getResult(0);
}

static LogicalResult convert(host::NumRanksOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  FailureOr<Value> ranks =
      call(builder, "norm_comm_num_ranks", builder.getI64Type(), op.getComm());
  if (failed(ranks))
    return failure();
  op.replaceAllUsesWith(
      arith::IndexCastOp::create(builder, op.getType(), *ranks).getResult());
  return success();
}

static LogicalResult convert(host::AllGatherOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto getAddress = [&](Value buffer) -> Value {
    return memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer);
  };
  Expr words = {builder, builder.createOrFold<memref::DimOp>(op.getSend(), 0)};
  Expr wordBytes =
      words.like(op.getSend().getType().getElementTypeBitWidth() / 8);
  FailureOr<Value> status =
      call(builder, "norm_comm_exchange", builder.getI32Type(),
           {op.getComm(), getAddress(op.getSend()), getAddress(op.getReceive()),
            words * wordBytes, wordBytes});
  if (failed(status))
    return failure();
  cf::AssertOp::create(builder, eq(Expr(builder, *status), 0),
                       "the all-gather failed");
  return success();
}

LogicalResult norm::convertCollectivesToCalls(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<host::AllGatherOp, host::NumRanksOp>(op))
      ops.push_back(op);
  });
  if (!root->hasTrait<OpTrait::SymbolTable>())
    return ops.empty() ? success()
                       : emitError(ops.front()->getLoc(),
                                   "to lower a collective, run "
                                   "--norm-to-linalg on the whole module");

  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [](CommType type) { return IntegerType::get(type.getContext(), 64); });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  for (Operation *op : ops) {
    auto gather = dyn_cast<host::AllGatherOp>(op);
    if (failed(gather ? convert(gather) : convert(cast<host::NumRanksOp>(op))))
      return failure();
    op->erase();
  }
  return success();
}
