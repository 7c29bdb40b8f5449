//===- Kernels.cpp - From a gpu.module to PTX and cubins ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Kernels.h"
#include "Compiler/CodeGen.h"
#include "Compiler/Programs.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Runtime/CodeABI.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace mlir;
using namespace mlir::norm;
using normrt::Image;

/// Returns the oldest PTX that has the chip and `st.async`, since a driver
/// refuses any that is newer than itself.
static int getPTXVersion(const Architecture &chip) {
  if (chip.version == 88 || chip.version == 110)
    return 90;
  if (chip.suffix == "f" || chip.version == 103 || chip.version > 120)
    return 88;
  if (chip.version == 120)
    return 87;
  return chip.version >= 100 ? 86 : 81;
}

/// Returns `chip` if LLVM knows it, or else the newest known chip whose PTX
/// runs on it.
static Architecture getPTXChip(const Architecture &chip) {
  std::optional<Architecture> newest;
  for (StringRef name : CodeGenerator::getKnownGPUs()) {
    if (name == chip.getName())
      return chip;
    std::optional<Architecture> known = Architecture::parse(name);
    if (known && known->suffix.empty() && known->version <= chip.version &&
        (!newest || known->version > newest->version))
      newest = known;
  }
  return newest.value_or(chip);
}

//===----------------------------------------------------------------------===//
// libdevice
//===----------------------------------------------------------------------===//

static const llvm::Function *findUnresolvedCall(const llvm::Module &module) {
  for (const llvm::Function &function : module)
    if (function.isDeclaration() && !function.isIntrinsic() &&
        !function.use_empty())
      return &function;
  return nullptr;
}

/// libdevice asks whether roots and quotients must be correctly rounded, and
/// LLVM answers no to every question that it does not know.
static void requestPreciseMath(llvm::Module &module) {
  llvm::Function *reflect = module.getFunction("__nvvm_reflect");
  if (!reflect)
    return;
  for (llvm::User *user : llvm::make_early_inc_range(reflect->users())) {
    auto *call = dyn_cast<llvm::CallInst>(user);
    StringRef question;
    if (!call ||
        !llvm::getConstantStringInfo(call->getArgOperand(0), question) ||
        !question.starts_with("__CUDA_PREC_"))
      continue;
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), 1));
    call->eraseFromParent();
  }
}

static LogicalResult linkLibdevice(llvm::Module &module, Location loc,
                                   StringRef libdevice) {
  const llvm::Function *wanted = findUnresolvedCall(module);
  if (!wanted)
    return success();
  std::optional<std::string> path =
      libdevice.empty() ? findLibdevice() : libdevice.str();
  if (!path)
    return emitError(loc)
           << "a kernel calls " << wanted->getName()
           << ", but the CUDA toolkit's nvvm/libdevice/libdevice.10.bc was not "
              "found; set CUDA_HOME, or put the toolkit's ptxas on PATH";

  llvm::SMDiagnostic error;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(*path, error, module.getContext());
  if (!library)
    return emitError(loc) << "cannot read " << *path << ": "
                          << error.getMessage();
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  auto internalize = [](llvm::Module &linked, const llvm::StringSet<> &added) {
    llvm::internalizeModule(linked, [&](const llvm::GlobalValue &value) {
      return !added.contains(value.getName());
    });
  };
  if (llvm::Linker::linkModules(module, std::move(library),
                                llvm::Linker::LinkOnlyNeeded, internalize))
    return emitError(loc) << "cannot link " << *path;
  requestPreciseMath(module);
  return success();
}

FailureOr<std::string> norm::compileToPTX(Operation *kernels,
                                          const Architecture &chip,
                                          StringRef libdevice) {
  Location loc = kernels->getLoc();
  Architecture known = getPTXChip(chip);
  if (known.getName() != chip.getName())
    emitWarning(UnknownLoc::get(loc.getContext()))
        << "LLVM does not know " << chip.getName() << ", so the PTX is for "
        << known.getName() << " and later GPUs";
  FailureOr<CodeGenerator> generator =
      CodeGenerator::forGPU(loc, known.getName(), getPTXVersion(known));
  if (failed(generator) || failed(generator->translate(kernels)) ||
      failed(linkLibdevice(generator->getModule(), loc, libdevice)))
    return failure();
  generator->optimize();
  if (const auto *missing = findUnresolvedCall(generator->getModule()))
    return emitError(loc) << "a kernel calls " << missing->getName()
                          << ", which libdevice does not define";
  return generator->emit(llvm::CodeGenFileType::AssemblyFile);
}

//===----------------------------------------------------------------------===//
// Images
//===----------------------------------------------------------------------===//

static int64_t getExactness(const Architecture &chip) {
  return chip.suffix == "a" ? int64_t{Image::kExactChip} : 0;
}

/// Returns `ptx` for the chip without its suffix, which later GPUs can run too,
/// or nothing if it has an instruction that needs the suffix.
static std::optional<std::string> makePortable(StringRef ptx,
                                               const Architecture &chip) {
  if (chip.suffix.empty())
    return ptx.str();
  for (StringRef mnemonic : {"wgmma.", "setmaxnreg.", "tcgen05.", "tensormap."})
    if (ptx.contains(mnemonic))
      return std::nullopt;
  auto [before, after] = ptx.split(".target " + chip.getName());
  return (before + ".target sm_" + Twine(chip.version) + after).str();
}

PTXImage norm::getPTXImage(StringRef ptx, const Architecture &chip) {
  Architecture known = getPTXChip(chip);
  if (std::optional<std::string> portable = makePortable(ptx, known))
    return {*portable, known.version, Image::kPTX};
  return {ptx.str(), known.version, Image::kPTX | getExactness(chip)};
}

/// Returns a `normrt::Image`. Its data ends with a null, as PTX must.
static llvm::Constant *createImage(llvm::Module &host, StringRef data,
                                   int64_t capability, int64_t flags) {
  llvm::Constant *bytes =
      llvm::ConstantDataArray::getString(host.getContext(), data);
  auto *global = new llvm::GlobalVariable(
      host, bytes->getType(), /*isConstant=*/true,
      llvm::GlobalValue::PrivateLinkage, bytes, "normrt_image");
  global->setAlignment(llvm::Align(16));
  auto *i64 = llvm::Type::getInt64Ty(host.getContext());
  return llvm::ConstantStruct::getAnon({global,
                                        llvm::ConstantInt::get(i64, capability),
                                        llvm::ConstantInt::get(i64, flags)});
}

LogicalResult norm::embedKernels(llvm::Module &host, Location loc,
                                 StringRef ptx, const Architecture &chip,
                                 ArrayRef<std::string> ptxas) {
  FailureOr<std::string> cubin = assemblePTX(
      loc, ptxas.empty() ? findEveryPtxas() : ptxas.vec(), ptx, chip.getName());
  if (failed(cubin))
    return failure();
  SmallVector<llvm::Constant *> images;
  if (!cubin->empty())
    images.push_back(
        createImage(host, *cubin, chip.version, getExactness(chip)));
  PTXImage image = getPTXImage(ptx, chip);
  images.push_back(
      createImage(host, image.text, image.capability, image.flags));
  images.push_back(llvm::Constant::getNullValue(images.front()->getType()));

  llvm::GlobalVariable *table = host.getGlobalVariable(kImagesSymbol);
  table->replaceInitializer(llvm::ConstantArray::get(
      llvm::ArrayType::get(images.front()->getType(), images.size()), images));
  table->setLinkage(llvm::GlobalValue::InternalLinkage);
  return success();
}
