//===- CodeGen.cpp - From the LLVM dialect to machine code ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/CodeGen.h"
#include "Compiler/ByteOffsets.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Config/Targets.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace mlir;
using namespace mlir::norm;

constexpr StringLiteral kGPUTriple = "nvptx64-nvidia-cuda";

void norm::initializeTargets() {
  static llvm::once_flag once;
  llvm::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
#if LLVM_HAS_NVPTX_TARGET
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
#endif
  });
}

namespace {
/// Reports LLVM's errors as MLIR's. By default they would end the process.
struct ErrorForwarder : llvm::DiagnosticHandler {
  explicit ErrorForwarder(Location loc) : loc(loc) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() != llvm::DS_Error)
      return true;
    std::string text;
    llvm::raw_string_ostream stream(text);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    emitError(loc) << "code generation failed: " << text;
    return true;
  }

  Location loc;
};
} // namespace

CodeGenerator::CodeGenerator(Location loc,
                             std::unique_ptr<llvm::TargetMachine> machine)
    : loc(loc), machine(std::move(machine)),
      context(std::make_unique<llvm::LLVMContext>()) {
  context->setDiagnosticHandler(std::make_unique<ErrorForwarder>(loc));
}

CodeGenerator::CodeGenerator(CodeGenerator &&) = default;
CodeGenerator::~CodeGenerator() = default;

FailureOr<CodeGenerator> CodeGenerator::create(Location loc, StringRef name,
                                               StringRef cpu,
                                               StringRef features,
                                               llvm::CodeGenOptLevel level) {
  initializeTargets();
  llvm::Triple triple(name);
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return emitError(loc) << "this LLVM has no back end for " << name;
  std::unique_ptr<llvm::MCSubtargetInfo> processors(
      target->createMCSubtargetInfo(triple, "", ""));
  if (!cpu.empty() && !processors->isCPUStringValid(cpu))
    return emitError(loc) << "LLVM does not know the processor '" << cpu << "'";

  llvm::TargetOptions options;
  // Only ops that carry the `contract` flag are fused.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.UseInitArray = true;
  return CodeGenerator(
      loc, std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
               triple, cpu, features, options, llvm::Reloc::PIC_, std::nullopt,
               level)));
}

FailureOr<CodeGenerator> CodeGenerator::forHost(Location loc, StringRef cpu,
                                                llvm::CodeGenOptLevel level) {
  llvm::Triple triple(llvm::sys::getProcessTriple());
  llvm::SubtargetFeatures features;
  if (cpu == "native") {
    cpu = llvm::sys::getHostCPUName();
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      features.AddFeature(feature.first(), feature.second);
  }
  if (triple.isX86()) {
    // Their conversions to bf16 flush subnormals to zero.
    features.AddFeature("avx512bf16", false);
    features.AddFeature("avxneconvert", false);
  }
  return create(loc, triple.str(), cpu, features.getString(), level);
}

FailureOr<CodeGenerator> CodeGenerator::forGPU(Location loc, StringRef chip,
                                               int ptxVersion) {
  return create(loc, kGPUTriple, chip, "+ptx" + std::to_string(ptxVersion),
                llvm::CodeGenOptLevel::Aggressive);
}

SmallVector<StringRef> CodeGenerator::getKnownGPUs() {
  initializeTargets();
  llvm::Triple triple(kGPUTriple);
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return {};
  std::unique_ptr<llvm::MCSubtargetInfo> processors(
      target->createMCSubtargetInfo(triple, "", ""));
  SmallVector<StringRef> names;
  for (const auto &processor : processors->getAllProcessorDescriptions())
    names.push_back(processor.Key);
  return names;
}

void CodeGenerator::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

LogicalResult CodeGenerator::translate(Operation *op) {
  MLIRContext *mlirContext = op->getContext();
  DialectRegistry registry;
  registerTranslations(registry);
  mlirContext->appendDialectRegistry(registry);

  // The translation already needs the layout, for default alignments.
  op->setAttr(
      "llvm.data_layout",
      StringAttr::get(mlirContext,
                      machine->createDataLayout().getStringRepresentation()));
  op->setAttr("llvm.target_triple",
              StringAttr::get(mlirContext, machine->getTargetTriple().str()));
  module = translateModuleToLLVMIR(op, *context, "norm");
  return success(module != nullptr);
}

/// LLVM's time grows with the square of the loops in a function. Above this
/// many loop nests, each becomes a function of its own.
constexpr size_t kMaxLoopNests = 32;

static void outlineLoopNests(llvm::Function &function,
                             llvm::FunctionAnalysisManager &analyses) {
  llvm::LoopInfo loops{llvm::DominatorTree(function)};
  if (loops.getTopLevelLoops().size() <= kMaxLoopNests)
    return;
  // Constant sizes and strides must first come out of their descriptors.
  llvm::EarlyCSEPass().run(function, analyses);
  llvm::CodeExtractorAnalysisCache cache(function);
  for (llvm::Loop *nest : loops)
    if (llvm::Function *outlined =
            llvm::CodeExtractor(nest->getBlocks()).extractCodeRegion(cache))
      outlined->addFnAttr(llvm::Attribute::NoInline);
  analyses.clear();
}

void CodeGenerator::optimize() {
  if (machine->getOptLevel() == llvm::CodeGenOptLevel::None)
    return;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  llvm::PassBuilder passes(machine.get(), tuning);
  passes.registerModuleAnalyses(modules);
  passes.registerCGSCCAnalyses(components);
  passes.registerFunctionAnalyses(functions);
  passes.registerLoopAnalyses(loops);
  passes.crossRegisterProxies(loops, functions, components, modules);

  if (!machine->getTargetTriple().isNVPTX())
    for (llvm::Function *function :
         llvm::to_vector(llvm::make_pointer_range(*module)))
      if (!function->isDeclaration())
        outlineLoopNests(*function, functions);

  llvm::OptimizationLevel level = llvm::OptimizationLevel::O1;
  if (machine->getOptLevel() == llvm::CodeGenOptLevel::Default)
    level = llvm::OptimizationLevel::O2;
  if (machine->getOptLevel() == llvm::CodeGenOptLevel::Aggressive)
    level = llvm::OptimizationLevel::O3;
  passes.buildPerModuleDefaultPipeline(level).run(*module, modules);
}

FailureOr<std::string> CodeGenerator::emit(llvm::CodeGenFileType type) {
  SmallString<0> bytes;
  {
    llvm::raw_svector_ostream stream(bytes);
    BackEndPasses passes;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, type))
      return emitError(loc) << "LLVM cannot emit code for this target";
    passes.run(*module);
  }
  if (context->getDiagHandlerPtr()->HasErrors)
    return failure();
  return std::string(bytes);
}
