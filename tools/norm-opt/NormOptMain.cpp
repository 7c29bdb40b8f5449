//===- NormOptMain.cpp - Runs the passes on a file ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormOptMain.h"
#include "NormDialect/Pipelines/Registration.h"
#include "Support/InputFiles.h"
#include "Support/OutputFiles.h"
#include "Support/Tool.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::Error;

/// Upstream's driver empties the output before it parses the input, and deletes
/// it after an error.
static Error optimize(StringRef input, StringRef output,
                      DialectRegistry &registry,
                      const MlirOptMainConfig &config) {
  if (input == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::WithColor::note(llvm::errs(), "norm-opt")
        << "reading standard input\n";
  auto source = readSource(input);
  if (!source)
    return source.takeError();
  OutputFiles files;
  if (Error error = files.add(output))
    return error;
  return files.commit([&](size_t, raw_ostream &os) -> Error {
    if (succeeded(MlirOptMain(os, std::move(*source), registry, config)))
      return Error::success();
    return reported();
  });
}

int norm::normOptMain(int argc, char **argv) {
  DialectRegistry registry;
  return normOptMain(argc, argv, registry);
}

int norm::normOptMain(int argc, char **argv, DialectRegistry &registry) {
  registerDialects(registry);
  registerPasses();
  registerTransformsPasses();
  memref::registerResolveRankedShapeTypeResultDimsPass();
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "NormDialect optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, "-", registry));

  llvm::InitLLVM init(argc, argv);
  exitWhenOutOfMemory("norm-opt");
  return getExitStatus("norm-opt", optimize(input, output, registry, config));
}
