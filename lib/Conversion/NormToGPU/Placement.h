//===- Placement.h - The buffers of tensors in pieces ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PLACEMENT_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PLACEMENT_H

#include "Analysis/Pieces.h"
#include "Conversion/Host/HostBuilder.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::norm {

/// Binds the operands that Pieces.h describes, for the ops of one module. They
/// must come in program order.
class Placement {
public:
  explicit Placement(RewriterBase &rewriter) : rewriter(rewriter) {}

  /// Like `HostBuilder::bindInput`, and through concatenations.
  Operand bindInput(HostBuilder &host, Value input, const Access &access);

  /// Returns nothing if `result` needs a buffer of its own.
  std::optional<Operand> bindResult(HostBuilder &host, OpResult result,
                                    const Access &access);

  /// Takes all uses from the results of `op` that have no buffer of their own,
  /// and the queries of their shapes from the concatenations that it has read.
  void release(HostBuilder &host, GenericOp op);

  /// Erases the concatenations that have been assembled.
  void finish();

private:
  bool isPlaced(OpOperand *use) const;
  Operand bindPiece(HostBuilder &host, OpOperand &piece, const Access &access,
                    SmallVector<SymbolicSize> shape);

  RewriterBase &rewriter;
  /// For each assembled concatenation, the base of its buffer. It is null for
  /// one that is itself a piece.
  DenseMap<Operation *, Value> bases;
  SmallVector<Operation *> assembled;
  /// The concatenations without a buffer that the current op has bound, and the
  /// slices of its results.
  SetVector<Operation *> unbuffered;
  std::vector<std::pair<Value, Operand>> slices;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_PLACEMENT_H
