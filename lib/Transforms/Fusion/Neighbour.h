//===- Neighbour.h - Upstream ops that fusion can absorb ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_FUSION_NEIGHBOUR_H
#define NORMDIALECT_LIB_TRANSFORMS_FUSION_NEIGHBOUR_H

#include "Dialect/Norm/GenericBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::norm {

/// For each dimension of an op, the dimensions of another domain that it
/// becomes, in row-major order. One of extent 1 may become none.
using Substitution = SmallVector<Dims>;

/// Returns what `dims` become, in order.
Dims substitute(ArrayRef<int64_t> dims, const Substitution &substitution);

/// Returns true if the linalg body `body` is `out + lhs * rhs`, with operands
/// of one float type that may be widened first.
bool isMultiplyAdd(Block &body);

/// Returns the reduction loops of the linalg op `op`.
Dims getReductionLoops(Operation *op);

/// Returns true if those all have extent 1, and `op` starts from defined
/// values. It is then elementwise.
bool reducesOneTerm(Operation *op);

/// Returns true for the scalars and tensors that fusion takes.
bool isSupportedOperand(Type type);

/// Returns the indexing of `operand` of a linalg op, unless its map does more
/// than transpose and broadcast.
std::optional<Dims> getOperandIndexing(OpOperand &operand);

/// Returns true if a product may ignore `init`: it is zero or undefined.
bool isZeroOrEmpty(Value init);

/// Returns true if `op` is a linalg op whose operands give a loop two static
/// extents. Upstream's verifier lets that pass if another loop is dynamic.
bool hasConflictingExtents(Operation *op);

/// An elementwise op, a splat constant, a matrix product, a reduction or
/// another norm, seen as scalar code over dimensions of its own.
class Neighbour {
public:
  struct Input {
    Value value;
    Dims indexing;
  };

  /// Describes `op`, if fusion can absorb it. Where `op` is elementwise or a
  /// product and still cannot be absorbed, `obstacle` says why.
  static std::optional<Neighbour> describe(Operation *op,
                                           StringRef *obstacle = nullptr);

  /// Describes `op`, if it takes a sum, an extremum, a conjunction or a
  /// disjunction along some axes. Its first input has all its dimensions, and
  /// an init that counts is the last.
  static std::optional<Neighbour> describeReduction(Operation *op);
  /// Describes `op`, if it has no product, window, collective or forced
  /// schedule.
  static std::optional<Neighbour> describeGeneric(GenericOp op);
  /// Likewise, if it is elementwise too, but for slices if it `mayTake` those.
  static std::optional<Neighbour> describePointwise(GenericOp op, bool mayTake);

  /// Reads the results of `source` in place of their broadcasts.
  void readThroughBroadcasts(Operation *source);

  Operation *getOp() const { return op; }
  unsigned getNumDims() const { return numDims; }

  /// Returns what the scalar code reads, which leaves out constants and the
  /// destinations that only give a shape.
  ArrayRef<Input> getInputs() const { return inputs; }

  const Dims &getResultIndexing(unsigned index) const { return results[index]; }

  /// Returns the dimensions that a product sums along.
  ArrayRef<int64_t> getContractedDims() const { return contracted; }
  bool isProduct() const { return !contracted.empty(); }

  /// Returns the dimensions that only the tables of gathers have.
  Dims getTableDims() const;
  /// Returns the dimensions that a reduction runs along.
  ArrayRef<int64_t> getReducedDims() const { return reduced; }
  bool isReduction() const { return !reduced.empty(); }
  bool isSum() const { return isReduction() && combiner == Combiner::addf; }
  bool isInit(unsigned input) const {
    return readsInit && input + 1 == inputs.size();
  }
  /// Returns true if the op reads no tensor.
  bool isUniform() const;

  /// Returns true if the op only transposes or broadcasts its one input.
  bool onlyMovesData() const;

  /// Returns the extent of `dim`, as read from the op's operands.
  OpFoldResult getExtent(OpBuilder &builder, int64_t dim) const;

  /// Appends the scalar code to `generic`, given the element of each input, and
  /// returns the element of each result.
  SmallVector<Value> emit(GenericBuilder &generic, ValueRange elements,
                          const Substitution &substitution) const;

private:
  using Combiner = arith::AtomicRMWKind;
  /// A `tensor.extract` from an input. Along `axis` it reads at a computed
  /// position, and along the others at its own point.
  struct Gather {
    unsigned input, axis;
  };

  explicit Neighbour(Operation *op) : op(op) {}

  LogicalResult describeElementwise();
  LogicalResult describeLinalg(StringRef &obstacle);
  LogicalResult describeBody(StringRef &obstacle);
  SmallVector<Value> emitBody(ImplicitLocOpBuilder &body, ValueRange elements,
                              const Substitution &substitution,
                              ValueRange outputs) const;
  // Defined in Tosa.cpp.
  LogicalResult describeTosa(StringRef &obstacle);
  Value emitTosa(ImplicitLocOpBuilder &outer, ValueRange x) const;
  // Defined in Gathers.cpp.
  LogicalResult describeGather(tensor::ExtractOp extract);
  Value emitGather(ImplicitLocOpBuilder &outer, const Gather &gather,
                   Value element, Value position,
                   const Substitution &substitution) const;
  // Defined in Reductions.cpp.
  LogicalResult describeLinalgReduction();
  LogicalResult describeTosaReduction();
  Value emitReduction(ImplicitLocOpBuilder &outer, Value element, Value init,
                      ArrayRef<int64_t> dims) const;

  Operation *op;
  unsigned numDims = 0;
  SmallVector<Input> inputs;
  /// For each input of a linalg op, the value by which its body knows it.
  SmallVector<Value> aliases;
  SmallVector<Dims> results;
  llvm::SmallMapVector<Operation *, Gather, 1> gathers;
  Dims contracted, reduced;
  Combiner combiner = Combiner::addf;
  /// For a linalg reduction: what its body combines at each point, and the ops
  /// that depend on the partial result.
  Value term;
  SmallVector<Operation *> accumulating;
  bool readsInit = false;
};

/// Returns true if `op` is elementwise TOSA and only the run time tells whether
/// it broadcasts: a dynamic extent may be 1 where the other operand's is not.
bool mayBroadcastAtRunTime(Operation *op);

/// Returns true for a `tosa.reshape` or a `tensor.reshape` whose result shape
/// follows from its type and the number of elements.
bool isFreeReshape(Operation *op);

/// Returns an extent of the result of such a reshape, as read from its source.
OpFoldResult getReshapedExtent(ImplicitLocOpBuilder &builder, Operation *op,
                               int64_t axis);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_FUSION_NEIGHBOUR_H
