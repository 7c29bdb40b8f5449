//===- Contraction.cpp - Matrix products ----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// With t = 16 u, the error of the sum of a * b, whose factors have errors d and
// e, is at most the sum of (1 + t) (|a| + d) (|b| + e) - |a| |b|. That is two
// more matrix products: |a| (t |b| + (1 + t) e), and d (1 + t) (|b| + e).
//
//===----------------------------------------------------------------------===//

#include "Reference/Reductions.h"
#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

namespace {
/// One matrix of a batch.
struct Matrix {
  Number &at(size_t row, size_t column) const {
    return base[rows[row] + columns[column]];
  }

  /// Returns `function` of the elements of rows [begin, end), row-major.
  template <typename Function>
  std::vector<double> pack(size_t begin, size_t end, Function function) const {
    std::vector<double> packed;
    packed.reserve((end - begin) * columns.size());
    for (size_t row = begin; row < end; ++row)
      for (size_t column = 0; column < columns.size(); ++column)
        packed.push_back(static_cast<double>(function(at(row, column))));
    return packed;
  }

  template <typename Predicate>
  bool all(Predicate predicate) const {
    for (size_t row = 0; row < rows.size(); ++row)
      for (size_t column = 0; column < columns.size(); ++column)
        if (!predicate(at(row, column)))
          return false;
    return true;
  }

  Number *base;
  ArrayRef<int64_t> rows;
  ArrayRef<int64_t> columns;
};
} // namespace

/// The rows that share each load of the right operand, to spare the cache.
constexpr size_t kRowsPerBlock = 8;

static Number accumulate(const Number &init, const Number &products,
                         NumberType type) {
  double tolerance = getTolerance(getComputeType(type));
  Number result =
      roundTo(widen(init + products, tolerance * init.getReach()), type);
  result.lateRounding = static_cast<float>(getUnitRoundoff(type));
  return result;
}

/// The definition, one element at a time.
static void multiplyPlainly(const Matrix &a, const Matrix &b, const Matrix &c,
                            NumberType type) {
  size_t depth = b.rows.size();
  auto cost = static_cast<int64_t>(depth * c.columns.size());
  auto count = static_cast<int64_t>(c.rows.size());
  forEachRange(count, cost, [&](int64_t begin, int64_t end) {
    Array products = Array::dense({static_cast<int64_t>(depth)});
    std::vector<int64_t> offsets = products.getOffsets({0});
    Group terms = {products.data(), offsets};
    for (int64_t m = begin; m < end; ++m) {
      for (size_t n = 0; n < c.columns.size(); ++n) {
        for (size_t k = 0; k < depth; ++k)
          products.data()[k] = a.at(m, k) * b.at(k, n);
        c.at(m, n) =
            accumulate(c.at(m, n), sum(terms, getComputeType(type)), type);
      }
    }
  });
}

/// Adds a * b to c. All are row-major, and `b` has `depth` rows.
static void multiplyAdd(ArrayRef<double> a, ArrayRef<double> b,
                        MutableArrayRef<double> c, size_t depth) {
  size_t height = a.size() / depth, width = b.size() / depth;
  for (size_t k = 0; k < depth; ++k) {
    const double *source = b.data() + k * width;
    for (size_t m = 0; m < height; ++m) {
      double factor = a[m * depth + k];
      double *target = c.data() + m * width;
      for (size_t n = 0; n < width; ++n)
        target[n] += factor * source[n];
    }
  }
}

/// The same in plain doubles, which have 29 bits more than an f32 accumulator.
static void multiplyInDoubles(const Matrix &a, const Matrix &b, const Matrix &c,
                              NumberType type) {
  double t = getTolerance(kF32);
  size_t depth = b.rows.size(), width = c.columns.size();
  auto value = [](const Number &x) { return x.value; };
  auto magnitude = [](const Number &x) { return std::abs(x.value); };
  auto error = [](const Number &x) { return x.error; };
  std::vector<double> values = b.pack(0, depth, value);
  std::vector<double> perMagnitude = b.pack(
      0, depth, [&](const Number &x) { return t * x.getReach() + x.error; });
  std::vector<double> perError =
      b.pack(0, depth, [&](const Number &x) { return (1 + t) * x.getReach(); });
  bool exact = a.all([](const Number &x) { return x.isExact(); });

  auto multiplyBlock = [&](size_t begin, size_t end) {
    std::vector<double> sums((end - begin) * width), errors(sums.size());
    multiplyAdd(a.pack(begin, end, value), values, sums, depth);
    multiplyAdd(a.pack(begin, end, magnitude), perMagnitude, errors, depth);
    if (!exact)
      multiplyAdd(a.pack(begin, end, error), perError, errors, depth);
    for (size_t index = 0; index < sums.size(); ++index) {
      Number &element = c.at(begin + index / width, index % width);
      element = accumulate(element, {sums[index], errors[index]}, type);
    }
  };
  auto blocks =
      static_cast<int64_t>(llvm::divideCeil(c.rows.size(), kRowsPerBlock));
  forEachRange(blocks, static_cast<int64_t>(depth * width),
               [&](size_t begin, size_t end) {
                 for (size_t block = begin; block < end; ++block)
                   multiplyBlock(
                       block * kRowsPerBlock,
                       std::min((block + 1) * kRowsPerBlock, c.rows.size()));
               });
}

void reference::contract(const Array &lhs, const Array &rhs,
                         const Array &accumulator, ArrayRef<int64_t> dims,
                         NumberType resultType) {
  Shape batch, m, n;
  for (int64_t dim : getComplement(dims, lhs.getRank()))
    (rhs.getStrides()[dim] == 0   ? m
     : lhs.getStrides()[dim] == 0 ? n
                                  : batch)
        .push_back(dim);

  std::vector<int64_t> lhsM = lhs.getOffsets(m), lhsK = lhs.getOffsets(dims);
  std::vector<int64_t> rhsK = rhs.getOffsets(dims), rhsN = rhs.getOffsets(n);
  std::vector<int64_t> outM = accumulator.getOffsets(m);
  std::vector<int64_t> outN = accumulator.getOffsets(n);
  auto constrained = [](const Number &x) { return !x.isUnconstrained(); };
  for (auto [lhsStart, rhsStart, outStart] :
       llvm::zip(lhs.getOffsets(batch), rhs.getOffsets(batch),
                 accumulator.getOffsets(batch))) {
    Matrix a = {lhs.data() + lhsStart, lhsM, lhsK};
    Matrix b = {rhs.data() + rhsStart, rhsK, rhsN};
    Matrix c = {accumulator.data() + outStart, outM, outN};
    if (resultType == kF64 || lhsK.empty() || !a.all(constrained) ||
        !b.all(constrained))
      multiplyPlainly(a, b, c, resultType);
    else
      multiplyInDoubles(a, b, c, resultType);
  }
}
