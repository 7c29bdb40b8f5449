//===- call_from_c.c - Calling a compiled function from C -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs fc_add_layer_norm.mlir on the GPU, and checks it against plain loops.
//
//   norm-compile examples/fc_add_layer_norm.mlir --target=sm_90a -o libfc.so
//   cuda="-I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lcudart"
//   cc examples/call_from_c.c -I. ./libfc.so $cuda -lm
//   LD_LIBRARY_PATH=$CUDA_HOME/lib64 ./a.out
//
//===----------------------------------------------------------------------===//

#include "libfc.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRows = 100, kWidth = 768 };

typedef uint16_t BFloat16;

static float widen(BFloat16 value) {
  uint32_t bits = (uint32_t)value << 16;
  float wide;
  memcpy(&wide, &bits, sizeof(wide));
  return wide;
}

/// Rounds a finite number to nearest, ties to even.
static BFloat16 narrow(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof(bits));
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static void checkNorm(NormStatus status) {
  if (status != NORM_SUCCESS) {
    fprintf(stderr, "%s\n", norm_last_error());
    exit(1);
  }
}

static void checkCuda(cudaError_t error) {
  if (error != cudaSuccess) {
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    exit(1);
  }
}

/// Fills `host` with multiples of `step` up to 32 steps from 0, and returns a
/// copy on the GPU.
static void *makeInput(BFloat16 *host, size_t count, float step) {
  for (size_t i = 0; i < count; ++i)
    host[i] = narrow(step * (float)(rand() % 65 - 32));
  void *device;
  checkCuda(cudaMalloc(&device, count * sizeof(BFloat16)));
  checkCuda(cudaMemcpy(device, host, count * sizeof(BFloat16),
                       cudaMemcpyHostToDevice));
  return device;
}

static BFloat16 x[kRows * kWidth], weight[kWidth * kWidth], bias[kWidth];
static BFloat16 residual[kRows * kWidth], scale[kWidth], shift[kWidth];
static BFloat16 y[kRows * kWidth];

/// Returns the largest error in a row of `y`, as a multiple of what is allowed.
static double checkRow(int row) {
  // The program rounds the product, the biased product and the sum to bf16.
  double sum[kWidth], mean = 0, variance = 0, worst = 0;
  for (int n = 0; n < kWidth; ++n) {
    float product = 0;
    for (int k = 0; k < kWidth; ++k)
      product += widen(x[row * kWidth + k]) * widen(weight[n * kWidth + k]);
    float biased = widen(narrow(widen(narrow(product)) + widen(bias[n])));
    sum[n] =
        widen(narrow(fmaxf(biased, 0) + widen(residual[row * kWidth + n])));
    mean += sum[n] / kWidth;
  }
  for (int n = 0; n < kWidth; ++n)
    variance += (sum[n] - mean) * (sum[n] - mean) / kWidth;

  // The inputs are so coarse that f32 adds up the products exactly, in any
  // order. That leaves the last rounding to bf16, and f32's in the norm.
  for (int n = 0; n < kWidth; ++n) {
    double normalized = (sum[n] - mean) / sqrt(variance + 1e-5);
    double expected = normalized * widen(scale[n]) + widen(shift[n]);
    double error = fabs(widen(y[row * kWidth + n]) - expected) /
                   (fabs(expected) / 256 + 1e-5);
    worst = isnan(error) ? INFINITY : fmax(worst, error);
  }
  return worst;
}

int main(void) {
  void *deviceX = makeInput(x, kRows * kWidth, 1.0f / 32);
  void *deviceWeight = makeInput(weight, kWidth * kWidth, 1.0f / 256);
  void *deviceBias = makeInput(bias, kWidth, 1.0f / 32);
  void *deviceResidual = makeInput(residual, kRows * kWidth, 1.0f / 32);
  void *deviceScale = makeInput(scale, kWidth, 1.0f / 32);
  void *deviceShift = makeInput(shift, kWidth, 1.0f / 32);
  void *deviceY;
  checkCuda(cudaMalloc(&deviceY, sizeof(y)));

  cudaStream_t stream;
  checkCuda(cudaStreamCreate(&stream));
  NormCall call = NORM_CALL_INIT;
  call.stream = stream;

  // There is one extent for each `?`: the rows of x, and those of the residual.
  checkNorm(fc_add_layer_norm_workspace_bytes(&call, kRows, kRows,
                                              &call.workspace_bytes));
  checkCuda(cudaMalloc(&call.workspace, call.workspace_bytes));
  checkNorm(fc_add_layer_norm(&call, deviceX, deviceWeight, deviceBias,
                              deviceResidual, deviceScale, deviceShift, deviceY,
                              kRows, kRows));
  checkCuda(cudaStreamSynchronize(stream));
  checkCuda(cudaMemcpy(y, deviceY, sizeof(y), cudaMemcpyDeviceToHost));

  double worst = 0;
  for (int row = 0; row < kRows; ++row)
    worst = fmax(worst, checkRow(row));
  printf("%s: the largest error is %.2f of what is allowed\n",
         worst <= 1 ? "PASS" : "FAIL", worst);
  return worst <= 1 ? 0 : 1;
}
