//===- Compiler.cpp - From a module on tensors to code that can be called -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Compiler.h"
#include "Compiler/CodeGen.h"
#include "Compiler/Kernels.h"
#include "Compiler/Processor.h"
#include "Compiler/Programs.h"
#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/Signature.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Dialect/Norm/Precision.h"
#include "NormDialect/Conversion/Passes.h"
#include "Pipelines/Pipelines.h"
#include "Runtime/Driver.h"
#include "Support/InputFiles.h"
#include "Support/Limits.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::norm;

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

/// Returns `x` if the text at `loc` is `%x`.
static StringRef readValueName(llvm::SourceMgr &sources, Location loc) {
  unsigned id = sources.getMainFileID();
  const llvm::MemoryBuffer *buffer = sources.getMemoryBuffer(id);
  auto position = dyn_cast<FileLineColLoc>(loc);
  if (!position || position.getFilename() != buffer->getBufferIdentifier())
    return "";
  const char *start =
      sources
          .FindLocForLineAndColumn(id, position.getLine(), position.getColumn())
          .getPointer();
  if (!start)
    return "";
  StringRef text(start, buffer->getBufferEnd() - start);
  if (!text.consume_front("%"))
    return "";
  return text.take_while(
      [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); });
}

OwningOpRef<ModuleOp> norm::parseModule(llvm::SourceMgr &sources,
                                        MLIRContext &context) {
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module || failed(limits::checkModule(*module)))
    return nullptr;
  for (auto function : module->getOps<func::FuncOp>()) {
    for (BlockArgument argument : function.getArguments()) {
      StringRef name = readValueName(sources, argument.getLoc());
      if (!llvm::all_of(name, llvm::isDigit))
        argument.setLoc(
            NameLoc::get(StringAttr::get(&context, name), argument.getLoc()));
    }
  }
  return module;
}

OwningOpRef<ModuleOp> norm::parseModule(StringRef source, StringRef name,
                                        MLIRContext &context) {
  auto buffer = prepareSource(llvm::MemoryBuffer::getMemBuffer(
      source, name, /*RequiresNullTerminator=*/false));
  if (!buffer) {
    emitError(UnknownLoc::get(&context)) << toString(buffer.takeError());
    return nullptr;
  }
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*buffer), llvm::SMLoc());
  return parseModule(sources, context);
}

//===----------------------------------------------------------------------===//
// Lowering
//===----------------------------------------------------------------------===//

static LogicalResult runPasses(ModuleOp module,
                               function_ref<void(OpPassManager &)> build) {
  PassManager pm(module.getContext(), ModuleOp::getOperationName(),
                 PassManager::Nesting::Implicit);
  // This fails, harmlessly, in a program that has no such options.
  (void)applyPassManagerCLOptions(pm);
  build(pm);
  return pm.run(module);
}

/// For a problem with the options, which is at no place in the input.
static Location getNoLocation(ModuleOp module) {
  return UnknownLoc::get(module.getContext());
}

llvm::Expected<std::string> norm::describeGPU(int ordinal) {
  using namespace normrt::cuda;
  int device = 0, capability = 0, sms = 0, l2 = 0, kilohertz = 0, bits = 0;
  auto query = [&](int &value, int attribute) {
    return check(driver().getDeviceAttribute(&value, attribute, device),
                 "query the GPU");
  };
  if (loadDriver() ||
      check(driver().getDevice(&device, ordinal), "find the GPU") ||
      getCapability(device, capability) || query(sms, kDeviceMultiprocessors) ||
      query(l2, kDeviceL2Bytes) || query(kilohertz, kDeviceMemoryKilohertz) ||
      query(bits, kDeviceMemoryBusBits))
    return llvm::createStringError(Twine(norm_last_error()));
  if (capability < 80)
    return llvm::createStringError(
        "the GPU is sm_%d, but sm_80 or later is needed", capability);
  std::string target = llvm::formatv("sm_{0}{1}:sms={2}", capability,
                                     capability == 90 ? "a" : "", sms);
  // The memory transfers twice in a cycle. Integrated GPUs may report no clock.
  int64_t bandwidth = int64_t{kilohertz} * bits / 4'000'000;
  for (auto [name, value] : {std::pair<StringRef, int64_t>("l2", l2 >> 10),
                             {"bandwidth", bandwidth}})
    if (value > 0)
      target += llvm::formatv(":{0}={1}", name, value);
  return target;
}

static void warnOfRenamedFunctions(ModuleOp module) {
  for (auto entry : module.getOps<host::EntryOp>())
    if (entry.getSymbol() != entry.getSourceName())
      emitWarning(entry.getLoc())
          << "'" << entry.getSourceName() << "' is exported as '"
          << entry.getSymbol()
          << "', because in C its own name is invalid or taken";
}

