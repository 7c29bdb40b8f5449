//===- Limits.h - The largest programs that are compiled ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// docs/limits.md states these. Past most of them, compiling would take minutes
// or overflow the stack.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SUPPORT_LIMITS_H
#define NORMDIALECT_LIB_SUPPORT_LIMITS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::norm::limits {

/// Of IR, and of any file that cannot be mapped, such as a pipe.
constexpr int64_t kSourceBytes = int64_t{1} << 32;
/// Of brackets in text, of calls, and of views of views.
constexpr int64_t kDepth = 256;

/// NumPy's own limit.
constexpr int64_t kRank = 64;
/// The runtime's limit, at which its sizes saturate.
constexpr int64_t kTensorBytes = (int64_t{1} << 61) - 1;
/// Code reaches its constants by 32-bit offsets.
constexpr int64_t kConstantBytes = int64_t{2000} << 20;

/// Of a norm.generic or a linalg op. A kernel unrolls its body many times.
constexpr int64_t kBodyOps = 1024;
constexpr int64_t kOpValues = 128;
/// A window of windows is evaluated again for each of its positions.
constexpr int64_t kBodyWindows = 16;
/// Each result is compared with every other buffer.
constexpr int64_t kFunctionValues = 4096;
constexpr int64_t kInlinedOps = int64_t{1} << 20;

/// Of an input of norm-run.
constexpr int64_t kInputElements = int64_t{1} << 32;
/// Of a tensor of the reference interpreter, where each takes 48 bytes.
constexpr int64_t kCheckedElements = int64_t{1} << 28;

/// Checks the bytes of each tensor within `root`, and the chains of slices,
/// reshapes and casts. Past these, a layout cannot be computed.
LogicalResult checkLayouts(Operation *root);

/// Checks all the limits on IR, in time linear in its size.
LogicalResult checkModule(ModuleOp module);

} // namespace mlir::norm::limits

#endif // NORMDIALECT_LIB_SUPPORT_LIMITS_H
