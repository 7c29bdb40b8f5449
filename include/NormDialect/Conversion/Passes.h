//===- Passes.h - Passes out of the norm dialect --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_CONVERSION_PASSES_H
#define NORMDIALECT_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::norm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "NormDialect/Conversion/Passes.h.inc"

} // namespace mlir::norm

#endif // NORMDIALECT_CONVERSION_PASSES_H
