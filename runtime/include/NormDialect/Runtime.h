//===- Runtime.h - The C ABI of compiled functions ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// For a function `f`, a compiled library exports
//
//   NormStatus f(const NormCall *call, arguments..., results..., extents...);
//   NormStatus f_workspace_bytes(const NormCall *call, comms..., extents...,
//                                size_t *bytes);
//   NormStatus f_result_shapes(extents..., int64_t *shapes);
//   NormStatus f_prepare(void);
//   const NormFunction *f_signature(void);
//
// where `extents` is one int64_t for each `?` of each argument, in order, and
// `comms` are the arguments that are communicators (see Comm.h).
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_INCLUDE_NORMDIALECT_RUNTIME_H
#define NORMDIALECT_RUNTIME_INCLUDE_NORMDIALECT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The layout of NormLibrary and of all that it points to.
#define NORM_ABI_VERSION 1

/// After any status but NORM_SUCCESS, norm_last_error() gives the cause.
typedef enum NormStatus {
  NORM_SUCCESS = 0,
  /// A null, misaligned or overlapping buffer, or a malformed NormCall.
  NORM_INVALID_ARGUMENT = 1,
  /// Extents that are negative, too large, or not what the ops require.
  NORM_INVALID_SHAPE = 2,
  NORM_WORKSPACE_TOO_SMALL = 3,
  /// No usable driver, GPU, cuBLASLt or NCCL.
  NORM_UNAVAILABLE = 4,
  /// The GPU or its driver cannot run this code, or not at this size.
  NORM_UNSUPPORTED = 5,
  NORM_OUT_OF_MEMORY = 6,
  /// Any other error of the driver or of cuBLASLt.
  NORM_DEVICE_ERROR = 7,
  /// The code was compiled for another version of the runtime.
  NORM_VERSION_MISMATCH = 8,
  /// A collective failed, or its communicator was aborted.
  NORM_COMM_ERROR = 9,
  /// The other ranks did not answer before a deadline.
  NORM_TIMEOUT = 10
} NormStatus;

typedef enum NormCallFlags {
  /// Long kernels of other streams may run beside the call, so it uses none
  /// that waits for the whole GPU. A program with NCCL has that by default.
  NORM_SHARED_GPU = 1
} NormCallFlags;

/// What a call needs besides its arguments. Start from NORM_CALL_INIT.
typedef struct NormCall {
  /// sizeof(NormCall), so that fields can be appended.
  size_t size;
  /// A CUstream or cudaStream_t; null is the default stream. Unused on the CPU.
  void *stream;
  /// Temporary memory on the target, 16-byte aligned. Its contents do not
  /// matter, and calls that may run at the same time must not share it.
  void *workspace;
  size_t workspace_bytes;
  uint64_t flags; ///< NormCallFlags.
  /// If set, the call waits for each kernel, matmul and copy that it runs on a
  /// GPU, and passes its time here. `name` lasts as long as the library.
  void (*report_time)(void *context, const char *name, double microseconds);
  void *report_context;
} NormCall;

#define NORM_CALL_INIT {sizeof(NormCall), NULL, NULL, 0, 0, NULL, NULL}

/// Describes the calling thread's last failure. Never null, and valid until
/// that thread's next failure.
const char *norm_last_error(void);

/// Reports, once, a fault that a kernel has met after its call returned, such
/// as a division by zero. It covers the calls on `stream` and those in any
/// graph. It does not wait, so synchronize first. On the CPU a call fails by
/// itself.
NormStatus norm_check(void *stream);

/// Sets the most threads that the calling thread's calls of code for the CPU
/// use, itself included, and returns the setting before. 0 is the default:
/// NORM_NUM_THREADS, or else OMP_NUM_THREADS, or else the processors that the
/// process may run on. No result depends on the number.
int norm_set_num_threads(int count);

/// Returns the number that is in effect for the calling thread.
int norm_get_num_threads(void);

//===----------------------------------------------------------------------===//
// The signature table, for callers that learn a signature at run time
//===----------------------------------------------------------------------===//

typedef enum NormType {
  NORM_F16 = 0,
  NORM_BF16 = 1,
  NORM_F32 = 2,
  NORM_F64 = 3,
  /// One byte that is 0 or 1.
  NORM_I1 = 4,
  NORM_I8 = 5,
  NORM_I16 = 6,
  NORM_I32 = 7,
  /// Also `index`.
  NORM_I64 = 8,
  NORM_F8E4M3FN = 9,
  NORM_F8E5M2 = 10,
  NORM_F8E8M0FNU = 11
} NormType;

typedef enum NormKind {
  NORM_TENSOR = 0,
  NORM_SCALAR = 1,
  /// A NormComm. Its shape is one dynamic extent, the number of ranks, so that
  /// number has a place among the extents of the packed entries.
  NORM_COMM = 2
} NormKind;

/// In NormValue::shape: an extent that is known only at the call.
#define NORM_DYNAMIC (-1)

/// An argument or a result.
typedef struct NormValue {
  const char *name;
  int32_t kind; ///< A NormKind.
  int32_t type; ///< A NormType.
  int32_t element_bytes;
  int32_t rank;
  const int64_t *shape;
  /// In elements. Null for a dense row-major buffer.
  const int64_t *strides;
  /// In bytes.
  int32_t alignment;
  /// The index of a result that may be given this argument's buffer, or -1.
  int32_t inplace;
} NormValue;

typedef struct NormFunction {
  /// The name in the IR, and the name in C.
  const char *name;
  const char *symbol;
  int32_t num_arguments;
  int32_t num_results;
  int32_t num_extents;
  /// The sum of the results' ranks.
  int32_t num_result_axes;
  const NormValue *arguments;
  const NormValue *results;

  /// The packed entry. `values` has the arguments and then the results: the
  /// buffer of a tensor, or the host address of a scalar or a NormComm.
  NormStatus (*invoke)(const NormCall *call, void *const *values,
                       const int64_t *extents);
  NormStatus (*workspace_bytes)(const NormCall *call, const int64_t *extents,
                                size_t *bytes);
  /// Writes the shape of one result after another: `num_result_axes` numbers.
  NormStatus (*result_shapes)(const int64_t *extents, int64_t *shapes);
  /// Does in the current context what a first call would otherwise have to:
  /// loads the kernels and cuBLASLt, and uploads constants.
  NormStatus (*prepare)(void);
} NormFunction;

typedef struct NormLibrary {
  /// The NORM_ABI_VERSION that the library was compiled with.
  int32_t version;
  int32_t num_functions;
  const NormFunction *const *functions;
  /// "cpu", or a chip such as "sm_90a".
  const char *target;
} NormLibrary;

/// Lists a shared library's functions. Every library has its own, so find it
/// with dlsym. Object files do not export it.
const NormLibrary *norm_library(void);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // NORMDIALECT_RUNTIME_INCLUDE_NORMDIALECT_RUNTIME_H
