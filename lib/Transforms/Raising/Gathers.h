//===- Gathers.h - Gathers that are reshapes ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_RAISING_GATHERS_H
#define NORMDIALECT_LIB_TRANSFORMS_RAISING_GATHERS_H

#include "mlir/IR/Value.h"

namespace mlir::norm::raising {

/// If `result` is gathered by constant indices, and those take all elements of
/// a tensor in order, returns that tensor. torch-mlir lowers `as_strided` so,
/// which PyTorch's decomposition of GroupNorm uses as a reshape.
Value getGatheredInOrder(OpResult result);

} // namespace mlir::norm::raising

#endif // NORMDIALECT_LIB_TRANSFORMS_RAISING_GATHERS_H
