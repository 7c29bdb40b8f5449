//===- Deduplicate.cpp - Keeps one of each set of identical kernels -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Host/HostOps.h"
#include "NormDialect/Conversion/Passes.h"
#include "Transforms/PassStatistics.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMDEDUPLICATEKERNELSPASS
#include "NormDialect/Conversion/Passes.h.inc"
} // namespace mlir::norm

static DictionaryAttr getAttrsButName(gpu::GPUFuncOp kernel) {
  NamedAttrList attrs(kernel->getAttrDictionary());
  attrs.erase(SymbolTable::getSymbolAttrName());
  return attrs.getDictionary(kernel.getContext());
}

static unsigned computeHash(gpu::GPUFuncOp kernel) {
  llvm::hash_code hash = hash_value(getAttrsButName(kernel));
  kernel.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  // A DenseMap reserves the two largest keys.
  return static_cast<unsigned>(hash) >> 1;
}

static bool isIdentical(gpu::GPUFuncOp lhs, gpu::GPUFuncOp rhs) {
  return getAttrsButName(lhs) == getAttrsButName(rhs) &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getBody(), &rhs.getBody(),
             OperationEquivalence::IgnoreLocations);
}

static SymbolRefAttr getReference(gpu::GPUFuncOp kernel) {
  return SymbolRefAttr::get(SymbolTable::getSymbolName(kernel->getParentOp()),
                            SymbolRefAttr::get(kernel));
}

namespace {
struct DeduplicateKernelsPass
    : norm::impl::NormDeduplicateKernelsPassBase<DeduplicateKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    DenseMap<SymbolRefAttr, SymbolRefAttr> originalOf;
    unsigned kept = 0;
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>()) {
      if (!module.getName().starts_with(host::HostDialect::kKernelModulePrefix))
        continue;
      DenseMap<unsigned, SmallVector<gpu::GPUFuncOp, 1>> originals;
      for (auto kernel :
           llvm::make_early_inc_range(module.getOps<gpu::GPUFuncOp>())) {
        if (!kernel.isKernel())
          continue;
        SmallVector<gpu::GPUFuncOp, 1> &alike = originals[computeHash(kernel)];
        auto *original = llvm::find_if(alike, [&](gpu::GPUFuncOp other) {
          return isIdentical(kernel, other);
        });
        if (original == alike.end()) {
          alike.push_back(kernel);
          ++kept;
          continue;
        }
        originalOf[getReference(kernel)] = getReference(*original);
        kernel.erase();
      }
    }
    getOperation().walk([&](gpu::LaunchFuncOp launch) {
      if (SymbolRefAttr original = originalOf.lookup(launch.getKernel()))
        launch.setKernelAttr(original);
    });

    addTo(numKept, kept);
    addTo(numRemoved, originalOf.size());
    printStatistics(getArgument(),
                    {{"kept", kept}, {"removed", originalOf.size()}},
                    /*isRequested=*/false);
  }
};
} // namespace
