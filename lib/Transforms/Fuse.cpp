//===- Fuse.cpp - Fuses norms with their neighbours -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Pieces.h"
#include "Analysis/Rounds.h"
#include "Dialect/Norm/RarePath.h"
#include "NormDialect/Transforms/Passes.h"
#include "Transforms/Fusion/Absorb.h"
#include "Transforms/Fusion/Dependences.h"
#include "Transforms/Fusion/Neighbour.h"
#include "Transforms/Fusion/Refinement.h"
#include "Transforms/Fusion/Rotations.h"
#include "Transforms/Generalize.h"
#include "Transforms/Order.h"
#include "Transforms/PassStatistics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_NORMFUSEPASS
#include "NormDialect/Transforms/Passes.h.inc"
} // namespace mlir::norm

/// A fused op stops growing at these sizes. More operands cost registers, and a
/// kernel holds one copy of the body for each element of a thread.
static constexpr size_t kMaxOperands = 32;
static constexpr size_t kMaxBodyOps = 256;

namespace {
/// A `norm.generic`, and the names of the ops that went into it.
struct Anchor {
  GenericOp op;
  SmallVector<StringRef> sources;
  /// Whether it began as a norm, rather than as a leftover.
  bool isNorm = true;
};

class Fuser final : RewriterBase::Listener {
public:
  Fuser(Operation *root, bool absorb, bool takesMatmuls)
      : root(root), absorb(absorb), takesMatmuls(takesMatmuls),
        rewriter(root->getContext(), this) {}

  void fuseNorms();
  void fuseLeftovers();
  void dropDeadCode();
  void reportFusions();
  void reportObstacles();

  unsigned numAbsorbed = 0;

private:
  using Absorber = Absorption (*)(RewriterBase &, GenericOp, const Neighbour &);

  std::optional<Neighbour>
  describeUpstream(Operation *op, StringRef *obstacle = nullptr) const;
  bool tryAbsorb(Anchor &anchor, Operation *candidate, Absorber absorber);
  bool absorbOneProducer(Anchor &anchor);
  bool absorbOneConsumer(Anchor &anchor);
  bool absorbOneSibling(Anchor &anchor);
  void prepareRotations();
  void fuseLeftover(Operation *op);
  void dropUnusedResults(Anchor &anchor);
  Anchor *findAnchor(Operation *op);

  void notifyOperationErased(Operation *op) override {
    obstacles.erase(op);
    leftovers.erase(op);
    if (Anchor *anchor = findAnchor(op))
      anchor->op = nullptr;
  }

  Operation *root;
  bool absorb, takesMatmuls;
  IRRewriter rewriter;
  SmallVector<Anchor> anchors;
  /// For each op that was not absorbed, the last reason.
  DenseMap<Operation *, StringRef> obstacles;
  /// The ops that `fuseLeftovers` has found, while they exist.
  DenseSet<Operation *> leftovers;
};
} // namespace

/// Erases the reshapes of `value` that nothing uses.
static void eraseDeadReshapes(RewriterBase &rewriter, Value value) {
  for (Operation *user : llvm::to_vector(value.getUsers())) {
    if (!isReshape(user))
      continue;
    eraseDeadReshapes(rewriter, user->getResult(0));
    if (user->use_empty())
      rewriter.eraseOp(user);
  }
}

void Fuser::dropUnusedResults(Anchor &anchor) {
  for (Value result : anchor.op.getResults())
    eraseDeadReshapes(rewriter, result);
  if (!isOpTriviallyDead(anchor.op))
    anchor.op = pruneUnused(rewriter, anchor.op);
}

Anchor *Fuser::findAnchor(Operation *op) {
  if (!isa<GenericOp>(op))
    return nullptr;
  Anchor *found =
      llvm::find_if(anchors, [&](Anchor &anchor) { return anchor.op == op; });
  return found == anchors.end() ? nullptr : found;
}

std::optional<Neighbour> Fuser::describeUpstream(Operation *op,
                                                 StringRef *obstacle) const {
  if (hasConflictingExtents(op))
    return std::nullopt;
  if (mayBroadcastAtRunTime(op)) {
    if (obstacle)
      *obstacle = "it may broadcast a dynamic extent at run time";
    return std::nullopt;
  }
  if (std::optional<Neighbour> reduction = Neighbour::describeReduction(op))
    return reduction;
  std::optional<Neighbour> neighbour = Neighbour::describe(op, obstacle);
  if (neighbour && neighbour->isProduct() && !takesMatmuls)
    return std::nullopt;
  return neighbour;
}

