//===- ReductionAnalysis.h - A norm.generic as the GPU schedules see it ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_REDUCTIONANALYSIS_H
#define NORMDIALECT_LIB_ANALYSIS_REDUCTIONANALYSIS_H

#include "Analysis/Layout.h"
#include "Analysis/Rounds.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Error.h"

namespace mlir::norm {

/// The domain as independent rows. A vector runs along a row.
struct RowAxes {
  Dims groups;
  Dims row;
};

/// The domain as a batch of matrices whose columns are contiguous in memory. A
/// vector runs across channels, and a thread walks down the pixels.
struct ColumnAxes {
  Dims batch;
  Dims pixels;
  Dims channels;
  /// How many adjacent channels share their statistics.
  int64_t groupWidth = 1;
};

/// The sums along one set of dimensions that no element depends on, and that
/// are not the op's statistics: the gradients of parameters, for example.
struct ParamReduction {
  DimSet reduced;
  SmallVector<SumOp> sums;
  /// The results that are computed from them.
  SmallVector<unsigned> results;
};

/// The operands, statistics and axes of a `norm.generic` without a product.
class ReductionAnalysis {
public:
  /// Analyses `op`, or returns why no schedule can take it whole.
  static llvm::Expected<ReductionAnalysis> match(GenericOp op);
  /// Likewise, and reports the reason at the op's location.
  static FailureOr<ReductionAnalysis> analyse(GenericOp op);

  /// Returns the number of points along `dims`.
  SymbolicSize getExtent(ArrayRef<int64_t> dims) const;

  /// Likewise, in the whole domain and in one group.
  SymbolicSize getNumPoints() const;
  SymbolicSize getGroupSize() const { return getExtent(toDims(reduced)); }

  /// Returns a bound on the points along `dims`, or 0 if there is none.
  int64_t getMaxExtent(ArrayRef<int64_t> dims) const;
  /// Likewise in the whole domain, or infinity.
  double getMaxPoints() const;

  /// Returns the dimensions whose extent decides among `#norm.cases`.
  Dims getCaseDims() const;

  /// Returns the op as a case sees it, where that extent is from 1 to `limit`.
  ReductionAnalysis upTo(int64_t limit) const;

  /// Returns the innermost dimensions of a row that every operand walks evenly,
  /// as far as they can count as one.
  Dims getRunDims() const;

  /// Returns the op as it is where the extent of `getRunDims` is a multiple of
  /// `multiple`, a power of two. The symbol without a value then stands for
  /// that extent, divided by its new factor. Returns nothing if it is static.
  std::optional<ReductionAnalysis> inMultiplesOf(int64_t multiple) const;

  /// Returns the op with its parameter gradients as its only statistics, and
  /// the op without those; or nothing if they cannot be set apart.
  std::optional<std::pair<ReductionAnalysis, ReductionAnalysis>>
  getPasses() const;

  /// Returns the outer dimensions of the groups that a parameter gradient
  /// keeps, if it sums along the others and nothing else.
  Dims getSampleDims() const;

  /// Returns true if the op is batch-invariant, and `sums` are results of each
  /// sample rather than of the batch. They then need an order of their own.
  bool needsOwnOrder(const ParamReduction &sums) const;

  /// Returns the operand that decides the order in which threads walk the
  /// domain: a full-size result if there is one.
  const Access &getLead() const { return lead; }

  /// Returns true if `access` has an element for every point of the domain.
  bool isFullSize(const Access &access) const;

  /// Returns the full-size inputs and results.
  SmallVector<const Access *> getFullSizeOperands() const;

  /// Returns the size of the narrowest full-size operand's elements.
  int64_t getNarrowestBytes() const;

  /// Returns what the full-size inputs and gathers have at each point, in
  /// bytes.
  int64_t getInputBytes() const;

  /// Returns the operands of the statistics of `round`.
  SmallVector<Value> getTerms(size_t round = 0) const;

  /// Returns what is computed at each point once the statistics are known: the
  /// elements of the full-size results, and the terms of the parameter
  /// gradients.
  SmallVector<Value> getOutputs() const;

