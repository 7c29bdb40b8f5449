//===- KernelOps.cpp - The private norm_kernel dialect --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Kernel/KernelOps.h"

void mlir::norm::kernel::KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Kernel/KernelOps.cpp.inc"
      >();
}

#include "Dialect/Kernel/KernelDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Kernel/KernelOps.cpp.inc"
