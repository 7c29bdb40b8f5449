//===- Arguments.h - The arguments of a function to run -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_RUNNER_ARGUMENTS_H
#define NORMDIALECT_LIB_RUNNER_ARGUMENTS_H

#include "Reference/HostTensor.h"
#include "Support/Limits.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/Error.h"

namespace mlir::norm {

/// Returns the public function called `name`, or the only one if that is empty.
/// Fails if a host tensor cannot hold one of its arguments or results.
llvm::Expected<FunctionOpInterface> findEntry(ModuleOp module, StringRef name);

/// Reads one .npy file for each argument. A number may stand for a scalar. A
/// communicator takes no file, and gets a placeholder. Here and below, all
/// shapes are checked before any tensor is made.
llvm::Expected<SmallVector<HostTensor>>
readArguments(FunctionOpInterface function, ArrayRef<std::string> inputs,
              int64_t maxElements);

/// Returns normally distributed floats and small integers. What must be
/// positive, such as a variance, lies between 1/4 and 1. `extents` has one
/// entry for each `?` of each argument, or one for all, or none for a default.
llvm::Expected<SmallVector<HostTensor>>
getRandomArguments(FunctionOpInterface function, ArrayRef<int64_t> extents,
                   uint64_t seed, int64_t maxElements = limits::kInputElements);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_RUNNER_ARGUMENTS_H
