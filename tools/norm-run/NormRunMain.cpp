//===- NormRunMain.cpp - Compiles a function and runs it ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormRunMain.h"
#include "Check.h"
#include "NormDialect/Pipelines/Registration.h"
#include "Pipelines/Pipelines.h"
#include "Runner/Arguments.h"
#include "Runner/Call.h"
#include "Runner/Npy.h"
#include "Support/InputFiles.h"
#include "Support/Limits.h"
#include "Support/OutputFiles.h"
#include "Support/Tool.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
namespace cl = llvm::cl;

/// How much of a result is printed when it is neither checked nor saved.
constexpr int64_t kPreviewElements = 8;

namespace {
enum class TargetKind { Auto, CPU, Cuda };

struct Options {
  cl::OptionCategory category{"norm-run options"};
  cl::opt<std::string> source{cl::Positional, cl::Required,
                              cl::desc("<file.mlir>"), cl::cat(category)};
  cl::opt<std::string> entry{
      "entry", cl::value_desc("name"), cl::cat(category),
      cl::desc("The function to run, if there are several")};
  cl::opt<TargetKind> target{
      "target", cl::desc("Where to run"), cl::init(TargetKind::Auto),
      cl::cat(category),
      cl::values(clEnumValN(TargetKind::Auto, "auto", "A GPU if there is one"),
                 clEnumValN(TargetKind::CPU, "cpu", "The CPU"),
                 clEnumValN(TargetKind::Cuda, "cuda", "The first NVIDIA GPU"))};
  cl::list<std::string> inputs{
      "input", cl::value_desc("file.npy"), cl::cat(category),
      cl::desc("Once per argument; a number may stand for a scalar. The "
               "default is random inputs")};
  cl::list<std::string> outputs{"output", cl::value_desc("file.npy"),
                                cl::cat(category), cl::desc("Once per result")};
  cl::list<int64_t> extents{
      "extents", cl::CommaSeparated, cl::value_desc("n,..."), cl::cat(category),
      cl::desc("For random inputs: one extent per '?', or one for all")};
  cl::opt<uint64_t> seed{"seed", cl::value_desc("n"), cl::cat(category),
                         cl::desc("The seed of random inputs")};
  cl::opt<bool> check{"check", cl::cat(category),
                      cl::desc("Compare with the reference interpreter")};
  cl::opt<bool> benchmark{"benchmark", cl::cat(category),
                          cl::desc("Time the call and each kernel")};
  cl::opt<std::string> schedule{
      "schedule", cl::value_desc("name"), cl::cat(category),
      cl::desc("Use this GPU schedule wherever it applies")};
  cl::opt<bool> noRaise{"no-raise", cl::cat(category),
                        cl::desc("Do not look for norms in linalg and TOSA")};
  cl::opt<bool> noFuse{"no-fuse", cl::cat(category),
                       cl::desc("Compile each op on its own")};
  cl::opt<bool> batchInvariant{
      "batch-invariant", cl::cat(category),
      cl::desc("Give a sample the same bits in any batch")};
  cl::opt<bool> remarks{
      "remarks", cl::cat(category),
      cl::desc("Print what was raised and fused, and the kernels chosen")};
};
} // namespace

static Expected<std::unique_ptr<Target>> openTarget(TargetKind kind) {
  if (kind != TargetKind::CPU) {
    Expected<std::unique_ptr<Target>> gpu = createCudaTarget();
    if (gpu || kind == TargetKind::Cuda)
      return gpu;
    llvm::WithColor::note(llvm::errs(), "norm-run")
        << "using the CPU: " << toString(gpu.takeError()) << "\n";
  }
  return std::make_unique<HostTarget>();
}

static Expected<SmallVector<HostTensor>>
getArguments(const Options &options, FunctionOpInterface function) {
  int64_t limit =
      options.check ? limits::kCheckedElements : limits::kInputElements;
  if (options.inputs.empty())
    return getRandomArguments(function, options.extents, options.seed, limit);
  if (options.extents.getNumOccurrences() || options.seed.getNumOccurrences())
    return createStringError(
        "--extents and --seed are for random inputs, but --input was given");
  return readArguments(function, options.inputs, limit);
}

static Error addOutputs(const Options &options, FunctionOpInterface function,
                        OutputFiles &files) {
  size_t count = options.outputs.size();
  if (count != 0 && count != function.getNumResults())
    return createStringError(
        llvm::formatv("'{0}' has {1} results, but {2} outputs were given",
                      function.getName(), function.getNumResults(), count));
  for (const std::string &path : options.outputs) {
    if (llvm::sys::fs::equivalent(path, options.source))
      return createStringError("cannot write " + path + ": it is the program");
    if (path == "-")
      return createStringError("standard output is for messages; name a file");
    if (Error error = files.add(path))
      return error;
  }
  return Error::success();
}

