//===- GPU.h - The GPU, as a tool that runs compiled functions needs it ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_RUNNER_GPU_H
#define NORMDIALECT_LIB_RUNNER_GPU_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace mlir::norm {

/// The first GPU and one stream on it. Its primary context is current in the
/// opening thread while this lives. All work is ordered on the stream.
class GPU {
public:
  /// Owns an object of the driver, and must not outlive the GPU.
  using Handle = std::unique_ptr<void, void (*)(void *)>;

  /// Fails, saying why, if there is no usable GPU.
  static llvm::Expected<std::unique_ptr<GPU>> open();
  ~GPU();

  /// Returns a name such as "NVIDIA H100 80GB HBM3".
  llvm::StringRef getName() const { return name; }
  /// Returns the target to compile for, as `describeGPU` does.
  llvm::StringRef getChip() const { return chip; }
  /// Returns the value for `NormCall::stream`.
  void *getStream() const { return stream; }

  /// Returns 256-byte aligned memory, or null for no bytes.
  llvm::Expected<Handle> allocate(size_t bytes);
  /// These two return when the copy is complete.
  llvm::Error upload(void *device, const void *host, size_t bytes);
  llvm::Error download(void *host, const void *device, size_t bytes);
  /// These two only enqueue.
  llvm::Error copy(void *target, const void *source, size_t bytes);
  llvm::Error fill(void *device, uint8_t byte, size_t bytes);
  llvm::Error synchronize();

  /// Returns a graph of the work that `enqueue` puts on the stream.
  llvm::Expected<Handle> capture(llvm::function_ref<llvm::Error()> enqueue);
  /// Enqueues a graph.
  llvm::Error replay(const Handle &graph);

  /// Runs the work that `enqueue` puts on the stream between two events, and
  /// returns the microseconds between them.
  llvm::Expected<double> time(llvm::function_ref<llvm::Error()> enqueue);

private:
  GPU() = default;

  std::string name, chip;
  int device = 0;
  bool retained = false, pushed = false;
  void *stream = nullptr;
};

/// Runs `calls`, and asks `keep` about each step (a kernel, a product or a
/// copy) that compiled functions are about to enqueue from this thread. A step
/// that it declines is skipped. So one call lists the steps, and a graph that
/// keeps one of them times it alone.
llvm::Error filterSteps(llvm::function_ref<bool(llvm::StringRef name)> keep,
                        llvm::function_ref<llvm::Error()> calls);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_RUNNER_GPU_H
