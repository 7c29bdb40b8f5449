//===- Subroutines.h - Pieces of a long body, as functions ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_SUBROUTINES_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_SUBROUTINES_H

#include "Conversion/NormToGPU/Kernel.h"
#include "Support/ControlFlow.h"

#include <map>

namespace mlir::norm {

/// A kernel repeats its op's body for each element that a thread holds, and the
/// time that ptxas takes grows with the square of a kernel's length. So pieces
/// of a long body become functions of one element, which those copies call.
class Subroutines {
public:
  explicit Subroutines(Block &body);

  /// Returns true if the body is long, and a function can take `op` from it.
  bool canTake(Operation *op) const;

  /// Returns true if `piece` is as long as a function should be.
  static bool isFull(ArrayRef<Operation *> piece);

  /// Computes `piece`, whose ops are in order, from the values that `lookup`
  /// gives. Returns those of its results that other ops use.
  SmallVector<std::pair<Value, Expr>> call(Kernel &kernel,
                                           ArrayRef<Operation *> piece,
                                           function_ref<Expr(Value)> lookup);

private:
  bool isLong;
  std::map<std::vector<Operation *>, Operation *> functions;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_SUBROUTINES_H
