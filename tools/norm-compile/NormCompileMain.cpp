//===- NormCompileMain.cpp - The ahead-of-time compiler -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormCompileMain.h"
#include "Compiler/Compiler.h"
#include "Dialect/Norm/Precision.h"
#include "NormDialect/Pipelines/Registration.h"
#include "Support/InputFiles.h"
#include "Support/OutputFiles.h"
#include "Support/Tool.h"
#include "Tune.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;
using llvm::Error;
namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;

static void printLocalTarget() {
  llvm::Expected<std::string> target = describeGPU(0);
  if (target)
    llvm::outs() << *target << "\n";
  std::exit(getExitStatus("norm-compile", target.takeError()));
}

namespace {
struct Flags {
  cl::OptionCategory category{"norm-compile options"};
  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("<input.mlir>"), cl::cat(category)};
  cl::opt<std::string> output{
      "o", cl::value_desc("file"), cl::cat(category),
      cl::desc("The output (for text, standard output by default)")};
  cl::opt<std::string> header{
      "header", cl::value_desc("file"), cl::cat(category),
      cl::desc("The C header (by default the output, with the extension .h)")};
  cl::opt<std::string> target{
      "target", cl::Required, cl::value_desc("name"), cl::cat(category),
      cl::desc("cpu, or a GPU: an architecture from sm_80 on, such as sm_90a, "
               "or a model such as h200")};
  cl::opt<bool> printTarget{
      "print-target", cl::cat(category),
      cl::callback([](const bool &) { printLocalTarget(); }),
      cl::desc("Print the target for the first GPU, and exit")};
  cl::opt<OutputKind> emit{
      "emit", cl::init(OutputKind::Shared), cl::cat(category),
      cl::desc("What to write"),
      cl::values(clEnumValN(OutputKind::Shared, "shared",
                            "A library that includes the runtime (default)"),
                 clEnumValN(OutputKind::Object, "object",
                            "An object to link with libNormRuntime.a"),
                 clEnumValN(OutputKind::PTX, "ptx", "The kernels as PTX"))};
  cl::opt<std::string> schedule{
      "schedule", cl::value_desc("name"), cl::cat(category),
      cl::desc("The GPU schedule to use wherever it applies")};
  cl::opt<std::string> hostCPU{
      "host-cpu", cl::value_desc("name"), cl::cat(category),
      cl::desc("The processor for host code: native, or an LLVM name such as "
               "x86-64-v4 (by default any of this architecture, with AVX2 "
               "used where there is that)")};
  cl::opt<bool> tune{
      "tune", cl::cat(category),
      cl::desc("Time schedules on the first GPU, and write the IR "
               "with the fastest")};
  cl::list<int64_t> extents{
      "extents", cl::CommaSeparated, cl::value_desc("n,..."), cl::cat(category),
      cl::desc("For --tune: one extent per '?', or one for all")};
  cl::opt<bool> noRaise{"no-raise", cl::cat(category),
                        cl::desc("Do not look for norms in linalg and TOSA")};
  cl::opt<bool> noFuse{"no-fuse", cl::cat(category),
                       cl::desc("Compile each op on its own")};
  cl::opt<bool> allowTF32{
      "allow-tf32", cl::cat(category),
      cl::desc("Let matrix products round f32 factors to TF32")};
  cl::opt<bool> batchInvariant{
      "batch-invariant", cl::cat(category),
      cl::desc("Give a sample the same bits in any batch")};
  cl::opt<bool> remarks{"remarks", cl::cat(category),
                        cl::desc("Print what was raised and fused, what was "
                                 "not, and the kernels chosen")};
};
} // namespace

//===----------------------------------------------------------------------===//
// Output files
//===----------------------------------------------------------------------===//

/// Returns true for what must be written to rather than replaced.
static bool isStream(StringRef path) {
  fs::file_status status;
  return path == "-" || (!fs::status(path, status) && fs::is_other(status));
}

static bool isSameFile(StringRef first, StringRef second) {
  auto normalize = [](SmallString<128> path) {
    (void)fs::make_absolute(path);
    llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
    return path;
  };
  return normalize(first) == normalize(second) || fs::equivalent(first, second);
}

/// Returns the path of the header, or nothing if there will be none.
static std::string getHeaderPath(const Flags &flags) {
  if (flags.emit == OutputKind::PTX || flags.tune)
    return "";
  if (!flags.header.empty() || isStream(flags.output))
    return flags.header;
  SmallString<128> path(flags.output);
  llvm::sys::path::replace_extension(path, "h");
  return std::string(path);
}