/// Returns the size of the body, less what a kernel holds only one copy of.
static size_t countUsualOps(GenericOp op) {
  return op.getBody()->getOperations().size() - RarePath(op).size();
}

/// Returns true if `op` has no final sums, which would keep a kernel from
/// taking more rounds.
static bool awaitsAllRounds(GenericOp op) {
  Rounds rounds(op);
  return llvm::none_of(rounds.getAll(), [&](const Round &round) {
    return rounds.isFinal(round.statistics.front().op);
  });
}

bool Fuser::tryAbsorb(Anchor &anchor, Operation *candidate, Absorber absorber) {
  Absorption outcome;
  SmallVector<StringRef> names = {candidate->getName().getStringRef()};
  std::optional<Neighbour> neighbour;
  size_t operands = anchor.op->getNumOperands() + anchor.op->getNumResults();
  size_t ops = countUsualOps(anchor.op);
  // A norm that only applies given statistics is elementwise, and so can move
  // into a later one. That is how a gradient recomputes its norm's output.
  if (Anchor *other = findAnchor(candidate)) {
    if (anchor.isNorm && absorber == absorbProducer) {
      neighbour =
          Neighbour::describePointwise(other->op, isGradient(anchor.op));
    } else if (anchor.isNorm && awaitsAllRounds(other->op) &&
               !Rounds(anchor.op).getAll().empty()) {
      neighbour = Neighbour::describeGeneric(other->op);
      operands += candidate->getNumOperands() + candidate->getNumResults();
      ops += countUsualOps(other->op);
    }
    names = other->sources;
  } else {
    neighbour = describeUpstream(candidate, &outcome.obstacle);
  }
  if (neighbour) {
    if (operands >= kMaxOperands || ops >= kMaxBodyOps)
      outcome.obstacle = "the fused op has reached its size limit";
    else
      outcome = absorber(rewriter, anchor.op, *neighbour);
  }
  if (!outcome.fused) {
    if (!outcome.obstacle.empty())
      obstacles[candidate] = outcome.obstacle;
    return false;
  }
  // A producer that is computed twice outlives its absorption.
  obstacles.erase(candidate);
  anchor.op = outcome.fused;
  anchor.sources.insert(absorber == absorbProducer ? anchor.sources.begin()
                                                   : anchor.sources.end(),
                        names.begin(), names.end());
  dropUnusedResults(anchor);
  ++numAbsorbed;
  return true;
}

/// Sorts `ops` by their position in the block of `op`. Others come first, and
/// so do constants, which may be far away.
static void sortAround(SmallVectorImpl<Operation *> &ops, Operation *op) {
  auto *local = std::partition(ops.begin(), ops.end(), [&](Operation *o) {
    return o->getBlock() != op->getBlock() || o->getNumOperands() == 0;
  });
  std::sort(local, ops.end(), precedes);
}

/// Tries the latest producer first: by the turn of an earlier one, its users on
/// the way to the anchor have been absorbed.
bool Fuser::absorbOneProducer(Anchor &anchor) {
  SetVector<Operation *> found;
  for (Value input : anchor.op.getInputs())
    if (Operation *producer = getReshapeChain(input).front().getDefiningOp();
        producer && isa<TensorType>(input.getType()))
      found.insert(producer);
  SmallVector<Operation *> producers(found.takeVector());
  sortAround(producers, anchor.op);
  return llvm::any_of(llvm::reverse(producers), [&](Operation *producer) {
    return tryAbsorb(anchor, producer, absorbProducer);
  });
}

static bool isSum(Operation *op) {
  std::optional<Neighbour> reduction = Neighbour::describeReduction(op);
  return reduction && reduction->isSum();
}

/// Returns true for a sum, and for what only one needs.
static bool leadsToSum(Operation *op) {
  while (!isSum(op) && op->hasOneUse() &&
         (isReshape(op) || Neighbour::describe(op)))
    op = *op->user_begin();
  return isSum(op);
}

/// Collects the readers of `tensor` that lead to a sum. Such are the gradients
/// of a scale and a shift that stand outside their norm.
static void findSumsOf(Value tensor, SetVector<Operation *> &found) {
  for (Operation *user : tensor.getUsers()) {
    if (isReshape(user))
      findSumsOf(user->getResult(0), found);
    else if (isa<TensorType>(tensor.getType()) && leadsToSum(user))
      found.insert(user);
  }
}

