//===- Schedules.cpp - GPU schedule attributes ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The verifiers check what holds for any op. Whether a schedule fits a given
// op and chip is checked by schedule selection.
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormDialect.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "Target/GPULimits.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

/// Stands in for an emitter where failing is no error.
static auto silently(Attribute attr) {
  return [attr] {
    InFlightDiagnostic error = emitError(UnknownLoc::get(attr.getContext()));
    error.abandon();
    return error;
  };
}

static LogicalResult verifyRange(ErrorEmitter error, StringRef name,
                                 std::optional<int64_t> value, int64_t most,
                                 int64_t least = 1) {
  if (value && (*value < least || *value > most))
    return error() << "'" << name << "' must be from " << least << " to "
                   << most << ", but is " << *value;
  return success();
}

static LogicalResult verifyTile(ErrorEmitter error, int64_t lanes,
                                int64_t threads, int64_t rows, int64_t blocks,
                                bool columns) {
  if (!llvm::isPowerOf2_64(lanes))
    return error() << "'lanes' must be a power of two, but is " << lanes;
  if (columns)
    return success();

  if (threads % kWarpSize != 0 && kWarpSize % threads != 0)
    return error() << "'threads' must divide " << kWarpSize
                   << " or be a multiple of it, but is " << threads;
  if (threads * rows % kWarpSize != 0)
    return error() << "a block must have whole warps, but has "
                   << threads * rows << " threads";
  if (blocks > 1 && rows > 1)
    return error() << "a cluster holds one row, but 'rows' is " << rows;
  return success();
}

#include "NormDialect/Dialect/NormScheduleBase.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "NormDialect/Dialect/NormSchedules.cpp.inc"

void NormDialect::registerSchedules() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "NormDialect/Dialect/NormSchedules.cpp.inc"
      >();
}

bool norm::isSchedule(Attribute attr) {
  return isa<
#define GET_ATTRDEF_LIST
#include "NormDialect/Dialect/NormSchedules.cpp.inc"
      >(attr);
}

LogicalResult CasesScheduleAttr::verify(ErrorEmitter error,
                                        ArrayRef<int64_t> limits,
                                        ArrayRef<Attribute> schedules) {
  constexpr int64_t kMaxCases = 64, kMaxLimit = int64_t{1} << 48;
  if (schedules.size() != limits.size() + 1)
    return error() << "there must be one more schedule than limits, but there "
                   << "are " << schedules.size() << " and " << limits.size();
  if (failed(verifyRange(error, "schedules", schedules.size(), kMaxCases, 2)))
    return failure();
  int64_t below = 0;
  for (int64_t limit : limits)
    if (failed(verifyRange(error, "limits", limit, kMaxLimit,
                           std::exchange(below, limit) + 1)))
      return failure();
  for (Attribute schedule : schedules)
    if (!isa<TiledScheduleAttr, PassesScheduleAttr>(schedule))
      return error() << "a case must be a plain schedule, but is " << schedule;
  return success();
}

LogicalResult AlignedScheduleAttr::verify(ErrorEmitter error, int64_t multiple,
                                          Attribute schedule,
                                          Attribute otherwise) {
  constexpr int64_t kMaxMultiple = 1 << 10;
  if (failed(verifyRange(error, "multiple", multiple, kMaxMultiple, 2)))
    return failure();
  if (!llvm::isPowerOf2_64(multiple))
    return error() << "'multiple' must be a power of two, but is " << multiple;
  for (Attribute each : {schedule, otherwise})
    if (!isa<TiledScheduleAttr, PassesScheduleAttr, CasesScheduleAttr>(each))
      return error() << "a branch must be a plain schedule or cases, but is "
                     << each;
  return success();
}

LogicalResult PassesScheduleAttr::verify(ErrorEmitter error, Attribute sums,
                                         Attribute rest) {
  for (Attribute each : {sums, rest})
    if (!isa<TiledScheduleAttr>(each))
      return error() << "a pass must be a plain schedule, but is " << each;
  return success();
}

LogicalResult ProductScheduleAttr::verify(
    ErrorEmitter error, int64_t rows, int64_t columns, int64_t passes,
    int64_t blocks, int64_t stages, int64_t slots, bool resident, int64_t depth,
    bool turns, bool multicast, int64_t panels, int64_t fromRows,
    Attribute otherwise, DenseI64ArrayAttr except) {
  // The widest wgmma. Beyond the others, registers or shared memory run out.
  constexpr int64_t kMaxColumns = 256, kMaxPasses = 4, kMaxBuffers = 32;
  constexpr int64_t kMaxDepth = 1024;
  // Each of the four threads that hold a row reports to one block.
  constexpr int64_t kMaxBlocks = 4;
  int64_t unit = slots > 0 ? 32 : 8;
  if (failed(verifyRange(error, "columns", columns, kMaxColumns, unit)) ||
      failed(verifyRange(error, "passes", passes, kMaxPasses)) ||
      failed(verifyRange(error, "blocks", blocks, kMaxBlocks)) ||
      failed(verifyRange(error, "stages", stages, kMaxBuffers, 2)) ||
      failed(verifyRange(error, "slots", slots, kMaxBuffers, 0)) ||
      failed(verifyRange(error, "depth", depth, kMaxDepth, 64)) ||
      failed(verifyRange(error, "panels", panels, 2, 0)) ||
      failed(verifyRange(error, "from_rows", fromRows, INT32_MAX, 0)))
    return failure();
  if (slots == 0 && !llvm::is_contained({8, 16, 32, 64}, rows))
    return error() << "without slots, 'rows' must be 8, 16, 32 or 64, but is "
                   << rows;
  if (slots > 0 && !llvm::is_contained({64, 128, 256}, rows))
    return error() << "'rows' must be 64, 128 or 256, but is " << rows;
  if (columns % unit != 0)
    return error() << "'columns' must be a multiple of " << unit << ", but is "
                   << columns;
  if (depth % 64 != 0)
    return error() << "'depth' must be a multiple of 64, but is " << depth;
  if (slots == 0 && (turns || multicast))
    return error() << "'turns' and 'multicast' need slots";
  if (multicast && (blocks > 1 || resident || panels))
    return error() << "'multicast' excludes 'blocks', 'resident' and 'panels'";
  if ((fromRows > 0) != static_cast<bool>(otherwise))
    return error() << "'from_rows' and 'otherwise' go together";
  if (otherwise && !isSchedule(otherwise))
    return error() << "'otherwise' must be a schedule";
  if (except && !otherwise)
    return error() << "'except' needs 'otherwise'";
  if (except && (except.size() % 2 || !llvm::is_sorted(except.asArrayRef())))
    return error() << "'except' must have pairs of numbers, in ascending order";
  return success();
}
