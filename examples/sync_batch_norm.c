//===- sync_batch_norm.c - One batch norm over the ranks of an MPI job ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs sync_batch_norm.mlir on batches of different sizes, the last one empty,
// and checks it against plain loops over the joined batch. On the CPU, MPI
// carries the collectives:
//
//   norm-compile examples/sync_batch_norm.mlir --target=cpu -o libsync.so
//   mpicc examples/sync_batch_norm.c -I. ./libsync.so -lm
//   mpirun -n 3 ./a.out
//
// For GPUs, compile with --target=sm_90a, and give mpicc -DWITH_CUDA and the
// flags of libcudart. MPI then only hands out the id of an NCCL communicator.
//
//===----------------------------------------------------------------------===//

#include "libsync.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { kChannels = 16, kPixels = 64, kSample = kChannels * kPixels };
enum { kTimeoutMs = 60000 };

static void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "%s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static void checkNorm(NormStatus status) {
  require(status == NORM_SUCCESS, norm_last_error());
}

#ifdef WITH_CUDA

static void checkCuda(cudaError_t error) {
  require(error == cudaSuccess, cudaGetErrorString(error));
}

static void *allocate(size_t bytes) {
  void *buffer;
  checkCuda(cudaMalloc(&buffer, bytes));
  return buffer;
}

static void copy(void *target, const void *source, size_t bytes) {
  checkCuda(cudaMemcpy(target, source, bytes, cudaMemcpyDefault));
}

/// Gives the ranks of each machine its GPUs in turn, and joins them by NCCL.
static void openComm(NormComm *comm, int rank, int numRanks) {
  MPI_Comm machine;
  int localRank, localRanks, gpus;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                      &machine);
  MPI_Comm_rank(machine, &localRank);
  MPI_Comm_size(machine, &localRanks);
  MPI_Comm_free(&machine);
  checkCuda(cudaGetDeviceCount(&gpus));
  checkCuda(cudaSetDevice(localRank % gpus));
  if (localRanks > gpus) {
    // NCCL lets ranks share a GPU only if it takes them for separate machines.
    char host[32];
    snprintf(host, sizeof(host), "rank%d", rank);
    setenv("NCCL_HOSTID", host, 1);
  }

  NormNcclId id;
  if (rank == 0)
    checkNorm(norm_nccl_unique_id(&id));
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  checkNorm(norm_nccl_create(comm, &id, rank, numRanks, kTimeoutMs));
}

#else

static void *allocate(size_t bytes) {
  void *buffer = malloc(bytes + 1);
  require(buffer != NULL, "out of memory");
  return buffer;
}

static void copy(void *target, const void *source, size_t bytes) {
  memcpy(target, source, bytes);
}

static NormStatus allGather(void *context, const void *send, void *receive,
                            size_t bytes, void *stream) {
  int error = MPI_Allgather(send, (int)bytes, MPI_BYTE, receive, (int)bytes,
                            MPI_BYTE, MPI_COMM_WORLD);
  return error == MPI_SUCCESS ? NORM_SUCCESS : NORM_COMM_ERROR;
}

static void openComm(NormComm *comm, int rank, int numRanks) {
  comm->rank = rank;
  comm->num_ranks = numRanks;
  comm->all_gather = allGather;
}

#endif

// The data are functions of the position in the joined batch, so that each rank
// can check its own part.
static float getX(long at) { return (float)(0.001 * at + sin((double)at)); }
static float getDy(long at) { return (float)cos(0.37 * (double)at); }
static float getScale(long channel) { return 1 + (float)channel / kChannels; }

static float *makeInput(float (*get)(long), long first, long count) {
  float *host = malloc(count * sizeof(float) + 1);
  require(host != NULL, "out of memory");
  for (long i = 0; i < count; ++i)
    host[i] = get(first + i);
  float *input = allocate(count * sizeof(float));
  copy(input, host, count * sizeof(float));
  free(host);
  return input;
}

