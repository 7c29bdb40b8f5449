//===- Models.cpp - Inlining and decomposition ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Models.h"
#include "Conversion/NormToLinalg/NormToLinalg.h"
#include "NormDialect/Interfaces/ExternalModels.h"
#include "Transforms/Generalize.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::norm;

void norm::loadModelDialects(MLIRContext *context) {
  context->loadDialect<func::FuncDialect, linalg::LinalgDialect,
                       math::MathDialect, scf::SCFDialect>();
}

OwningOpRef<func::FuncOp> norm::outlineGeneralized(Operation *op,
                                                   ValueRange results) {
  IRRewriter rewriter(op->getContext());
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      op->getLoc(), "outlined",
      rewriter.getFunctionType(op->getOperandTypes(), results.getTypes()));
  rewriter.setInsertionPointToStart(function->addEntryBlock());
  IRMapping mapping;
  rewriter.clone(*op, mapping)->setOperands(function->getArguments());
  func::ReturnOp::create(rewriter, op->getLoc(),
                         llvm::map_to_vector(results, [&](Value result) {
                           return mapping.lookup(result);
                         }));
  generalizeAll(rewriter, *function);
  return function;
}

/// The lowering replaces the op that it works on, and fills some regions before
/// they are attached. So it works on a copy, and the builder's listener, which
/// bufferization relies on, sees every op of the outcome once.
SmallVector<Value> norm::decompose(OpBuilder &builder, Operation *op,
                                   ValueRange results) {
  OwningOpRef<func::FuncOp> function = outlineGeneralized(op, results);
  IRRewriter rewriter(op->getContext());
  function->walk([&](GenericOp generic) { lowerToLinalg(rewriter, generic); });

  Block &body = function->front();
  IRMapping mapping;
  mapping.map(body.getArguments(), op->getOperands());
  for (Operation &lowered : body.without_terminator())
    builder.clone(lowered, mapping);
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value result) { return mapping.lookup(result); });
}

namespace {
struct NormInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

template <typename OpTy>
struct DecompositionModel
    : linalg::AggregatedOpInterface::ExternalModel<DecompositionModel<OpTy>,
                                                   OpTy> {
  FailureOr<SmallVector<Value>> decomposeOperation(Operation *op,
                                                   OpBuilder &builder) const {
    if (hasCommunicator(op))
      return failure();
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(op);
    return decompose(builder, op, op->getResults());
  }
};
} // namespace

void norm::registerInlinerExtension(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, NormDialect *dialect) {
    dialect->addInterfaces<NormInliner>();
  });
}

void norm::registerDecompositionInterfaceExternalModels(
    DialectRegistry &registry) {
  attachToNormOps<DecompositionModel>(registry);
}

void norm::registerExternalModels(DialectRegistry &registry) {
  registerInlinerExtension(registry);
  registerDecompositionInterfaceExternalModels(registry);
  registerBufferizableOpInterfaceExternalModels(registry);
  registerTilingInterfaceExternalModels(registry);
}
