//===- Collectives.h - Calls through a communicator's table ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are inline so that only code with a communicator links Comm.cpp, and
// with it exports the public functions.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_COLLECTIVES_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_COLLECTIVES_H

#include "NormDialect/Comm.h"
#include "Runtime/Support.h"

namespace normrt {

/// A table of this size ends where the first version's did.
constexpr size_t kLeastCommBytes = offsetof(NormComm, counter);

/// Returns what is wrong with `comm`, as the end of a sentence, or null.
inline const char *findDefect(const NormComm *comm) {
  if (!comm)
    return "is null";
  if (comm->size < kLeastCommBytes)
    return "has too small a size; start from NORM_COMM_INIT";
  if (comm->num_ranks < 1)
    return "is closed, or has no ranks";
  if (comm->rank < 0 || comm->rank >= comm->num_ranks)
    return "has a rank that is not below its number of ranks";
  if (comm->memory != NORM_HOST_MEMORY && comm->memory != NORM_DEVICE_MEMORY)
    return "has a memory that is not a NormMemory";
  if (!comm->all_gather && comm->num_ranks > 1)
    return "has several ranks, but no all_gather";
  return nullptr;
}

/// Turns what a function of the table returned into a status and a message.
inline NormStatus checkProvider(const NormComm &comm, NormStatus status,
                                const char *action) {
  if (status == NORM_SUCCESS)
    return status;
  const char *cause = comm.last_error ? comm.last_error(comm.context) : nullptr;
  return fail(status == NORM_TIMEOUT ? NORM_TIMEOUT : NORM_COMM_ERROR,
              "%s failed on rank %d of %d: %s", action, comm.rank,
              comm.num_ranks, cause ? cause : "the provider gave no cause");
}

inline NormStatus allGather(const NormComm &comm, const void *send,
                            void *receive, size_t bytes, void *stream) {
  return checkProvider(
      comm, comm.all_gather(comm.context, send, receive, bytes, stream),
      "the all-gather");
}

/// Sets `counter` to that of a valid table, or to null if it has none.
inline NormStatus getCounter(const NormComm &comm, uint32_t *&counter) {
  counter = nullptr;
  if (comm.size < sizeof(NormComm) || !comm.counter)
    return NORM_SUCCESS;
  return checkProvider(comm, comm.counter(comm.context, &counter),
                       "finding the counter");
}

/// Seals the message at `send`, gathers those of all ranks and checks them. All
/// is in host memory.
NormStatus exchangeMessages(const NormComm &comm, void *send, void *receive,
                            size_t bytes, size_t wordBytes);

} // namespace normrt

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_COLLECTIVES_H
