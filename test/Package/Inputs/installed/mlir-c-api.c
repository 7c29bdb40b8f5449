//===- mlir-c-api.c - Uses the dialect through MLIR's C API ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormDialect-c/Dialect.h"
#include "mlir-c/Pass.h"
#include <stdio.h>

static const char source[] =
    "func.func @f(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {\n"
    "  %sum = arith.addf %x, %x : tensor<2x4xf32>\n"
    "  %y:2 = norm.rms_norm %sum axes = [1] epsilon = 0.0\n"
    "      : (tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<2xf32>)\n"
    "  return %y#0 : tensor<2x4xf32>\n"
    "}";

static MlirStringRef ref(const char *text) {
  return mlirStringRefCreateFromCString(text);
}

static void print(MlirStringRef text, void *data) {
  fwrite(text.data, 1, text.length, stdout);
}

static void testHandle(void) {
  MlirContext context = mlirContextCreate();
  MlirDialectHandle handle = mlirGetDialectHandle__norm__();
  mlirDialectHandleLoadDialect(handle, context);
  // CHECK: norm has lrn: 1
  print(mlirDialectHandleGetNamespace(handle), NULL);
  printf(" has lrn: %d\n",
         mlirContextIsRegisteredOperation(context, ref("norm.lrn")));
  mlirContextDestroy(context);
}

int main(void) {
  testHandle();

  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirNormRegisterDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirNormRegisterPasses();
  mlirNormRegisterPasses();

  MlirModule module = mlirModuleCreateParse(context, ref(source));
  MlirOperation root = mlirModuleGetOperation(module);
  MlirPassManager pm = mlirPassManagerCreate(context);
  if (mlirLogicalResultIsFailure(mlirParsePassPipeline(
          mlirPassManagerGetAsOpPassManager(pm),
          ref("builtin.module(norm-fuse)"), print, NULL)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(pm, root)))
    return 1;

  NormExecutable *executable = mlirNormCompileModule(module, NULL);
  // CHECK: norm.generic
  // CHECK: arith.addf {{.*}} : f32
  mlirOperationPrint(root, print, NULL);
  mlirPassManagerDestroy(pm);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);

  // The code outlives the context.
  const NormFunction *f = norm_executable_function(executable, "f");
  _Alignas(16) float x[8] = {3, 3, 3, 3, 0, 0, 0, -5}, y[8], workspace[256];
  void *values[] = {x, y};
  NormCall call = NORM_CALL_INIT;
  call.workspace = workspace;
  call.workspace_bytes = sizeof(workspace);
  if (!f || f->invoke(&call, values, NULL))
    return 1;
  // CHECK: 1.0000 -2.0000
  printf("%.4f %.4f\n", y[0], y[7]);
  norm_executable_destroy(executable);
  return 0;
}
