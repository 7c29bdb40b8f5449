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
#include "Support/GPULimits.h"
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
                                 int64_t value, int64_t most) {
  if (value < 1 || value > most)
    return error() << "'" << name << "' must be from 1 to " << most
                   << ", but is " << value;
  return success();
}

static LogicalResult verifyVectors(ErrorEmitter error, int64_t lanes,
                                   int64_t vectors) {
  if (failed(verifyRange(error, "lanes", lanes, kVectorBytes)))
    return failure();
  if (!llvm::isPowerOf2_64(lanes))
    return error() << "'lanes' must be a power of two, but is " << lanes;
  return verifyRange(error, "vectors", vectors, kMaxVectorsPerThread);
}

/// Verifies a block of `rows` teams of `threads` threads.
static LogicalResult verifyTeams(ErrorEmitter error, int64_t threads,
                                 int64_t rows) {
  if (failed(verifyRange(error, "threads", threads, kMaxBlockThreads)) ||
      failed(verifyRange(error, "rows", rows, kMaxBlockThreads / threads)))
    return failure();
  if (threads % kWarpSize != 0 && kWarpSize % threads != 0)
    return error() << "'threads' must divide " << kWarpSize
                   << " or be a multiple of it, but is " << threads;
  if (threads * rows % kWarpSize != 0)
    return error() << "a block must have whole warps, but has "
                   << threads * rows << " threads";
  return success();
}

LogicalResult PointwiseScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                            int64_t vectors, int64_t threads) {
  return failure(failed(verifyVectors(error, lanes, vectors)) ||
                 failed(verifyTeams(error, threads, /*rows=*/1)));
}

LogicalResult RowScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                      int64_t vectors, int64_t threads,
                                      int64_t rows, int64_t blocks) {
  if (failed(verifyVectors(error, lanes, vectors)) ||
      failed(verifyTeams(error, threads, rows)) ||
      failed(verifyRange(error, "blocks", blocks, kMaxClusterBlocks)))
    return failure();
  if (blocks > 1 && rows > 1)
    return error() << "a cluster holds one row, but 'rows' is " << rows;
  return success();
}

LogicalResult StreamScheduleAttr::verify(ErrorEmitter error, int64_t lanes,
                                         int64_t vectors, int64_t threads,
                                         int64_t rows) {
  return failure(failed(verifyVectors(error, lanes, vectors)) ||
                 failed(verifyTeams(error, threads, rows)));
}
