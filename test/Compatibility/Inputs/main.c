//===- main.c - A program written for version 0.1 of the C ABI ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <ops.h>
#include <stdio.h>
#include <stdlib.h>

#define BUFFER(type, name, size) _Alignas(16) type name[size]

static void show(const char *name, const float *values, int count) {
  printf("%s", name);
  for (int i = 0; i < count; ++i)
    printf(" %.3f", values[i]);
  printf("\n");
}

static void require(NormStatus status) {
  if (status == NORM_SUCCESS)
    return;
  printf("status %d: %s\n", status, norm_last_error());
  exit(1);
}

static void describe(const NormFunction *function) {
  printf("%s has %d extents and %d result axes\n", function->symbol,
         function->num_extents, function->num_result_axes);
  for (int i = 0; i < function->num_arguments; ++i) {
    const NormValue *value = &function->arguments[i];
    printf("kind %d type %d bytes %d rank %d first %d stride %d alignment %d "
           "inplace %d\n",
           value->kind, value->type, value->element_bytes, value->rank,
           value->rank ? (int)value->shape[0] : 0,
           value->strides ? (int)value->strides[0] : 0, value->alignment,
           value->inplace);
  }
}

int main(void) {
  BUFFER(float, x, 8) = {1, 2, 4, 8, -3, 0, 5, 1};
  BUFFER(float, g, 4) = {1, 2, 3, 4};
  BUFFER(float, b, 4) = {0.5F, 0, -1, 2};
  BUFFER(float, m, 4) = {0, 1, 2, 3};
  BUFFER(float, v, 4) = {4, 3, 2, 1};
  BUFFER(uint16_t, halves, 2) = {0x3c00, 0x4000};
  BUFFER(float, out, 4)[8];
  BUFFER(double, wide, 4);
  BUFFER(static char, workspace, 1 << 16);
  NormCall call = NORM_CALL_INIT;
  call.workspace = workspace;
  call.workspace_bytes = sizeof(workspace);

  require(layer_prepare());
  require(layer(&call, x, g, b, out[0], out[1], out[2], out[3], 2));
  show("layer", out[0], 8);
  show("mean", out[1], 2);
  show("rstd", out[2], 2);
  show("variance", out[3], 2);
  require(rms(&call, x + 1, halves, wide, out[0]));
  printf("rms %.3f %.3f %.3f %.3f\n", wide[0], wide[1], wide[2], wide[3]);
  require(group(&call, x, g, b, out[0], out[1], 2));
  show("group", out[0], 8);
  require(cumulative(&call, x, m, v, 0.25F, out[0], out[1], 2));
  show("cumulative", out[1], 4);
  require(inference(&call, x, m, v, out[0], 2));
  show("inference", out[0], 8);
  require(batch(&call, x, g, m, v, out[0], m, v, 2));
  show("batch", out[0], 8);
  show("running mean", m, 4);
  show("running variance", v, 4);
  require(structured(&call, x, out[0]));
  show("structured", out[0], 4);

  const NormFunction *function = local_signature();
  void *values[] = {x, out[0], out[1]};
  int64_t rows = 2, shapes[4];
  size_t bytes = 0;
  require(function->workspace_bytes(&call, &rows, &bytes));
  require(function->result_shapes(&rows, shapes));
  require(function->invoke(&call, values, &rows));
  show("local", out[0], (int)(shapes[0] * shapes[1]));

  describe(rms_signature());
  describe(batch_signature());
  describe(cumulative_signature());
  printf("refusals %d %d\n", local(&call, NULL, out[0], out[1], 2),
         local(&call, x, out[0], out[1], -1));
  return 0;
}
