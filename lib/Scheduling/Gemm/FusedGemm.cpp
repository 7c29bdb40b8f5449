//===- FusedGemm.cpp - A matmul and the norm of its rows ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Gemm/FusedGemm.h"
#include "Target/GPULimits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;

/// The elements in 16 bytes, which is TMA's unit.
static constexpr int64_t kUnitElements = kVectorBytes / 2;

std::optional<SymbolicSize> norm::getRowStride(const Access &access,
                                               ArrayRef<int64_t> rows,
                                               ArrayRef<int64_t> columns) {
  SmallVector<Run> down = access.getRuns(rows);
  SmallVector<Run> across = access.getRuns(columns);
  if (!isHalf(access.element) || access.alignment < kVectorBytes ||
      down.size() > 1 || across.size() != 1 || across[0].stride != 1 ||
      access.getAlignmentAcross(columns, kUnitElements) != kUnitElements)
    return std::nullopt;
  int64_t width = across[0].extent.getFactor();
  SymbolicSize stride = down.empty() ? SymbolicSize(width) : down[0].stride;
  // Broadcast and declared strides may make the rows overlap.
  if (stride.getFactor() < (stride.isStatic() ? width : 1))
    return std::nullopt;
  return stride;
}

static DotOp getProducer(Value input) {
  auto producer = input.getDefiningOp<GenericOp>();
  return producer ? getPlainMatmul(producer) : DotOp();
}

GenericOp FusedGemm::findMatmul(GenericOp op) {
  for (Value input : op.getInputs())
    if (DotOp dot = getProducer(input))
      return dot.getParentOp();
  return {};
}

Value FusedGemm::getElement() const {
  return analysis.op->getRegion(0).getArgument(input);
}

Value FusedGemm::getYielded(unsigned result) const {
  return GenericOp(analysis.op).getYieldedValues()[result];
}

SetVector<Value> FusedGemm::getColumnValues() const {
  return {llvm::from_range,
          llvm::concat<const Value>(early.columnValues, late.columnValues)};
}

static bool isOverwritten(const Access &access) {
  return access.root &&
         getArgumentAttr(access.root, NormDialect::kInplaceAttrName);
}

//===----------------------------------------------------------------------===//
// The matmul
//===----------------------------------------------------------------------===//

static llvm::Error findExtents(FusedGemm &fused) {
  const MatmulForm &form = fused.form;
  if (getExtent(form.extents, form.batch) != 1)
    return createStringError("it is a batch of products");
  std::optional<int64_t> n = getExtent(form.extents, form.n).getStatic();
  std::optional<int64_t> k = getExtent(form.extents, form.k).getStatic();
  if (!n || !k)
    return createStringError("its weight has a dynamic shape");
  if (getExtent(form.extents, form.m) == 0 || *n == 0 || *k == 0)
    return createStringError("it is empty");
  if (*n % kUnitElements != 0 || *k % kUnitElements != 0)
    return createStringError("K and N are not both multiples of 8");
  fused.n = *n;
  fused.k = *k;
  return llvm::Error::success();
}

static llvm::Error checkFactors(FusedGemm &fused) {
  const MatmulForm &form = fused.form;
  auto &[lhs, rhs] = form.operands;
  if (isOverwritten(lhs) || isOverwritten(rhs))
    return createStringError("a result overwrites one of its factors");
  if (!getRowStride(lhs, form.m, form.k))
    return createStringError(
        "the rows of its left factor are not contiguous and 16-byte aligned");
  fused.isWeightAlongK = getRowStride(rhs, form.n, form.k).has_value();
  if (!fused.isWeightAlongK && !getRowStride(rhs, form.k, form.n))
    return createStringError(
        "the rows of its weight are not contiguous and 16-byte aligned");
  return llvm::Error::success();
}

