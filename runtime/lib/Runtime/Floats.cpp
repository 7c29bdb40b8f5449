//===- Floats.cpp - The conversions that LLVM's code for a CPU calls ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Floats.h"

#include <cstdint>
#include <cstring>

template <typename To, typename From>
static To bitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

/// Rounds to nearest, ties to even, to a 16-bit format with `kFraction` bits.
template <int kFraction>
static float narrow(double value) {
  constexpr int kWideFraction = 52, kWideBias = 1023;
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr uint64_t kOne = 1, kInfinity = (2 * kBias + 1) << kFraction;

  auto bits = bitCast<uint64_t>(value);
  auto pack = [&](uint64_t magnitude) {
    return bitCast<float>(static_cast<uint32_t>(bits >> 63 << 15 | magnitude));
  };
  if (__builtin_isnan(value))
    return pack(kInfinity | kOne << (kFraction - 1));

  // A subnormal has the exponent of the least normal, and fewer bits.
  int exponent =
      static_cast<int>(bits >> kWideFraction & 0x7ff) - kWideBias + kBias;
  int lost = exponent < 1 ? 1 - exponent : 0;
  if (lost > kFraction + 1)
    return pack(0);
  int shift = kWideFraction - kFraction + lost;
  uint64_t significand =
      (bits & ((kOne << kWideFraction) - 1)) | kOne << kWideFraction;
  uint64_t odd = significand >> shift & 1;
  uint64_t rounded = (significand + (kOne << (shift - 1)) - 1 + odd) >> shift;

  // The leading one, and any carry out of it, add to the exponent.
  uint64_t magnitude =
      (static_cast<uint64_t>(exponent + lost - 1) << kFraction) + rounded;
  return pack(magnitude < kInfinity ? magnitude : kInfinity);
}

// These are weak because the program may link the compiler's own as well.

[[gnu::weak]] float __truncsfbf2(float value) { return narrow<7>(value); }
[[gnu::weak]] float __truncdfbf2(double value) { return narrow<7>(value); }
[[gnu::weak]] float __truncsfhf2(float value) { return narrow<10>(value); }
[[gnu::weak]] float __truncdfhf2(double value) { return narrow<10>(value); }

[[gnu::weak]] float __extendhfsf2(float half) {
  auto bits = bitCast<uint32_t>(half);
  uint32_t exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
  uint32_t wideExponent = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  float magnitude = exponent == 0
                        ? static_cast<float>(fraction) * 0x1p-24F
                        : bitCast<float>(wideExponent << 23 | fraction << 13);
  return bits & 0x8000 ? -magnitude : magnitude;
}
