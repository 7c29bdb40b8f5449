//===- FakeBlas.cpp - A fake libcublasLt.so.13 ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// It really multiplies f32 matrices, as column-major as cuBLASLt does.
//
//===----------------------------------------------------------------------===//

#include "FakeCuda.h"
#include "Runtime/Blas.h"

#include <cstring>

using namespace normrt::blas;
using fake::state;

constexpr Result kErrorInvalidValue = static_cast<Result>(7);

namespace {
/// A product, a layout or a preference.
struct Descriptor {
  int type = 0;
  int64_t rows = 0, columns = 0, leading = 0;
  int64_t attributes[16] = {};
};
} // namespace

#define MAY_FAIL()                                                             \
  if (fake::shouldFail(__func__))                                              \
  return static_cast<Result>(state().blasError)

static Descriptor &get(void *handle) {
  return *static_cast<Descriptor *>(handle);
}

static Result create(void **handle, const Descriptor &descriptor) {
  *handle = new Descriptor(descriptor);
  ++state().alive;
  return kSuccess;
}

static Result destroy(void *handle) {
  delete &get(handle);
  --state().alive;
  return kSuccess;
}

static Result set(void *handle, int attribute, const void *value, size_t bytes,
                  bool isWide) {
  if (bytes != (isWide ? 8 : 4))
    return kErrorInvalidValue;
  memcpy(&get(handle).attributes[attribute], value, bytes);
  return kSuccess;
}

static float &at(const void *data, const Descriptor &layout, bool transposed,
                 int64_t batch, int64_t row, int64_t column) {
  if (transposed)
    std::swap(row, column);
  return static_cast<float *>(
      const_cast<void *>(data))[batch * layout.attributes[kLayoutBatchStride] +
                                column * layout.leading + row];
}

