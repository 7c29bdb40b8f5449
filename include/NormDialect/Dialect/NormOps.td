//===- NormOps.td - All ops of the norm dialect ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMOPS_TD
#define NORMDIALECT_DIALECT_NORMOPS_TD

include "NormDialect/Dialect/NormGradOps.td"
include "NormDialect/Dialect/NormNamedOps.td"
include "NormDialect/Dialect/NormStructuredOps.td"
include "NormDialect/Dialect/NormSyncOps.td"

#endif // NORMDIALECT_DIALECT_NORMOPS_TD
