//===- NormOptMain.cpp - Runs the passes on a file ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormOptMain.h"
#include "NormDialect/Pipelines/Registration.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int mlir::norm::normOptMain(int argc, char **argv) {
  DialectRegistry registry;
  registerDialects(registry);
  registerPasses();
  registerTransformsPasses();
  memref::registerResolveRankedShapeTypeResultDimsPass();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "NormDialect optimizer\n", registry));
}
