//===- same-bits.c - However a function is called, it gives the same bits -===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "libf.h"

#include <cuda.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kRows = 300, kWidth = 256, kElements = kRows * kWidth };
enum { kBytes = kElements * sizeof(float) };

#define CHECK(expression)                                                      \
  do {                                                                         \
    int failure = (expression);                                                \
    if (failure) {                                                             \
      fprintf(stderr, "line %d: %s gave %d; last error: %s\n", __LINE__,       \
              #expression, failure, norm_last_error());                        \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

/// Two sets of inputs, and the first results that each gave.
static float inputs[2][kElements], expected[2][kElements];

/// A stream and buffers in one context.
typedef struct {
  CUcontext context;
  CUstream stream;
  CUdeviceptr x, y, copy, workspace;
  NormCall call;
  float result[kElements];
} Caller;

static Caller *openCaller(CUcontext context) {
  Caller *caller = calloc(1, sizeof(Caller));
  caller->context = context;
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamCreate(&caller->stream, CU_STREAM_DEFAULT));
  NormCall call = NORM_CALL_INIT;
  call.stream = caller->stream;
  CHECK(f_workspace_bytes(&call, kRows, &call.workspace_bytes));
  CHECK(cuMemAlloc(&caller->x, kBytes));
  CHECK(cuMemAlloc(&caller->y, kBytes));
  CHECK(cuMemAlloc(&caller->copy, kBytes));
  // The least alignment that a workspace may have.
  CHECK(cuMemAlloc(&caller->workspace, call.workspace_bytes + 16));
  call.workspace = (void *)(caller->workspace + 16);
  caller->call = call;
  return caller;
}

/// Sets the input, and makes NaN of all that the call writes.
static void load(Caller *caller, int set) {
  CUstream stream = caller->stream;
  CHECK(cuMemcpyHtoDAsync(caller->x, inputs[set], kBytes, stream));
  CHECK(cuMemsetD8Async(caller->y, 0xff, kBytes, stream));
  CHECK(cuMemsetD8Async(caller->copy, 0xff, kBytes, stream));
  CHECK(cuMemsetD8Async(caller->workspace + 16, 0xff,
                        caller->call.workspace_bytes, stream));
}

static NormStatus run(Caller *caller) {
  return f(&caller->call, (void *)caller->x, (void *)caller->y,
           (void *)caller->copy, kRows);
}

static void fetch(Caller *caller, CUdeviceptr from, float *to) {
  CHECK(cuMemcpyDtoHAsync(to, from, kBytes, caller->stream));
  CHECK(cuStreamSynchronize(caller->stream));
}

static void verify(Caller *caller, int set) {
  fetch(caller, caller->y, caller->result);
  CHECK(memcmp(caller->result, expected[set], kBytes));
  fetch(caller, caller->copy, caller->result);
  CHECK(memcmp(caller->result, expected[set], kBytes));
}

static void *repeat(void *argument) {
  Caller *caller = argument;
  CHECK(cuCtxSetCurrent(caller->context));
  for (int round = 0; round < 100; ++round) {
    load(caller, round % 2);
    CHECK(run(caller));
    verify(caller, round % 2);
  }
  return NULL;
}

static void repeatInTwoThreads(Caller *first, Caller *second) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, repeat, second));
  repeat(first);
  CHECK(pthread_join(thread, NULL));
}

static void captureAndReplay(Caller *caller) {
  CUgraph graph;
  CUgraphExec instance;
  CHECK(cuStreamBeginCapture(caller->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(run(caller));
  CHECK(cuStreamEndCapture(caller->stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&instance, graph, 0));
  for (int set = 0; set < 2; ++set) {
    load(caller, set);
    CHECK(cuGraphLaunch(instance, caller->stream));
    verify(caller, set);
  }
  CHECK(cuGraphExecDestroy(instance));
  CHECK(cuGraphDestroy(graph));
}

static void printTime(void *context, const char *name, double microseconds) {
  CHECK(!(microseconds > 0));
  fprintf(context, "%s: %.1f us\n", name, microseconds);
}

static void timeSteps(Caller *caller) {
  caller->call.report_time = printTime;
  caller->call.report_context = stdout;
  load(caller, 0);
  CHECK(run(caller));
  verify(caller, 0);
  caller->call.report_time = NULL;
}

static CUcontext createContext(CUdevice device) {
  CUcontext context;
#if CUDA_VERSION >= 13000
  CHECK(cuCtxCreate(&context, NULL, 0, device));
#else
  CHECK(cuCtxCreate(&context, 0, device));
#endif
  CHECK(cuCtxPopCurrent(&context));
  return context;
}

/// Each row is normalized and then shifted by a constant whose mean is 3.
static void checkMeans(const float *y) {
  for (int row = 0; row < kRows; ++row) {
    double mean = 0;
    for (int column = 0; column < kWidth; ++column)
      mean += y[row * kWidth + column] / kWidth;
    CHECK(!(fabs(mean - 3) < 1e-4));
  }
}

static double getMicroseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec * 1e-3;
}

int main(void) {
  for (int i = 0; i < 2 * kElements; ++i)
    inputs[i / kElements][i % kElements] =
        (float)rand() / (float)RAND_MAX - 0.5f;
  CUdevice device;
  CUcontext primary, current;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&primary, device));

  Caller *first = openCaller(primary);
  for (int set = 0; set < 2; ++set) {
    load(first, set);
    CHECK(run(first));
    fetch(first, first->y, expected[set]);
    checkMeans(expected[set]);
  }
  CHECK(!memcmp(expected[0], expected[1], kBytes));
  repeat(first);
  puts("repeated");

  captureAndReplay(first);
  puts("captured");
  timeSteps(first);

  repeatInTwoThreads(first, openCaller(primary));
  puts("two streams");

  load(first, 0);
  CHECK(cuCtxSetCurrent(NULL));
  CHECK(run(first));
  CHECK(cuCtxGetCurrent(&current));
  CHECK(current != NULL);
  CHECK(cuCtxSetCurrent(primary));
  verify(first, 0);
  puts("no current context");

  Caller *second = openCaller(createContext(device));
  CHECK(f_prepare());
  captureAndReplay(second);
  repeatInTwoThreads(first, second);
  CHECK(cuCtxDestroy(second->context));
  puts("two contexts");

  captureAndReplay(openCaller(createContext(device)));
  puts("first call captured");

  CHECK(cuCtxSetCurrent(primary));
  double start = getMicroseconds();
  for (int round = 0; round < 100; ++round)
    CHECK(run(first));
  printf("host time: %.1f us a call\n", (getMicroseconds() - start) / 100);
  CHECK(cuStreamSynchronize(first->stream));
  return 0;
}
