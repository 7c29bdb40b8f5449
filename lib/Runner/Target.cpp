//===- Target.cpp - The CPU and the GPU as targets ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Target.h"
#include "Runner/GPU.h"
#include <chrono>
#include <cstdlib>
#include <cstring>

using namespace mlir;
using namespace mlir::norm;
using llvm::Error;
using llvm::Expected;

constexpr int kWarmUps = 3;
constexpr int kSamples = 11;

static Expected<double> getMedian(function_ref<Expected<double>()> measure) {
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

//===----------------------------------------------------------------------===//
// HostTarget
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// CudaTarget
//===----------------------------------------------------------------------===//

namespace {
class CudaTarget final : public Target {
public:
  explicit CudaTarget(std::unique_ptr<GPU> gpu) : gpu(std::move(gpu)) {}

  std::string getName() const override {
    return (gpu->getName() + " (" + getChip().split(':').first + ")").str();
  }
  StringRef getChip() const override { return gpu->getChip(); }
  void *getStream() const override { return gpu->getStream(); }
  Expected<Memory> allocate(size_t bytes) override {
    return gpu->allocate(bytes);
  }
  Error upload(void *target, ArrayRef<char> source) override {
    return source.empty() ? Error::success()
                          : gpu->upload(target, source.data(), source.size());
  }
  Error download(MutableArrayRef<char> target, const void *source) override {
    return target.empty() ? Error::success()
                          : gpu->download(target.data(), source, target.size());
  }
  Error copy(void *target, const void *source, size_t bytes) override {
    return bytes == 0 ? Error::success() : gpu->copy(target, source, bytes);
  }
  Error fill(void *target, uint8_t byte, size_t bytes) override {
    return bytes == 0 ? Error::success() : gpu->fill(target, byte, bytes);
  }
  Error synchronize() override { return gpu->synchronize(); }

  /// A graph keeps the host's launch overhead out of the measurement.
  Expected<double> time(function_ref<Error()> enqueue) override {
    Expected<GPU::Handle> graph = gpu->capture(enqueue);
    if (!graph)
      return graph.takeError();
    return getMedian(
        [&] { return gpu->time([&] { return gpu->replay(*graph); }); });
  }

  /// Eight times the L2 cache of an H100.
  size_t getColdBytes() const override { return 400'000'000; }

private:
  std::unique_ptr<GPU> gpu;
};
} // namespace

Expected<std::unique_ptr<Target>> norm::createCudaTarget() {
  Expected<std::unique_ptr<GPU>> gpu = GPU::open();
  if (!gpu)
    return gpu.takeError();
  return std::make_unique<CudaTarget>(std::move(*gpu));
}
