//===- HostOps.cpp - The private norm_host dialect ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Host/HostOps.h"

void mlir::norm::host::HostDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Host/HostOps.cpp.inc"
      >();
}

#include "Dialect/Host/HostDialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/Host/HostOps.cpp.inc"
