//===- HostBuilder.h - The host code around the kernels of one op ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_HOSTBUILDER_H
#define NORMDIALECT_LIB_CONVERSION_HOST_HOSTBUILDER_H

#include "Analysis/Layout.h"
#include "Dialect/Norm/Precision.h"
#include "Support/Expr.h"

namespace mlir::norm {

struct Piece;

/// A buffer or a scalar of the host, and how an op addresses it.
struct Operand {
  Access access;
  /// A memref of rank 0 at the start of the buffer, or the scalar itself.
  Value base;
  /// One more than the largest offset that the op addresses.
  Expr span;
  /// Whether earlier kernels write it.
  bool isInput = false;
  /// Whether another operand of the op may be the same memory.
  bool mayAlias = false;

  /// If there are any, there is no `base`. The offsets of `access` are then
  /// those in a dense tensor, of which each `period` is spread over the pieces.
  /// A null period is all of it.
  std::vector<Piece> pieces = {};
  Expr period = {};

  bool isScalar() const { return base && !isa<MemRefType>(base.getType()); }
};

/// Holds the elements of each period from `first` on, up to the next piece's.
struct Piece {
  Operand operand;
  /// In `operand`, those of period i start at `offset` + i * `pitch`.
  Expr first, pitch, offset;
};

/// Builds the host code that stands in for one `norm.generic`, in front of it.
class HostBuilder {
public:
  HostBuilder(OpBuilder &outer, GenericOp op)
      : builder(op.getLoc(), outer),
        isBatchInvariant(norm::isBatchInvariant(op)) {
    builder.setInsertionPoint(op);
  }

  Expr constant(int64_t number) { return Expr::index(builder, number); }
  Expr evaluate(const SymbolicSize &product);

  /// Return bounds on `product`, and on the span of `access`, that hold
  /// whenever the kernels being emitted run. They may be infinite.
  double getBound(const SymbolicSize &product) const;
  double getMaxSpan(const Access &access) const;

  Expr getSpan(const Access &access);

  Operand bindInput(Value input, const Access &access);

  /// Returns the buffer of `input` for the op to overwrite, if it is a
  /// temporary that nothing else reads.
  std::optional<Operand> takeOver(Value input, const Access &access);

  /// Allocates the buffer of a result of `type`.
  Operand allocate(const Access &access, RankedTensorType type);

  /// Allocates a temporary.
  Operand allocate(const Access &access);

  /// Returns what a buffer from `allocate` holds from here on.
  Value getTensor(const Operand &result, Type type);

  /// Bounds the temporaries of one of `#norm.cases`. They take no room until
  /// `measure` has reached that case, and stop growing at its `limit`. So a
  /// workspace also serves smaller extents than it was sized for.
  struct Reservation {
    Expr isReached;
    SymbolicSize measure;
    std::optional<int64_t> limit;
  };

  ImplicitLocOpBuilder builder;
  /// Whether the op's kernels and tasks need `pinArithmetic`.
  bool isBatchInvariant;
  Reservation reservation;
  /// What the symbol without a value stands for.
  Expr quotient;

private:
  Expr evaluate(const SymbolicSize::Symbol &symbol);
  Expr reserve(const SymbolicSize &extent);
  Value getBase(Value memref);

  /// For each root tensor, the base of its buffer.
  DenseMap<Value, Value> bases;
  /// Equal sizes are one value, and so one parameter of a kernel, which can
  /// then share the arithmetic on them.
  SmallVector<std::pair<SymbolicSize, Expr>> products;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_HOST_HOSTBUILDER_H
