//===- SimulatorTarget.h - The simulator as a target for the tests --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_SIMULATORTARGET_H
#define NORMDIALECT_TEST_SIMULATOR_SIMULATORTARGET_H

#include "Runner/Target.h"

namespace mlir::norm::sim {

/// The error of a call contains this if a launch spreads many short
/// rows over so many idle threads that simulating them would take minutes.
constexpr llvm::StringLiteral kTooManyThreads = "too many threads to simulate";

/// Returns a target that runs a GPU's kernels on the host, each in both orders.
/// A fault of a kernel is the error of its call.
std::unique_ptr<Target> createSimulatorTarget();

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_SIMULATORTARGET_H
