//===- ReductionAnalysis.cpp - A norm.generic as the GPU schedules see it -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ReductionAnalysis.h"
#include "Dialect/Norm/Precision.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::norm;

using llvm::createStringError;

ReductionAnalysis::ReductionAnalysis(GenericOp op)
    : op(op),
      isBatchInvariant(norm::isBatchInvariant(op) && !op.getAllReduce()),
      variation(op),
      extents(llvm::map_to_vector(op.getExtents(), SymbolicSize::of)),
      tableDims(getTableDims(op)), reduced(op.getNumDims()) {
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    inputs.push_back(
        Access::ofInput(input, getInputIndexing(op, index), extents));
  for (int64_t dim : tableDims.set_bits())
    extents[dim] = 1;
  // No kernel reads a communicator. As an operand it counts as its address.
  for (Access &input : inputs)
    if (isa<CommType>(input.element))
      input.element = IntegerType::get(op.getContext(), 64);
  for (auto [index, result] : llvm::enumerate(op.getResults()))
    results.push_back(Access::dense(getElementTypeOrSelf(result),
                                    getResultIndexing(op, index), extents));

  for (auto [index, result] : llvm::enumerate(results))
    if (isFullSize(result))
      elementResults.push_back(index);

  SmallVector<const Access *> fullSize = getFullSizeOperands();
  lead = fullSize.empty()
             ? Access::dense(Float32Type::get(op.getContext()),
                             getOtherDims({}, op.getNumDims()), extents)
             : *fullSize.front();
  order = withoutUnitDims(lead.indexing);
}

Dims ReductionAnalysis::withoutUnitDims(ArrayRef<int64_t> dims) const {
  return norm::withoutUnitDims(extents, dims);
}

DimSet ReductionAnalysis::getDimSet(ArrayRef<int64_t> dims) const {
  return toDimSet(withoutUnitDims(dims), extents.size());
}

bool ReductionAnalysis::isMergedValue(Value value) const {
  return isReduced(value) && !parts.contains(value.getDefiningOp());
}

/// Returns `roots` and what a thread computes them from.
SetVector<Value> ReductionAnalysis::findOwnSources(ValueRange roots) const {
  return findSources(roots, [&](Value value) { return !isMergedValue(value); });
}

llvm::Error ReductionAnalysis::findWindows() {
  if (!op.getOps<DotOp>().empty())
    return createStringError("its product has not been split off");
  for (WindowSumOp window : op.getOps<WindowSumOp>()) {
    Dims dims = withoutUnitDims(window.getDims());
    if (!windows.empty() && dims != windowDims)
      return createStringError("its windows run along different axes");
    windows.push_back(window);
    windowDims = dims;
  }
  return llvm::Error::success();
}

Dims ReductionAnalysis::getReducedInOrder() const {
  return llvm::filter_to_vector(order,
                                [&](int64_t dim) { return reduced[dim]; });
}

llvm::Error ReductionAnalysis::findTakes() {
  Dims row = getReducedInOrder();
  for (TakeOp take :
       llvm::make_filter_range(op.getOps<TakeOp>(), std::not_fn(isGather))) {
    Dims dims = withoutUnitDims(take.getDims());
    ArrayRef<int64_t> span = getSpan(dims, row);
    int64_t size = getExtent(span).getStatic().value_or(0);
    int64_t position = getConstantIntValue(take.getPosition()).value_or(-1);
    if (dims == row || !makesParts(span, size, row) || position < 0 ||
        position >= getExtent(dims).getFactor() ||
        !isa<FloatType>(take.getType()) ||
        getElementBytes(take.getType()) < 2 ||
        variation[take.getValue()].anyCommon(tableDims) ||
        getDimSet(order).test(variation[take.getValue()]))
      return createStringError("it takes a value from beyond a warp");
    parts[take] = size;
  }
  return llvm::Error::success();
}

llvm::Error ReductionAnalysis::addParts(const Round &round) {
  Dims dims = withoutUnitDims(toDims(round.dims));
  int64_t size = getExtent(dims).getStatic().value_or(0);
  for (const Statistic &statistic : round.statistics) {
    if (!makesParts(dims, size, getReducedInOrder()) ||
        getDimSet(order).test(variation[statistic.getTerm()]))
      return createStringError("its statistics run along different axes");
    parts[statistic.op] = size;
  }
  return llvm::Error::success();
}

