//===- FusedGemm.h - A matmul and the norm of its rows --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_SCHEDULING_GEMM_FUSEDGEMM_H
#define NORMDIALECT_LIB_SCHEDULING_GEMM_FUSEDGEMM_H

#include "Analysis/MatmulForm.h"
#include "Analysis/ReductionAnalysis.h"
#include "llvm/Support/Error.h"

namespace mlir::norm {

/// What one kernel needs to know to compute an op together with the plain
/// matmuls that it reads: `m` rows of `n` columns, each a sum of `k` terms.
struct FusedGemm {
  /// An input of the op that is a matmul, or some adjacent columns of one.
  struct Product {
    DotOp dot;
    MatmulForm form;
    unsigned input;
    /// The part of the weight that gives the input.
    Access weight;
  };
  /// Two make a gated activation.
  static constexpr size_t kMaxProducts = 2;

  /// One of the two passes over the accumulators. Full-size operands are
  /// *staged* if TMA can move them through shared memory.
  struct EpiloguePass {
    /// The values of the body that it computes for each element.
    SmallVector<Value> roots;
    /// The largest parts of those that are the same in every row.
    SmallVector<Value> columnValues;
    /// Indices of the op's operands.
    SmallVector<unsigned> stagedInputs, stagedResults, directResults;
  };

  /// Returns the plain matmuls that `op` may take in, by the index of the
  /// input: the first, and for an elementwise op another of the same left
  /// factor.
  static SmallVector<std::pair<unsigned, DotOp>> findMatmuls(GenericOp op);

  /// Fails with the reason why no kernel can take them and the op.
  static llvm::Expected<FusedGemm> match(const ReductionAnalysis &analysis);

  /// The products agree in all of this but the weight.
  const MatmulForm &getForm() const { return products.front().form; }
  int64_t getNumProducts() const {
    return static_cast<int64_t>(products.size());
  }
  bool hasStatistics() const { return !analysis.statistics.empty(); }

  /// Returns the dimensions of `form` that are the rows and the columns of its
  /// weight in memory.
  std::pair<Dims, Dims> getWeightDims(const MatmulForm &form) const {
    return isWeightAlongK ? std::pair(form.n, form.k)
                          : std::pair(form.k, form.n);
  }

  DimSet getColumnSet() const {
    return toDimSet(columnDims, analysis.extents.size());
  }

  /// Returns the element of each product, as the op's body has it.
  SmallVector<Value, kMaxProducts> getElements() const;
  Value getYielded(unsigned result) const;

  /// Returns the column values of both passes.
  SetVector<Value> getColumnValues() const;

  const ReductionAnalysis &analysis;
  SmallVector<Product, 0> products = {};

  /// In the op's domain.
  Dims rowDims = {}, columnDims = {};
  SymbolicSize m = {};
  int64_t n = 0, k = 0;
  /// Whether the weight is stored as n rows of k, rather than k rows of n.
  bool isWeightAlongK = false;

  /// Before and after the statistics are known. Without any, all is late.
  EpiloguePass early = {}, late = {};
  /// What each element keeps in registers from one pass to the other.
  SetVector<Value> live = SetVector<Value>();
  int64_t liveBytes = 0;
  /// Whether threads access a full-size operand in global memory themselves.
  bool hasDirectOperands = false;
};

/// Returns true if the op addresses the pieces of a concatenation where they
/// lie, which a matmul's kernel cannot.
bool touchesPieces(const ReductionAnalysis &analysis);

inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// Returns the stride between the rows of `access`, if TMA can move
/// it as a matrix of `rows` by `columns`.
std::optional<SymbolicSize> getRowStride(const Access &access,
                                         ArrayRef<int64_t> rows,
                                         ArrayRef<int64_t> columns);

/// The only user of a plain matmul, where it does no more than copy it, add a
/// bias to each row, or take a ReLU. cuBLASLt then saves a whole kernel. In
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

#endif // NORMDIALECT_LIB_SCHEDULING_GEMM_FUSEDGEMM_H
