//===- Reference.h - The reference interpreter ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Interprets a function in extended precision, and carries beside each value a
// bound on how far a correct implementation may be from it. docs/accuracy.md
// states the rule.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_REFERENCE_H
#define NORMDIALECT_LIB_REFERENCE_REFERENCE_H

#include "Reference/Array.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::norm::reference {

/// Returns the results of `function`, or emits an error at the op that the
/// reference does not know, whose operands' shapes disagree, or that reads
/// outside its tensor.
FailureOr<SmallVector<Array>> interpret(FunctionOpInterface function,
                                        ArrayRef<HostTensor> arguments);

/// How a computed tensor compares with the reference's.
struct Comparison {
  bool passed() const { return failures == 0; }

  /// Prints one line, without its end.
  void print(raw_ostream &os) const;

  Shape shape;
  /// The elements outside their bound, and those that have no bound.
  int64_t failures = 0;
  int64_t unconstrained = 0;
  double maxError = 0;

  /// The element that takes the largest share of its bound.
  double worstShare = 0;
  int64_t worstIndex = 0;
  Real worstActual = 0;
  Number worstExpected;
};

/// The two must have the same shape.
Comparison compare(const HostTensor &actual, const Array &expected);

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_REFERENCE_H
