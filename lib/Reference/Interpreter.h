//===- Interpreter.h - What the parts of the reference interpreter share --===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_INTERPRETER_H
#define NORMDIALECT_LIB_REFERENCE_INTERPRETER_H

#include "Reference/Array.h"
#include "Reference/ScalarOps.h"
#include "mlir/IR/Operation.h"
#include <mutex>

namespace mlir::norm::reference {

/// Collects the reads that lie outside their tensor, from any thread.
class StrayReads {
public:
  void add(Location loc, ArrayRef<int64_t> position, ArrayRef<int64_t> shape);

  /// Emits an error if there was one.
  LogicalResult verify() const;

private:
  struct Read {
    Location loc;
    Shape position;
    Shape shape;
  };

  std::mutex mutex;
  /// The lowest position does not depend on the order of the threads.
  std::optional<Read> lowest;
};

/// The value of each SSA value in one call of a function. Scalars have rank 0.
class Frame {
public:
  Array operator[](Value value) const { return arrays.at(value); }
  bool contains(Value value) const { return arrays.contains(value); }
  void set(Value value, Array array) { arrays[value] = std::move(array); }
  void erase(Value value) { arrays.erase(value); }

  /// Returns the indices that `values` hold. Fails if one of them depends on
  /// rounding.
  FailureOr<Shape> getIndices(ArrayRef<OpFoldResult> values) const;

  StrayReads &getStrayReads() const { return strayReads; }

private:
  DenseMap<Value, Array> arrays;
  mutable StrayReads strayReads;
};

/// Each of these sets the results of `op` in `frame`, or emits an error.
LogicalResult evaluateNamedOp(Operation *op, Frame &frame);
LogicalResult evaluateGenericOp(Operation *op, Frame &frame);
LogicalResult evaluateLinalgOp(Operation *op, Frame &frame);
LogicalResult evaluateTensorOp(Operation *op, Frame &frame);

InFlightDiagnostic emitUnsupported(Operation *op);

/// Fails if an array of this shape is invalid or would not fit in memory.
LogicalResult checkShape(Location loc, ArrayRef<int64_t> shape);

/// Fails unless `what`, an operand of `op`, has the shape that `op` needs.
LogicalResult expectShape(Operation *op, const Twine &what,
                          ArrayRef<int64_t> actual, ArrayRef<int64_t> expected);

/// Returns the element type of a value whose type the interpreter has accepted.
NumberType getNumberType(Value value);

/// Returns the value of an op that is constant.
FailureOr<Array> getConstant(Operation *op);

/// A sequence of scalar ops, prepared for running at many points.
class ScalarProgram {
public:
  /// The program computes `outputs` from `inputs` by `ops`. Any other value
  /// that they use comes from `frame`.
  static FailureOr<ScalarProgram> get(ArrayRef<Operation *> ops,
                                      ValueRange inputs, ValueRange outputs,
                                      const Frame &frame);

  /// The inputs come first. Each thread runs its own copy of the program.
  Number &getInput(size_t index) { return slots[index]; }
  const Number &getOutput(size_t index) const { return slots[outputs[index]]; }
  void run();

  /// Runs at every point of `inputs`, which have `shape`.
  SmallVector<Array> map(ArrayRef<int64_t> shape, ArrayRef<Array> inputs) const;

private:
  class Builder;

  struct Step {
    ScalarFunction function;
    SmallVector<unsigned, 3> operands;
    unsigned result;
  };

  std::vector<Number> slots;
  std::vector<Step> steps;
  SmallVector<unsigned> outputs;
};

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_INTERPRETER_H
