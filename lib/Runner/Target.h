//===- Target.h - Where compiled functions run ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_RUNNER_TARGET_H
#define NORMDIALECT_LIB_RUNNER_TARGET_H

#include "Compiler/Compiler.h"
#include "llvm/Support/Error.h"

namespace mlir::norm {

/// A processor and its memory. One thread creates, uses and destroys it.
class Target {
public:
  /// Must not outlive the target.
  using Memory = std::unique_ptr<void, void (*)(void *)>;

  /// The alignment of all allocations.
  static constexpr size_t kAlignment = 256;

  virtual ~Target() = default;

  /// Returns a description for the user, such as "cpu".
  virtual std::string getName() const = 0;

  /// Returns the best value for `CompileOptions::target`. A GPU also runs code
  /// for an older chip.
  virtual StringRef getChip() const = 0;

  virtual FailureOr<std::unique_ptr<Executable>>
  compile(ModuleOp module, const CompileOptions &options) {
    return Executable::compile(module, options);
  }

  /// Returns the value for `NormCall::stream`, on which all work is ordered.
  virtual void *getStream() const = 0;

  virtual llvm::Expected<Memory> allocate(size_t bytes) = 0;
  virtual llvm::Error upload(void *target, ArrayRef<char> source) = 0;
  virtual llvm::Error download(MutableArrayRef<char> target,
                               const void *source) = 0;
  virtual llvm::Error copy(void *target, const void *source, size_t bytes) = 0;
  virtual llvm::Error fill(void *target, uint8_t byte, size_t bytes) = 0;
  virtual llvm::Error synchronize() = 0;

  /// Returns the median time of the work that `enqueue` does, in microseconds.
  virtual llvm::Expected<double> time(function_ref<llvm::Error()> enqueue) = 0;

  /// Returns how much data timed calls must cycle through to miss the cache.
  virtual size_t getColdBytes() const = 0;

protected:
  static llvm::Expected<double>
  getMedian(function_ref<llvm::Expected<double>()> measure);
};

/// The CPU. A subclass may run other code on the same host memory.
class HostTarget : public Target {
public:
  std::string getName() const override { return "cpu"; }
  StringRef getChip() const override { return "cpu"; }
  void *getStream() const override { return nullptr; }
  llvm::Expected<Memory> allocate(size_t bytes) override;
  llvm::Error upload(void *target, ArrayRef<char> source) override;
  llvm::Error download(MutableArrayRef<char> target,
                       const void *source) override;
  llvm::Error copy(void *target, const void *source, size_t bytes) override;
  llvm::Error fill(void *target, uint8_t byte, size_t bytes) override;
  llvm::Error synchronize() override { return llvm::Error::success(); }
  llvm::Expected<double> time(function_ref<llvm::Error()> enqueue) override;
  size_t getColdBytes() const override { return 0; }
};

/// Returns the runtime's last error, unless `status` is success.
inline llvm::Error toError(NormStatus status) {
  return status == NORM_SUCCESS
             ? llvm::Error::success()
             : llvm::createStringError(Twine(norm_last_error()));
}

/// Opens the first GPU, or says why there is none.
llvm::Expected<std::unique_ptr<Target>> createCudaTarget();

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_RUNNER_TARGET_H
