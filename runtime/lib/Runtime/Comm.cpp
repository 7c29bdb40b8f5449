//===- Comm.cpp - The public functions on communicators -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Collectives.h"
#include "Runtime/Context.h"
#include "Runtime/Deadline.h"
#include "Runtime/Driver.h"
#include "Runtime/Faults.h"
#include "Runtime/Nccl.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

using namespace normrt;

#define NORM_EXPORT extern "C" [[gnu::visibility("default")]]

static NormStatus checkTable(const NormComm *comm) {
  const char *defect = findDefect(comm);
  return defect ? fail(NORM_INVALID_ARGUMENT, "the communicator %s", defect)
                : NORM_SUCCESS;
}

/// Copies the fields that both tables have, and leaves the size of `target`.
static void assign(NormComm &target, const NormComm &source) {
  size_t size = target.size;
  memcpy(&target, &source, std::min({size, source.size, sizeof(NormComm)}));
  target.size = size;
}

/// Calls `function` of a valid table, unless it is null.
static NormStatus callOptional(const NormComm &comm,
                               NormStatus (*function)(void *),
                               const char *action) {
  return function ? checkProvider(comm, function(comm.context), action)
                  : NORM_SUCCESS;
}

int64_t normrt::normrt_num_ranks(const NormComm *comm) {
  return findDefect(comm) ? 0 : comm->num_ranks;
}

NORM_EXPORT int64_t norm_comm_num_ranks(const NormComm *comm) {
  return normrt_num_ranks(comm);
}

NORM_EXPORT NormStatus norm_comm_all_gather(const NormComm *comm,
                                            const void *send, void *receive,
                                            size_t bytes, void *stream) {
  NORM_TRY(checkTable(comm));
  if (bytes == 0)
    return NORM_SUCCESS;
  if (!send || !receive)
    return fail(NORM_INVALID_ARGUMENT, "a buffer of the all-gather is null");
  if (comm->all_gather)
    return allGather(*comm, send, receive, bytes, stream);
  if (comm->memory == NORM_HOST_MEMORY) {
    memcpy(receive, send, bytes);
    return NORM_SUCCESS;
  }
  return cuda::inContext(stream, [&] {
    return cuda::check(cuda::driver().copy(receive, send, bytes, stream),
                       "copy the message");
  });
}

NORM_EXPORT NormStatus norm_comm_exchange(const NormComm *comm, void *send,
                                          void *receive, size_t bytes,
                                          size_t wordBytes) {
  NORM_TRY(checkTable(comm));
  if (!send || !receive)
    return fail(NORM_INVALID_ARGUMENT, "a buffer of the exchange is null");
  if (comm->all_gather && comm->memory != NORM_HOST_MEMORY)
    return fail(NORM_INVALID_ARGUMENT,
                "the communicator works on device memory, but this code is for "
                "the CPU");
  return exchangeMessages(*comm, send, receive, bytes, wordBytes);
}

/// Reports a failure that the provider has met, or else one that a kernel has.
/// The second is over once no kernel is left to build on it.
static NormStatus checkState(const NormComm &comm, bool isIdle) {
  NormStatus recorded = faults::report(comm, /*clear=*/isIdle);
  NORM_TRY(callOptional(comm, comm.check, "the communicator"));
  return recorded;
}

NORM_EXPORT NormStatus norm_comm_check(const NormComm *comm) {
  NORM_TRY(checkTable(comm));
  return checkState(*comm, /*isIdle=*/false);
}

static NormStatus waitForStream(const NormComm &comm, void *stream,
                                int64_t timeoutMs) {
  auto waited = [](cuda::Result result) {
    return cuda::check(result, "wait for the stream");
  };
  // A query ruins the capture of this stream, and unless relaxed, of any other.
  int capture = cuda::kCaptureStatusNone;
  NORM_TRY(waited(cuda::driver().getCaptureStatus(stream, &capture)));
  if (capture != cuda::kCaptureStatusNone)
    return fail(NORM_INVALID_ARGUMENT,
                "the stream is being captured; wait after launching the graph");
  cuda::RelaxedCapture relaxed;
  NORM_TRY(relaxed.getStatus());

  Deadline deadline(timeoutMs);
  do {
    // An abort drains the stream too, so the state is read after the stream's.
    cuda::Result result = cuda::driver().queryStream(stream);
    NORM_TRY(checkState(comm, /*isIdle=*/result == cuda::kSuccess));
    if (result != cuda::kErrorNotReady)
      return waited(result);
  } while (deadline.pause());
  return fail(NORM_TIMEOUT,
              "the stream of rank %d of %d is still busy after %" PRId64
              " ms; another rank may have skipped a call, or died",
              comm.rank, comm.num_ranks, timeoutMs);
}