/// Returns the position of the i-th element of `channel` in a batch.
static long locate(int channel, long i) {
  return i / kPixels * kSample + channel * kPixels + i % kPixels;
}

static double getError(const float *result, double expected) {
  float value;
  copy(&value, result, sizeof(value));
  return isnan(value) ? INFINITY : fabs(value - expected);
}

/// Returns the largest error in a rank's part of one channel.
static double checkChannel(int channel, const float *y, const float *dx,
                           long first, long samples, long allSamples) {
  long n = allSamples * kPixels;
  double mean = 0, variance = 0, meanDy = 0, meanDyH = 0, worst = 0;
  for (long i = 0; i < n; ++i)
    mean += (double)getX(locate(channel, i)) / n;
  for (long i = 0; i < n; ++i)
    variance += pow(getX(locate(channel, i)) - mean, 2) / n;
  double rstd = 1 / sqrt(variance + 1e-5), scale = getScale(channel);
  for (long i = 0; i < n; ++i) {
    long at = locate(channel, i);
    meanDy += (double)getDy(at) / n;
    meanDyH += getDy(at) * (getX(at) - mean) * rstd / n;
  }
  for (long i = 0; i < samples * kPixels; ++i) {
    long own = locate(channel, i), at = first * kSample + own;
    double h = (getX(at) - mean) * rstd;
    double gradient = scale * rstd * (getDy(at) - meanDy - h * meanDyH);
    worst = fmax(worst, getError(y + own, h * scale));
    worst = fmax(worst, getError(dx + own, gradient));
  }
  return worst;
}

int main(int argc, char **argv) {
  int rank, numRanks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &numRanks);
  NormComm comm = NORM_COMM_INIT;
  openComm(&comm, rank, numRanks);

  long samples = rank > 0 && rank == numRanks - 1 ? 0 : 2 + rank % 3;
  long end, allSamples;
  MPI_Scan(&samples, &end, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(&samples, &allSamples, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  long first = end - samples, count = samples * kSample;

  float *x = makeInput(getX, first * kSample, count);
  float *dy = makeInput(getDy, first * kSample, count);
  float *scale = makeInput(getScale, 0, kChannels);
  float *y = allocate(count * sizeof(float));
  float *dx = allocate(count * sizeof(float));
  float *mean = allocate(kChannels * sizeof(float));
  float *rstd = allocate(kChannels * sizeof(float));
  float *dscale = allocate(kChannels * sizeof(float));

  // The workspace holds every rank's message, so its size needs the group.
  NormCall call = NORM_CALL_INIT;
  size_t forwardBytes, backwardBytes;
  checkNorm(forward_workspace_bytes(&call, &comm, samples, &forwardBytes));
  checkNorm(
      backward_workspace_bytes(&call, &comm, samples, samples, &backwardBytes));
  call.workspace_bytes =
      forwardBytes > backwardBytes ? forwardBytes : backwardBytes;
  call.workspace = allocate(call.workspace_bytes);

  checkNorm(forward(&call, x, &comm, scale, y, mean, rstd, samples));
  checkNorm(backward(&call, dy, x, &comm, mean, rstd, scale, dx, dscale,
                     samples, samples));
  // Unlike a plain synchronization, this returns if another rank is lost.
  checkNorm(norm_comm_wait(&comm, call.stream, kTimeoutMs));
  checkNorm(norm_comm_close(&comm));

  double own = 0, worst;
  for (int channel = 0; channel < kChannels; ++channel)
    own = fmax(own, checkChannel(channel, y, dx, first, samples, allSamples));
  MPI_Allreduce(&own, &worst, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  int passed = worst < 1e-5;
  if (rank == 0)
    printf("%s: %d ranks, %ld samples, and the largest error is %.1e\n",
           passed ? "PASS" : "FAIL", numRanks, allSamples, worst);
  MPI_Finalize();
  return passed ? 0 : 1;
}
