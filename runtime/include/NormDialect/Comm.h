//===- Comm.h - Communicators, for functions that span ranks --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A `!norm.comm` argument is a `const NormComm *`: a table of collectives that
// NCCL or the embedder fills in. A compiled library with such an argument
// exports the functions below.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_INCLUDE_NORMDIALECT_COMM_H
#define NORMDIALECT_RUNTIME_INCLUDE_NORMDIALECT_COMM_H

// A generated header holds the text of both files.
#ifndef NORM_ABI_VERSION
#include "NormDialect/Runtime.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)

/// Where the buffers of a collective lie.
typedef enum NormMemory {
  /// For code that was compiled for the CPU.
  NORM_HOST_MEMORY = 0,
  /// For code that was compiled for a GPU.
  NORM_DEVICE_MEMORY = 1
} NormMemory;

/// One rank's end of a group of ranks. Start from NORM_COMM_INIT, which as it
/// stands is a group of one that serves any target.
typedef struct NormComm {
  /// sizeof(NormComm), so that fields can be appended.
  size_t size;
  int32_t rank;
  int32_t num_ranks;
  int32_t memory; ///< A NormMemory.
  /// The first argument of each function below.
  void *context;

  /// Gives every rank the `bytes` bytes at `send` of each rank, in rank order.
  /// The buffers do not overlap, and `bytes` is positive. In host memory it
  /// returns when that is done; in device memory it enqueues on `stream`. May
  /// be null in a group of one.
  NormStatus (*all_gather)(void *context, const void *send, void *receive,
                           size_t bytes, void *stream);

  // The rest may be null.

  /// Describes why one of these functions has just failed. After `close`
  /// its context is null.
  const char *(*last_error)(void *context);
  /// Fails if work that was enqueued has failed. It does not wait.
  NormStatus (*check)(void *context);
  /// Ends the work in flight without the peers. Later collectives fail.
  NormStatus (*abort)(void *context);
  /// Releases `context`, also if it fails.
  NormStatus (*close)(void *context);
  /// Gives a word in `memory` that starts at 0, and is the same at each call.
  /// Collectives count themselves there, so that none takes a message that is
  /// left from an earlier one. Either all ranks have it, or none.
  NormStatus (*counter)(void *context, uint32_t **counter);
} NormComm;

// clang-format off
#define NORM_COMM_INIT                                                         \
  {sizeof(NormComm), 0, 1, NORM_HOST_MEMORY,                                   \
   NULL, NULL, NULL, NULL, NULL, NULL, NULL}
// clang-format on

/// Waits until `stream` is idle, the communicator fails, or `timeout_ms` have
/// passed, which gives NORM_TIMEOUT. In host memory, a null stream is idle.
NormStatus norm_comm_wait(const NormComm *comm, void *stream,
                          int64_t timeout_ms);

/// Reports a failure of work that was enqueued, without waiting.
NormStatus norm_comm_check(const NormComm *comm);

/// Ends the collectives in flight, so that their streams drain. They give NaN,
/// and keep the running statistics. Any thread may call it, until `comm` is
/// closed.
NormStatus norm_comm_abort(const NormComm *comm);

/// Releases `comm`, whatever the status. Destroy the graphs that use it first.
/// Closing it again does nothing, and any other use is refused.
NormStatus norm_comm_close(NormComm *comm);

/// Returns the number of ranks, or 0 if `comm` is null, malformed or closed.
int64_t norm_comm_num_ranks(const NormComm *comm);

/// Runs the table's `all_gather`.
NormStatus norm_comm_all_gather(const NormComm *comm, const void *send,
                                void *receive, size_t bytes, void *stream);

/// Seals the message of a collective in host memory, gathers those of all ranks
/// and checks them. The output of --norm-to-linalg calls this.
NormStatus norm_comm_exchange(const NormComm *comm, void *send, void *receive,
                              size_t bytes, size_t word_bytes);

//===----------------------------------------------------------------------===//
// NCCL
//===----------------------------------------------------------------------===//

/// An ncclUniqueId.
typedef struct NormNcclId {
  char bytes[128];
} NormNcclId;

/// Makes the id of a new group. One rank calls it, and sends it to the others.
NormStatus norm_nccl_unique_id(NormNcclId *id);

/// Joins the group `id` with the GPU of the current context, and fills in
/// `comm`, which starts as NORM_COMM_INIT. Neither this call nor a later use of
/// `comm` waits longer than `timeout_ms` for a step of NCCL.
NormStatus norm_nccl_create(NormComm *comm, const NormNcclId *id, int32_t rank,
                            int32_t num_ranks, int64_t timeout_ms);

/// Likewise for the caller's ncclComm_t, which closing leaves alone. Aborting
/// frees it, as ncclCommAbort does.
NormStatus norm_nccl_borrow(NormComm *comm, void *nccl_comm,
                            int64_t timeout_ms);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
} // extern "C"
#endif

#endif // NORMDIALECT_RUNTIME_INCLUDE_NORMDIALECT_COMM_H
