//===- Target.cpp - The CPU and the GPU as targets ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Target.h"
#include <chrono>
#include <cstdlib>
#include <cstring>

using namespace mlir;
using namespace mlir::norm;
using llvm::Error;
using llvm::Expected;

constexpr int kWarmUps = 3;
constexpr int kSamples = 11;

Expected<double> Target::getMedian(function_ref<Expected<double>()> measure) {
  SmallVector<double> samples;
  for (int run = 0; run < kWarmUps + kSamples; ++run) {
    Expected<double> sample = measure();
    if (!sample)
      return sample;
    if (run >= kWarmUps)
      samples.push_back(*sample);
  }
  llvm::sort(samples);
  return samples[kSamples / 2];
}

Expected<Target::Memory> HostTarget::allocate(size_t bytes) {
  Memory memory(
      std::aligned_alloc(kAlignment, llvm::alignTo(bytes + 1, kAlignment)),
      std::free);
  if (!memory)
    return llvm::createStringError("cannot allocate %zu bytes", bytes);
  return memory;
}

Error HostTarget::upload(void *target, ArrayRef<char> source) {
  return copy(target, source.data(), source.size());
}

Error HostTarget::download(MutableArrayRef<char> target, const void *source) {
  return copy(target.data(), source, target.size());
}

Error HostTarget::copy(void *target, const void *source, size_t bytes) {
  if (bytes > 0)
    std::memcpy(target, source, bytes);
  return Error::success();
}

Error HostTarget::fill(void *target, uint8_t byte, size_t bytes) {
  std::memset(target, byte, bytes);
  return Error::success();
}

Expected<double> HostTarget::time(function_ref<Error()> enqueue) {
  return getMedian([&]() -> Expected<double> {
    auto start = std::chrono::steady_clock::now();
    if (Error error = enqueue())
      return error;
    auto elapsed = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::micro>(elapsed).count();
  });
}
