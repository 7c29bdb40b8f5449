//===- NormDialect.h - The norm dialect -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMDIALECT_H
#define NORMDIALECT_DIALECT_NORMDIALECT_H

#include "mlir/IR/Dialect.h"

#include "NormDialect/Dialect/NormDialect.h.inc"

#endif // NORMDIALECT_DIALECT_NORMDIALECT_H