  /// Returns those, and the terms of the rounds after `round`.
  SmallVector<Value> getValuesAfter(size_t round) const;
  /// Returns true if the first round does not read the input of that number.
  bool isLateInput(unsigned index) const;

  /// Returns true if a full-size input is late, like a residual after a norm.
  bool hasLateData() const;

  /// Returns true if the full-size results can be written while the statistics
  /// are still being taken, since they do not depend on them.
  bool isSinglePass() const;

  /// Returns about how many registers a thread needs for what belongs to its
  /// `vectorWidth` channels: their parameters, statistics and parameter
  /// gradients.
  int64_t getChannelRegisters(int64_t vectorWidth) const;

  /// Returns the values to hold at each point while `round` is merged, so
  /// that what follows need not read again what the statistics have read.
  /// They take the fewest bytes, and then leave the least to compute twice.
  SmallVector<Value> getLiveValues(size_t round = 0) const;
  int64_t getLiveBytes() const;

  RowAxes getRowAxes() const;

  /// Returns true if an input that is not full-size varies along `dims`.
  bool hasParameterAlong(ArrayRef<int64_t> dims) const;

  /// Returns true if the op is elementwise, and its parameters change after
  /// every few vectors, within one. Its columns then run across those planes.
  bool hasShortPlanes() const;

  /// Returns nothing if the groups have a dynamic number of channels, or none.
  std::optional<ColumnAxes> getColumnAxes() const;

  /// Returns true if one pass cannot take all the statistics, or some are over
  /// parts.
  bool hasSeveralRounds() const { return rounds.size() > 1 || !parts.empty(); }
  /// Returns true for a result of one of `statistics`, or of a final sum.
  bool isMergedValue(Value value) const;
  /// Returns true if one of `values` needs the other threads of a part.
  bool dependOnParts(ValueRange values) const;
  /// Returns the type that the first round is computed in.
  Type getStatisticType() const { return statistics.front().getType(); }

  /// Returns true if a statistic has a mean. Partial results then have counts.
  bool hasMoments() const;

  /// Returns the number of values in a partial result of all the statistics.
  int64_t getNumPartialValues() const { return countValues(statistics); }

  GenericOp op;
  /// Whether the order of its sums must follow from one sample alone.
  bool isBatchInvariant;
  Variation variation;
  /// A dimension of `tableDims` counts as 1 here, since no thread lies along
  /// it.
  SmallVector<SymbolicSize> extents;
  DimSet tableDims;
  std::vector<Access> inputs, results;

  /// The results that have an element per point or per part, and one per group.
  SmallVector<unsigned> elementResults, groupResults;

  /// Those that reduce `reduced` and are not final: all of them, and the same
  /// by round.
  Statistics statistics;
  SmallVector<Statistics, 1> rounds;
  /// The statistics over parts of a row, and the `norm.take`s within those.
  /// Each has the number of elements in its part.
  llvm::SmallMapVector<Operation *, int64_t, 2> parts;
  DimSet reduced;

  SmallVector<ParamReduction, 1> paramReductions;

  /// The `norm.window_sum` ops, which all run along `windowDims`.
  SmallVector<WindowSumOp> windows;
  Dims windowDims;

private:
  explicit ReductionAnalysis(GenericOp op);

  llvm::Error findWindows();
  llvm::Error findRounds();
  llvm::Error findTakes();
  llvm::Error addParts(const Round &round);
  llvm::Error findParamReductions(const Rounds &layers);
  llvm::Error classifyResults();
  llvm::Error checkElements();
  SetVector<Value> findOwnSources(ValueRange roots) const;
  DimSet getDimSet(ArrayRef<int64_t> dims) const;
  Dims withoutUnitDims(ArrayRef<int64_t> dims) const;
  Dims getReducedInOrder() const;
  size_t getNumEvenDims(ArrayRef<int64_t> dims) const;
  SmallVector<SymbolicSize *> getSizesOutside(ArrayRef<int64_t> dims);

  Access lead;
  /// The dimensions of other extents than 1, in the lead's order.
  Dims order;
  /// A bound on the points along `getCaseDims`, which is then positive; or 0.
  int64_t caseLimit = 0;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_REDUCTIONANALYSIS_H
