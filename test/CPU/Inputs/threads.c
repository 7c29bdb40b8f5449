//===- threads.c - Calls the library of threads.mlir in every way ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect/Runtime.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Some counts of threads divide the batch, and some do not.
enum { Batch = 6, Elements = Batch * 5 * 9000, Callers = 3, Rounds = 8 };

static const NormFunction *large, *tiny;
static int (*setThreads)(int), (*getThreads)(void);
static _Alignas(16) float x[Elements], expected[Elements];

static void *load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library)
    exit(1);
  large = ((const NormFunction *(*)(void))dlsym(library, "f_signature"))();
  tiny = ((const NormFunction *(*)(void))dlsym(library, "tiny_signature"))();
  setThreads = (int (*)(int))dlsym(library, "norm_set_num_threads");
  getThreads = (int (*)(void))dlsym(library, "norm_get_num_threads");
  return library;
}

static void run(const NormFunction *function, int threads, float *y) {
  NormCall call = NORM_CALL_INIT;
  int64_t batch = Batch;
  void *values[] = {x, y};
  setThreads(threads);
  function->workspace_bytes(&call, &batch, &call.workspace_bytes);
  call.workspace = malloc(call.workspace_bytes);
  memset(call.workspace, 0xFF, call.workspace_bytes);
  if (function->invoke(&call, values, &batch) != NORM_SUCCESS)
    exit(1);
  free(call.workspace);
}

static int isAsExpected(int threads) {
  float *y = calloc(1, sizeof(expected));
  run(large, threads, y);
  int same = 1;
  for (int index = 0; index < Elements; ++index)
    same &= y[index] == expected[index];
  free(y);
  return same;
}

static int countThreads(void) {
  // A thread that has been joined is still listed for a moment.
  usleep(50000);
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks)
    exit(1);
  int count = 0;
  for (struct dirent *task; (task = readdir(tasks));)
    count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void *callRepeatedly(void *same) {
  for (int round = 0; round < Rounds; ++round)
    *(int *)same &= isAsExpected(4);
  return NULL;
}

static void *callForever(void *unused) {
  while (isAsExpected(4))
    ;
  abort();
}

static int isAsExpectedInChild(void) {
  fflush(stdout);
  if (fork() == 0)
    exit(isAsExpected(4) && countThreads() == 4 ? 0 : 1);
  int status = 1;
  wait(&status);
  return status == 0;
}

static void testRounding(void) {
  fesetround(FE_UPWARD);
  int differs = !isAsExpected(1);
  run(large, 1, expected);
  int same = isAsExpected(6);
  fesetround(FE_TONEAREST);
  run(large, 1, expected);
  printf("rounding up gives other bits: %d, and those on all threads: %d\n",
         differs, same);
}

static void testCallers(void) {
  pthread_t callers[Callers];
  int same[Callers], all = 1, children = 1;
  for (int index = 0; index < Callers; ++index) {
    same[index] = 1;
    pthread_create(&callers[index], NULL, callRepeatedly, &same[index]);
  }
  for (int index = 0; index < Callers; ++index)
    children &= isAsExpectedInChild();
  for (int index = 0; index < Callers; ++index) {
    pthread_join(callers[index], NULL);
    all &= same[index];
  }
  printf("callers side by side give the same bits: %d\n", all);
  printf("the children of busy parents do too: %d\n", children);
}

int main(int argc, char **argv) {
  alarm(120);
  void *library = load(argv[1]);
  for (int index = 0; index < Elements; ++index)
    x[index] = (float)drand48();

  printf("the default is %d\n", getThreads());
  run(tiny, 0, expected);
  printf("threads after a tiny call: %d\n", countThreads());
  run(large, 1, expected);
  printf("threads after a call on one: %d\n", countThreads());
  int same = isAsExpected(0);
  printf("threads after a call on the default: %d\n", countThreads());
  same &= isAsExpected(2) && isAsExpected(5) && isAsExpected(100000);
  printf("other counts give the same bits: %d\n", same);
  testRounding();
  testCallers();
  dlclose(library);
  printf("threads after unloading: %d\n", countThreads());

  load(argv[1]);
  pthread_t caller;
  pthread_create(&caller, NULL, callForever, NULL);
  pthread_detach(caller);
  usleep(20000);
  printf("exiting during a call\n");
  return 0;
}