/// Collects the ops that compute with `tensor`.
static void findReadersOf(Value tensor, SetVector<Operation *> &found) {
  for (Operation *user : tensor.getUsers()) {
    std::optional<Neighbour> neighbour = Neighbour::describe(user);
    if (isReshape(user))
      findReadersOf(user->getResult(0), found);
    else if (isSum(user) || (neighbour && !neighbour->onlyMovesData()))
      found.insert(user);
  }
}

/// Sums that no element waits for leave a kernel free to do more with what it
/// reads, as in the gradient of a BatchNorm with given statistics.
bool Fuser::absorbOneSibling(Anchor &anchor) {
  if (llvm::any_of(Rounds(anchor.op).getAll(), std::mem_fn(&Round::isAwaited)))
    return false;
  SetVector<Operation *> found;
  for (auto [index, input] : llvm::enumerate(anchor.op.getInputs()))
    if (isa<TensorType>(input.getType()) &&
        !getElementDims(anchor.op).test(toDimSet(
            getInputIndexing(anchor.op, index), anchor.op.getNumDims())))
      findReadersOf(getReshapeChain(input).front(), found);
  auto siblings = llvm::filter_to_vector(
      found, [](Operation *op) { return !op->use_empty(); });
  sortAround(siblings, anchor.op);
  return llvm::any_of(siblings, [&](Operation *sibling) {
    return tryAbsorb(anchor, sibling, absorbConsumer);
  });
}

bool Fuser::absorbOneConsumer(Anchor &anchor) {
  SetVector<Operation *> found(llvm::from_range, anchor.op->getUsers());
  for (size_t index = 0; index < found.size(); ++index)
    if (isReshape(found[index]))
      found.insert_range(found[index]->getUsers());
  for (Operation *user : llvm::to_vector(found))
    if (auto move = Neighbour::describe(user); move && move->onlyMovesData())
      found.insert_range(user->getUsers());
  if (anchor.isNorm && isGradient(anchor.op))
    for (Value input : anchor.op.getInputs())
      findSumsOf(getReshapeChain(input).front(), found);
  // An attempt may replace shape queries, so those must not be listed.
  SmallVector<Operation *> consumers =
      llvm::filter_to_vector(found, [](Operation *op) {
        return !isa<tensor::DimOp>(op) && !op->use_empty();
      });
  sortAround(consumers, anchor.op);
  return llvm::any_of(consumers, [&](Operation *consumer) {
    return tryAbsorb(anchor, consumer, absorbConsumer);
  });
}

/// Makes one op of each rotation, which its norm can then absorb.
void Fuser::prepareRotations() {
  Rotations rotations;
  for (Anchor &anchor : anchors) {
    if (!Rounds(anchor.op).getAll().empty())
      rotations.findBehind(anchor.op);
    if (isGradient(anchor.op))
      rotations.findAhead(anchor.op);
  }
  SmallVector<Operation *> concats;
  root->walk([&](Operation *op) {
    if (rotations.concats.contains(op))
      concats.push_back(op);
  });
  size_t numNorms = anchors.size();
  for (Operation *concat : concats)
    anchors.push_back({{}, {concat->getName().getStringRef()}});
  auto added = llvm::drop_begin(anchors, numNorms);
  for (auto [anchor, concat] : llvm::zip_equal(added, concats))
    anchor.op = Rotations::convertConcat(rewriter, concat);
  for (Anchor &anchor : added)
    while (anchor.op && absorbOneProducer(anchor))
      ;
  for (Anchor &anchor : added)
    if (GenericOp op = anchor.op)
      anchor.op = rotations.takeSlices(rewriter, op);
}

void Fuser::fuseNorms() {
  generalizeAll(rewriter, root);
  root->walk([&](GenericOp op) {
    auto origin = dyn_cast<NameLoc>(op.getLoc());
    anchors.push_back({op,
                       {origin ? origin.getName().getValue()
                               : GenericOp::getOperationName()}});
  });
  if (!absorb)
    return;

  prepareRotations();

  // An op between two norms goes to the later one. It can then bring its other
  // operands' producers along, as a residual add brings a matrix product.
  for (Anchor &anchor : anchors)
    while (anchor.op && absorbOneProducer(anchor))
      ;
  // A `norm.apply` would take the sums that belong beside its gradient.
  for (bool onlyGradients : {true, false})
    for (Anchor &anchor : anchors)
      while (anchor.op && (!onlyGradients || isGradient(anchor.op)) &&
             (absorbOneConsumer(anchor) || absorbOneProducer(anchor)))
        ;
}

