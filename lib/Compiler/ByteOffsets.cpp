//===- ByteOffsets.cpp - Addresses that LLVM compares rightly -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/ByteOffsets.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"

using namespace llvm;

static bool scalesExtendedIndex(const GetElementPtrInst &address) {
  return address.hasIndices() &&
         isa<SExtInst, ZExtInst>(address.getOperand(address.getNumIndices())) &&
         !address.getResultElementType()->isIntegerTy(8);
}

namespace {
struct ByteOffsetsPass : FunctionPass {
  static inline char id = 0;
  ByteOffsetsPass() : FunctionPass(id) {}

  StringRef getPassName() const override { return "Byte offsets"; }

  bool runOnFunction(Function &function) override {
    bool changed = false;
    for (Instruction &each : make_early_inc_range(instructions(function))) {
      auto *address = dyn_cast<GetElementPtrInst>(&each);
      if (!address || !scalesExtendedIndex(*address))
        continue;
      IRBuilder<> builder(address);
      Value *offset = emitGEPOffset(&builder, each.getDataLayout(), address);
      address->replaceAllUsesWith(builder.CreatePtrAdd(
          address->getPointerOperand(), offset, "", address->getNoWrapFlags()));
      address->eraseFromParent();
      changed = true;
    }
    return changed;
  }
};
} // namespace

void mlir::norm::BackEndPasses::add(llvm::Pass *pass) {
  const llvm::PassInfo *info = llvm::Pass::lookupPassInfo(pass->getPassID());
  if (info && info->getPassArgument() == "load-store-vectorizer")
    PassManager::add(new ByteOffsetsPass());
  PassManager::add(pass);
}
