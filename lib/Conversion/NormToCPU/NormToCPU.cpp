//===- NormToCPU.cpp - norm.generic to vector loops on threads ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/MatmulForm.h"
#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/Signature.h"
#include "Conversion/NormToCPU/Arithmetic.h"
#include "Conversion/NormToCPU/Loops.h"
#include "Dialect/Norm/Precision.h"
#include "Support/Division.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/SplitBody.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTEMITLOOPSPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

/// LLVM's time grows with the square of a loop's length.
constexpr int64_t kMaxInlinePolynomials = 32;

static bool isAlwaysEmpty(GenericOp op) {
  return llvm::any_of(op.getExtents(), [](OpFoldResult extent) {
    return SymbolicSize::of(extent).getFactor() <= 0;
  });
}

/// Returns what keeps `op` from becoming vector loops, or null.
static Operation *findObstacle(GenericOp op) {
  for (Type type : op.getInputs().getTypes())
    if (!isa<CommType>(type) && !isSupportedElement(getElementTypeOrSelf(type)))
      return op;
  if (DotOp dot = getPlainMatmul(op)) {
    MatmulForm form(dot);
    return form.isAddressable(0) && form.isAddressable(1) ? nullptr
                                                          : dot.getOperation();
  }
  for (TakeOp take : op.getOps<TakeOp>())
    if (!isGather(take))
      return take;
  for (Operation &nested : op.getBody()->without_terminator())
    if (isa<DomainOpInterface>(nested) ? isa<DotOp>(nested)
                                       : !canApply(&nested))
      return &nested;
  return nullptr;
}

/// A product with a vector uses each element of the matrix once, which does not
/// pay for panels. This makes it a sum.
static void expandVectorProduct(DotOp dot) {
  MatmulForm form(dot);
  auto isUnit = [&](int64_t dim) { return form.extents[dim] == 1; };
  if (!llvm::all_of(form.m, isUnit) && !llvm::all_of(form.n, isUnit))
    return;
  ImplicitLocOpBuilder builder(dot.getLoc(), dot);
  Expr lhs = Expr(builder, dot.getLhs()).to(dot.getType());
  Expr rhs = Expr(builder, dot.getRhs()).to(dot.getType());
  dot.replaceAllUsesWith(
      SumOp::create(builder, dot.getType(), fusableMul(lhs, rhs), dot.getDims())
          .getResult());
  dot.erase();
}

/// Returns true if the buffer of `root` will have the layout that `Access`
/// assumes. Another op's result may end up in a slice of a larger buffer.
static bool hasKnownLayout(Value root) {
  if (auto argument = dyn_cast<BlockArgument>(root))
    return isa<func::FuncOp>(argument.getOwner()->getParentOp());
  return isa<arith::ConstantOp, bufferization::ToTensorOp, tensor::EmptyOp>(
      root.getDefiningOp());
}

static void bindInputs(Body &body) {
  HostBuilder &host = body.host;
  DenseMap<Value, Value> copies;
  for (auto [index, input] : llvm::enumerate(body.op.getInputs())) {
    Value argument = body.op.getBody()->getArgument(index);
    if (argument.use_empty() || isa<CommType>(input.getType()))
      continue;
    Access access =
        Access::ofInput(input, getInputIndexing(body.op, index), body.extents);
    if (access.root && !hasKnownLayout(access.root)) {
      Value &copy = copies[access.root];
      if (!copy)
        copy = bufferization::AllocTensorOp::create(
            host.builder, cast<RankedTensorType>(access.root.getType()),
            ValueRange(), access.root);
      access.root = copy;
    }
    body.stored[argument] = host.bindInput(input, access);
  }
}

