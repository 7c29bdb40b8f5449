//===- JoinProjections.cpp - One kernel for matmuls of one input ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Pieces.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "Scheduling/Gemm/Estimates.h"
#include "Scheduling/Gemm/Regroup.h"
#include "Scheduling/Gemm/Tiles.h"
#include "Scheduling/Siblings.h"
#include "Transforms/Fusion/Dependences.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <list>
#include <numeric>

using namespace mlir;
using namespace mlir::norm;

/// Each has its own tensor maps, and the kernel tests a tile against each.
static constexpr size_t kMaxProjections = 8;

GenericOp norm::insertCopy(RewriterBase &rewriter, GenericOp matmul) {
  rewriter.setInsertionPointAfter(matmul);
  Value product = matmul.getResult(0);
  auto copy =
      createCopy(rewriter, matmul.getLoc(), product).getDefiningOp<GenericOp>();
  detachShapeQueries(rewriter, matmul);
  rewriter.replaceAllUsesExcept(product, copy.getResult(0), copy);
  return copy;
}

void norm::removeCopy(RewriterBase &rewriter, GenericOp copy) {
  rewriter.replaceAllUsesWith(copy.getResult(0), copy.getInputs().front());
  eraseWithDeadOperands(rewriter, copy);
}

namespace {
/// A matmul with its epilogue. A bare one has a copy for that, while this
/// lives.
class Projection {
public:
  Projection(RewriterBase &rewriter, GenericOp matmul);
  Projection(const Projection &) = delete;
  Projection &operator=(const Projection &) = delete;
  ~Projection() {
    if (ownsCopy)
      removeCopy(rewriter, epilogue);
  }

  /// Returns true if its kernel has only a weight, a bias and the like to read.
  bool isSimple() const;
  bool canFollow(const Projection &first) const;

  /// The outermost dimension of the columns, in each of the two ops.
  int64_t getMatmulDim() const { return fused->getForm().n.front(); }
  int64_t getEpilogueDim() const { return fused->columnDims.front(); }

  RewriterBase &rewriter;
  GenericOp matmul, epilogue;
  bool ownsCopy = false;
  std::optional<ReductionAnalysis> analysis;
  std::optional<FusedGemm> fused;

private:
  /// Returns true if one kernel could compute `op` with the matmul.
  bool setEpilogue(GenericOp op);
};
using Projections = std::list<Projection>;
} // namespace

Projection::Projection(RewriterBase &rewriter, GenericOp matmul)
    : rewriter(rewriter), matmul(matmul) {
  auto reader = dyn_cast<GenericOp>(findReaders(matmul.getResult(0)).front());
  // A reader with a `#norm.product` keeps its matmul, whether that fits or not.
  ownsCopy = !reader || !(setEpilogue(reader) ||
                          reader->hasAttrOfType<ProductScheduleAttr>(
                              NormDialect::kScheduleAttrName));
  if (ownsCopy)
    setEpilogue(insertCopy(rewriter, matmul));
}

bool Projection::setEpilogue(GenericOp op) {
  epilogue = op;
  analysis = llvm::expectedToOptional(ReductionAnalysis::match(op));
  if (analysis)
    if (auto matched = llvm::expectedToOptional(FusedGemm::match(*analysis)))
      fused.emplace(std::move(*matched));
  return fused.has_value();
}

/// Returns true if the function may return `tensor` in an argument's buffer,
/// which must then not be written any earlier.
static bool mayOverwriteArgument(Value tensor) {
  return llvm::any_of(findReaders(tensor), [](Operation *reader) {
    return reader->hasTrait<OpTrait::ReturnLike>() &&
           hasInplaceArgument(reader);
  });
}

bool Projection::isSimple() const {
  if (!fused || fused->hasStatistics() || fused->getNumProducts() > 1)
    return false;
  // Kernels would write their weights into one buffer, with no pieces left.
  if (fused->products.front().weight.root.getDefiningOp<GenericOp>())
    return false;
  GenericOp op = epilogue;
  unsigned input = fused->products.front().input;
  return op.getInputs()[input] == matmul->getResult(0) &&
         findAxis(getInputIndexing(op, input), getEpilogueDim()) ==
             findAxis(getResultIndexing(matmul, 0), getMatmulDim()) &&
         !fused->hasDirectOperands && fused->late.stagedInputs.empty() &&
         analysis->elementResults.size() == op.getNumResults() &&
         !op->hasAttr(NormDialect::kScheduleAttrName) &&
         llvm::none_of(op.getResults(), [](Value result) {
           return result.use_empty() || mayOverwriteArgument(result);
         });
}

