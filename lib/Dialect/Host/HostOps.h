//===- HostOps.h - The private norm_host dialect --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_H
#define NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Host/HostDialect.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Host/HostOps.h.inc"

#endif // NORMDIALECT_LIB_DIALECT_HOST_HOSTOPS_H