static llvm::Error findAxes(FusedGemm &fused) {
  const ReductionAnalysis &analysis = fused.analysis;
  const Access &matmul = analysis.inputs[fused.input];
  size_t firstColumn = matmul.indexing.size() - fused.form.n.size();
  for (auto [axis, dim] : llvm::enumerate(matmul.indexing))
    if (dim != kUnitAxis && analysis.extents[dim] != 1)
      (axis < firstColumn ? fused.rowDims : fused.columnDims).push_back(dim);
  fused.m = analysis.getExtent(fused.rowDims);

  if (analysis.statistics.empty() || !analysis.isFullSize(matmul) ||
      analysis.reduced != toDimSet(fused.columnDims, analysis.extents.size()))
    return createStringError("the statistics are not those of its rows");
  if (!analysis.paramReductions.empty())
    return createStringError("the norm also sums along other axes");
  if (analysis.hasSeveralRounds() ||
      llvm::any_of(analysis.statistics, std::mem_fn(&Statistic::isExtremum)))
    return createStringError("the statistics are not one round of sums");
  if (!analysis.getStatisticType().isF32())
    return createStringError("the statistics are not in f32");
  if (!isMemoryEffectFree(analysis.op))
    return createStringError("the statistics span several GPUs");
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// The passes
//===----------------------------------------------------------------------===//

/// Returns the values of the body that are, or depend on, an `isSource`.
static DenseSet<Value> findDependents(GenericOp op,
                                      function_ref<bool(Value)> isSource) {
  DenseSet<Value> found(
      llvm::from_range,
      llvm::make_filter_range(ValueRange(op.getBody()->getArguments()),
                              isSource));
  for (Operation &nested : op.getBody()->without_terminator())
    if (llvm::any_of(nested.getResults(), isSource) ||
        llvm::any_of(getBodyOperands(&nested),
                     [&](Value operand) { return found.contains(operand); }))
      found.insert_range(nested.getResults());
  return found;
}

namespace {
/// Shares out the body's work on elements between the two passes.
class PassPlanner {
public:
  explicit PassPlanner(FusedGemm &fused);
  void plan();

private:
  bool isStaged(const Access &access) const {
    return getRowStride(access, fused.rowDims, fused.columnDims).has_value();
  }
  void addResults();
  /// Returns the values that `epilogue` computes, and those that it takes from
  /// `known`.
  SetVector<Value> trace(FusedGemm::EpiloguePass &epilogue,
                         const SetVector<Value> &known);

  FusedGemm &fused;
  const ReductionAnalysis &analysis;
  DenseSet<Value> differsByRow;
};
} // namespace

PassPlanner::PassPlanner(FusedGemm &fused)
    : fused(fused), analysis(fused.analysis) {
  DimSet rows = toDimSet(fused.rowDims, analysis.extents.size());
  // A single row has no dimension to vary along.
  differsByRow = findDependents(analysis.op, [&](Value value) {
    return value == fused.getElement() || isReduced(value) ||
           analysis.variation[value].anyCommon(rows);
  });
}

void PassPlanner::addResults() {
  DenseSet<Value> isLate = findDependents(analysis.op, isReduced);
  for (unsigned index : analysis.elementResults) {
    const Access &access = analysis.results[index];
    Value value = fused.getYielded(index);
    FusedGemm::EpiloguePass &epilogue =
        isLate.contains(value) ? fused.late : fused.early;
    epilogue.roots.push_back(value);
    (isStaged(access) ? epilogue.stagedResults : epilogue.directResults)
        .push_back(index);
    fused.hasDirectOperands |= !isStaged(access);
  }
}

SetVector<Value> PassPlanner::trace(FusedGemm::EpiloguePass &epilogue,
                                    const SetVector<Value> &known) {
  SetVector<Value> elements;
  findSources(epilogue.roots, [&](Value value) {
    if (!analysis.variation[value].anyCommon(analysis.reduced))
      return false;
    Type type = value.getType();
    if (!differsByRow.contains(value) && (isHalf(type) || type.isF32())) {
      epilogue.columnValues.push_back(value);
      return false;
    }
    elements.insert(value);
    if (known.contains(value) || value == fused.getElement())
      return false;
    if (auto input = dyn_cast<BlockArgument>(value)) {
      if (differsByRow.contains(value) &&
          isStaged(analysis.inputs[input.getArgNumber()]))
        epilogue.stagedInputs.push_back(input.getArgNumber());
      else
        fused.hasDirectOperands = true;
    }
    return true;
  });
  return elements;
}

void PassPlanner::plan() {
  addResults();
  // An input must be read before an early result takes its place. Any result
  // may take that of a temporary.
  bool writesEarly = !fused.early.roots.empty();
  for (auto [argument, access] : llvm::zip_equal(
           analysis.op->getRegion(0).getArguments(), analysis.inputs)) {
    bool isTemporary = access.root && access.root.getDefiningOp();
    if (writesEarly && analysis.isFullSize(access) &&
        (isTemporary || isOverwritten(access)))
      fused.early.roots.push_back(argument);
  }
  llvm::append_range(fused.early.roots, analysis.getTerms());

  // A statistic that overflows is taken again, from what is held.
  for (const Statistic &statistic : analysis.statistics)
    if (statistic.mayOverflow())
      fused.late.roots.push_back(statistic.getTerm());

  SetVector<Value> known = trace(fused.early, {});
  known.insert(fused.getElement());
  for (Value value : trace(fused.late, known)) {
    auto widen = value.getDefiningOp<arith::ExtFOp>();
    if (known.contains(value))
      fused.live.insert(widen ? widen.getIn() : value);
  }
  for (Value value : fused.live)
    fused.liveBytes += isHalf(value.getType()) ? 2 : 4;
}

llvm::Expected<FusedGemm> FusedGemm::match(const ReductionAnalysis &analysis) {
  GenericOp matmul = findMatmul(analysis.op);
  if (!matmul)
    return createStringError("the op reads no matrix product");
  DotOp dot = getPlainMatmul(matmul);
  if (!isHalf(dot.getLhs().getType()))
    return createStringError("its factors are not f16 or bf16");
  if (!matmul->hasOneUse() || matmul->getBlock() != analysis.op->getBlock())
    return createStringError("it is needed in memory");

  unsigned input = matmul->use_begin()->getOperandNumber() -
                   GenericOp(analysis.op).getDynamicExtents().size();
  FusedGemm fused = {analysis, dot, MatmulForm(dot), input};
  for (auto step : {findExtents, checkFactors, findAxes})
    if (llvm::Error error = step(fused))
      return error;
  PassPlanner(fused).plan();
  return fused;
}
