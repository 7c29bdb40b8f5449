//===- SelectSchedule.cpp - Gives each structured op a schedule -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/MatmulForm.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "NormDialect/Transforms/Passes.h"
#include "Transforms/Order.h"
#include "Transforms/ScheduleNames.h"
#include "Transforms/Scheduling/Heuristics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMSELECTSCHEDULEPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

StringRef norm::getScheduleName(Attribute schedule) {
  auto row = dyn_cast<RowScheduleAttr>(schedule);
  if (!row)
    return schedule.getAbstractAttribute().getName().split('.').second;
  if (row.getBlocks() > 1)
    return "cluster";
  if (row.getThreads() == kWarpSize)
    return "warp";
  return row.getThreads() < kWarpSize ? "subwarp" : "block";
}

namespace {
struct SelectSchedulePass
    : norm::impl::NormSelectSchedulePassBase<SelectSchedulePass> {
  using Base::Base;

  void runOnOperation() override;
  LogicalResult select(GenericOp op, const Chip &target);
};
} // namespace

LogicalResult SelectSchedulePass::select(GenericOp op, const Chip &target) {
  if (getPlainProduct(op)) {
    if (remarks)
      emitRemark(op.getLoc(), "the matrix product calls cuBLASLt");
    return success();
  }
  FailureOr<Structure> structure = Structure::analyse(op);
  if (failed(structure))
    return failure();

  Attribute chosen = op->getAttr(NormDialect::kScheduleAttrName);
  if (!chosen && !schedule.empty() && !structure->statistics.empty()) {
    chosen = chooseSchedule(*structure, target, schedule);
    if (!chosen)
      emitRemark(op.getLoc())
          << "no '" << schedule << "' schedule fits this op "
          << "on " << chip << ", so it gets the default";
  }
  if (!chosen)
    chosen = chooseSchedule(*structure, target);
  if (failed(verifyFit(*structure, chosen, target)))
    return failure();

  op->setAttr(NormDialect::kScheduleAttrName, chosen);
  if (remarks)
    emitRemark(op.getLoc())
        << "schedule '" << getScheduleName(chosen) << "': " << chosen;
  return success();
}

void SelectSchedulePass::runOnOperation() {
  if (failed(verifyOrder(getOperation())))
    return signalPassFailure();
  Location loc = getOperation()->getLoc();
  FailureOr<Chip> target = Chip::parse(chip, loc);
  if (failed(target))
    return signalPassFailure();
  if (!schedule.empty() && !llvm::is_contained(kScheduleNames, schedule)) {
    emitError(loc) << "unknown schedule '" << schedule << "'; expected one of "
                   << llvm::join(ArrayRef(kScheduleNames), ", ");
    return signalPassFailure();
  }
  getOperation()->walk([&](GenericOp op) {
    if (failed(select(op, *target)))
      signalPassFailure();
  });
}