/// Returns true if `value` is known at `op`, or only views and constants stand
/// in the way. With a `rewriter`, moves those there.
static bool hoist(Value value, Operation *op, RewriterBase *rewriter) {
  Operation *source = value.getDefiningOp();
  if (!source || source->getBlock() != op->getBlock() ||
      source->isBeforeInBlock(op))
    return true;
  if (!(isView(source) || source->hasTrait<OpTrait::ConstantLike>()) ||
      !llvm::all_of(source->getOperands(),
                    [&](Value each) { return hoist(each, op, rewriter); }))
    return false;
  if (rewriter)
    rewriter->moveOpBefore(source, op);
  return true;
}

/// Likewise for the weight and the bias of `projection`.
static bool hoistInputs(const Projection &projection, Operation *op,
                        RewriterBase *rewriter) {
  auto hoistAlong = [&](GenericOp owner, int64_t dim) {
    return llvm::all_of(llvm::enumerate(owner.getInputs()), [&](auto input) {
      return !findAxis(getInputIndexing(owner, input.index()), dim) ||
             input.value() == projection.matmul->getResult(0) ||
             hoist(input.value(), op, rewriter);
    });
  };
  return hoistAlong(projection.matmul, projection.getMatmulDim()) &&
         hoistAlong(projection.epilogue, projection.getEpilogueDim());
}

/// Returns true if the two differ only in the inputs that run along `dim`.
static bool differOnlyAlong(GenericOp first, GenericOp second, int64_t dim) {
  if (!computeAlike(first, second) || !canJoinAlong(first, second, dim))
    return false;
  for (auto [index, lhs, rhs] :
       llvm::enumerate(first.getInputs(), second.getInputs())) {
    if (findAxis(getInputIndexing(first, index), dim)
            ? Cut::ofConcat(describeWhole(rhs).root).has_value()
            : !isSameTensor(lhs, rhs))
      return false;
  }
  return true;
}

bool Projection::canFollow(const Projection &first) const {
  return isSimple() &&
         differOnlyAlong(first.matmul, matmul, first.getMatmulDim()) &&
         differOnlyAlong(first.epilogue, epilogue, first.getEpilogueDim()) &&
         fused->products.front().input == first.fused->products.front().input &&
         hoistInputs(*this, first.epilogue, /*rewriter=*/nullptr);
}

