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

std::optional<std::string> norm::findPtxas() {
  std::string home = getVariable("CUDA_HOME");
  if (!home.empty() && sys::fs::can_execute(home + "/bin/ptxas"))
    return home + "/bin/ptxas";
  if (llvm::ErrorOr<std::string> path = sys::findProgramByName("ptxas"))
    return *path;
  return std::nullopt;
}

std::optional<std::string> norm::findLibdevice() {
  SmallVector<std::string> toolkits = {getVariable("CUDA_HOME")};
  if (llvm::ErrorOr<std::string> ptxas = sys::findProgramByName("ptxas")) {
    toolkits.push_back(getPrefix(*ptxas));
    SmallString<128> real;
    if (!sys::fs::real_path(*ptxas, real))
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

/// Runs `command`, with a file that holds `input` in place of the argument
/// `inputName`, and returns what it writes to the file given by `-o`.
static FailureOr<std::string> runOnFile(Location loc,
                                        SmallVector<StringRef> command,
                                        StringRef inputName, StringRef input) {
  SmallString<128> directory;
  if (std::error_code error = sys::fs::createUniqueDirectory("norm", directory))
    return emitError(loc) << "cannot create a temporary directory: "
                          << error.message();
  llvm::scope_exit cleanUp(
      [&] { (void)sys::fs::remove_directories(directory); });
  std::string inputPath = (directory + "/" + inputName).str();
  std::string outputPath = (directory + "/output").str();
  std::string logPath = (directory + "/log").str();
  if (llvm::Error error =
          llvm::writeToOutput(inputPath, [&](llvm::raw_ostream &stream) {
            stream << input;
            return llvm::Error::success();
          }))
    return emitError(loc) << llvm::toString(std::move(error));

  llvm::replace(command, inputName, StringRef(inputPath));
  command.append({"-o", outputPath});
  std::string problem;
  int status = sys::ExecuteAndWait(command.front(), command, std::nullopt,
                                   {"", logPath, logPath}, 0, 0, &problem);
  auto output = llvm::MemoryBuffer::getFile(outputPath);
  if (status == 0 && output)
    return (*output)->getBuffer().str();
  if (auto log = llvm::MemoryBuffer::getFile(logPath))
    problem += (*log)->getBuffer().rtrim();
  return emitError(loc) << command.front() << " failed with status " << status
                        << (problem.empty() ? "" : ": ") << problem;
}

FailureOr<std::string> norm::assemblePTX(Location loc, StringRef ptxas,
                                         StringRef ptx, StringRef chip) {
  StringRef input = "kernels.ptx";
  return runOnFile(loc, {ptxas, "--gpu-name", chip, "-O3", input}, input, ptx);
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
  return runOnFile(loc, command, input, object);
}
