//===- MatmulForm.h - A product as a library's batched matmul -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_ANALYSIS_MATMULFORM_H
#define NORMDIALECT_LIB_ANALYSIS_MATMULFORM_H

#include "Analysis/Layout.h"

namespace mlir::norm {

/// The dimensions of a `norm.dot`, in their roles in
/// `out[batch, m, n] = sum over k of lhs[batch, m, k] * rhs[batch, k, n]`.
struct MatmulForm {
  /// Takes the order within each role from the operands' own.
  explicit MatmulForm(DotOp dot);

  /// Returns the dimensions of the product, in the order that it is stored in.
  Dims getResultDims() const;

  /// Returns the batch, row and column dimensions of operand 0 or 1.
  std::array<Dims, 3> getOperandAxes(unsigned operand) const;

  /// Returns true if a library can address operand 0 or 1 where it lies.
  bool isAddressable(unsigned operand) const;

  SmallVector<SymbolicSize> extents;
  std::array<Access, 2> operands;
  Dims batch, m, n, k;
};

/// Returns the `norm.dot` of `op` if `op` is nothing else: it has one result,
/// which is the product, perhaps rounded, in the order of `MatmulForm`.
DotOp getPlainMatmul(GenericOp op);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_ANALYSIS_MATMULFORM_H
