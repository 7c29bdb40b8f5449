//===- Passes.h - Passes within the norm dialect --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TRANSFORMS_PASSES_H
#define NORMDIALECT_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::norm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "NormDialect/Transforms/Passes.h.inc"

} // namespace mlir::norm

#endif // NORMDIALECT_TRANSFORMS_PASSES_H
