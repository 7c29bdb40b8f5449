//===- Machine.h - Runs a lowered kernel as a GPU would -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_MACHINE_H
#define NORMDIALECT_TEST_SIMULATOR_MACHINE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include <array>

namespace mlir::norm::sim {

/// Any run of this byte is a NaN, in every float type.
constexpr int kPoison = 0xFF;

/// Memory that a kernel may reach through its parameters.
struct Buffer {
  std::string name;
  char *begin = nullptr;
  int64_t bytes = 0;
  bool writable = false;
};

using Dim3 = std::array<int64_t, 3>;

inline int64_t product(const Dim3 &dims) { return dims[0] * dims[1] * dims[2]; }

struct KernelLaunch {
  /// Takes the address of each parameter.
  void (*kernel)(void **parameters) = nullptr;
  void **parameters = nullptr;
  /// In blocks.
  Dim3 grid = {1, 1, 1};
  Dim3 block = {1, 1, 1};
  Dim3 cluster = {1, 1, 1};
  int64_t sharedBytes = 0;
  bool cooperative = false;
  llvm::ArrayRef<Buffer> buffers;
};

/// Which thread runs when several could. It runs for as long as it can.
enum class Order { Forward, Reverse };

/// Runs every thread, up to the first fault.
llvm::Error run(const KernelLaunch &launch, Order order);

/// Runs in both orders from the same memory, and fails if they leave it
/// different.
llvm::Error runInBothOrders(const KernelLaunch &launch);

/// Returns the address of each hook, by its symbol.
llvm::StringMap<void *> getHookSymbols();

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_MACHINE_H
