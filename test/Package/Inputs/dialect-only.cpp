//===- dialect-only.cpp - Builds one op with the dialect's library alone --===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Dialect/NormOps.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

int main() {
  MLIRContext context;
  context.loadDialect<norm::NormDialect>();
  OpBuilder builder(&context);
  Location loc = builder.getUnknownLoc();
  auto data = RankedTensorType::get({2, 8}, builder.getF32Type());
  auto rows = RankedTensorType::get({2}, builder.getF32Type());

  Block block;
  builder.setInsertionPointToEnd(&block);
  auto op = norm::RMSNormOp::create(
      builder, loc, data, rows, block.addArgument(data, loc), /*scale=*/Value(),
      builder.getDenseI64ArrayAttr(1), builder.getF64FloatAttr(1e-6));
  op.print(llvm::outs());
  return failed(verify(op));
}
