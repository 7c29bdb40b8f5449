//===- ProductSchedule.cpp - The verifier of #norm.product ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormSchedules.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::norm;

/// The widest product of the tensor cores.
static constexpr int64_t kMaxColumns = 256;
/// Beyond these, registers or shared memory run out.
static constexpr int64_t kMaxPasses = 4;
static constexpr int64_t kMaxBuffers = 32;
/// Each of the four threads that hold a row reports to one block.
static constexpr int64_t kMaxBlocks = 4;

LogicalResult
ProductScheduleAttr::verify(function_ref<InFlightDiagnostic()> error,
                            int64_t rows, int64_t columns, int64_t passes,
                            int64_t blocks, int64_t stages, int64_t slots,
                            bool resident, int64_t fromRows,
                            Attribute otherwise, DenseI64ArrayAttr except) {
  auto isOutside = [&](StringRef name, int64_t value, int64_t least,
                       int64_t most) {
    if (value >= least && value <= most)
      return false;
    error() << "'" << name << "' must be from " << least << " to " << most
            << ", but is " << value;
    return true;
  };
  if (isOutside("columns", columns, 64, kMaxColumns) ||
      isOutside("passes", passes, 1, kMaxPasses) ||
      isOutside("blocks", blocks, 1, kMaxBlocks) ||
      isOutside("stages", stages, 2, kMaxBuffers) ||
      isOutside("slots", slots, 1, kMaxBuffers) ||
      isOutside("from_rows", fromRows, 0, INT32_MAX))
    return failure();
  if (rows != 64 && rows != 128)
    return error() << "'rows' must be 64 or 128, but is " << rows;
  if (columns % 64 != 0)
    return error() << "'columns' must be a multiple of 64, but is " << columns;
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
