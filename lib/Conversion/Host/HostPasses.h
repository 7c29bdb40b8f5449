//===- HostPasses.h - From a function on tensors to a C function ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_HOSTPASSES_H
#define NORMDIALECT_LIB_CONVERSION_HOST_HOSTPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::norm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Conversion/Host/HostPasses.h.inc"

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_HOST_HOSTPASSES_H