/// Returns `matmul` and the later ones that read its left factor, in order.
static SmallVector<GenericOp> findMatmulsFrom(GenericOp matmul) {
  Value factor = MatmulForm(getPlainMatmul(matmul)).operands[0].root;
  SetVector<GenericOp> found;
  for (Operation *reader : findReaders(factor))
    if (auto op = dyn_cast<GenericOp>(reader);
        op && getPlainMatmul(op) && op->getBlock() == matmul->getBlock() &&
        !op->isBeforeInBlock(matmul) && !findReaders(op.getResult(0)).empty())
      found.insert(op);
  SmallVector<GenericOp> sorted(found.getArrayRef());
  llvm::sort(sorted, [](GenericOp lhs, GenericOp rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  return sorted;
}

namespace {
/// A projection on its own, and the kernels that it could then have.
struct Apart {
  Apart(const FusedGemm &fused, const Chip &chip)
      : unit(fused, /*prologue=*/nullptr, chip, /*rows=*/1),
        tilings(listTilings(fused, /*hasPrologue=*/false, chip)) {}

  /// Returns the time of its fastest path.
  double estimate(int64_t rows) const {
    GemmProblem problem = unit.withRows(rows);
    return std::min(problem.estimateLibrary(),
                    problem.findFastest(tilings).time);
  }

  GemmProblem unit;
  std::vector<GemmTiling> tilings;
};
} // namespace

/// Returns the schedule for all of `projections`, if that is the fastest way.
static GemmChoice weigh(const Projections &projections, const Chip &chip,
                        bool force) {
  FusedGemm joint = *projections.front().fused, readers = joint;
  std::vector<Apart> others;
  int64_t grain = 0;
  joint.n = 0;
  for (const Projection &projection : projections) {
    // No tile may lie in two weights.
    grain = std::gcd(grain, joint.n);
    joint.n += projection.fused->n;
    readers.products.push_back(projection.fused->products.front());
    others.emplace_back(*projection.fused, chip);
  }
  auto prologue = llvm::expectedToOptional(Prologue::match(readers));
  std::vector<GemmTiling> tilings =
      listTilings(joint, prologue.has_value(), chip, grain);
  GemmProblem unit(joint, prologue ? &*prologue : nullptr, chip, /*rows=*/1);
  // One bare product must beat cuBLASLt by far, but several also save tails.
  constexpr double kMargin = 1.04;
  unit.isFinishedByLibrary = false;
  auto estimate = [&](int64_t rows) {
    GemmProblem problem = unit.withRows(rows);
    GemmProblem::Kernel one = problem.findFastest(tilings);
    one.time *= kMargin;
    double apart = problem.estimateNormApart();
    for (const Apart &other : others)
      apart += other.estimate(rows);
    return std::pair(one, apart);
  };
  if (std::optional<int64_t> rows = joint.m.getStatic()) {
    auto [one, apart] = estimate(*rows);
    return {force || one.time < apart ? one.schedule : nullptr,
            llvm::formatv("one kernel for these {0} should take {1:f1} us, and "
                          "one for each {2:f1} us",
                          projections.size(), one.time, apart)};
  }

  // No call can then go to cuBLASLt, which needs its weight in one piece.
  constexpr int64_t kFewestRows = 16, kMostRows = 1 << 16;
  double ratio = 1;
  for (int64_t rows = kFewestRows; rows <= kMostRows; rows *= 4) {
    auto [one, apart] = estimate(rows);
    ratio *= one.time / apart;
  }
  if (std::isinf(ratio) || (ratio >= 1 && !force))
    return {};
  return {chainKernels(unit, tilings),
          llvm::formatv("one kernel for these {0} should be faster over a wide "
                        "range of rows",
                        projections.size())};
}

/// Replaces `projections` where the first one's epilogue stands.
static SmallVector<GenericOp, 2> join(RewriterBase &rewriter,
                                      Projections &projections) {
  const Projection &first = projections.front();
  SmallVector<GenericOp> matmuls, epilogues;
  for (Projection &projection : projections) {
    hoistInputs(projection, first.epilogue, &rewriter);
    matmuls.push_back(projection.matmul);
    epilogues.push_back(projection.epilogue);
    projection.ownsCopy = false;
  }
  int64_t dim = first.getEpilogueDim();
  rewriter.setInsertionPoint(first.epilogue);
  GenericOp matmul = createJoint(rewriter, matmuls, first.getMatmulDim());
  IRMapping products;
  products.map(first.matmul->getResult(0), matmul.getResult(0));
  GenericOp epilogue = createJoint(rewriter, epilogues, dim, products);
  replaceBySlices(rewriter, epilogues,
                  sliceJoint(rewriter, epilogue, epilogues, dim));
  for (GenericOp each : matmuls)
    eraseWithDeadOperands(rewriter, each);
  return {matmul, epilogue};
}

std::optional<Regrouping> norm::joinProjections(RewriterBase &rewriter,
                                                GenericOp matmul,
                                                const Chip &chip, bool force) {
  SmallVector<GenericOp> matmuls = findMatmulsFrom(matmul);
  if (matmuls.size() < 2 || matmuls.front() != matmul)
    return std::nullopt;
  Projections projections;
  for (GenericOp each : ArrayRef(matmuls).take_front(kMaxProjections)) {
    const Projection &next = projections.emplace_back(rewriter, each);
    const Projection &first = projections.front();
    if (!next.canFollow(first) ||
        next.epilogue->isBeforeInBlock(first.epilogue))
      projections.pop_back();
    if (projections.empty())
      return std::nullopt;
  }
  if (projections.size() < 2)
    return std::nullopt;
  GemmChoice choice = weigh(projections, chip, force);
  if (!choice.schedule)
    return std::nullopt;
  Regrouping joint = {join(rewriter, projections), choice.reason};
  joint.ops.back()->setAttr(NormDialect::kScheduleAttrName, choice.schedule);
  return joint;
}