static void printPreviews(ArrayRef<HostTensor> results) {
  for (auto [index, result] : llvm::enumerate(results)) {
    llvm::outs() << "result " << index << " (" << formatShape(result.getShape())
                 << " " << result.getType().str() << "):";
    const char *format = result.getType().isFloat() ? " %Lg" : " %.0Lf";
    for (int64_t i = 0; i < std::min(result.size(), kPreviewElements); ++i)
      llvm::outs() << llvm::format(format, result.get(i));
    llvm::outs() << (result.size() > kPreviewElements ? " ...\n" : "\n");
  }
}

static Error printTimings(Target &target, const NormFunction &function,
                          ArrayRef<HostTensor> arguments) {
  Expected<std::vector<Call>> calls =
      createColdCalls(target, function, arguments);
  if (!calls)
    return calls.takeError();
  Expected<SmallVector<Timing>> timings = benchmark(target, *calls);
  if (!timings)
    return timings.takeError();
  for (auto [index, timing] : llvm::enumerate(*timings))
    llvm::outs() << (index == 0 ? "" : "  ") << timing.name
                 << llvm::format(": %.2f us\n", timing.microseconds);
  return Error::success();
}

/// Compiles `entry` alone: another function may be one that does not compile.
static FailureOr<std::unique_ptr<Executable>>
compile(const Options &options, Target &target, FunctionOpInterface entry) {
  auto module = cast<ModuleOp>(entry->getParentOp());
  for (auto function : module.getOps<FunctionOpInterface>())
    if (function != entry)
      function.setPrivate();
  CompileOptions compileOptions;
  compileOptions.target = target.getChip();
  compileOptions.schedule = options.schedule;
  compileOptions.raise = !options.noRaise;
  compileOptions.fuse = !options.noFuse;
  compileOptions.batchInvariant = options.batchInvariant;
  compileOptions.remarks = options.remarks;
  return target.compile(module, compileOptions);
}

static Error runModule(const Options &options, ModuleOp module) {
  Expected<FunctionOpInterface> entry = findEntry(module, options.entry);
  if (!entry)
    return entry.takeError();
  // The reference reads the IR as it was written, but TOSA only as linalg.
  OwningOpRef<ModuleOp> written = module.clone();
  if ((options.check || options.inputs.empty()) && failed(lowerTosa(*written)))
    return reported();
  auto original = written->lookupSymbol<FunctionOpInterface>(entry->getName());
  if (options.check && failed(verifyCheckableSizes(original)))
    return reported();
  OutputFiles files;
  if (Error error = addOutputs(options, *entry, files))
    return error;
  Expected<SmallVector<HostTensor>> arguments = getArguments(options, original);
  if (!arguments)
    return arguments.takeError();

  std::unique_ptr<Target> target;
  if (Error error = openTarget(options.target).moveInto(target))
    return error;
  llvm::outs() << "running " << entry->getName() << " on " << target->getName()
               << "\n";
  llvm::outs().flush();
  FailureOr<std::unique_ptr<Executable>> executable =
      compile(options, *target, *entry);
  if (failed(executable))
    return reported();
  const NormFunction &function = *(*executable)->getFunction(entry->getName());

  Expected<SmallVector<HostTensor>> results =
      options.check ? runChecked(*target, function, *arguments, original)
                    : run(*target, function, *arguments, CallOptions());
  if (!results)
    return results.takeError();
  if (!options.check && options.outputs.empty())
    printPreviews(*results);
  if (options.benchmark)
    if (Error error = printTimings(*target, function, *arguments))
      return error;
  return files.commit([&](size_t index, raw_ostream &os) -> Error {
    writeNpy((*results)[index], os);
    return Error::success();
  });
}

static Error runFile(const Options &options) {
  auto file = readSource(options.source);
  if (!file)
    return file.takeError();
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*file), llvm::SMLoc());

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler handler(sources, &context);
  // A handler that succeeds keeps a diagnostic from the one above.
  ScopedDiagnosticHandler filter(&context, [&](Diagnostic &diagnostic) {
    return success(!options.remarks &&
                   diagnostic.getSeverity() == DiagnosticSeverity::Remark);
  });
  OwningOpRef<ModuleOp> module = parseModule(sources, context);
  return module ? runModule(options, *module) : reported();
}

int norm::normRunMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  exitWhenOutOfMemory("norm-run");
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles a function and runs it\n");
  return getExitStatus("norm-run", runFile(options));
}
