//===- Dialect.h - The dialect and its passes, for MLIR's C API -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_C_DIALECT_H
#define NORMDIALECT_C_DIALECT_H

#include "NormDialect-c/Compiler.h"
#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The dialect alone, as mlirGetDialectHandle__norm__().
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Norm, norm);

/// Adds the dialect, the upstream dialects that its pipelines read or produce,
/// and the interfaces of both.
MLIR_CAPI_EXPORTED void mlirNormRegisterDialects(MlirDialectRegistry registry);

/// Makes every `norm-` pass and pipeline available to mlirParsePassPipeline.
/// It may be called more than once.
MLIR_CAPI_EXPORTED void mlirNormRegisterPasses(void);

/// As norm_compile, for a module that is in memory, and stays as it is. Without
/// a handler in `options`, messages go to those of the module's context.
MLIR_CAPI_EXPORTED NormExecutable *
mlirNormCompileModule(MlirModule module, const NormCompileOptions *options);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // NORMDIALECT_C_DIALECT_H
