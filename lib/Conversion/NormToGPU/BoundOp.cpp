//===- BoundOp.cpp - The buffers of an op ---------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/BoundOp.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::norm;

/// Returns true if a result may take the place of an input that is not needed
/// afterwards. A result that overwrites an argument must not be written early.
static bool mayReuseBuffers(const ReductionAnalysis &analysis) {
  auto function = analysis.op->getParentOfType<FunctionOpInterface>();
  return analysis.windows.empty() && analysis.tableDims.none() && function &&
         llvm::none_of(function.getArguments(), [](Value argument) {
           return getArgumentAttr(argument, NormDialect::kInplaceAttrName);
         });
}

BoundOp::BoundOp(HostBuilder &host, const ReductionAnalysis &analysis)
    : analysis(analysis), results(analysis.results.size()),
      subroutines(
          std::make_shared<Subroutines>(analysis.op->getRegion(0).front())) {
  GenericOp op = analysis.op;
  // A temporary that is overwritten while it is in the cache never reaches the
  // memory. That saves a matrix product the write of its own result.
  bool mayReuse = mayReuseBuffers(analysis);
  auto reuse = [&](Value input,
                   const Access &access) -> std::optional<Operand> {
    if (!analysis.isFullSize(access) || !mayReuse)
      return std::nullopt;
    for (auto [index, result] : llvm::enumerate(results)) {
      if (result.base || op.getType(index) != input.getType() ||
          analysis.results[index].indexing != access.indexing)
        continue;
      std::optional<Operand> buffer = host.takeOver(input, access);
      result = buffer.value_or(Operand());
      return buffer;
    }
    return std::nullopt;
  };
  for (auto [input, access] :
       llvm::zip_equal(op.getInputs(), analysis.inputs)) {
    std::optional<Operand> reused = reuse(input, access);
    inputs.push_back(reused ? *reused : host.bindInput(input, access));
  }

  bool mayOverwrite = llvm::any_of(inputs, std::mem_fn(&Operand::mayAlias));
  for (auto [result, type, access] :
       llvm::zip_equal(results, op.getResultTypes(), analysis.results)) {
    if (!result.base)
      result = host.allocate(access, cast<RankedTensorType>(type));
    result.mayAlias = mayOverwrite;
  }
  isLowPrecision = llvm::all_of(analysis.results, [&](const Access &result) {
    return !analysis.isFullSize(result) ||
           (isa<FloatType>(result.element) && result.getElementBytes() <= 2);
  });
}

SmallVector<Value> BoundOp::getTensors(HostBuilder &host) const {
  SmallVector<Value> tensors;
  for (auto [result, type] :
       llvm::zip_equal(results, analysis.op->getResultTypes()))
    tensors.push_back(host.getTensor(result, type));
  return tensors;
}