static void clearFailures(Body &body) {
  HostBuilder &host = body.host;
  for (Operation &op : *body.op.getBody()) {
    if (!mayFailToDivide(&op) && !isa<TakeOp>(op))
      continue;
    auto createCell = [&](Type type) {
      Operand cell = body.createArray(type, host.constant(1));
      memref::StoreOp::create(host.builder,
                              Expr::constant(host.builder, type, 0), cell.base);
      return cell;
    };
    body.failures[op.getResult(0)] = createCell(host.builder.getI8Type());
    if (isa<TakeOp>(op))
      body.strayPositions[op.getResult(0)] =
          createCell(host.builder.getI64Type());
  }
}

static void reportFailures(const Body &body) {
  ImplicitLocOpBuilder &builder = body.host.builder;
  auto read = [&](const Operand &cell) {
    return Expr(builder, memref::LoadOp::create(builder, cell.base));
  };
  for (const auto &[value, flag] : body.failures) {
    Expr isClear = eq(read(flag), 0);
    Operation *op = value.getDefiningOp();
    Expr rows = body.host.constant(0), position = rows;
    auto take = dyn_cast<TakeOp>(op);
    if (take) {
      rows = body.host.evaluate(body.getExtent(take.getDims()));
      position = read(body.strayPositions.lookup(value)).to(rows.getType());
    }
    StringRef message =
        take ? "a gather's axis is {0}, which does not include position {1}"
             : describeFailedDivision(op);
    host::RequireOp::create(builder, isClear, withPlace(message, op->getLoc()),
                            rows, position);
  }
}

/// No result takes the buffer of an input: overlapping vectors write some
/// elements twice, and later loop nests read the inputs again.
static void convert(RewriterBase &rewriter, GenericOp op, TaskTable &tasks,
                    int64_t vectorBits) {
  // A batch of one must add in the order of any other.
  if (DotOp dot = getPlainMatmul(op); dot && !isBatchInvariant(op))
    expandVectorProduct(dot);
  HostBuilder host(rewriter, op);
  Body body(host, op, vectorBits);
  bindInputs(body);
  clearFailures(body);
  if (llvm::count_if(llvm::make_pointer_range(*op.getBody()), isPolynomial) >
      kMaxInlinePolynomials)
    body.subroutines = &tasks;
  SmallVector<Operand, 0> results;
  for (auto [index, type] : llvm::enumerate(op.getResultTypes()))
    results.push_back(
        host.allocate(Access::dense(getElementTypeOrSelf(type),
                                    getResultIndexing(op, index), body.extents),
                      cast<RankedTensorType>(type)));
  if (DotOp dot = getPlainMatmul(op))
    emitMatmul(body, tasks, dot, results.front());
  else
    LoopEmitter(body, tasks).emit(results);
  reportFailures(body);
  for (auto [old, result] : llvm::zip_equal(op.getResults(), results))
    rewriter.replaceAllUsesWith(old, host.getTensor(result, old.getType()));
  eraseWithDeadOperands(rewriter, op);
}

namespace {
struct EmitLoopsPass : norm::impl::HostEmitLoopsPassBase<EmitLoopsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::is_contained({128, 256, 512}, vectorBits.getValue())) {
      emitError(getOperation().getLoc())
          << "vector-bits must be 128, 256 or 512, but is "
          << vectorBits.getValue();
      return signalPassFailure();
    }
    IRRewriter rewriter(&getContext());
    TaskTable tasks(getOperation());
    for (Entry entry : getEntries(getOperation())) {
      SmallVector<GenericOp> worklist;
      entry.function.walk([&](GenericOp op) { worklist.push_back(op); });
      while (!worklist.empty())
        worklist.append(splitAtTake(rewriter, worklist.pop_back_val()));
      entry.function.walk([&](GenericOp op) {
        if (isAlwaysEmpty(op))
          return;
        Operation *obstacle = findObstacle(op);
        if (!obstacle)
          return convert(rewriter, op, tasks, vectorBits);
        if (remarks)
          emitRemark(obstacle->getLoc())
              << "runs as scalar loops on one thread: this "
              << obstacle->getName() << " has no vector form";
      });
    }
  }
};
} // namespace
