//===- Processor.cpp - What the processor can run -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Processor.h"
#include "Runtime/CodeABI.h"
#include "Runtime/Support.h"

#include <atomic>
#include <cstdio>
#include <iterator>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

using namespace normrt;

#if defined(__x86_64__)
static bool hasBit(const Feature &feature) {
  unsigned words[4];
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[0], &words[1],
                           &words[2], &words[3]) &&
         (words[feature.where] >> feature.bit & 1);
}

static bool isPresent(const Feature &feature) {
  uint32_t saved = 0;
  if (hasBit({"osxsave", 1, 0, Feature::kECX, 27, Feature::kNone}))
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return hasBit(feature) && (saved & feature.state) == feature.state;
}
#else
static bool isPresent(const Feature &) { return false; }
#endif

uint64_t normrt::normrt_missing_features(uint64_t wanted) {
  // CPUID takes microseconds in a virtual machine. The top bit is no feature,
  // and marks the answer as known.
  static_assert(std::size(kFeatures) < 64);
  static std::atomic<uint64_t> known{0};
  uint64_t present = known;
  if (present == 0) {
    present = uint64_t{1} << 63;
    for (size_t index = 0; index < std::size(kFeatures); ++index)
      present |= static_cast<uint64_t>(isPresent(kFeatures[index])) << index;
    known = present;
  }
  return wanted & ~present;
}

NormStatus normrt::normrt_require_features(uint64_t wanted,
                                           const char *processor) {
  uint64_t missing = normrt_missing_features(wanted);
  if (missing == 0)
    return NORM_SUCCESS;
  char names[kMessageBytes / 2] = "";
  size_t length = 0;
  for (size_t index = 0; index < std::size(kFeatures); ++index)
    if (missing >> index & 1)
      length += snprintf(names + length, sizeof(names) - length, "%s%s",
                         length ? ", " : "", kFeatures[index].name);
  return fail(NORM_UNSUPPORTED,
              "this code was compiled for %s, but this processor lacks %s; "
              "compile it again without --host-cpu",
              processor, names);
}
