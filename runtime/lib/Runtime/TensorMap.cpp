//===- TensorMap.cpp - Matrices for the copy engine -----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Encoding a map is arithmetic on the host. It enqueues nothing, and a graph
// captures the result with the kernel's other parameters.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Driver.h"
#include "Runtime/Support.h"

#include <cinttypes>
#include <cstring>

using namespace normrt;
using namespace normrt::cuda;

NormStatus normrt::normrt_tensor_map(Frame *, const TiledMatrix *matrix,
                                     void *map) {
  // The driver refuses an empty matrix, and no kernel is launched on one.
  if (matrix->rows == 0)
    return NORM_SUCCESS;
  if (matrix->rows > TiledMatrix::kMaxRows)
    return fail(NORM_UNSUPPORTED,
                "a fused product takes up to %" PRId64
                " rows, but has %" PRId64,
                TiledMatrix::kMaxRows, matrix->rows);
  if (!driver().encodeTensorMap)
    return fail(NORM_UNAVAILABLE, "the driver lacks cuTensorMapEncodeTiled");

  constexpr int64_t kElementBytes = sizeof(uint16_t);
  const uint64_t extents[] = {static_cast<uint64_t>(matrix->columns),
                              static_cast<uint64_t>(matrix->rows)};
  const uint64_t pitch = matrix->rowStride * kElementBytes;
  const uint32_t box[] = {static_cast<uint32_t>(matrix->boxColumns),
                          static_cast<uint32_t>(matrix->boxRows)};
  int swizzle = matrix->boxColumns * kElementBytes == 64 ? kTensorSwizzle64
                                                         : kTensorSwizzle128;
  const uint32_t steps[] = {1, 1};
  alignas(TiledMatrix::kMapBytes) char encoded[TiledMatrix::kMapBytes];
  NORM_TRY(check(driver().encodeTensorMap(
                     encoded, kTensorUInt16, /*rank=*/2, matrix->data, extents,
                     &pitch, box, steps, kTensorNotInterleaved, swizzle,
                     kTensorPromote256, kTensorFillWithZeros),
                 "describe a matrix to the copy engine"));
  memcpy(map, encoded, sizeof(encoded));
  return NORM_SUCCESS;
}
