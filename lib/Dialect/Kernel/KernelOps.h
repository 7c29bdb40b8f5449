//===- KernelOps.h - The private norm_kernel dialect ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_DIALECT_KERNEL_KERNELOPS_H
#define NORMDIALECT_LIB_DIALECT_KERNEL_KERNELOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Kernel/KernelDialect.h.inc"

#define GET_OP_CLASSES
#include "Dialect/Kernel/KernelOps.h.inc"

#endif // NORMDIALECT_LIB_DIALECT_KERNEL_KERNELOPS_H
