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

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyRange(ErrorEmitter error, StringRef name,
                                 int64_t value, int64_t most,
                                 int64_t least = 1) {
  if (value < least || value > most)
    return error() << "'" << name << "' must be from " << least << " to "
                   << most << ", but is " << value;
  return success();
}

static LogicalResult verifyTile(ErrorEmitter error, int64_t lanes,
                                int64_t vectors, int64_t threads, int64_t rows,
                                int64_t blocks, bool columns) {
  if (failed(verifyRange(error, "lanes", lanes, kVectorBytes)) ||
      failed(verifyRange(error, "vectors", vectors, kMaxVectorsPerThread)) ||
      failed(verifyRange(error, "threads", threads, kMaxBlockThreads)) ||
      failed(verifyRange(error, "rows", rows, kMaxBlockThreads / threads)) ||
      failed(verifyRange(error, "blocks", blocks, kMaxClusterBlocks)))
    return failure();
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

LogicalResult RowScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                      int64_t vectors, int64_t threads,
                                      int64_t rows, int64_t blocks,
                                      bool preload, bool reverse) {
  return verifyTile(error, lanes, vectors, threads, rows, blocks,
                    /*columns=*/false);
}

LogicalResult SlabScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                       int64_t vectors, int64_t threads,
                                       int64_t rows, int64_t blocks,
                                       bool preload) {
  return verifyTile(error, lanes, vectors, threads, rows, blocks,
                    /*columns=*/true);
}

LogicalResult StreamScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                         int64_t vectors, int64_t threads,
                                         int64_t rows, int64_t blocks,
                                         bool columns, bool evict) {
  return verifyTile(error, lanes, vectors, threads, rows, blocks, columns);
}

LogicalResult SplitScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                        int64_t vectors, int64_t threads,
                                        int64_t rows, int64_t parts,
                                        bool columns, bool evict,
                                        bool remerge) {
  if (failed(verifyRange(error, "parts", parts, kMaxSplits)))
    return failure();
  return verifyTile(error, lanes, vectors, threads, rows, /*blocks=*/1,
                    columns);
}

LogicalResult SweepScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                        int64_t vectors, int64_t threads,
                                        int64_t rows, int64_t parts,
                                        bool preload, bool compensate) {
  if (failed(verifyRange(error, "parts", parts, kMaxSplits)))
    return failure();
  return verifyTile(error, lanes, vectors, threads, rows, /*blocks=*/1,
                    /*columns=*/false);
}

LogicalResult GridScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                       int64_t vectors, int64_t threads,
                                       int64_t rows, int64_t parts,
                                       int64_t units, int64_t kept,
                                       int64_t stashed, int64_t cached,
                                       bool columns, bool evict, bool remerge) {
  if (cached != 0 && remerge)
    return error() << "'cached' and 'remerge' exclude each other";
  return failure(
      failed(verifyTile(error, lanes, vectors, threads, rows, /*blocks=*/1,
                        columns)) ||
      failed(verifyRange(error, "cached", cached, INT32_MAX, /*least=*/0)) ||
      failed(verifyRange(error, "parts", parts, kMaxSplits)) ||
      failed(verifyRange(error, "units", units, kMaxSplits / parts)) ||
      failed(verifyRange(error, "kept", kept, kMaxVectorsPerThread / vectors,
                         /*least=*/0)) ||
      failed(verifyRange(error, "stashed", stashed,
                         kMaxSharedBytes / (threads * rows), /*least=*/0)));
}

LogicalResult PointwiseScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                            int64_t vectors, int64_t threads,
                                            int64_t rows, bool columns) {
  return verifyTile(error, lanes, vectors, threads, rows, /*blocks=*/1,
                    columns);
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
    if (!isSchedule(schedule) ||
        isa<CasesScheduleAttr, ProductScheduleAttr>(schedule))
      return error() << "a case must be a plain schedule, but is " << schedule;
  return success();
}
