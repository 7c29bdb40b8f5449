//===- jit.c - Compiles text and calls it, with nothing of MLIR -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect-c/Compiler.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char source[] =
    "func.func @f(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {\n"
    "  %y:3 = norm.layer_norm %x axes = [1] epsilon = 0.0 : (tensor<?x4xf32>)\n"
    "      -> (tensor<?x4xf32>, tensor<?xf32>, tensor<?xf32>)\n"
    "  return %y#0 : tensor<?x4xf32>\n"
    "} not part of the source";

static const char scheduled[] =
    "func.func @f(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {\n"
    "  %y:2 = norm.rms_norm %x axes = [1] epsilon = 0.0\n"
    "      {norm.schedule = #norm.row<lanes = 1, vectors = 1, threads = 32>}\n"
    "      : (tensor<?x4xf32>) -> (tensor<?x4xf32>, tensor<?xf32>)\n"
    "  return %y#0 : tensor<?x4xf32>\n"
    "}";

static void print(NormSeverity severity, const char *message, void *data) {
  printf("%s %d %s\n", (const char *)data, severity, message);
}

static void expectRefusal(const char *text, size_t size,
                          const NormCompileOptions *options) {
  if (norm_compile(text, size, options))
    abort();
}

int main(void) {
  size_t size = (size_t)(strrchr(source, '}') + 1 - source);
  NormExecutable *executable = norm_compile(source, size, NULL);
  const NormFunction *f = norm_executable_function(executable, "f");
  if (!f || norm_executable_function(executable, "g"))
    return 1;
  // CHECK: 1 function for cpu, of x
  const NormLibrary *library = norm_executable_library(executable);
  printf("%d function for %s, of %s\n", library->num_functions, library->target,
         f->arguments[0].name);

  float *x = malloc(4 * sizeof(float)), *y = malloc(4 * sizeof(float));
  for (int i = 0; i < 4; ++i)
    x[i] = (float)(40000 + i);
  void *values[] = {x, y};
  int64_t rows = 1;
  NormCall call = NORM_CALL_INIT;
  if (f->workspace_bytes(&call, &rows, &call.workspace_bytes))
    return 1;
  call.workspace = malloc(call.workspace_bytes);
  if (f->invoke(&call, values, &rows))
    return 1;
  // CHECK: -1.3416 -0.4472 0.4472 1.3416
  printf("%.4f %.4f %.4f %.4f\n", y[0], y[1], y[2], y[3]);

  // CHECK: status 1: f: {{.*}}null
  values[0] = NULL;
  NormStatus status = f->invoke(&call, values, &rows);
  printf("status %d: %s\n", status, norm_last_error());
  norm_executable_destroy(executable);
  norm_executable_destroy(NULL);
  free(call.workspace);
  free(x);
  free(y);

  NormCompileOptions options = NORM_COMPILE_OPTIONS_INIT;
  options.name = "f.mlir";
  options.handler = print;
  options.data = "handler";
  // CHECK: handler 0 f.mlir:5:3: error: custom op 'not' is unknown
  expectRefusal(source, strlen(source), &options);
  // CHECK: handler 0 error: the source is null
  expectRefusal(NULL, 1, &options);
  // CHECK: handler 0 error: unknown target 'sm_70'
  options.target = "sm_70";
  expectRefusal(source, size, &options);

  // CHECK: error: {{.*}} is encoded as UTF-16
  expectRefusal("\xFF\xFE/\0/\0", 6, &options);

  // Compiling for a GPU needs none.
  // CHECK: compiled for sm_90a
  options.target = "sm_90a";
  executable = norm_compile(source, size, &options);
  if (!executable)
    return 1;
  printf("compiled for %s\n", norm_executable_library(executable)->target);
  norm_executable_destroy(executable);

  // CHECK: handler 0 {{.*}} it is batch-invariant
  options.batch_invariant = 1;
  expectRefusal(scheduled, strlen(scheduled), &options);

  options.size = 0;
  expectRefusal(source, size, &options);
  return 0;
}