static bool isForeignHeader(StringRef path) {
  auto old = llvm::MemoryBuffer::getFile(path);
  return old && (*old)->getBufferSize() != 0 &&
         !(*old)->getBuffer().starts_with(kHeaderBanner);
}

/// Refuses, before any work, paths that would lose a file.
static Error checkPaths(const Flags &flags, StringRef header) {
  if (flags.output.empty())
    return createStringError("name the output with -o");
  for (StringRef path : {StringRef(flags.output), header})
    if (!path.empty() && !isStream(path) && isSameFile(path, flags.input))
      return createStringError("cannot write " + path + ": it is the input");
  if (header.empty() || isStream(header))
    return Error::success();
  if (isSameFile(header, flags.output))
    return createStringError("the output and its header would both be " +
                             header);
  if (isForeignHeader(header))
    return createStringError(
        "will not replace " + header +
        ", which norm-compile did not write; use --header");
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

static FailureOr<CompiledFile>
compile(const Flags &flags, std::unique_ptr<llvm::MemoryBuffer> source) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), llvm::SMLoc());

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler printer(sources, &context);
  // The later handler is asked first, and passes on what it fails to handle.
  ScopedDiagnosticHandler filter(&context, [&](Diagnostic &diagnostic) {
    DiagnosticSeverity severity = diagnostic.getSeverity();
    if (severity == DiagnosticSeverity::Remark)
      return success(!flags.remarks);
    if (!isa<UnknownLoc>(diagnostic.getLocation()))
      return failure();
    if (severity == DiagnosticSeverity::Error)
      llvm::WithColor::error(llvm::errs(), "norm-compile")
          << diagnostic << "\n";
    else
      llvm::WithColor::warning(llvm::errs(), "norm-compile")
          << diagnostic << "\n";
    return success();
  });

  OwningOpRef<ModuleOp> module = parseModule(sources, context);
  if (!module)
    return failure();
  if (flags.allowTF32)
    (*module)->setAttr(kAllowTF32AttrName, UnitAttr::get(&context));
  // As an attribute, it also reaches the IR that --tune writes.
  if (flags.batchInvariant)
    setBatchInvariant(*module);
  CompileOptions options;
  options.target = flags.target;
  options.schedule = flags.schedule;
  options.raise = !flags.noRaise;
  options.fuse = !flags.noFuse;
  options.remarks = flags.remarks;
  options.hostCPU = flags.hostCPU;
  if (!flags.tune)
    return compileToFile(*module, options, flags.emit);
  FailureOr<std::string> tuned = tuneOnGPU(*module, options, flags.extents);
  if (failed(tuned))
    return failure();
  return CompiledFile{std::move(*tuned), /*header=*/{}};
}

static Error checkFlags(const Flags &flags) {
  if (flags.tune && (flags.emit.getNumOccurrences() || !flags.header.empty()))
    return createStringError(
        "--tune writes IR, so it takes neither --emit nor --header; "
        "compile its output in a second step");
  if (!flags.tune && !flags.extents.empty())
    return createStringError(
        "--extents is for --tune; compiled code takes any extents");
  return Error::success();
}

static Error compileFile(const Flags &flags) {
  if (Error error = checkFlags(flags))
    return error;
  std::string header = getHeaderPath(flags);
  if (Error error = checkPaths(flags, header))
    return error;
  OutputFiles files;
  if (Error error = files.add(flags.output))
    return error;
  if (!header.empty())
    if (Error error = files.add(header))
      return error;

  auto source = readSource(flags.input);
  if (!source)
    return source.takeError();
  FailureOr<CompiledFile> file = compile(flags, std::move(*source));
  if (failed(file))
    return reported();
  return files.commit([&](size_t index, raw_ostream &os) -> Error {
    os << (index == 0 ? file->contents : file->header);
    return Error::success();
  });
}

int norm::normCompileMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  exitWhenOutOfMemory("norm-compile");
  Flags flags;
  registerPassManagerCLOptions();
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles functions on tensors to functions for C\n");
  if (flags.output.empty() && (flags.emit == OutputKind::PTX || flags.tune))
    flags.output = "-";
  return getExitStatus("norm-compile", compileFile(flags));
}