/// Returns a copy of `source` in the LLVM dialect, and NVVM for the kernels.
/// `vectorBits` is for the CPU target.
static OwningOpRef<ModuleOp> lower(ModuleOp source,
                                   const CompileOptions &options,
                                   std::string *header,
                                   int64_t vectorBits = 0) {
  std::string name = "cpu";
  if (!options.targetsCPU()) {
    FailureOr<Chip> chip = Chip::parse(options.target, getNoLocation(source));
    if (failed(chip))
      return nullptr;
    name = chip->getName();
  } else if (!options.schedule.empty()) {
    emitError(getNoLocation(source),
              "a schedule is for a GPU, but the target is cpu");
    return nullptr;
  }
  GPUPipelineOptions gpu;
  gpu.chip = options.target;
  gpu.schedule = options.schedule;
  gpu.raise = options.raise;
  gpu.fuse = options.fuse;
  gpu.wholeFunctions = true;
  gpu.remarks = options.remarks;

  OwningOpRef<ModuleOp> module = source.clone();
  if (options.batchInvariant)
    setBatchInvariant(*module);
  if (failed(runPasses(*module, [&](OpPassManager &pm) {
        if (options.targetsCPU())
          buildCPUPipeline(pm, options.raise, options.fuse, options.remarks,
                           vectorBits);
        else
          buildGPUHostPipeline(pm, gpu);
      })))
    return nullptr;
  if (header) {
    warnOfRenamedFunctions(*module);
    *header = generateHeader(*module, name);
  }
  if (failed(runPasses(*module, [&](OpPassManager &pm) {
        pm.addPass(createHostToLLVMPass({name}));
        if (!options.targetsCPU() && !options.substitute)
          pm.addPass(createNormKernelsToNVVMPass({name}));
      })))
    return nullptr;
  if (!options.targetsCPU() && options.substitute &&
      failed(options.substitute->lowerKernels(*module)))
    return nullptr;
  return module;
}

/// Takes the kernels out of `module`, and returns null if it has none.
static FailureOr<OwningOpRef<Operation *>> takeKernels(ModuleOp module) {
  OwningOpRef<Operation *> kernels;
  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    if (op.getName().getStringRef() != "gpu.module")
      continue;
    if (kernels)
      return emitError(op.getLoc()) << "all kernels must be in one gpu.module";
    op.remove();
    kernels = &op;
  }
  return kernels;
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

static void adaptToLoader(llvm::Module &host, Loader loader) {
  // A program may link several objects.
  if (loader == Loader::StaticLink)
    host.getFunction(kLibrarySymbol)
        ->setLinkage(llvm::GlobalValue::InternalLinkage);

  // An Executable calls the destructor itself.
  llvm::Function *finalize = host.getFunction(kFinalizeSymbol);
  if (loader == Loader::JIT && finalize) {
    finalize->setLinkage(llvm::GlobalValue::ExternalLinkage);
    host.getGlobalVariable("llvm.global_dtors")->eraseFromParent();
  }
}

FailureOr<std::string> norm::compileToObject(ModuleOp source,
                                             const CompileOptions &options,
                                             Loader loader,
                                             std::string *header) {
  Location loc = getNoLocation(source);
  StringRef cpu = options.hostCPU;
  if (cpu.empty() && loader == Loader::JIT)
    cpu = "native";
  // The host code of a GPU target has no loops worth the compile time, and the
  // kernels of a substitute device compile for longer than they run.
  llvm::CodeGenOptLevel level =
      options.targetsCPU() ? llvm::CodeGenOptLevel::Default
      : options.substitute ? llvm::CodeGenOptLevel::None
                           : llvm::CodeGenOptLevel::Less;
  FailureOr<CodeGenerator> host = CodeGenerator::forHost(loc, cpu, level);
  if (failed(host))
    return failure();
  OwningOpRef<ModuleOp> module =
      lower(source, options, header, getVectorBits(host->getMachine()));
  if (!module)
    return failure();
  FailureOr<OwningOpRef<Operation *>> kernels = takeKernels(*module);
  if (failed(kernels) || failed(host->translate(*module)))
    return failure();

  if (*kernels && host->getModule().getGlobalVariable(kImagesSymbol)) {
    Chip chip = *Chip::parse(options.target, loc);
    FailureOr<std::string> ptx =
        compileToPTX(kernels->get(), chip, options.libdevice);
    if (failed(ptx) ||
        failed(embedKernels(host->getModule(), loc, *ptx, chip, options.ptxas)))
      return failure();
  }
  adaptToLoader(host->getModule(), loader);
  if (!options.hostCPU.empty())
    requireProcessor(host->getModule(), host->getMachine());
  prepareTasks(host->getModule());
  host->optimize();
  addFasterTasks(host->getModule(), host->getMachine());
  return host->emit(llvm::CodeGenFileType::ObjectFile);
}

static FailureOr<std::string> compileKernels(ModuleOp source,
                                             const CompileOptions &options) {
  if (options.targetsCPU())
    return emitError(getNoLocation(source))
           << "PTX is for a GPU, but the target is cpu";
  OwningOpRef<ModuleOp> module = lower(source, options, /*header=*/nullptr);
  if (!module)
    return failure();
  FailureOr<OwningOpRef<Operation *>> kernels = takeKernels(*module);
  if (failed(kernels))
    return failure();
  if (!*kernels)
    *kernels = ModuleOp::create(source.getLoc()).getOperation();
  return compileToPTX(kernels->get(),
                      *Chip::parse(options.target, source.getLoc()),
                      options.libdevice);
}

FailureOr<CompiledFile> norm::compileToFile(ModuleOp module,
                                            const CompileOptions &options,
                                            OutputKind kind) {
  std::string header;
  FailureOr<std::string> contents;
  switch (kind) {
  case OutputKind::PTX:
    contents = compileKernels(module, options);
    break;
  case OutputKind::Object:
    contents = compileToObject(module, options, Loader::StaticLink, &header);
    break;
  case OutputKind::Shared:
    contents = compileToObject(module, options, Loader::SharedLibrary, &header);
    if (succeeded(contents))
      contents = linkSharedLibrary(getNoLocation(module), *contents);
    break;
  }
  if (failed(contents))
    return failure();
  return CompiledFile{std::move(*contents), std::move(header)};
}
