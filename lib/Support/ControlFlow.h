//===- ControlFlow.h - Structured control flow on expressions -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_CONTROLFLOW_H
#define NORMDIALECT_LIB_SUPPORT_CONTROLFLOW_H

#include "Support/Expr.h"

namespace mlir::norm {

using Exprs = SmallVector<Expr>;

/// if (condition) body();
void when(Expr condition, function_ref<void()> body);

/// if (condition) body(); else otherwise();
void when(Expr condition, function_ref<void()> body,
          function_ref<void()> otherwise);

/// condition ? ifTrue() : ifFalse(), evaluating one side alone.
Exprs choose(Expr condition, function_ref<Exprs()> ifTrue,
             function_ref<Exprs()> ifFalse);

/// for (i = first; i < end; i += step) state = body(i, state);
/// Null entries of `state` stay null.
Exprs forEach(Expr first, Expr end, Expr step, const Exprs &state,
              function_ref<Exprs(Expr index, const Exprs &state)> body);

/// for (i = first; i < end; i += step) body(i);
void repeat(Expr first, Expr end, int64_t step, function_ref<void(Expr)> body);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SUPPORT_CONTROLFLOW_H
