//===- Layer.h - The operands and results of a named op -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_LAYER_H
#define NORMDIALECT_LIB_REFERENCE_LAYER_H

#include "Reference/Interpreter.h"

namespace mlir::norm::reference {

/// The operands and results of one named op. Operands are seen as arrays over a
/// domain, which is the shape of the input unless its channels are split.
class Layer {
public:
  Layer(Operation *op, Value input, Frame &frame);

  /// Makes the domain have (group, channel in group) in place of `axis`.
  LogicalResult splitChannels(int64_t axis, int64_t groups);

  /// Returns `operand`, which spans `axes` of the input.
  Array read(Value operand, StringRef name, ArrayRef<int64_t> axes,
             Real ifAbsent = 0);

  /// Returns `operand`, which has the input's shape.
  Array readAll(Value operand, StringRef name);

  /// Returns `operand`, which spans `dims` of the domain.
  Array readStatistic(Value operand, StringRef name, ArrayRef<int64_t> dims);

  /// Rounds the dense `array` to the type of `result`, which may be absent.
  void write(Value result, const Array &array);

  /// Likewise, for a result that spans `axes` of the input.
  void write(Value result, const Array &array, ArrayRef<int64_t> axes);
  void writeAll(Value result, const Array &array);

  /// Returns the dimensions of the domain that are not in `dims`.
  Shape getOtherAxes(ArrayRef<int64_t> dims) const {
    return getComplement(dims, x.getRank());
  }

  /// The input, over the domain.
  Array x;
  NumberType computeType = kF32;
  LogicalResult status = success();

private:
  /// Returns false if `operand` is absent, or any operand had a wrong shape.
  bool expect(Value operand, StringRef name, ArrayRef<int64_t> shape);

  /// Returns `array`, which has the input's shape, over the domain.
  Array split(const Array &array, ArrayRef<int64_t> domain) const;

  Operation *op;
  Frame &frame;
  Shape inputShape;
  std::optional<int64_t> channelAxis;
};

/// Returns (x - mean) * rstd * scale + bias, for statistics that are given.
Number applyStatistics(const Number &x, const Number &mean, const Number &rstd,
                       const Number &scale, const Number &bias,
                       NumberType computeType, bool centred = true);

/// Returns 1 / sqrt(variance + epsilon), with the error that `variance` causes.
Number getRstd(const Number &variance, Real epsilon);

/// The attributes of `norm.lrn` and its gradient.
struct Response {
  template <typename OpTy>
  Response(OpTy op, NumberType computeType)
      : before(op.getWindow()[0]), after(op.getWindow()[1]),
        alpha(op.getAlpha().convertToDouble()),
        beta(op.getBeta().convertToDouble()), k(op.getK().convertToDouble()),
        tolerance(getTolerance(computeType)) {}

  struct Base {
    /// The base as a result.
    Number stored;
    /// The base as the operand of the power, whose sensitivity covers the rest.
    Number operand;
  };
  Base getBase(const Group &x, int64_t index) const;

  /// Returns base^-beta, with the error that `base` causes.
  Number getPower(const Number &base) const;

  /// Returns the relative sensitivity of the power: 1 + |beta ln(base)|.
  Real getCondition(const Number &base) const;

  int64_t before, after;
  Real alpha, beta, k;
  double tolerance;
};

/// Evaluates `norm.apply` or a gradient op.
LogicalResult evaluateBackwardOp(Operation *op, Frame &frame);

} // namespace mlir::norm::reference

#endif // NORMDIALECT_LIB_REFERENCE_LAYER_H