extern "C" {

#define DECLARE(member, symbol, ...) Result symbol(__VA_ARGS__);
NORM_BLAS_FUNCTIONS(DECLARE)

const char *cublasLtGetStatusName(Result) { return "CUBLAS_STATUS_FAKE"; }

size_t cublasLtGetVersion() { return state().blasVersion; }

Result cublasLtCreate(void **handle) {
  MAY_FAIL();
  *handle = fake::getContext();
  return kSuccess;
}

Result cublasLtMatmulDescCreate(void **product, int compute, int scale) {
  MAY_FAIL();
  if ((compute == kComputeF64) != (scale == kTypeF64))
    return kErrorInvalidValue;
  state().blasCompute = compute;
  return create(product, {});
}

Result cublasLtMatrixLayoutCreate(void **layout, int type, uint64_t rows,
                                  uint64_t columns, int64_t leading) {
  MAY_FAIL();
  Descriptor matrix = {type, static_cast<int64_t>(rows),
                       static_cast<int64_t>(columns), leading};
  if (matrix.rows < 1 || matrix.columns < 1 || leading < matrix.rows)
    return kErrorInvalidValue;
  matrix.attributes[kLayoutBatchCount] = 1;
  return create(layout, matrix);
}

Result cublasLtMatmulPreferenceCreate(void **preference) {
  MAY_FAIL();
  return create(preference, {});
}

Result cublasLtMatmulDescDestroy(void *handle) { return destroy(handle); }
Result cublasLtMatrixLayoutDestroy(void *handle) { return destroy(handle); }
Result cublasLtMatmulPreferenceDestroy(void *handle) { return destroy(handle); }

Result cublasLtMatmulDescSetAttribute(void *handle, int attribute,
                                      const void *value, size_t bytes) {
  MAY_FAIL();
  return set(handle, attribute, value, bytes, attribute == kProductBias);
}

Result cublasLtMatrixLayoutSetAttribute(void *handle, int attribute,
                                        const void *value, size_t bytes) {
  MAY_FAIL();
  return set(handle, attribute, value, bytes, attribute == kLayoutBatchStride);
}

Result cublasLtMatmulPreferenceSetAttribute(void *handle, int attribute,
                                            const void *value, size_t bytes) {
  MAY_FAIL();
  return set(handle, attribute, value, bytes,
             attribute == kPreferenceMaxWorkspaceBytes);
}

/// The algorithm that it gives needs all the alignment and scratch on offer.
Result cublasLtMatmulAlgoGetHeuristic(void *, void *product, void *, void *,
                                      void *, void *, void *preference, int,
                                      Heuristic *best, int *found) {
  MAY_FAIL();
  const int64_t *offer = get(preference).attributes;
  if (offer[kPreferenceReductionSchemes] != kReduceInComputeType)
    return kErrorInvalidValue;
  for (int operand = 0; operand < 4; ++operand)
    best->algorithm.data[operand] = offer[kPreferenceAlignmentA + operand];
  best->algorithm.data[4] = offer[kPreferenceMaxWorkspaceBytes];
  bool hasEpilogue = get(product).attributes[kProductEpilogue];
  *found = state().noAlgorithm || (hasEpilogue && state().noEpilogue) ? 0 : 1;
  ++state().heuristics;
  return kSuccess;
}

Result cublasLtMatmulAlgoConfigGetAttribute(const Algorithm *, int attribute,
                                            void *value, size_t bytes,
                                            size_t *) {
  if (attribute != kAlgorithmId || bytes != sizeof(int32_t))
    return kErrorInvalidValue;
  *static_cast<int32_t *>(value) = state().blasAlgorithm;
  return kSuccess;
}

Result cublasLtMatmul(void *handle, void *product, const void *alpha,
                      const void *a, void *aLayout, const void *b,
                      void *bLayout, const void *beta, const void *c, void *,
                      void *d, void *dLayout, const Algorithm *algorithm,
                      void *scratch, size_t scratchBytes, void *) {
  MAY_FAIL();
  int64_t epilogue = get(product).attributes[kProductEpilogue];
  const float *bias = nullptr;
  memcpy(static_cast<void *>(&bias), &get(product).attributes[kProductBias],
         sizeof(bias));
  if (reinterpret_cast<uintptr_t>(bias) % algorithm->data[3])
    return kErrorNotSupported;
  const void *operands[] = {a, b, c, d};
  for (int operand = 0; operand < 4; ++operand)
    if (reinterpret_cast<uintptr_t>(operands[operand]) %
        algorithm->data[operand])
      return kErrorNotSupported;

  bool flipA = get(product).attributes[kProductTransposeA];
  bool flipB = get(product).attributes[kProductTransposeB];
  const Descriptor &lhs = get(aLayout), &rhs = get(bLayout),
                   &out = get(dLayout);
  int64_t depth = flipA ? lhs.rows : lhs.columns;
  if (handle != fake::getContext() || scratchBytes < algorithm->data[4] ||
      reinterpret_cast<uintptr_t>(scratch) % 256 != 0 ||
      out.rows != (flipA ? lhs.columns : lhs.rows) ||
      out.columns != (flipB ? rhs.rows : rhs.columns) ||
      depth != (flipB ? rhs.columns : rhs.rows) ||
      *static_cast<const float *>(beta) != 0)
    return kErrorInvalidValue;
  if (lhs.type != kTypeF32)
    return kSuccess;

  for (int64_t batch = 0; batch < out.attributes[kLayoutBatchCount]; ++batch) {
    for (int64_t index = 0; index < out.rows * out.columns; ++index) {
      int64_t row = index % out.rows, column = index / out.rows;
      float sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += at(a, lhs, flipA, batch, row, k) *
               at(b, rhs, flipB, batch, k, column);
      sum *= *static_cast<const float *>(alpha);
      if (epilogue & kEpilogueBias)
        sum += bias[row];
      at(d, out, false, batch, row, column) =
          (epilogue & kEpilogueReLU) && sum < 0 ? 0 : sum;
    }
  }
  return kSuccess;
}

} // extern "C"
