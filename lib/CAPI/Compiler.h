//===- Compiler.h - What the two halves of the C API share ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CAPI_COMPILER_H
#define NORMDIALECT_LIB_CAPI_COMPILER_H

#include "NormDialect-c/Compiler.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::norm {

/// Implements mlirNormCompileModule.
NormExecutable *compileForC(ModuleOp module, const NormCompileOptions *options);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CAPI_COMPILER_H
