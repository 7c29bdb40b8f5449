//===- Dispatch.h - Branches that choose a call's kernels -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//
// Emitters write host code in a straight line. These functions then move the
// GPU work into an `scf.if`. Sizes and allocations stay in front of it, where
// the plan of the workspace can see them.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_DISPATCH_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_DISPATCH_H

#include "Support/Expr.h"

namespace mlir::norm {

using WorkEmitter = function_ref<LogicalResult()>;

/// Emits GPU work that runs only if `condition` holds.
LogicalResult launchIf(Expr condition, WorkEmitter emit);

/// Emits work whose first kernel a GPU may decline for lack of room, and the
/// work that then runs in its place.
LogicalResult launchOrElse(ImplicitLocOpBuilder &builder, WorkEmitter emit,
                           WorkEmitter emitFallback);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_DISPATCH_H
