//===- Processor.cpp - Host code for processors that differ ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Processor.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Runtime/Processor.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using mlir::norm::kTaskPrefix;

constexpr StringLiteral kBaseline = "x86-64";
/// AVX2, FMA and F16C, which most processors since 2015 have.
constexpr StringLiteral kCommonLevel = "x86-64-v3";

/// Returns the set of `normrt::kFeatures` that `processor` has.
static uint64_t getFeatures(const MCSubtargetInfo &processor) {
  uint64_t features = 0;
  if (processor.getTargetTriple().isX86())
    for (auto [index, feature] : enumerate(normrt::kFeatures))
      if (processor.checkFeatures((Twine("+") + feature.name).str()))
        features |= uint64_t{1} << index;
  return features;
}

/// Returns true if no processor was named, and there are levels to choose from.
static bool choosesAtRunTime(const TargetMachine &machine) {
  return machine.getTargetTriple().isX86() && machine.getTargetCPU().empty();
}

static void setProcessor(Function &function, StringRef name) {
  function.addFnAttr("target-cpu", name);
  function.addFnAttr("tune-cpu", "generic");
  function.addFnAttr("target-features", "");
}

int64_t mlir::norm::getVectorBits(const TargetMachine &machine) {
  const MCSubtargetInfo &processor = *machine.getMCSubtargetInfo();
  if (!machine.getTargetTriple().isX86())
    return 128;
  if (processor.checkFeatures("+avx512bw"))
    return 512;
  return choosesAtRunTime(machine) || processor.checkFeatures("+avx") ? 256
                                                                      : 128;
}

/// Makes `plan`, which every entry calls first, start with the check.
static void insertCheck(Function &plan, uint64_t features, StringRef name) {
  BasicBlock &entry = plan.getEntryBlock();
  BasicBlock *rest = entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca());
  BasicBlock *exit = BasicBlock::Create(plan.getContext(), "", &plan);
  entry.getTerminator()->eraseFromParent();
  IRBuilder<> builder(&entry);
  FunctionCallee require = plan.getParent()->getOrInsertFunction(
      "normrt_require_features", plan.getReturnType(), builder.getInt64Ty(),
      builder.getPtrTy());
  llvm::Value *status = builder.CreateCall(
      require, {builder.getInt64(features), builder.CreateGlobalString(name)});
  builder.CreateCondBr(builder.CreateIsNull(status), rest, exit);
  builder.SetInsertPoint(exit);
  builder.CreateRet(status);
}

void mlir::norm::requireProcessor(Module &module,
                                  const TargetMachine &machine) {
  uint64_t features = getFeatures(*machine.getMCSubtargetInfo());
  if (features == 0)
    return;
  for (Function &function : module) {
    StringRef name = function.getName();
    if (function.isDeclaration() || name.starts_with("normrt_run_") ||
        name.starts_with(kTaskPrefix))
      continue;
    setProcessor(function, kBaseline);
    if (name.starts_with("normrt_plan_"))
      insertCheck(function, features, machine.getTargetCPU());
  }
}

static SmallVector<Function *> getTasks(Module &module) {
  return filter_to_vector(make_pointer_range(module), [](Function *function) {
    return function->getName().starts_with(kTaskPrefix);
  });
}

void mlir::norm::prepareTasks(Module &module) {
  LLVMContext &context = module.getContext();
  for (Function *task : getTasks(module)) {

    if (!task->hasAddressTaken())
      task->addFnAttr(llvm::Attribute::AlwaysInline);
    LoopInfo loops{DominatorTree(*task)};
    for (Loop *loop : loops.getLoopsInPreorder()) {
      Metadata *hint = MDNode::get(
          context, MDString::get(context, "llvm.loop.disable_nonforced"));
      MDNode *id = MDNode::getDistinct(context, {nullptr, hint});
      id->replaceOperandWith(0, id);
      loop->setLoopID(id);
    }
  }
}

void mlir::norm::addFasterTasks(Module &module, const TargetMachine &machine) {
  if (!choosesAtRunTime(machine))
    return;
  std::unique_ptr<MCSubtargetInfo> level(
      machine.getTarget().createMCSubtargetInfo(machine.getTargetTriple(),
                                                kCommonLevel, ""));
  uint64_t features = getFeatures(*level);
  LLVMContext &context = module.getContext();
  for (Function *slow : getTasks(module)) {
    ValueToValueMapTy mapping;
    Function *fast = CloneFunction(slow, mapping);
    fast->setName(slow->getName() + "." + kCommonLevel);
    setProcessor(*fast, kCommonLevel);

    Function *choice =
        Function::Create(slow->getFunctionType(), slow->getLinkage(),
                         slow->getName() + ".choose", module);
    slow->replaceAllUsesWith(choice);
    IRBuilder<> builder(BasicBlock::Create(context, "", choice));
    llvm::Value *missing = builder.CreateCall(
        module.getOrInsertFunction("normrt_missing_features",
                                   builder.getInt64Ty(), builder.getInt64Ty()),
        builder.getInt64(features));
    builder.CreateCall(
        slow->getFunctionType(),
        builder.CreateSelect(builder.CreateIsNull(missing), fast, slow),
        to_vector_of<llvm::Value *>(make_pointer_range(choice->args())));
    builder.CreateRetVoid();
  }
}
