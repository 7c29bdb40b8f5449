//===- training.c - Gradients and communicators in version 0.1 ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <training.h>

static _Alignas(16) float out[3][8];

/// Prints the first `count` buffers of `out`, and clears them.
static void show(const char *name, NormStatus status, int count) {
  if (status != NORM_SUCCESS) {
    printf("status %d: %s\n", status, norm_last_error());
    exit(1);
  }
  for (int result = 0; result < count; ++result) {
    printf("%s %d:", name, result);
    for (int i = 0; i < 8; ++i)
      printf(" %.3f", out[result][i] + 0.0F); // Never a negative zero.
    printf("\n");
  }
  memset(out, 0, sizeof(out));
}

/// The other rank has the same data as this one.
static NormStatus echo(void *context, const void *send, void *receive,
                       size_t bytes, void *stream) {
  memcpy(receive, send, bytes);
  memcpy((char *)receive + bytes, send, bytes);
  return NORM_SUCCESS;
}

int main(void) {
  static _Alignas(16) char workspace[1 << 16];
  _Alignas(16) float x[] = {1, 2, 4, 8, -3, 0, 5, 1};
  _Alignas(16) float dy[] = {2, -1, 3, 1, 1, 4, -2, 5};
  _Alignas(16) float g[] = {1, 2, 3, 4};
  _Alignas(16) float m[] = {2, 1, -1, 3};
  _Alignas(16) float r[] = {0.5F, 1, 2, 0.5F};
  float *a = out[0], *b = out[1], *c = out[2];
  NormCall call = {sizeof(NormCall), NULL, workspace, sizeof(workspace)};

  show("applied", applied(&call, x, m, r, g, r, a, b), 2);
  show("layer", layer_grad(&call, dy, x, m, r, g, a, b, c), 3);
  show("rms", rms_grad(&call, dy, x, r, g, a, b), 2);
  show("group", group_grad(&call, dy, x, m, r, g, a, b, c), 3);
  show("batch", batch_grad(&call, dy, x, m, r, g, a, b, c), 3);
  show("recomputed", recomputed_grad(&call, dy, x, g, a, b, c), 3);
  show("inference", inference_grad(&call, dy, x, m, r, g, a, b, c), 3);
  show("local", local_grad(&call, dy, x, a), 1);

  NormComm comm = NORM_COMM_INIT;
  comm.num_ranks = 2;
  comm.all_gather = echo;
  show("across", across(&call, x, &comm, g, m, r, a, b, c), 3);
  show("across gradient", across_grad(&call, dy, x, &comm, m, r, g, a, b, c),
       3);
  show("gathered", gathered(&call, x, &comm, a), 1);
  show("wait", norm_comm_wait(&comm, NULL, 0), 0);
  show("close", norm_comm_close(&comm), 0);
  printf("closed %d\n", gathered(&call, x, &comm, a));
  return 0;
}