NORM_EXPORT NormStatus norm_comm_wait(const NormComm *comm, void *stream,
                                      int64_t timeoutMs) {
  NORM_TRY(checkTable(comm));
  if (timeoutMs < 0)
    return fail(NORM_INVALID_ARGUMENT,
                "the timeout must not be negative, but is %" PRId64 " ms",
                timeoutMs);
  if (comm->memory == NORM_HOST_MEMORY && !stream)
    return checkState(*comm, /*isIdle=*/false);
  return cuda::inContext(
      stream, [&] { return waitForStream(*comm, stream, timeoutMs); });
}

NORM_EXPORT NormStatus norm_comm_abort(const NormComm *comm) {
  NORM_TRY(checkTable(comm));
  if (!comm->abort && comm->all_gather)
    return fail(NORM_UNSUPPORTED, "the communicator has no abort");
  return callOptional(*comm, comm->abort, "the abort");
}

NORM_EXPORT NormStatus norm_comm_close(NormComm *comm) {
  if (!comm || comm->size < kLeastCommBytes)
    return checkTable(comm);
  NormComm open = NORM_COMM_INIT, closed = NORM_COMM_INIT;
  closed.num_ranks = 0;
  assign(open, *comm);
  assign(*comm, closed);
  faults::disown(open);
  if (!open.close)
    return NORM_SUCCESS;
  NormStatus status = open.close(open.context);
  open.context = nullptr;
  return checkProvider(open, status, "closing");
}

//===----------------------------------------------------------------------===//
// NCCL
//===----------------------------------------------------------------------===//

/// Checks what both ways to open `comm` take. It stays closed from here until
/// one succeeds, so that a caller who overlooks a failure does not go on as a
/// group of one.
static NormStatus startOpening(NormComm *comm, int64_t timeoutMs) {
  if (!comm || comm->size < kLeastCommBytes)
    return checkTable(comm);
  if (comm->all_gather)
    return fail(NORM_INVALID_ARGUMENT,
                "the communicator is in use; close it first");
  comm->num_ranks = 0;
  if (timeoutMs < 1)
    return fail(NORM_INVALID_ARGUMENT,
                "the timeout must be positive, but is %" PRId64 " ms",
                timeoutMs);
  return NORM_SUCCESS;
}

NORM_EXPORT NormStatus norm_nccl_unique_id(NormNcclId *id) {
  if (!id)
    return fail(NORM_INVALID_ARGUMENT, "the pointer for the id is null");
  return nccl::getUniqueId(*id);
}

NORM_EXPORT NormStatus norm_nccl_create(NormComm *comm, const NormNcclId *id,
                                        int32_t rank, int32_t numRanks,
                                        int64_t timeoutMs) {
  NORM_TRY(startOpening(comm, timeoutMs));
  if (!id)
    return fail(NORM_INVALID_ARGUMENT, "the id is null");
  if (rank < 0 || rank >= numRanks)
    return fail(NORM_INVALID_ARGUMENT, "there is no rank %d among %d ranks",
                rank, numRanks);
  NormComm opened = NORM_COMM_INIT;
  NORM_TRY(nccl::create(opened, *id, rank, numRanks, timeoutMs));
  assign(*comm, opened);
  return NORM_SUCCESS;
}

NORM_EXPORT NormStatus norm_nccl_borrow(NormComm *comm, void *handle,
                                        int64_t timeoutMs) {
  NORM_TRY(startOpening(comm, timeoutMs));
  if (!handle)
    return fail(NORM_INVALID_ARGUMENT, "the ncclComm_t is null");
  NormComm opened = NORM_COMM_INIT;
  NORM_TRY(nccl::borrow(opened, handle, timeoutMs));
  assign(*comm, opened);
  return NORM_SUCCESS;
}
