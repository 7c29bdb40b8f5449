//===- NormSchedules.h - GPU schedule attributes --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSCHEDULES_H
#define NORMDIALECT_DIALECT_NORMSCHEDULES_H

#include "mlir/IR/BuiltinAttributes.h"

#define GET_ATTRDEF_CLASSES
#include "NormDialect/Dialect/NormSchedules.h.inc"

namespace mlir::norm {

/// Returns true if `attr` is one of the schedule attributes.
bool isSchedule(Attribute attr);

} // namespace mlir::norm

#endif // NORMDIALECT_DIALECT_NORMSCHEDULES_H
