//===- Call.h - Calls a compiled function on host tensors -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_RUNNER_CALL_H
#define NORMDIALECT_LIB_RUNNER_CALL_H

#include "NormDialect/Comm.h"
#include "Reference/Array.h"
#include "Runner/Target.h"

namespace mlir::norm {

struct CallOptions {
  /// Fills results and workspace with NaN, surrounds every buffer with guard
  /// bytes, and aligns it no better than the function may assume.
  bool guarded = false;
  /// Whether a result overwrites the argument that allows it to.
  bool inPlace = true;
  /// What each `!norm.comm` argument gets, in place of the tensor that stands
  /// for it. Null gives a group of one.
  const NormComm *comm = nullptr;
};

/// The buffers of one call, in the memory of a target.
class Call {
public:
  Call(Call &&) = default;

  /// Allocates for arguments of these shapes.
  static llvm::Expected<Call> create(Target &target,
                                     const NormFunction &function,
                                     ArrayRef<Shape> shapes,
                                     CallOptions options);

  /// Allocates, and copies `arguments` to the target.
  static llvm::Expected<Call> create(Target &target,
                                     const NormFunction &function,
                                     ArrayRef<HostTensor> arguments,
                                     CallOptions options);

  llvm::Error setArgument(size_t index, const HostTensor &tensor);

  /// Calls `other` from now on, which must have the same arguments and results.
  /// The call must not be guarded.
  llvm::Error setFunction(const NormFunction &other);

  llvm::Error enqueue();

  /// Waits for the call. Fails if it changed a guard byte, or an argument from
  /// `setArgument` that no result replaces.
  llvm::Error finish();

  llvm::Expected<SmallVector<HostTensor>> getResults() const;

  /// Enqueues, waits and returns the results.
  llvm::Expected<SmallVector<HostTensor>> run();

  /// These index the arguments, and after them the results.
  char *getData(size_t index) const { return buffers[index].data; }
  ArrayRef<int64_t> getShape(size_t index) const {
    return buffers[index].shape;
  }

  /// Returns the size of all buffers.
  size_t getBytes() const;

private:
  struct Buffer {
    std::string name;
    Shape shape;
    /// Null for a scalar argument, and for a result that is computed in place.
    Target::Memory memory = {nullptr, nullptr};
    char *data = nullptr;
    size_t bytes = 0;
    /// What a scalar holds, or what a guarded argument must still hold.
    std::vector<char> contents;
  };

  Call(Target &target, const NormFunction &function, CallOptions options)
      : target(&target), function(&function), options(options) {}

  llvm::Error allocate(Buffer &buffer, size_t alignment);
  llvm::Error addArgument(const NormValue &value, const Shape &shape);
  llvm::Error addResults();
  llvm::Error addWorkspace();
  llvm::Error checkBuffer(const Buffer &buffer) const;

  Target *target;
  const NormFunction *function;
  CallOptions options;
  Shape extents;
  /// The arguments, the results and the workspace.
  std::vector<Buffer> buffers;
};

/// Calls `function` once and returns its results.
llvm::Expected<SmallVector<HostTensor>> run(Target &target,
                                            const NormFunction &function,
                                            ArrayRef<HostTensor> arguments,
                                            CallOptions options);

/// Prints a line about each result, and returns true if all meet their bounds.
bool checkResults(ArrayRef<HostTensor> results,
                  ArrayRef<reference::Array> expected, raw_ostream &os);

struct Timing {
  std::string name;
  double microseconds;
};

/// Returns enough calls on buffers of their own that none finds its data
/// cached.
llvm::Expected<std::vector<Call>>
createColdCalls(Target &target, const NormFunction &function,
                ArrayRef<HostTensor> arguments);

/// Times the whole call, and then each of its kernels alone if `eachStep`.
llvm::Expected<SmallVector<Timing>>
benchmark(Target &target, MutableArrayRef<Call> calls, bool eachStep = true);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_RUNNER_CALL_H
