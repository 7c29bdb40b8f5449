//===- Dialect.cpp - The dialect and its passes, for MLIR's C API ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect-c/Dialect.h"
#include "CAPI/Compiler.h"
#include "NormDialect/Dialect/NormDialect.h"
#include "NormDialect/Pipelines/Registration.h"
#include "mlir/CAPI/Registration.h"

using namespace mlir;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Norm, norm, norm::NormDialect)

void mlirNormRegisterDialects(MlirDialectRegistry registry) {
  norm::registerDialects(*unwrap(registry));
}

void mlirNormRegisterPasses() { norm::registerPasses(); }

NormExecutable *mlirNormCompileModule(MlirModule module,
                                      const NormCompileOptions *options) {
  return norm::compileForC(unwrap(module), options);
}