bool ReductionAnalysis::dependOnParts(ValueRange values) const {
  return !parts.empty() &&
         llvm::any_of(findOwnSources(values), [&](Value source) {
           return parts.contains(source.getDefiningOp());
         });
}

llvm::Error ReductionAnalysis::findRounds() {
  Rounds layers(op);
  if (layers.getAll().empty())
    return findTakes();
  if (!windows.empty())
    return createStringError("it has both a window and statistics");
  reduced = getDimSet(toDims(layers.getMain().dims));
  if (llvm::Error error = findTakes())
    return error;
  for (const Round &round : layers.getAll()) {
    if (layers.isFinal(round.statistics.front().op))
      continue;
    if (getDimSet(toDims(round.dims)) != reduced) {
      if (llvm::Error error = addParts(round))
        return error;
      continue;
    }
    rounds.push_back(round.statistics);
    statistics.append(round.statistics);
    // A thread whose squares overflow starts again without its neighbours.
    if (llvm::any_of(round.statistics, std::mem_fn(&Statistic::mayOverflow)) &&
        dependOnParts(getTerms(rounds.size() - 1)))
      return createStringError("the squares of a row depend on its parts");
  }
  return findParamReductions(layers);
}

llvm::Error ReductionAnalysis::findParamReductions(const Rounds &layers) {
  auto isFinal = [&](Operation *each) { return layers.isFinal(each); };
  for (SumOp sum : llvm::make_filter_range(op.getOps<SumOp>(), isFinal)) {
    if (llvm::any_of(findReductionsBehind(sum.getValue()), isFinal))
      return createStringError("one final sum depends on another");
    DimSet dims = getDimSet(toDims(layers.of(sum).dims));
    auto *set =
        llvm::find_if(paramReductions, [&](const ParamReduction &other) {
          return other.reduced == dims;
        });
    if (set == paramReductions.end())
      set = &paramReductions.emplace_back(ParamReduction{dims, {}, {}});
    set->sums.push_back(sum);
  }
  return llvm::Error::success();
}

llvm::Error ReductionAnalysis::classifyResults() {
  // Returns true if `kept` are all the dimensions but `others`.
  auto lacksOnly = [&](ArrayRef<int64_t> kept, const DimSet &others) {
    return getDimSet(kept) == getDimSet(order).reset(others);
  };
  for (auto [index, result] : llvm::enumerate(results)) {
    if (isFullSize(result))
      continue;
    SetVector<Operation *> used =
        findReductionsBehind(op.getYieldedValues()[index]);
    auto countUsed = [&](const ParamReduction &set) -> size_t {
      return llvm::count_if(set.sums,
                            [&](SumOp sum) { return used.contains(sum); });
    };
    auto isPerPart = [&, &kept = result.indexing](Operation *statistic) {
      return isStatistic(statistic) &&
             lacksOnly(kept,
                       getDimSet(cast<DomainOpInterface>(statistic).getDims()));
    };
    auto *set = llvm::find_if(paramReductions, countUsed);
    bool isParamGradient = set != paramReductions.end();
    if (isParamGradient && countUsed(*set) != used.size())
      return createStringError(
          "a result joins a final sum with other statistics");
    if (lacksOnly(result.indexing, isParamGradient ? set->reduced : reduced))
      (isParamGradient ? set->results : groupResults).push_back(index);
    else if (!isParamGradient &&
             llvm::any_of(llvm::make_first_range(parts), isPerPart))
      elementResults.push_back(index);
    else
      return createStringError(
          "result " + Twine(index) +
          " has neither an element per point nor one per group");
  }
  llvm::erase_if(paramReductions,
                 [](const ParamReduction &set) { return set.results.empty(); });

  AllReduceOp collective = op.getAllReduce();
  if (collective && (!lacksOnly(collective.getDims(), reduced) ||
                     getDimSet(collective.getReducedDims()) != reduced ||
                     !paramReductions.empty() || hasSeveralRounds()))
    return createStringError("its collective is not over its only round");
  return llvm::Error::success();
}

llvm::Error ReductionAnalysis::checkElements() {
  for (const Access &access : llvm::concat<const Access>(inputs, results))
    if (!isSupportedElement(access.element))
      return createStringError(
          llvm::formatv("it has elements of type '{0}'", access.element));
  return llvm::Error::success();
}

