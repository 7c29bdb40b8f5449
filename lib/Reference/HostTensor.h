//===- HostTensor.h - Dense tensors in host memory ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_REFERENCE_HOSTTENSOR_H
#define NORMDIALECT_LIB_REFERENCE_HOSTTENSOR_H

#include "mlir/IR/Types.h"
#include "mlir/Support/LLVM.h"
#include <optional>
#include <string>
#include <vector>

namespace mlir::norm {

using Shape = SmallVector<int64_t>;

/// Wide enough for every float and integer that a tensor can hold.
using Real = long double;

int64_t getNumElements(ArrayRef<int64_t> shape);

/// Returns `shape` as "2x?x3", or "scalar" for rank 0.
std::string formatShape(ArrayRef<int64_t> shape);

/// An element type that needs no MLIR context.
struct NumberType {
  enum Kind { Integer, E4M3, E5M2, E8M0, F16, BF16, F32, F64 };

  /// Returns the element type of a ranked tensor or a scalar, if it is one of
  /// the floats above, an index, or a signless integer of up to 64 bits. A
  /// communicator counts as an index, whose value nothing reads.
  static std::optional<NumberType> get(Type type);

  bool isFloat() const { return kind != Integer; }
  bool isBool() const { return bits == 1; }
  size_t getBytes() const { return llvm::PowerOf2Ceil((bits + 7) / 8); }
  std::string str() const;

  /// Converts between a bit pattern and its value. Floats round to nearest.
  Real decode(uint64_t pattern) const;
  uint64_t encode(Real value) const;

  bool operator==(NumberType other) const {
    return kind == other.kind && bits == other.bits;
  }

  Kind kind;
  unsigned bits;
};

constexpr NumberType kE4M3 = {NumberType::E4M3, 8};
constexpr NumberType kE5M2 = {NumberType::E5M2, 8};
constexpr NumberType kE8M0 = {NumberType::E8M0, 8};
constexpr NumberType kF16 = {NumberType::F16, 16};
constexpr NumberType kBF16 = {NumberType::BF16, 16};
constexpr NumberType kF32 = {NumberType::F32, 32};
constexpr NumberType kF64 = {NumberType::F64, 64};

/// A row-major tensor, laid out as compiled code expects it. A scalar has rank
/// 0, and a bool takes one byte.
class HostTensor {
public:
  HostTensor(NumberType type, ArrayRef<int64_t> shape)
      : type(type), shape(shape),
        bytes(getNumElements(shape) * type.getBytes()) {}

  NumberType getType() const { return type; }
  ArrayRef<int64_t> getShape() const { return shape; }
  int64_t size() const { return getNumElements(shape); }
  ArrayRef<char> getBytes() const { return bytes; }
  MutableArrayRef<char> getBytes() { return bytes; }

  Real get(int64_t index) const;
  void set(int64_t index, Real value);

  /// Returns a copy whose elements are rounded to `newType`.
  HostTensor convert(NumberType newType) const;

private:
  NumberType type;
  Shape shape;
  std::vector<char> bytes;
};

/// Returns the shape of a ranked tensor type, and rank 0 for a scalar type.
ArrayRef<int64_t> getDeclaredShape(Type type);

/// Returns true if `shape` has the rank and the static extents of `type`.
bool conformsTo(ArrayRef<int64_t> shape, Type type);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_REFERENCE_HOSTTENSOR_H
