//===- Processor.h - The extensions of x86-64 that compiled code may use --===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_PROCESSOR_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_PROCESSOR_H

#include <cstdint>

namespace normrt {

/// An extension, and where CPUID reports it.
struct Feature {
  enum Register { kEAX, kEBX, kECX, kEDX };
  /// The bits of XCR0 that say the system saves the extension's registers.
  enum State : uint32_t { kNone = 0, kYMM = 0x6, kZMM = 0xe6, kAPX = 1 << 19 };

  /// As LLVM spells it.
  const char *name;
  uint32_t leaf, subleaf;
  Register where;
  int bit;
  State state;
};

/// Those that LLVM uses unasked. Compiled code names a set of them by one bit
/// for each position here, so new ones go at the end.
constexpr Feature kFeatures[] = {
    {"sse3", 1, 0, Feature::kECX, 0, Feature::kNone},
    {"ssse3", 1, 0, Feature::kECX, 9, Feature::kNone},
    {"sse4.1", 1, 0, Feature::kECX, 19, Feature::kNone},
    {"sse4.2", 1, 0, Feature::kECX, 20, Feature::kNone},
    {"movbe", 1, 0, Feature::kECX, 22, Feature::kNone},
    {"popcnt", 1, 0, Feature::kECX, 23, Feature::kNone},
    {"avx", 1, 0, Feature::kECX, 28, Feature::kYMM},
    {"fma", 1, 0, Feature::kECX, 12, Feature::kYMM},
    {"f16c", 1, 0, Feature::kECX, 29, Feature::kYMM},
    {"avx2", 7, 0, Feature::kEBX, 5, Feature::kYMM},
    {"bmi", 7, 0, Feature::kEBX, 3, Feature::kNone},
    {"bmi2", 7, 0, Feature::kEBX, 8, Feature::kNone},
    {"gfni", 7, 0, Feature::kECX, 8, Feature::kNone},
    {"avx512f", 7, 0, Feature::kEBX, 16, Feature::kZMM},
    {"avx512dq", 7, 0, Feature::kEBX, 17, Feature::kZMM},
    {"avx512ifma", 7, 0, Feature::kEBX, 21, Feature::kZMM},
    {"avx512cd", 7, 0, Feature::kEBX, 28, Feature::kZMM},
    {"avx512bw", 7, 0, Feature::kEBX, 30, Feature::kZMM},
    {"avx512vl", 7, 0, Feature::kEBX, 31, Feature::kZMM},
    {"avx512vbmi", 7, 0, Feature::kECX, 1, Feature::kZMM},
    {"avx512vbmi2", 7, 0, Feature::kECX, 6, Feature::kZMM},
    {"avx512vnni", 7, 0, Feature::kECX, 11, Feature::kZMM},
    {"avx512bitalg", 7, 0, Feature::kECX, 12, Feature::kZMM},
    {"avx512vpopcntdq", 7, 0, Feature::kECX, 14, Feature::kZMM},
    {"avx512fp16", 7, 0, Feature::kEDX, 23, Feature::kZMM},
    {"avxvnni", 7, 1, Feature::kEAX, 4, Feature::kYMM},
    {"avxifma", 7, 1, Feature::kEAX, 23, Feature::kYMM},
    {"avxvnniint8", 7, 1, Feature::kEDX, 4, Feature::kYMM},
    {"egpr", 7, 1, Feature::kEDX, 21, Feature::kAPX},
    {"lzcnt", 0x80000001, 0, Feature::kECX, 5, Feature::kNone},
    {"sse4a", 0x80000001, 0, Feature::kECX, 6, Feature::kNone},
    {"xop", 0x80000001, 0, Feature::kECX, 11, Feature::kYMM},
    {"fma4", 0x80000001, 0, Feature::kECX, 16, Feature::kYMM},
    {"tbm", 0x80000001, 0, Feature::kECX, 21, Feature::kNone}};

} // namespace normrt

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_PROCESSOR_H
