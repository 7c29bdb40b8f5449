//===- FusedGemm.cpp - A matmul and the norm of its rows ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Gemm/FusedGemm.h"
#include "Analysis/Pieces.h"
#include "Target/GPULimits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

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
  while (isView(input.getDefiningOp()))
    input = input.getDefiningOp()->getOperand(0);
  auto producer = input.getDefiningOp<GenericOp>();
  return producer ? getPlainMatmul(producer) : DotOp();
}

/// Returns true if the two differ at most in where their weights lie.
static bool areSiblings(const MatmulForm &first, const MatmulForm &second) {
  auto listSizes = [](const MatmulForm &form) {
    SmallVector<SymbolicSize> sizes(form.operands[0].offset);
    for (unsigned operand : {0, 1})
      for (const Dims &dims : form.getOperandAxes(operand)) {
        sizes.push_back(getExtent(form.extents, dims));
        for (const Run &run : form.operands[operand].getRuns(dims))
          sizes.append({run.extent, run.stride});
      }
    return sizes;
  };
  return first.operands[0].root == second.operands[0].root &&
         listSizes(first) == listSizes(second);
}

SmallVector<std::pair<unsigned, DotOp>> FusedGemm::findMatmuls(GenericOp op) {
  size_t most =
      llvm::any_of(*op.getBody(),
                   [](Operation &nested) { return isStatistic(&nested); })
          ? 1
          : kMaxProducts;
  SmallVector<std::pair<unsigned, DotOp>> found;
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    if (DotOp dot = getProducer(input);
        dot && found.size() < most &&
        (found.empty() ||
         areSiblings(MatmulForm(found.front().second), MatmulForm(dot))))
      found.emplace_back(index, dot);
  return found;
}

SmallVector<Value, FusedGemm::kMaxProducts> FusedGemm::getElements() const {
  return llvm::map_to_vector<kMaxProducts>(
      products, [&](const Product &product) -> Value {
        return analysis.op->getRegion(0).getArgument(product.input);
      });
}

Value FusedGemm::getYielded(unsigned result) const {
  return GenericOp(analysis.op).getYieldedValues()[result];
}

SetVector<Value> FusedGemm::getColumnValues() const {
  return {llvm::from_range,
          llvm::concat<const Value>(early.columnValues, late.columnValues)};
}

bool norm::touchesPieces(const ReductionAnalysis &analysis) {
  auto joins = [](Operation *op) {
    return isa_and_present<tensor::ConcatOp, tensor::PadOp>(op);
  };
  return takesPieces(analysis.op) &&
         (llvm::any_of(analysis.inputs,
                       [&](const Access &input) {
                         return input.root && joins(input.root.getDefiningOp());
                       }) ||
          llvm::any_of(analysis.op->getResults(), [&](Value result) {
            return llvm::any_of(findReaders(result), joins);
          }));
}

//===----------------------------------------------------------------------===//
// The matmul
//===----------------------------------------------------------------------===//

static llvm::Error findProducts(FusedGemm &fused) {
  GenericOp op = fused.analysis.op;
  auto matmuls = FusedGemm::findMatmuls(op);
  if (matmuls.empty())
    return createStringError("the op reads no matrix product");
  for (auto [input, dot] : matmuls) {
    if (!isHalf(dot.getLhs().getType()))
      return createStringError("its factors are not f16 or bf16");
    GenericOp matmul = dot.getParentOp();
    size_t own = llvm::count(llvm::make_second_range(matmuls), dot);
    if (findReaders(matmul.getResult(0)).size() != own ||
        matmul->getBlock() != op->getBlock() ||
        fused.analysis.inputs[input].root != matmul.getResult(0))
      return createStringError("it is needed in memory");
    MatmulForm form(dot);
    fused.products.push_back({dot, form, input, form.operands[1]});
  }
  return llvm::Error::success();
}

