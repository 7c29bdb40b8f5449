//===- Compiler.h - From a module on tensors to code that can be called ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The module's context needs `registerDialects`. Failures are reported as
// diagnostics of that context, and the module is never changed.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_COMPILER_H
#define NORMDIALECT_LIB_COMPILER_COMPILER_H

#include "NormDialect/Runtime.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

namespace llvm {
class SourceMgr;
namespace orc {
class LLJIT;
} // namespace orc
} // namespace llvm

namespace normrt {
struct Device;
} // namespace normrt

namespace mlir::norm {

/// Takes the place of the GPU, so that tests can run kernels on the host.
struct SubstituteDevice {
  /// Gets the module with its host code in the LLVM dialect and its kernels as
  /// the GPU conversion left them. It must leave only the LLVM dialect.
  std::function<LogicalResult(ModuleOp)> lowerKernels;
  /// Receives the launches, products and copies.
  const normrt::Device *device = nullptr;
  /// What the lowered kernels call.
  llvm::StringMap<void *> symbols;
};

struct CompileOptions {
  /// "cpu", or a chip such as "sm_90a".
  std::string target = "cpu";
  /// The GPU schedule to force, or empty to choose by shape.
  std::string schedule;
  /// Whether ops absorb their neighbours.
  bool fuse = true;
  /// Whether to report what was fused, and the kernels chosen, as remarks.
  bool remarks = false;
  /// The processor for host code: an LLVM name, or "native". By default an
  /// `Executable` is native and a file runs on any processor of this kind.
  std::string hostCPU;
  /// For an `Executable` whose target is a chip.
  const SubstituteDevice *substitute = nullptr;

  bool targetsCPU() const { return target == "cpu"; }
};

/// Parses the main buffer of `sources`. Function arguments keep their names as
/// NameLocs, from where they reach signatures and messages.
OwningOpRef<ModuleOp> parseModule(llvm::SourceMgr &sources,
                                  MLIRContext &context);

/// The public functions of a module, compiled and loaded into this process.
/// It does not refer to the module or its context.
class Executable {
public:
  static FailureOr<std::unique_ptr<Executable>>
  compile(ModuleOp module, const CompileOptions &options);

  /// The GPU must have finished this executable's work.
  ~Executable();

  const NormLibrary &getLibrary() const { return *library; }

  /// Returns the function that has `name` in the IR, or null.
  const NormFunction *getFunction(StringRef name) const;

  /// Returns the address of an external symbol of the code, or null.
  void *lookup(StringRef symbol) const;

private:
  explicit Executable(std::unique_ptr<llvm::orc::LLJIT> jit);

  std::unique_ptr<llvm::orc::LLJIT> jit;
  const NormLibrary *library = nullptr;
};

enum class OutputKind { Shared, Object, PTX };

struct CompiledFile {
  std::string contents;
  /// The C header that declares the functions. Empty for PTX.
  std::string header;
};

/// Compiles ahead of time. `fileName` is what the output will be called.
FailureOr<CompiledFile> compileToFile(ModuleOp module,
                                      const CompileOptions &options,
                                      OutputKind kind, StringRef fileName);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_COMPILER_H
