//===- Executable.cpp - Compiled code in this process ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/CodeGen.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Runtime/CodeABI.h"
#include "Runtime/Floats.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
using namespace mlir::norm;
namespace orc = llvm::orc;

/// Returns what the code refers to, apart from the C library.
static orc::SymbolMap getRuntimeSymbols(orc::LLJIT &jit,
                                        const SubstituteDevice *substitute) {
  orc::SymbolMap symbols;
  auto add = [&](StringRef name, auto *address) {
    symbols[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                          llvm::JITSymbolFlags::Exported};
  };
  using namespace normrt;
#define NORM_ADD(symbol) add(#symbol, &(symbol))
  NORM_ADD(normrt_all_gather);
  NORM_ADD(normrt_allocate);
  NORM_ADD(normrt_constant);
  NORM_ADD(normrt_copy);
  NORM_ADD(normrt_counter);
  NORM_ADD(normrt_cuda);
  NORM_ADD(normrt_fault_flag);
  NORM_ADD(normrt_free);
  NORM_ADD(normrt_invoke);
  NORM_ADD(normrt_launch);
  NORM_ADD(normrt_matmul);
  NORM_ADD(normrt_missing_features);
  NORM_ADD(normrt_num_ranks);
  NORM_ADD(normrt_parallel);
  NORM_ADD(normrt_prepare);
  NORM_ADD(normrt_refuse);
  NORM_ADD(normrt_require_features);
  NORM_ADD(normrt_result_shapes);
  NORM_ADD(normrt_tensor_map);
  NORM_ADD(normrt_unload);
  NORM_ADD(normrt_workspace_bytes);
  NORM_ADD(__extendhfsf2);
  NORM_ADD(__truncdfbf2);
  NORM_ADD(__truncdfhf2);
  NORM_ADD(__truncsfbf2);
  NORM_ADD(__truncsfhf2);
#undef NORM_ADD

  if (substitute) {
    static constexpr Image kNoImages = {};
    add(kDeviceSymbol, substitute->device);
    add(kImagesSymbol, &kNoImages);
    for (const auto &symbol : substitute->symbols)
      add(symbol.first(), symbol.second);
  }
  return symbols;
}

llvm::Expected<std::unique_ptr<Executable>>
Executable::load(StringRef object, const SubstituteDevice *substitute) {
  initializeTargets();
  auto jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  if (llvm::Error error = (*jit)->getMainJITDylib().define(
          orc::absoluteSymbols(getRuntimeSymbols(**jit, substitute))))
    return error;
  if (llvm::Error error =
          (*jit)->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return error;
  // The first look-up links the object.
  if (llvm::Error error = (*jit)->lookup(kLibrarySymbol).takeError())
    return error;
  return std::unique_ptr<Executable>(new Executable(std::move(*jit)));
}

FailureOr<std::unique_ptr<Executable>>
Executable::compile(ModuleOp module, const CompileOptions &options) {
  FailureOr<std::string> object = compileToObject(module, options, Loader::JIT);
  if (failed(object))
    return failure();
  auto executable = load(*object, options.substitute);
  if (!executable)
    return emitError(module.getLoc()) << "cannot load the compiled code: "
                                      << llvm::toString(executable.takeError());
  return std::move(*executable);
}

Executable::Executable(std::unique_ptr<orc::LLJIT> jit) : jit(std::move(jit)) {
  library = reinterpret_cast<decltype(&norm_library)>(lookup(kLibrarySymbol))();
}

Executable::~Executable() {
  if (void *finalize = lookup(kFinalizeSymbol))
    reinterpret_cast<void (*)()>(finalize)();
}

const NormFunction *Executable::getFunction(StringRef name) const {
  for (const NormFunction *function :
       ArrayRef(library->functions, library->num_functions))
    if (function->name == name)
      return function;
  return nullptr;
}

void *Executable::lookup(StringRef symbol) const {
  std::optional<orc::ExecutorAddr> address =
      llvm::expectedToOptional(jit->lookup(symbol));
  return address ? address->toPtr<void *>() : nullptr;
}