llvm::Expected<ReductionAnalysis> ReductionAnalysis::match(GenericOp op) {
  using Self = ReductionAnalysis;
  Self analysis(op);
  for (auto step : {&Self::checkElements, &Self::findWindows, &Self::findRounds,
                    &Self::classifyResults})
    if (llvm::Error error = (analysis.*step)())
      return error;
  return analysis;
}

FailureOr<ReductionAnalysis> ReductionAnalysis::analyse(GenericOp op) {
  llvm::Expected<ReductionAnalysis> analysis = match(op);
  if (!analysis)
    return emitError(op.getLoc(), "no GPU schedule takes this op: ")
           << toString(analysis.takeError());
  return std::move(*analysis);
}

SymbolicSize ReductionAnalysis::getExtent(ArrayRef<int64_t> dims) const {
  return norm::getExtent(extents, dims);
}

SymbolicSize ReductionAnalysis::getNumPoints() const {
  return getExtent(getOtherDims({}, extents.size()));
}

int64_t ReductionAnalysis::getMaxExtent(ArrayRef<int64_t> dims) const {
  SymbolicSize extent = getExtent(dims);
  if (extent.isStatic())
    return extent.getFactor();
  if (caseLimit == 0 ||
      !llvm::all_of(dims, [&](int64_t dim) { return reduced[dim]; }))
    return 0;
  // The other extents of the group are at least their factors.
  DimSet others = reduced;
  others.reset(toDimSet(dims, extents.size()));
  return caseLimit / getExtent(toDims(others)).getFactor();
}

double ReductionAnalysis::getMaxPoints() const {
  Dims dims = caseLimit > 0 ? getCaseDims() : Dims();
  SymbolicSize rest = getExtent(getOtherDims(dims, extents.size()));
  if (!rest.isStatic())
    return std::numeric_limits<double>::infinity();
  return static_cast<double>(rest.getFactor()) *
         static_cast<double>(std::max<int64_t>(caseLimit, 1));
}

Dims ReductionAnalysis::getCaseDims() const {
  RowAxes axes = getRowAxes();
  return getExtent(axes.row).isStatic() ? axes.groups : axes.row;
}

ReductionAnalysis ReductionAnalysis::upTo(int64_t limit) const {
  ReductionAnalysis bounded = *this;
  bounded.caseLimit = limit;
  return bounded;
}

std::optional<std::pair<ReductionAnalysis, ReductionAnalysis>>
ReductionAnalysis::getPasses() const {
  if (paramReductions.size() != 1 || elementResults.empty() ||
      needsOwnOrder(paramReductions.front()))
    return std::nullopt;
  const ParamReduction &set = paramReductions.front();
  ReductionAnalysis rest = *this;
  rest.paramReductions.clear();
  ReductionAnalysis sums = rest;
  sums.statistics.clear();
  for (SumOp sum : set.sums) {
    if (!findReductionsBehind(sum.getValue()).empty() ||
        dependOnParts(sum.getValue()) ||
        sum.getType() != SumOp(set.sums.front()).getType())
      return std::nullopt;
    sums.statistics.push_back(sum.getOperation());
  }
  sums.rounds = {sums.statistics};
  sums.parts.clear();
  sums.reduced = set.reduced;
  sums.elementResults.clear();
  sums.groupResults = set.results;
  sums.caseLimit = 0;
  sums.isBatchInvariant = false;
  return std::pair(sums, rest);
}

bool ReductionAnalysis::isFullSize(const Access &access) const {
  return withoutUnitDims(getOtherDims(access.indexing, extents.size()))
             .empty() &&
         !tableDims.anyCommon(toDimSet(access.indexing, extents.size()));
}

SmallVector<const Access *> ReductionAnalysis::getFullSizeOperands() const {
  SmallVector<const Access *> operands;
  for (const Access &access : llvm::concat<const Access>(results, inputs))
    if (isFullSize(access))
      operands.push_back(&access);
  return operands;
}

int64_t ReductionAnalysis::getNarrowestBytes() const {
  int64_t narrowest = lead.getElementBytes();
  for (const Access *access : getFullSizeOperands())
    narrowest = std::min(narrowest, access->getElementBytes());
  return narrowest;
}

