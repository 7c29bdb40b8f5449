//===- CodeGen.h - From the LLVM dialect to machine code ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_CODEGEN_H
#define NORMDIALECT_LIB_COMPILER_CODEGEN_H

#include "Compiler/Compiler.h"
#include "llvm/Support/CodeGen.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::norm {

/// Registers the back ends with LLVM, unless that has been done.
void initializeTargets();

/// One LLVM module on its way through one back end. Errors go to `loc`.
class CodeGenerator {
public:
  /// `cpu` is an LLVM name, "native", or empty for the baseline.
  static FailureOr<CodeGenerator> forHost(Location loc, StringRef cpu,
                                          llvm::CodeGenOptLevel level);
  static FailureOr<CodeGenerator> forGPU(Location loc, StringRef chip,
                                         int ptxVersion);
  /// Returns the chips that `forGPU` takes.
  static SmallVector<StringRef> getKnownGPUs();
  CodeGenerator(CodeGenerator &&);
  ~CodeGenerator();

  /// A pass that calls `translate` must depend on these.
  static void registerTranslations(DialectRegistry &registry);

  /// Starts from `op`, a module of the LLVM and NVVM dialects.
  LogicalResult translate(Operation *op);
  llvm::Module &getModule() { return *module; }
  const llvm::TargetMachine &getMachine() const { return *machine; }

  void optimize();
  FailureOr<std::string> emit(llvm::CodeGenFileType type);

private:
  CodeGenerator(Location loc, std::unique_ptr<llvm::TargetMachine> machine);
  static FailureOr<CodeGenerator> create(Location loc, StringRef triple,
                                         StringRef cpu, StringRef features,
                                         llvm::CodeGenOptLevel level);

  Location loc;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

/// Who will load an object file.
enum class Loader { SharedLibrary, StaticLink, JIT };

/// Compiles `module` to an object file for the host, with its kernels embedded.
/// Sets `header` if it is given.
FailureOr<std::string> compileToObject(ModuleOp module,
                                       const CompileOptions &options,
                                       Loader loader,
                                       std::string *header = nullptr);

/// Returns the C header of the entries in `module`.
std::string generateHeader(ModuleOp module, StringRef target);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_CODEGEN_H
