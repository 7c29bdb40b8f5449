//===- LowerTosa.h - Lowers what is left of TOSA --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_PIPELINES_LOWERTOSA_H
#define NORMDIALECT_LIB_PIPELINES_LOWERTOSA_H

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace mlir {
class Pass;

namespace norm {

/// Rewrites TOSA as linalg, tensor and arith, by upstream's passes. A function
/// without TOSA stays as it is. Dynamic extents no longer broadcast.
std::unique_ptr<Pass> createLowerTosaPass();

/// Runs that pass.
LogicalResult lowerTosa(ModuleOp module);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_LIB_PIPELINES_LOWERTOSA_H
