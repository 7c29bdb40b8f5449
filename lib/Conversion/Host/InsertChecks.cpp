//===- InsertChecks.cpp - The passes that add run-time checks -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/ShapeChecker.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTCHECKBODIESPASS
#define GEN_PASS_DEF_HOSTCHECKSHAPESPASS
#define GEN_PASS_DEF_HOSTCHECKSOURCEPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

/// Returns the ops of `function` in program order, without the scalar bodies of
/// ops on tensors. A check in one of those would keep its op from fusing.
static SmallVector<Operation *> getOuterOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<RegionBranchOpInterface>(op) ? WalkResult::advance()
                                            : WalkResult::skip();
  });
  return ops;
}

static DenseSet<Operation *> getAllOps(func::FuncOp function) {
  DenseSet<Operation *> ops;
  function.walk([&](Operation *op) { ops.insert(op); });
  return ops;
}

static void eraseDeadOps(func::FuncOp function,
                         const DenseSet<Operation *> &kept = {}) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (!kept.contains(op) && isOpTriviallyDead(op))
      op->erase();
  });
}

/// Moves the checks that depend on the arguments' extents alone to the front,
/// in order. So a call meets the same one first, whatever later passes add.
static void hoistChecks(Block &body) {
  DenseSet<Operation *> hoisted;
  Operation *last = nullptr;
  auto isHoisted = [&](Value value) {
    return hoisted.contains(value.getDefiningOp());
  };
  for (Operation &op : llvm::make_early_inc_range(body.without_terminator())) {
    auto dim = dyn_cast<tensor::DimOp>(op);
    bool readsExtent = dim && isa<BlockArgument>(dim.getSource());
    bool isScalar = op.getNumRegions() == 0 && isMemoryEffectFree(&op) &&
                    llvm::all_of(op.getResultTypes(), [](Type type) {
                      return type.isIntOrIndexOrFloat();
                    });
    if (!(isScalar || isa<host::RequireOp, cf::AssertOp>(op)) ||
        !llvm::all_of(op.getOperands().drop_front(readsExtent), isHoisted))
      continue;
    op.moveBefore(&body, last ? std::next(last->getIterator()) : body.begin());
    hoisted.insert(last = &op);
  }
}

/// Takes the shape out of its tensor, where no later pass could follow it.
void ShapeChecker::simplify(tensor::ReshapeOp op) {
  Value source = op.getSource();
  if (!isRankedTensor(source) || !isRankedTensor(op) || getRank(source) == 0 ||
      getRank(op) == 0)
    return;
  auto type = cast<RankedTensorType>(op.getType());
  auto joinAll = [](Value tensor) {
    return SmallVector<ReassociationIndices>{
        llvm::to_vector<2>(llvm::seq(getRank(tensor)))};
  };
  builder.setLoc(op.getLoc());
  builder.setInsertionPoint(op);
  if (getRank(source) > 1)
    source = tensor::CollapseShapeOp::create(builder, source, joinAll(source));
  Value result = fold<tensor::CastOp>(type.clone(type.hasStaticShape()
                                                     ? type.getNumElements()
                                                     : ShapedType::kDynamic),
                                      source);
  if (type.getRank() > 1)
    result = tensor::ExpandShapeOp::create(
        builder, type, result, joinAll(op),
        conformExtents(builder, op.getLoc(), getExtents(op), type));
  op.replaceAllUsesWith(result);
  op.erase();
}

void ShapeChecker::nameExtents() {
  for (Value argument : llvm::reverse(function.getArguments()))
    if (isRankedTensor(argument))
      for (auto [axis, extent] : llvm::enumerate(getExtents(argument)))
        if (isa<Value>(extent))
          names.insert({extent, getAxis(argument, axis).name});
}

void ShapeChecker::visit(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>())
    return;
  builder.setLoc(op->getLoc());
  builder.setInsertionPoint(op);
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return resolve(dim);
  if (op->getName().getDialectNamespace() == "tosa")
    return visitTosa(op);
  inferResults(op);
  check(op);
}

void ShapeChecker::checkSource() {
  DenseSet<Operation *> written = getAllOps(function);
  SmallVector<Operation *> ops = getOuterOps(function);
  nameExtents();
  for (Operation *op : ops) {
    visit(op);
    checkDivisors(op);
  }
  eraseDeadOps(function, written);
  if (!function.getOps<host::RequireOp>().empty())
    hoistChecks(function.front());
}

void ShapeChecker::checkLowered() {
  SmallVector<Operation *> ops = getOuterOps(function);
  nameExtents();
  for (Operation *op : ops) {
    visit(op);
    if (auto dim = dyn_cast<tensor::DimOp>(op))
      if (Value known = dims.lookup(dim))
        dim.replaceAllUsesWith(known);
  }
  for (Operation *op : ops)
    if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
      simplify(reshape);
  eraseDeadOps(function);
}

void ShapeChecker::checkBodies() {
  // A check would keep an unused op alive.
  eraseDeadOps(function);
  DenseSet<Operation *> outer(llvm::from_range, getOuterOps(function));
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!outer.contains(op) && !op->hasTrait<OpTrait::IsTerminator>())
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    visit(op);
    checkDivisors(op);
  }
}

namespace {
struct CheckSourcePass : norm::impl::HostCheckSourcePassBase<CheckSourcePass> {
  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation()))
      ShapeChecker(entry).checkSource();
  }
};

struct CheckShapesPass : norm::impl::HostCheckShapesPassBase<CheckShapesPass> {
  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation()))
      ShapeChecker(entry).checkLowered();
  }
};

struct CheckBodiesPass : norm::impl::HostCheckBodiesPassBase<CheckBodiesPass> {
  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation()))
      ShapeChecker(entry).checkBodies();
  }
};
} // namespace
