//===- Uniform.h - Values that are one constant throughout ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_UNIFORM_H
#define NORMDIALECT_LIB_ANALYSIS_UNIFORM_H

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/IR/Value.h"

namespace mlir::norm {

/// Returns the scalar constant that every element of `value` is, or null. It
/// follows views and elementwise linalg ops, and asks the folders of scalar
/// ops. The IR stays as it is.
TypedAttr getUniformValue(Value value);

bool isUniformZero(Value value);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_UNIFORM_H
