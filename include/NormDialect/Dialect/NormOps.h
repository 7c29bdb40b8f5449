//===- NormOps.h - The ops of the norm dialect ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMOPS_H
#define NORMDIALECT_DIALECT_NORMOPS_H

#include "NormDialect/Dialect/NormDialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir {
class PatternRewriter;

namespace norm::detail {
FloatType getComputeType(Operation *op);
LogicalResult verifyDomainOp(Operation *op);
} // namespace norm::detail
} // namespace mlir

#include "NormDialect/Dialect/NormInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "NormDialect/Dialect/NormTypes.h.inc"

#define GET_OP_CLASSES
#include "NormDialect/Dialect/NormOps.h.inc"

#endif // NORMDIALECT_DIALECT_NORMOPS_H
