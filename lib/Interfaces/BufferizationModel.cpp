//===- BufferizationModel.cpp - One-Shot Bufferize for the norm ops -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The ops have no form on buffers. The analysis sees one op that reads its
// operands and allocates its results. It then gives way to linalg ops, which
// the driver bufferizes in place, since each writes a tensor of its own.
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Models.h"
#include "NormDialect/Interfaces/ExternalModels.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::norm;

namespace {
template <typename OpTy>
struct BufferizationModel
    : BufferizableOpInterface::ExternalModel<BufferizationModel<OpTy>, OpTy> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }

  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }

  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }

  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &) const {
    if (hasCommunicator(op)) {
      if (options.allowUnknownOps)
        return success();
      return op->emitOpError() << "has a communicator, so it must be lowered "
                                  "by norm-to-linalg before bufferization";
    }
    SmallVector<Value> used;
    for (Value result : op->getResults())
      if (!result.use_empty())
        used.push_back(result);
    if (!used.empty())
      rewriter.replaceAllUsesWith(used, decompose(rewriter, op, used));
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void norm::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  attachToNormOps<BufferizationModel>(registry);
}
