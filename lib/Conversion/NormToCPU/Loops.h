//===- Loops.h - Emits the loop nests of a norm.generic -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOCPU_LOOPS_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOCPU_LOOPS_H

#include "Conversion/NormToCPU/Point.h"

namespace mlir::norm::cpu {

/// An axis cut into pieces of `length`. The last piece takes in a remainder of
/// up to `slack` elements, so that it holds a vector if the axis does.
struct Pieces {
  Expr count(Expr extent) const;
  /// Returns the first position of piece `index`, and its end.
  std::pair<Expr, Expr> getRange(Expr extent, Expr index) const;

  int64_t length;
  int64_t slack = 0;
};

/// A vector that would cross the end of its range is moved back, and overlaps
/// the one before. So every vector is full, and needs no masked access.
struct VectorStep {
  /// `position` is where the vector would start, in a range up to `end`.
  VectorStep(const LoopNest &nest, Expr position, Expr end,
             int64_t vectorWidth);

  /// Returns which elements the step before has not had, or null for all.
  Expr areNew() const;

  Expr start;
  /// How far it was moved back; null if no vector of the loop nest is.
  Expr overlap;
  int64_t vectorWidth;
};

/// Emits each loop nest once what it reads is there.
class LoopEmitter {
public:
  LoopEmitter(Body &body, TaskTable &tasks)
      : body(body), host(body.host), launcher(host, tasks) {}

  /// Computes the op into `results`.
  void emit(ArrayRef<Operand> results);

private:
  /// Gets the point, the index of each kind of piece, and the elements to use.
  using ItemBody = function_ref<void(Point &, ArrayRef<Expr>, int64_t)>;

  Dims withoutWindows(ArrayRef<int64_t> dims) const;
  SetVector<Operation *> findPending(ValueRange roots) const;
  SmallVector<Operation *> findSiblings(Operation *first) const;
  void require(ValueRange roots);
  void emitTerms(WindowSumOp window);
  void emitAllReduce(AllReduceOp op);
  void emitTables(LoopNest &nest);
  void emitStores(ValueRange values, ArrayRef<Operand> targets,
                  bool mayTabulate = true);
  void emitMap(const LoopNest &nest, const SymbolicSize &workPerPoint,
               function_ref<void(Point &)> compute);
  void emitItems(const LoopNest &nest, ArrayRef<int64_t> dims,
                 ArrayRef<Expr> pieces, const SymbolicSize &work,
                 ItemBody compute);
  void launchGroups();

  // Defined in Reductions.cpp.
  struct Reduction;
  void emitStatistics(ArrayRef<Operation *> statistics);
  void emitPartials(Reduction &reduction);
  void emitMerge(Reduction &reduction);

  Body &body;
  HostBuilder &host;
  Launcher launcher;
};

/// Computes the plain product `dot`, whose operands are addressable.
void emitMatmul(Body &body, TaskTable &tasks, DotOp dot, const Operand &result);

} // namespace mlir::norm::cpu

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOCPU_LOOPS_H