static llvm::Error findExtents(FusedGemm &fused) {
  const MatmulForm &form = fused.getForm();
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

/// Narrows the weight of `product` to the columns that the op reads, if those
/// are adjacent and the same in all of the `width`-wide rows.
static bool findColumns(const FusedGemm &fused, FusedGemm::Product &product,
                        int64_t width) {
  const Access &read = fused.analysis.inputs[product.input];
  const MatmulForm &form = product.form;
  int64_t first = 0;
  for (const SymbolicSize &term : read.offset)
    first += term.getStatic().value_or(width);
  bool isOneRow = getExtent(form.extents, form.m) == 1;
  if (!fused.analysis.isFullSize(read) || first + fused.n > width ||
      read.getStride(fused.columnDims) != SymbolicSize(1) ||
      (isOneRow ? fused.m != 1
                : read.getStride(fused.rowDims) != SymbolicSize(width)))
    return false;
  // A slice may leave out rows, which only its extents show.
  Value input = GenericOp(fused.analysis.op).getInputs()[product.input];
  if (input != read.root && fused.m != getExtent(form.extents, form.m))
    return false;
  if (fused.n == width)
    return true;
  if (form.n.size() != 1 || fused.n % kUnitElements != 0)
    return false;
  product.weight.extents[form.n.front()] = fused.n;
  product.weight.offset.push_back(product.weight.strides[form.n.front()] *
                                  first);
  return true;
}

static llvm::Error findAxes(FusedGemm &fused) {
  const ReductionAnalysis &analysis = fused.analysis;
  const Access &read = analysis.inputs[fused.products.front().input];
  int64_t width = fused.n;
  for (int64_t dim : read.indexing) {
    if (dim == kUnitAxis || analysis.extents[dim] == 1)
      continue;
    bool isInRow = read.strides[dim].getStatic().value_or(width) < width;
    (isInRow ? fused.columnDims : fused.rowDims).push_back(dim);
  }
  fused.m = analysis.getExtent(fused.rowDims);
  fused.n = analysis.getExtent(fused.columnDims).getStatic().value_or(0);
  for (FusedGemm::Product &product : fused.products)
    if (fused.n == 0 || !findColumns(fused, product, width))
      return createStringError("the op does not read it row by row");
  return llvm::Error::success();
}

static llvm::Error checkFactors(FusedGemm &fused) {
  const MatmulForm &form = fused.getForm();
  const Access &lhs = form.operands[0];
  if (!getRowStride(lhs, form.m, form.k))
    return createStringError(
        "the rows of its left factor are not contiguous and 16-byte aligned");
  fused.isWeightAlongK =
      getRowStride(form.operands[1], form.n, form.k).has_value();
  for (const FusedGemm::Product &product : fused.products) {
    auto [rows, columns] = fused.getWeightDims(product.form);
    if (isOverwritten(lhs) || isOverwritten(product.weight))
      return createStringError("a result overwrites one of its factors");
    if (!getRowStride(product.weight, rows, columns))
      return createStringError(
          "the rows of its weight are not contiguous and 16-byte aligned");
  }
  return llvm::Error::success();
}

static llvm::Error checkBody(FusedGemm &fused) {
  const ReductionAnalysis &analysis = fused.analysis;
  if (touchesPieces(analysis))
    return createStringError("an operand of the op is in pieces");
  if (!analysis.windows.empty() || !analysis.parts.empty())
    return createStringError("the op reads neighbouring elements");
  if (!fused.hasStatistics())
    return analysis.paramReductions.empty()
               ? llvm::Error::success()
               : createStringError("the op sums along other axes");
  if (analysis.reduced != fused.getColumnSet())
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
  SmallVector<Value, FusedGemm::kMaxProducts> products;
  DimSet columns;
  DenseSet<Value> differsByRow;
};
} // namespace

PassPlanner::PassPlanner(FusedGemm &fused)
    : fused(fused), analysis(fused.analysis), products(fused.getElements()),
      columns(fused.getColumnSet()) {
  DimSet rows = toDimSet(fused.rowDims, analysis.extents.size());
  // A single row has no dimension to vary along.
  differsByRow = findDependents(analysis.op, [&](Value value) {
    return llvm::is_contained(products, value) || isReduced(value) ||
           analysis.variation[value].anyCommon(rows);
  });
}

void PassPlanner::addResults() {
  DenseSet<Value> isLate = findDependents(analysis.op, isReduced);
  for (unsigned index : analysis.elementResults) {
    const Access &access = analysis.results[index];
    Value value = fused.getYielded(index);
    FusedGemm::EpiloguePass &epilogue =
        isLate.contains(value) || !fused.hasStatistics() ? fused.late
                                                         : fused.early;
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
    if (!analysis.variation[value].anyCommon(columns))
      return false;
    Type type = value.getType();
    if (!differsByRow.contains(value) && (isHalf(type) || type.isF32())) {
      epilogue.columnValues.push_back(value);
      return false;
    }
    elements.insert(value);
    if (known.contains(value) || llvm::is_contained(products, value))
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
  if (fused.hasStatistics())
    llvm::append_range(fused.early.roots, analysis.getTerms());

  // A statistic that overflows is taken again, from what is held.
  for (const Statistic &statistic : analysis.statistics)
    if (statistic.mayOverflow())
      fused.late.roots.push_back(statistic.getTerm());

  SetVector<Value> known = trace(fused.early, {});
  known.insert_range(products);
  for (Value value : trace(fused.late, known)) {
    auto widen = value.getDefiningOp<arith::ExtFOp>();
    if (known.contains(value))
      fused.live.insert(widen ? widen.getIn() : value);
  }
  for (Value value : fused.live)
    fused.liveBytes += isHalf(value.getType()) ? 2 : 4;
}

llvm::Expected<FusedGemm> FusedGemm::match(const ReductionAnalysis &analysis) {
  FusedGemm fused = {analysis};
  for (auto step :
       {findProducts, findExtents, findAxes, checkFactors, checkBody})
    if (llvm::Error error = step(fused))
      return error;
  PassPlanner(fused).plan();
  return fused;
}
