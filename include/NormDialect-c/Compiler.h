//===- Compiler.h - Compiling text to loaded functions, from C ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This header needs nothing of MLIR. What it gives is called through the
// signature tables of Runtime.h, and norm_last_error() explains a failed call.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_C_COMPILER_H
#define NORMDIALECT_C_COMPILER_H

#include "NormDialect/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The public functions of a module, compiled and loaded into this process.
/// Any number of threads may use one, and compile others meanwhile.
typedef struct NormExecutable NormExecutable;

typedef enum NormSeverity {
  NORM_SEVERITY_ERROR = 0,
  NORM_SEVERITY_WARNING = 1,
  NORM_SEVERITY_REMARK = 2
} NormSeverity;

/// Receives a message with its location and its notes. It is called on the
/// compiling thread, and `message` is valid until it returns.
typedef void (*NormDiagnosticHandler)(NormSeverity severity,
                                      const char *message, void *data);

/// Start from NORM_COMPILE_OPTIONS_INIT. Null selects a field's default.
typedef struct NormCompileOptions {
  /// sizeof(NormCompileOptions), so that fields can be appended.
  size_t size;
  /// "cpu", which is the default; "cuda" for the first GPU; or a GPU such as
  /// "sm_90a" or "h200".
  const char *target;
  /// What messages call the source.
  const char *name;
  /// By default, errors and warnings go to standard error.
  NormDiagnosticHandler handler;
  /// Passed to `handler`.
  void *data;
  /// If not 0, a sample gets the same bits in any batch.
  int batch_invariant; // NOLINT(readability-identifier-naming)
} NormCompileOptions;

#define NORM_COMPILE_OPTIONS_INIT                                              \
  {sizeof(NormCompileOptions), NULL, NULL, NULL, NULL, 0}

/// Compiles a module, given as `size` bytes of text or bytecode. Returns null
/// after reporting at least one error. `options` may be null.
NormExecutable *norm_compile(const char *source, size_t size,
                             const NormCompileOptions *options);

/// Returns the function that has `name` in the IR, or null. It is valid as long
/// as the executable.
const NormFunction *norm_executable_function(const NormExecutable *executable,
                                             const char *name);

/// Lists the functions.
const NormLibrary *norm_executable_library(const NormExecutable *executable);

/// Unloads the code, whose work must have finished. Null is allowed.
void norm_executable_destroy(NormExecutable *executable);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // NORMDIALECT_C_COMPILER_H