void Fuser::fuseLeftover(Operation *op) {
  bool joins = Rotations::joinsEqualPieces(op);
  if (!joins)
    detachShapeQueries(rewriter, op);
  if (op->use_empty())
    return eraseWithDeadOperands(rewriter, op);
  Anchor anchor = {{}, {op->getName().getStringRef()}, /*isNorm=*/false};
  std::optional<Neighbour> neighbour = describeUpstream(op);
  if (!neighbour && !joins)
    return;
  anchor.op = neighbour ? convertToGeneric(rewriter, *neighbour)
                        : Rotations::convertConcat(rewriter, op);
  bool reduces = neighbour && neighbour->isReduction();
  while (absorb &&
         (absorbOneProducer(anchor) ||
          (reduces && (absorbOneConsumer(anchor) || absorbOneSibling(anchor)))))
    ;
  anchors.push_back(anchor);
}

/// Such a norm reads or writes the pieces of `concat` where they lie.
static bool touchesNorm(Operation *concat) {
  OpOperand *read = getOnlyRead(followReshapes(concat->getResult(0)));
  return (read && isa<GenericOp>(read->getOwner())) ||
         llvm::any_of(concat->getOperands(), [](Value piece) {
           return getReshapeChain(piece).front().getDefiningOp<GenericOp>();
         });
}

void Fuser::fuseLeftovers() {
  root->walk([&](linalg::SoftmaxOp op) {
    rewriter.setInsertionPoint(op);
    if (op.hasPureTensorSemantics())
      if (auto results = op.decomposeOperation(rewriter); succeeded(results))
        rewriter.replaceOp(op, *results);
  });

  // A reduction stands in for a norm, and takes its consumers too. The other
  // ops take their producers, so the last goes first.
  SmallVector<Operation *> reductions, others;
  root->walk([&](Operation *op) {
    std::optional<Neighbour> neighbour = describeUpstream(op);
    if (neighbour || (Rotations::joinsEqualPieces(op) && !touchesNorm(op))) {
      (neighbour && neighbour->isReduction() ? reductions : others)
          .push_back(op);
      leftovers.insert(op);
    }
  });
  std::reverse(others.begin(), others.end());
  for (Operation *op : llvm::concat<Operation *>(reductions, others))
    if (leftovers.contains(op))
      fuseLeftover(op);
}

/// An absorbed op no longer needs its destination, which may have been the last
/// use of another anchor's result.
void Fuser::dropDeadCode() {
  DenseMap<Operation *, Anchor *> anchorOf;
  for (Anchor &anchor : anchors)
    anchorOf[anchor.op] = &anchor;
  SmallVector<Anchor *> ordered;
  root->walk([&](GenericOp op) { ordered.push_back(anchorOf.at(op)); });

  for (Anchor *anchor : llvm::reverse(ordered)) {
    dropUnusedResults(*anchor);
    if (isOpTriviallyDead(anchor->op))
      eraseWithDeadOperands(rewriter, std::exchange(anchor->op, nullptr));
  }
}

void Fuser::reportFusions() {
  for (Anchor &anchor : anchors)
    if (anchor.op && anchor.sources.size() > 1)
      emitRemark(anchor.op.getLoc())
          << "fused " << llvm::join(anchor.sources, " + ");
}

void Fuser::reportObstacles() {
  root->walk([&](Operation *op) {
    if (auto it = obstacles.find(op); it != obstacles.end())
      emitRemark(op->getLoc())
          << "did not fuse " << op->getName().getStringRef() << ": "
          << it->second;
  });
}

namespace {
struct FusePass : norm::impl::NormFusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyOrder(getOperation(), wholeFunctions)))
      return signalPassFailure();
    Fuser fuser(getOperation(), absorb, matmuls);
    fuser.fuseNorms();
    // The reasons concern the norms; a leftover is converted in any case.
    fuser.reportObstacles();
    if (wholeFunctions)
      fuser.fuseLeftovers();
    fuser.dropDeadCode();
    if (remarks)
      fuser.reportFusions();
    addTo(numAbsorbed, fuser.numAbsorbed);
    printStatistics(getArgument(), {{"absorbed", fuser.numAbsorbed}},
                    reportsStatistics);
  }
};
} // namespace
