//===- Blas.h - Matrix products by cuBLASLt, opened at run time -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// As in Driver.h, the declarations stand in for NVIDIA's header.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_BLAS_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_BLAS_H

#include "Runtime/CodeABI.h"

namespace normrt::blas {

/// A cublasStatus_t.
enum Result : int {
  kSuccess = 0,
  kErrorAllocFailed = 3,
  kErrorArchMismatch = 8,
  kErrorNotSupported = 15
};

constexpr int kTypeF32 = 0;
constexpr int kTypeF64 = 1;
constexpr int kTypeF16 = 2;
constexpr int kTypeBF16 = 14;
/// Unlike the "fast" compute types, this one never rounds f32 to TF32.
constexpr int kComputeF32 = 68;
constexpr int kComputeF64 = 70;
constexpr int kComputeTF32 = 77;
constexpr int kProductTransposeA = 3;
constexpr int kProductTransposeB = 4;
constexpr int kProductEpilogue = 7;
constexpr int kProductBias = 8;
/// These two combine. An epilogue with neither is not 0, and is the default.
constexpr int kEpilogueReLU = 2;
constexpr int kEpilogueBias = 4;
constexpr int kLayoutBatchCount = 5;
constexpr int kLayoutBatchStride = 6;
constexpr int kPreferenceMaxWorkspaceBytes = 1;
constexpr int kPreferenceReductionSchemes = 3;
/// Those of B, C and D follow.
constexpr int kPreferenceAlignmentA = 5;
constexpr int kAlgorithmId = 0;
/// Partial products go to the workspace unrounded, and are added in order.
constexpr uint32_t kReduceInComputeType = 2;

struct Algorithm {
  uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspaceBytes;
  Result state;
  float waves;
  int reserved[4];
};

/// X(member, symbol, parameters...)
// clang-format off
#define NORM_BLAS_FUNCTIONS(X)                                                 \
  X(create, cublasLtCreate, void **)                                           \
  X(createProduct, cublasLtMatmulDescCreate, void **, int, int)                \
  X(destroyProduct, cublasLtMatmulDescDestroy, void *)                         \
  X(setProduct, cublasLtMatmulDescSetAttribute, void *, int, const void *,     \
    size_t)                                                                    \
  X(createLayout, cublasLtMatrixLayoutCreate, void **, int, uint64_t,          \
    uint64_t, int64_t)                                                         \
  X(destroyLayout, cublasLtMatrixLayoutDestroy, void *)                        \
  X(setLayout, cublasLtMatrixLayoutSetAttribute, void *, int, const void *,    \
    size_t)                                                                    \
  X(createPreference, cublasLtMatmulPreferenceCreate, void **)                 \
  X(destroyPreference, cublasLtMatmulPreferenceDestroy, void *)                \
  X(setPreference, cublasLtMatmulPreferenceSetAttribute, void *, int,          \
    const void *, size_t)                                                      \
  X(getHeuristic, cublasLtMatmulAlgoGetHeuristic, void *, void *, void *,      \
    void *, void *, void *, void *, int, Heuristic *, int *)                   \
  X(getAlgorithm, cublasLtMatmulAlgoConfigGetAttribute, const Algorithm *,     \
    int, void *, size_t, size_t *)                                             \
  X(matmul, cublasLtMatmul, void *, void *, const void *, const void *,        \
    void *, const void *, void *, const void *, const void *, void *, void *,  \
    void *, const Algorithm *, void *, size_t, void *)
// clang-format on

/// The cuBLASLt handle of one CUDA context, and the algorithms chosen in it.
struct Session;

/// Finds the session of the current context, whose id is `contextId`. It is
/// never closed: that would synchronize, in a context that may be gone.
NormStatus openSession(unsigned long long contextId, int capability,
                       Session *&session);

/// Sets `declined` if `options` ask for an epilogue that it leaves out.
NormStatus multiply(Session &session, const Matmul &matmul,
                    const MatmulOptions &options, void *stream, bool &declined);

} // namespace normrt::blas

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_BLAS_H
