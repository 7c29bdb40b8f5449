//===- CopyPieces.h - The copies that concatenations need -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_COPYPIECES_H
#define NORMDIALECT_LIB_SCHEDULING_COPYPIECES_H

#include "mlir/IR/Operation.h"

namespace mlir::norm {

/// Rewrites the pads next to a `norm.generic` as concatenations, and copies the
/// pieces of those that kernels can neither read nor write in place. With
/// `takesAll`, it does so for the others too.
void copyPieces(Operation *root, bool takesAll);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_COPYPIECES_H
