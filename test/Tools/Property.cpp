//===- Property.cpp - Random programs must agree with the reference -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "NormDialect/Dialect/NormOps.h"
#include "ProgramBuilder.h"
#include "Runner/Npy.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

/// How many forced schedules each program runs, of those that can take it.
constexpr size_t kForcedPerProgram = 2;

/// If more of the results than this had no bound, the test would prove little.
constexpr double kMaxUnconstrainedShare = 0.05;
constexpr int64_t kProgramsForShare = 100;

/// Returns the variants to run: fused, unfused, and under forced schedules.
static SmallVector<CompileOptions> pickVariants(Trial &trial, Random &random) {
  CompileOptions fused = trial.getDefaultVariant();
  if (!fused.targetsCPU() && random.chance(25))
    fused.target = "sm_80";
  CompileOptions unfused = fused;
  unfused.fuse = false;
  SmallVector<CompileOptions> variants = {fused, unfused};
  llvm::erase_if(variants, [&](const CompileOptions &variant) {
    return !trial.isNew(variant);
  });

  SmallVector<CompileOptions> forced = getForcedVariants(fused.target);
  size_t limit = variants.size() + kForcedPerProgram;
  for (int64_t index : random.permutation(static_cast<int64_t>(forced.size())))
    if (variants.size() < limit && trial.isNew(forced[index]))
      variants.push_back(forced[index]);
  return variants;
}

/// Saves the program and its arguments, and logs the command that runs them.
static void writeReproducer(Trial &trial, const Program &program,
                            const CompileOptions &variant,
                            const Twine &prefix) {
  std::string path = prefix.str();
  std::error_code code =
      llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path));
  auto write = [&](const Twine &suffix,
                   function_ref<void(raw_ostream &)> fill) {
    std::string name = (path + suffix).str();
    if (!code)
      if (llvm::raw_fd_ostream os(name, code); !code)
        fill(os);
    return name;
  };

  std::string command = "norm-run " + write(".mlir", [&](raw_ostream &os) {
                          os << program.module.get();
                        });
  command +=
      trial.settings.target == "cpu" ? " --target=cpu" : " --target=cuda";
  command += " --check" + getFlags(variant);
  ArrayRef<Type> types =
      cast<FunctionOpInterface>(program.module.get().getBody()->front())
          .getArgumentTypes();
  for (size_t index = 0; index < program.arguments.size(); ++index)
    if (!isa<CommType>(types[index]))
      command += " --input=" +
                 write("-" + Twine(index) + ".npy", [&](raw_ostream &os) {
                   writeNpy(program.arguments[index], os);
                 });

  trial.log << program.module.get() << "\nshapes:";
  for (const HostTensor &argument : program.arguments)
    trial.log << " " << formatShape(argument.getShape());
  trial.log << "\nreproducer: " << (code ? code.message() : command) << "\n";
}

static Program makeProgram(MLIRContext &context, uint64_t seed,
                           const PropertyOptions &options) {
  return (options.backward ? generateBackwardProgram
          : options.linear ? generateLinearProgram
                           : generateProgram)(context, seed, options.elements);
}

static LogicalResult checkSeed(Trial &trial, uint64_t seed,
                               const PropertyOptions &options) {
  Program program = makeProgram(trial.context, seed, options);
  auto fail = [&](const CompileOptions &variant) {
    writeReproducer(trial, program, variant,
                    options.directory + "/seed-" + Twine(seed));
    return failure();
  };
  if (failed(verify(*program.module)) ||
      failed(trial.setProgram(*program.module, program.arguments)))
    return fail({});
  program.module->walk([&](Operation *op) {
    StringRef name = op->getName().getStringRef();
    if (name.starts_with("norm.") || name.ends_with("matmul") ||
        name == "linalg.reduce" || name == "linalg.softmax" ||
        name == "tensor.concat" || name == "tensor.extract")
      trial.tally.add(("op " + name).str());
    if (norm::detail::findComm(op->getOperands()))
      trial.tally.add("collectives");
  });

  Random random(~seed);
  for (const CompileOptions &variant : pickVariants(trial, random)) {
    FailureOr<SmallVector<HostTensor>> results =
        trial.check(variant, /*inPlace=*/random.chance(80));
    if (succeeded(results) && results->empty())
      continue;
    if (failed(results) || (variant.fuse && variant.schedule.empty() &&
                            failed(trial.checkFusedReference(*results))))
      return fail(variant);
  }
  return success();
}

LogicalResult test::testProperty(const Settings &settings, Tally &tally,
                                 const PropertyOptions &options) {
  auto describe = [&](int64_t index) {
    return "norm-test property --target=" + settings.target +
           " --seed=" + std::to_string(options.firstSeed + index) +
           " --count=1 --elements=" + std::to_string(options.elements) +
           (options.backward ? " --backward" : "") +
           (options.linear ? " --linear" : "") +
           (settings.batchInvariant ? " --batch-invariant" : "");
  };
  if (failed(runTrials(settings, tally, options.count, describe,
                       [&](int64_t index, Trial &trial) {
                         return checkSeed(trial, options.firstSeed + index,
                                          options);
                       })))
    return failure();
  double share = static_cast<double>(tally.get("elements without a bound")) /
                 static_cast<double>(tally.get("elements"));
  if (options.count < kProgramsForShare || share <= kMaxUnconstrainedShare)
    return success();
  llvm::outs() << "error: too many elements have no bound\n";
  return failure();
}

void test::printProgram(const PropertyOptions &options) {
  MLIRContext context;
  Program program = makeProgram(context, options.firstSeed, options);
  llvm::outs() << *program.module << "\n";
}
