//===- LibraryEpilogue.h - A bias and a ReLU that cuBLASLt can apply ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_GEMM_LIBRARYEPILOGUE_H
#define NORMDIALECT_LIB_SCHEDULING_GEMM_LIBRARYEPILOGUE_H

#include "Analysis/MatmulForm.h"

namespace mlir::norm {

/// The only user of a plain matmul, where it does no more than add a bias to
/// each row, or take a ReLU, or both. cuBLASLt then saves a whole kernel. In
/// front of a norm it would save nothing, and slow the matmul down.
struct LibraryEpilogue {
  static std::optional<LibraryEpilogue> match(GenericOp matmul);

  GenericOp user;
  /// Indices among the user's inputs.
  unsigned input;
  std::optional<unsigned> bias = std::nullopt;
  bool hasReLU = false;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_SCHEDULING_GEMM_LIBRARYEPILOGUE_H
