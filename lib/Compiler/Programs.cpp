//===- Programs.cpp - The outside programs and files that compiling needs -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Programs.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
namespace sys = llvm::sys;

static std::string getVariable(StringRef name) {
  return sys::Process::GetEnv(name).value_or("");
}

/// Returns the directory above the `bin` that holds `program`.
static std::string getPrefix(StringRef program) {
  return sys::path::parent_path(sys::path::parent_path(program)).str();
}

std::vector<std::string> norm::findEveryPtxas() {
  std::string directories = getVariable("PATH");
  if (std::string home = getVariable("CUDA_HOME"); !home.empty())
    directories = home + "/bin:" + directories;
  std::vector<std::string> found;
  for (StringRef directory : llvm::split(directories, sys::EnvPathSeparator)) {
    llvm::ErrorOr<std::string> path =
        sys::findProgramByName("ptxas", directory);
    if (path && llvm::none_of(found, [&](StringRef other) {
          return sys::fs::equivalent(*path, other);
        }))
      found.push_back(*path);
  }
  return found;
}

std::optional<std::string> norm::findLibdevice() {
  SmallVector<std::string> toolkits = {getVariable("CUDA_HOME")};
  for (const std::string &ptxas : findEveryPtxas()) {
    toolkits.push_back(getPrefix(ptxas));
    SmallString<128> real;
    if (!sys::fs::real_path(ptxas, real))
      toolkits.push_back(getPrefix(real));
  }
  for (const std::string &toolkit : toolkits) {
    // NVIDIA's layout, and Debian's.
    for (const char *directory : {"/nvvm", "/lib/nvidia-cuda-toolkit"}) {
      std::string path = toolkit + directory + "/libdevice/libdevice.10.bc";
      if (!toolkit.empty() && sys::fs::exists(path))
        return path;
    }
  }
  return std::nullopt;
}

namespace {
/// What a program made, or else why it failed.
struct Outcome {
  std::string output, failure;
};
} // namespace

static std::string getTemporaryDirectory() {
  SmallString<128> path;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, path);
  return std::string(path);
}

static LogicalResult reportTemporaryFile(Location loc, const Twine &reason) {
  return emitError(loc) << "cannot write a temporary file in "
                        << getTemporaryDirectory() << ": " << reason
                        << "; set TMPDIR to another directory";
}

/// Unlike `llvm::writeToOutput`, this survives a full disk.
static std::error_code writeFile(StringRef path, StringRef contents) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  if (error)
    return error;
  stream << contents;
  stream.close();
  error = stream.error();
  stream.clear_error();
  return error;
}

/// Runs `command`, with a file that holds `input` in place of the argument
/// `inputName`. Its output is what it writes to the file given by `-o`.
static FailureOr<Outcome> runOnFile(Location loc,
                                    SmallVector<StringRef> command,
                                    StringRef inputName, StringRef input) {
  SmallString<128> directory;
  if (std::error_code error = sys::fs::createUniqueDirectory("norm", directory))
    return reportTemporaryFile(loc, error.message());
  llvm::scope_exit cleanUp(
      [&] { (void)sys::fs::remove_directories(directory); });
  std::string inputPath = (directory + "/" + inputName).str();
  std::string outputPath = (directory + "/output").str();
  std::string logPath = (directory + "/log").str();
  if (std::error_code error = writeFile(inputPath, input))
    return reportTemporaryFile(loc, error.message());

  llvm::replace(command, inputName, StringRef(inputPath));
  command.append({"-o", outputPath});
  std::string problem;
  int status = sys::ExecuteAndWait(command.front(), command, std::nullopt,
                                   {"", logPath, logPath}, 0, 0, &problem);
  auto output = llvm::MemoryBuffer::getFile(outputPath);
  if (status == 0 && output)
    return Outcome{(*output)->getBuffer().str(), ""};
  // On a full disk, the log is lost too.
  if (std::error_code error = writeFile(inputPath + ".copy", input))
    return reportTemporaryFile(loc, error.message());
  if (auto log = llvm::MemoryBuffer::getFile(logPath))
    problem += (*log)->getBuffer().rtrim();
  return Outcome{"", (command.front() + " failed with status " + Twine(status) +
                      (problem.empty() ? "" : ": ") + problem)
                         .str()};
}

/// ptxas reports success though it could write only a part of its output. The
/// tables of a cubin are at its end.
static bool isComplete(StringRef cubin) {
  auto file =
      llvm::expectedToOptional(llvm::object::ELF64LEFile::create(cubin));
  return file && llvm::expectedToOptional(file->sections()) &&
         llvm::expectedToOptional(file->program_headers());
}

/// Returns `ptx` without its kernels.
static StringRef getDirectives(StringRef ptx) {
  return ptx.take_front(ptx.find('\n', ptx.find(".address_size")));
}

FailureOr<std::string> norm::assemblePTX(Location loc,
                                         ArrayRef<std::string> candidates,
                                         StringRef ptx, StringRef chip) {
  std::string refusals;
  for (StringRef ptxas : candidates) {
    auto assemble = [&](StringRef text) {
      StringRef input = "kernels.ptx";
      return runOnFile(loc, {ptxas, "--gpu-name", chip, "-O3", input}, input,
                       text);
    };
    FailureOr<Outcome> whole = assemble(ptx);
    if (failed(whole))
      return failure();
    if (whole->failure.empty()) {
      if (!isComplete(whole->output))
        return reportTemporaryFile(loc,
                                   "the output of " + ptxas + " is incomplete");
      return std::move(whole->output);
    }
    // If the fault is in the kernels, the driver would refuse them too.
    FailureOr<Outcome> empty = assemble(getDirectives(ptx));
    if (failed(empty))
      return failure();
    if (empty->failure.empty())
      return emitError(loc) << whole->failure;
    refusals += "\n" + empty->failure;
  }
  emitWarning(loc) << (candidates.empty()
                           ? "ptxas is not in CUDA_HOME or on PATH"
                           : "no ptxas is new enough for " + chip.str())
                   << ", so the driver will compile the kernels when they are "
                      "first loaded"
                   << refusals;
  return std::string();
}

FailureOr<std::string> norm::linkSharedLibrary(Location loc, StringRef object) {
  std::string self = sys::fs::getMainExecutable(
      nullptr, reinterpret_cast<void *>(&linkSharedLibrary));
  std::string runtime = getPrefix(self) + "/lib/libNormRuntime.a";
  if (!sys::fs::exists(runtime))
    return emitError(loc) << "the runtime is missing: there is no " << runtime;

  // As for make, CC may have arguments.
  std::string compiler = getVariable("CC");
  SmallVector<StringRef> command;
  llvm::SplitString(compiler, command);
  if (command.empty())
    command.push_back("cc");
  llvm::ErrorOr<std::string> path = sys::findProgramByName(command.front());
  if (!path)
    return emitError(loc)
           << "linking a shared library needs a C compiler, but '"
           << command.front()
           << "' was not found; set CC, or use --emit=object";
  command.front() = *path;

  StringRef input = "code.o";
  command.append({"-shared", input, runtime, "-Wl,--gc-sections,-z,defs",
                  "-Wl,-u,norm_set_num_threads", "-lm", "-ldl", "-lpthread"});
  FailureOr<Outcome> linked = runOnFile(loc, command, input, object);
  if (failed(linked))
    return failure();
  if (!linked->failure.empty())
    return emitError(loc) << linked->failure;
  return std::move(linked->output);
}
