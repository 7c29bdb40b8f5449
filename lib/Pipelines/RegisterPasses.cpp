//===- RegisterPasses.cpp - Registers the passes and pipelines ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToHost/HostPasses.h"
#include "NormDialect/Conversion/Passes.h"
#include "NormDialect/Pipelines/Registration.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/HostPipeline.h"

void mlir::norm::registerPasses() {
  registerNormTransformsPasses();
  registerNormConversionPasses();
  registerNormHostPasses();
  registerPipelines();
}
