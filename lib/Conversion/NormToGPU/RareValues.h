//===- RareValues.h - Tiles that need an op's rare path -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_RAREVALUES_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_RAREVALUES_H

#include "Conversion/NormToGPU/Evaluator.h"

namespace mlir::norm {

/// Makes a thread's `vectors` leave out the op's `RarePath`. Returns whether
/// any of their points needs it.
Expr skipRarePath(Kernel &kernel, const BoundOp &op,
                  ArrayRef<Evaluator *> vectors);

/// Writes the results of `vectors` again, point by point and with the whole
/// body. It reads the inputs again too, so it keeps no register of theirs
/// alive.
void rewriteWithRarePath(Kernel &kernel, const BoundOp &op,
                         ArrayRef<Evaluator *> vectors);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_RAREVALUES_H
