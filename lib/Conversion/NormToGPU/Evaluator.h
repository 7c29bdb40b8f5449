//===- Evaluator.h - Inlines an op's scalar body on vectors ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EVALUATOR_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EVALUATOR_H

#include "Conversion/NormToGPU/BoundOp.h"
#include "Conversion/NormToGPU/Coordinates.h"
#include "Support/ControlFlow.h"

#include <map>

namespace mlir::norm {

/// Computes the values of the body at some coordinates, each when it is first
/// asked for. A value that is the same in all elements stays a scalar. The
/// whole warp must ask for one that looks across a part of the row.
class Evaluator {
public:
  /// What `outer` has computed holds at these coordinates too.
  Evaluator(Kernel &kernel, const BoundOp &op, Coordinates coords,
            const Evaluator *outer = nullptr)
      : kernel(kernel), op(op), coords(std::move(coords)), outer(outer) {}

  const Coordinates &getCoordinates() const { return coords; }

  Expr evaluate(Value value);
  void bind(Value value, Expr expr) { values[value] = expr; }

  /// Computes and writes the op's results at `indices`. Here and below, `evict`
  /// has the cache give up first what is accessed of full-size operands.
  void storeResults(ArrayRef<unsigned> indices, bool evict = false);

  /// Computes what `roots` need that varies along none of `dims`.
  void hoist(ValueRange roots, const DimSet &dims);

  /// Loads the inputs that `roots` need, other than through merged statistics,
  /// and that vary along none of `dims`.
  void loadInputs(ValueRange roots, const DimSet &dims, bool evict = false);

  /// Keeps the loads so far from being moved down to their uses.
  void pinInputs();

  /// Forgets all that it has computed but `live`, so that only those and the
  /// inputs take registers from here on.
  void keepOnly(ArrayRef<Value> live);

  /// Returns the evaluator of the vector that lies `steps` vectors further
  /// along the window's axis. Those of one line share their work.
  Evaluator &getNeighbour(int64_t steps);

private:
  Expr lookup(Value value) const;
  void evaluateOp(Operation *scalar);
  void evaluateInPieces(Value value);
  Exprs evaluateByElement(Operation *scalar, IRMapping &operands);
  /// Returns `condition` where the vector, or one element, is in the domain.
  Expr whereInside(Expr condition, std::optional<int64_t> elem) const;
  void guardDivisions(Operation *clone, std::optional<int64_t> elem);

  // Defined in Statistics.cpp.
  void reducePart(const Statistic &statistic);

  // Defined in Takes.cpp.
  Expr gather(TakeOp take);
  Expr takeInWarp(TakeOp take);

  // Defined in Windows.cpp.
  Expr evaluateWindow(WindowSumOp window);
  Expr sumWindowInLoop(WindowSumOp window);
  Expr getWindowTerm(WindowSumOp window, int64_t distance);
  size_t getWindowCoordinate() const;
  bool hasWindowAlongVector() const;

  Kernel &kernel;
  const BoundOp &op;
  Coordinates coords;
  const Evaluator *outer;
  llvm::MapVector<Value, Expr> values;

  /// The evaluator that owns this one as a neighbour, `place` steps from it.
  Evaluator *origin = nullptr;
  int64_t place = 0;
  std::map<int64_t, std::unique_ptr<Evaluator>> neighbours;
};

/// Makes a thread's `vectors` leave out the op's `RarePath`. Returns whether
/// any of their points needs it.
Expr skipRarePath(Kernel &kernel, const BoundOp &op,
                  ArrayRef<Evaluator *> vectors);

/// Writes the results of `vectors` again, point by point and with the whole
/// body. It reads the inputs again too, so it keeps no register of theirs
/// alive.
void rewriteWithRarePath(Kernel &kernel, const BoundOp &op,
                         ArrayRef<Evaluator *> vectors);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EVALUATOR_H
