//===- NormSchedules.h - GPU schedule attributes --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSCHEDULES_H
#define NORMDIALECT_DIALECT_NORMSCHEDULES_H

#include "mlir/IR/BuiltinAttributes.h"

namespace mlir::norm {

/// One parameter of a `TiledScheduleAttr`. Only a hint may lack a value.
struct ScheduleParameter {
  template <typename T>
  ScheduleParameter(StringRef name, T value)
      : name(name), value(value),
        isFlag(llvm::is_one_of<T, bool, std::optional<bool>>::value),
        isHint(!std::is_integral_v<T>) {}

  template <typename T>
  T as() const {
    return value ? T(*value) : T();
  }

  StringRef name;
  std::optional<int64_t> value;
  bool isFlag, isHint;
};
using ScheduleParameters = SmallVector<ScheduleParameter, 12>;

/// Returns true if `attr` is one of the schedule attributes.
bool isSchedule(Attribute attr);

} // namespace mlir::norm

#include "NormDialect/Dialect/NormScheduleBase.h.inc"

#define GET_ATTRDEF_CLASSES
#include "NormDialect/Dialect/NormSchedules.h.inc"

#endif // NORMDIALECT_DIALECT_NORMSCHEDULES_H
