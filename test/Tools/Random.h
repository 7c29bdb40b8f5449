//===- Random.h - Seeded choices and test data ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_TOOLS_RANDOM_H
#define NORMDIALECT_TEST_TOOLS_RANDOM_H

#include "Reference/HostTensor.h"
#include <random>

namespace mlir::norm::test {

class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  /// Returns a number in [0, count).
  int64_t below(int64_t count) {
    return static_cast<int64_t>(engine() % static_cast<uint64_t>(count));
  }
  int64_t between(int64_t least, int64_t most) {
    return least + below(most - least + 1);
  }
  bool chance(int percent) { return below(100) < percent; }
  double uniform() { return static_cast<double>(engine() >> 11) * 0x1p-53; }
  double normal() { return distribution(engine); }

  template <typename T>
  T pick(ArrayRef<T> choices) {
    return choices[below(static_cast<int64_t>(choices.size()))];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return pick(ArrayRef<T>(choices));
  }

  /// Returns 0, 1, ..., count - 1 in any order.
  Shape permutation(int64_t count);

  /// Returns the numbers below `count` that each pass a `chance`.
  Shape subset(int64_t count, int percent);

private:
  std::mt19937_64 engine;
  std::normal_distribution<double> distribution;
};

/// What a float tensor holds.
struct Distribution {
  double mean = 0;
  double deviation = 1;
  /// The deviation of an offset for each position along each axis. It gives
  /// every row and channel its own mean, whichever axes are reduced.
  double spread = 0;
  /// Makes the values uniform between 1/4 and 1, as for a variance.
  bool positive = false;
};

/// Integers are small, and bools are true three times in four.
HostTensor generate(NumberType type, ArrayRef<int64_t> shape,
                    const Distribution &distribution, Random &random);

} // namespace mlir::norm::test

#endif // NORMDIALECT_TEST_TOOLS_RANDOM_H
