//===- Pinning.h - Arithmetic that leaves LLVM no choice ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_PINNING_H
#define NORMDIALECT_LIB_SUPPORT_PINNING_H

#include "mlir/IR/Block.h"

namespace mlir::norm {

/// Replaces the fast-math flags in `block` by one outcome of each. LLVM would
/// choose by the code around an op, so that two kernels for the same op could
/// round differently.
///
/// A sum that may fuse with a product becomes a `math.fma`, if the product is
/// its direct operand. With `approximate`, what selects one of the GPU's
/// approximate instructions stays. All other flags go.
void pinArithmetic(Block &block, bool approximate);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_PINNING_H
