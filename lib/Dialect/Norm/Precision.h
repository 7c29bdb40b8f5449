//===- Precision.h - Permission to compute less precisely -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_NORM_PRECISION_H
#define NORMDIALECT_LIB_DIALECT_NORM_PRECISION_H

#include "llvm/ADT/StringRef.h"

namespace mlir::norm {

/// On a function or a module: its products may round f32 factors to TF32.
inline constexpr llvm::StringLiteral kAllowTF32AttrName = "norm.allow_tf32";

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_DIALECT_NORM_PRECISION_H
