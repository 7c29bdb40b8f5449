//===- Core.h - The compiler and the runtime, for the Python package ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This library holds LLVM and MLIR, exports only what is declared here, and
// knows nothing of Python. So one build of it serves every wheel, and it can
// share a process with another LLVM, such as Triton's.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_PYTHON_CORE_CORE_H
#define NORMDIALECT_PYTHON_CORE_CORE_H

#include "NormDialect/Runtime.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace normpy {

/// MLIR text, and the `CompileOptions` for it.
struct Request {
  std::string source, target, schedule;
  std::vector<std::string> ptxas;
  std::string libdevice;
  bool fuse = true;
  bool batchInvariant = false;
};

struct Compiled {
  /// What `load` takes. Empty after an error.
  std::string object;
  std::vector<std::string> errors, remarks;
};

Compiled compile(const Request &request);

/// Returns the line of each op of `source` that computes a tensor, once norms
/// have absorbed what they can. One line means that everything has fused.
std::vector<unsigned> listAfterFusion(std::string_view source,
                                      std::string &error);

/// Returns the schedule that each op of `source` gets on the GPU `target`, as
/// text.
std::vector<std::string> listSchedules(std::string_view source,
                                       const std::string &target,
                                       std::string &error);

/// Returns null, and sets `error`, if `object` cannot be linked.
std::shared_ptr<const NormLibrary> load(std::string_view object,
                                        std::string &error);

/// Returns a text that is the same wherever `load` can take this process's
/// objects: it names the build of this library, and the host's processor.
std::string getFingerprint();

/// Returns the target for a GPU, or sets `error`.
std::string describeGPU(int ordinal, std::string &error);

/// As `norm_last_error`.
const char *getLastError();

/// As `norm_set_num_threads`.
int setNumThreads(int count);

/// GPU memory for callers that bring no allocator. All but the first need
/// an entered device, and return when the work on the default stream is done.
namespace cuda {
/// Makes a GPU's primary context current, until `leave`.
NormStatus enter(int ordinal);
void leave();
NormStatus allocate(size_t bytes, void *&memory);
void release(void *memory);
NormStatus upload(void *device, const void *host, size_t bytes);
NormStatus download(void *host, const void *device, size_t bytes);
NormStatus synchronize();
} // namespace cuda

} // namespace normpy

#endif // NORMDIALECT_PYTHON_CORE_CORE_H
