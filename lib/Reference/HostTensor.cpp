//===- HostTensor.cpp - Dense tensors in host memory ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/HostTensor.h"
#include "NormDialect/Dialect/NormOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/bit.h"
#include <cmath>
#include <cstring>

using namespace mlir;
using namespace mlir::norm;

static_assert(std::numeric_limits<Real>::digits >= 64,
              "the reference needs a long double that is wider than double");
static_assert(llvm::endianness::native == llvm::endianness::little,
              "elements are copied to and from the low end of a uint64_t");

int64_t norm::getNumElements(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t extent : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, extent);
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

std::string norm::formatShape(ArrayRef<int64_t> shape) {
  std::string text;
  for (int64_t extent : shape) {
    text += text.empty() ? "" : "x";
    text += ShapedType::isDynamic(extent) ? "?" : std::to_string(extent);
  }
  return text.empty() ? "scalar" : text;
}

ArrayRef<int64_t> norm::getDeclaredShape(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.getShape();
  return {};
}

bool norm::conformsTo(ArrayRef<int64_t> shape, Type type) {
  return llvm::equal(
      getDeclaredShape(type), shape, [](int64_t declared, int64_t actual) {
        return ShapedType::isDynamic(declared) || declared == actual;
      });
}

std::optional<NumberType> NumberType::get(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    type = tensor.getElementType();
  if (isa<Float8E4M3FNType>(type))
    return kE4M3;
  if (isa<Float8E5M2Type>(type))
    return kE5M2;
  if (isa<Float8E8M0FNUType>(type))
    return kE8M0;
  if (type.isF16())
    return kF16;
  if (type.isBF16())
    return kBF16;
  if (type.isF32())
    return kF32;
  if (type.isF64())
    return kF64;
  if (isa<IndexType, CommType>(type))
    return NumberType{Integer, 64};
  if (type.isSignlessInteger() && type.getIntOrFloatBitWidth() - 1 < 64)
    return NumberType{Integer, type.getIntOrFloatBitWidth()};
  return std::nullopt;
}

std::string NumberType::str() const {
  if (isFloat() && bits == 8)
    return kind == E4M3 ? "f8E4M3FN" : kind == E5M2 ? "f8E5M2" : "f8E8M0FNU";
  const char *prefix = kind == Integer ? "i" : kind == BF16 ? "bf" : "f";
  return prefix + std::to_string(bits);
}

/// A table, since APFloat is too slow for millions of elements.
template <const llvm::fltSemantics &(*GetFormat)()>
static float lookUp(uint64_t pattern) {
  static const std::vector<float> values = [] {
    unsigned bits = APFloat::getSizeInBits(GetFormat());
    std::vector<float> table(size_t{1} << bits);
    for (auto [index, value] : llvm::enumerate(table))
      value = APFloat(GetFormat(), APInt(bits, index)).convertToFloat();
    return table;
  }();
  return values[pattern & (values.size() - 1)];
}

Real NumberType::decode(uint64_t pattern) const {
  switch (kind) {
  case Integer:
    return isBool() ? Real(pattern != 0) : llvm::SignExtend64(pattern, bits);
  case E4M3:
    return lookUp<APFloat::Float8E4M3FN>(pattern);
  case E5M2:
    return lookUp<APFloat::Float8E5M2>(pattern);
  case E8M0:
    // APFloat would give an infinity for its NaN.
    pattern &= UINT8_MAX;
    return pattern == UINT8_MAX
               ? NAN
               : std::ldexp(Real(1), static_cast<int>(pattern) - INT8_MAX);
  case F16:
    return lookUp<APFloat::IEEEhalf>(pattern);
  case BF16:
    return llvm::bit_cast<float>(static_cast<uint32_t>(pattern << 16));
  case F32:
    return llvm::bit_cast<float>(static_cast<uint32_t>(pattern));
  case F64:
    return llvm::bit_cast<double>(pattern);
  }
  llvm_unreachable("unknown kind of number");
}

static uint64_t encodeNarrow(double value,
                             const llvm::fltSemantics &semantics) {
  APFloat number(value);
  bool losesInfo = false;
  number.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
  return number.bitcastToAPInt().getZExtValue();
}

uint64_t NumberType::encode(Real value) const {
  switch (kind) {
  case Integer:
    return static_cast<int64_t>(value);
  case E4M3:
    return encodeNarrow(static_cast<double>(value), APFloat::Float8E4M3FN());
  case E5M2:
    return encodeNarrow(static_cast<double>(value), APFloat::Float8E5M2());
  case E8M0:
    if (!(std::abs(value) < 0x1.8p127L))
      return UINT8_MAX;
    return std::ilogb(std::max(std::abs(value) / 0.75L, 0x1p-127L)) + INT8_MAX;
  case F16:
    return encodeNarrow(static_cast<double>(value), APFloat::IEEEhalf());
  case BF16:
    return encodeNarrow(static_cast<double>(value), APFloat::BFloat());
  case F32:
    return llvm::bit_cast<uint32_t>(static_cast<float>(value));
  case F64:
    return llvm::bit_cast<uint64_t>(static_cast<double>(value));
  }
  llvm_unreachable("unknown kind of number");
}

Real HostTensor::get(int64_t index) const {
  uint64_t pattern = 0;
  std::memcpy(&pattern, &bytes[index * type.getBytes()], type.getBytes());
  return type.decode(pattern);
}

void HostTensor::set(int64_t index, Real value) {
  uint64_t pattern = type.encode(value);
  std::memcpy(&bytes[index * type.getBytes()], &pattern, type.getBytes());
}

HostTensor HostTensor::convert(NumberType newType) const {
  if (newType == type)
    return *this;
  HostTensor result(newType, shape);
  for (int64_t index = 0, end = size(); index < end; ++index)
    result.set(index, get(index));
  return result;
}
