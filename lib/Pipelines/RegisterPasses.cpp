//===- RegisterPasses.cpp - Registers the passes and pipelines ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/HostPasses.h"
#include "NormDialect/Conversion/Passes.h"
#include "NormDialect/Pipelines/Registration.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/HostPipeline.h"
#include <mutex>

void mlir::norm::registerPasses() {
  // MLIR may abort if a pipeline is registered twice.
  static std::once_flag once;
  std::call_once(once, [] {
    registerNormTransformsPasses();
    registerNormConversionPasses();
    registerNormHostPasses();
    registerPipelines();
  });
}