int64_t ReductionAnalysis::getInputBytes() const {
  int64_t bytes = 0;
  for (const Access &input : inputs)
    if (isFullSize(input))
      bytes += input.getElementBytes();
  for (TakeOp take : GenericOp(op).getOps<TakeOp>())
    if (!parts.contains(take) && !getDimSet(order).test(variation[take]))
      bytes += getElementBytes(take.getType());
  return bytes;
}

SmallVector<Value> ReductionAnalysis::getTerms(size_t round) const {
  if (rounds.empty())
    return {};
  return llvm::map_to_vector(rounds[round], std::mem_fn(&Statistic::getTerm));
}

SmallVector<Value> ReductionAnalysis::getOutputs() const {
  OperandRange yielded = GenericOp(op).getYieldedValues();
  auto outputs = llvm::map_to_vector(
      elementResults, [&](unsigned index) -> Value { return yielded[index]; });
  for (const ParamReduction &set : paramReductions)
    for (SumOp sum : set.sums)
      outputs.push_back(sum.getValue());
  return outputs;
}

SmallVector<Value> ReductionAnalysis::getValuesAfter(size_t round) const {
  SmallVector<Value> values;
  while (++round < rounds.size())
    values.append(getTerms(round));
  values.append(getOutputs());
  return values;
}

bool ReductionAnalysis::isLateInput(unsigned index) const {
  return !findOwnSources(getTerms())
              .contains(GenericOp(op).getBody()->getArgument(index));
}

bool ReductionAnalysis::hasLateData() const {
  return llvm::any_of(llvm::seq(inputs.size()), [&](unsigned index) {
    return isFullSize(inputs[index]) && isLateInput(index);
  });
}

bool ReductionAnalysis::isSinglePass() const {
  // A statistic that overflows reads again what the results may overwrite.
  return !elementResults.empty() && paramReductions.empty() &&
         !hasSeveralRounds() &&
         llvm::none_of(statistics, std::mem_fn(&Statistic::mayOverflow)) &&
         !GenericOp(op).getAllReduce() &&
         findReductionsBehind(getOutputs()).empty();
}

int64_t ReductionAnalysis::getChannelRegisters(int64_t vectorWidth) const {
  auto isParameter = [&](Value value) {
    auto input = dyn_cast<BlockArgument>(value);
    return input && !isFullSize(inputs[input.getArgNumber()]);
  };
  int64_t values = getNumPartialValues() +
                   llvm::count_if(findOwnSources(getOutputs()), isParameter);
  for (const ParamReduction &set : paramReductions)
    values += set.sums.size();
  // Each has a second: what is derived from it, or its rounding error.
  return 2 * values * vectorWidth * getStatisticType().getIntOrFloatBitWidth() /
         32;
}

static int64_t getBytes(ArrayRef<Value> floats) {
  int64_t bytes = 0;
  for (Value value : floats)
    bytes += value.getType().getIntOrFloatBitWidth() / 8;
  return bytes;
}

SmallVector<Value> ReductionAnalysis::getLiveValues(size_t round) const {
  SetVector<Value> known;
  for (size_t earlier : llvm::seq(round + 1))
    known.insert_range(findOwnSources(getTerms(earlier)));
  DimSet all = toDimSet(order, extents.size());

  // Cuts the body at the last known values of at most `bits` bits, or inputs.
  auto cutAt = [&](unsigned bits) {
    auto isLive = [&](Value value) {
      auto type = dyn_cast<FloatType>(value.getType());
      return type && type.getWidth() >= 16 && known.contains(value) &&
             !all.test(variation[value]) &&
             (type.getWidth() <= bits || isa<BlockArgument>(value));
    };
    auto isLeaf = [&](Value value) {
      return isMergedValue(value) || isLive(value);
    };
    return llvm::filter_to_vector(
        findSources(getValuesAfter(round), std::not_fn(isLeaf)), isLive);
  };
  SmallVector<Value> best = cutAt(64);
  for (unsigned bits : {32, 16, 0})
    if (auto other = cutAt(bits); getBytes(other) < getBytes(best))
      best = other;
  return best;
}

int64_t ReductionAnalysis::getLiveBytes() const {
  return getBytes(getLiveValues());
}

bool ReductionAnalysis::hasMoments() const {
  return llvm::any_of(statistics, std::mem_fn(&Statistic::hasMean));
}
