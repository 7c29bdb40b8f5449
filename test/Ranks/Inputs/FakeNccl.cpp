//===- FakeNccl.cpp - A stand-in for libnccl.so.2 -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FakeNccl.h"
#include "Runtime/Nccl.h"

#include <cassert>
#include <unistd.h>

using namespace normrt::nccl;
using fake::nccl;

namespace {
struct Comm {
  int rank, numRanks;
  long pending = 0;
};
} // namespace

fake::Nccl &fake::nccl() {
  static Nccl instance;
  return instance;
}

void *fake::createComm(int rank, int numRanks) {
  return new Comm{rank, numRanks};
}

static Result begin(Comm *comm) {
  assert(comm->pending == 0);
  comm->pending = nccl().polls;
  return kInProgress;
}

void fake::occupy(void *comm) { begin(static_cast<Comm *>(comm)); }

static Result release(Comm *comm, std::atomic<int> &counter) {
  while (nccl().hasGraph)
    usleep(1000);
  delete comm;
  ++counter;
  return static_cast<Result>(nccl().freeError.load());
}

static Result give(const Comm *comm, int value, int *result) {
  assert(comm->pending == 0);
  *result = value;
  return kSuccess;
}

extern "C" {

Result ncclGetVersion(int *version) {
  *version = nccl().version;
  return kSuccess;
}

const char *ncclGetErrorString(Result) { return "a fake error"; }
const char *ncclGetLastError(Comm *) { return "its detail"; }

Result ncclGetUniqueId(NormNcclId *id) {
  *id = {"an id"};
  return kSuccess;
}

Result ncclCommInitRankConfig(Comm **comm, int numRanks, NormNcclId id,
                              int rank, Config *config) {
  assert(id.bytes[0] == 'a' && config->blocking == 0);
  *comm = new Comm{rank, numRanks};
  return begin(*comm);
}

Result ncclCommCount(Comm *comm, int *count) {
  return give(comm, comm->numRanks, count);
}

Result ncclCommUserRank(Comm *comm, int *rank) {
  return give(comm, comm->rank, rank);
}

Result ncclCommGetAsyncError(Comm *comm, Result *state) {
  *state = comm->pending > 0 && --comm->pending > 0
               ? kInProgress
               : static_cast<Result>(nccl().error.load());
  return kSuccess;
}

Result ncclAllGather(const void *, void *, size_t, int, Comm *comm,
                     void *stream) {
  if (nccl().onGather)
    nccl().onGather(stream);
  ++nccl().gathers;
  return begin(comm);
}

/// Only the state is documented to be in progress.
Result ncclCommFinalize(Comm *comm) {
  begin(comm);
  return kSuccess;
}

Result ncclCommDestroy(Comm *comm) {
  assert(comm->pending == 0);
  return release(comm, nccl().destroyed);
}

Result ncclCommAbort(Comm *comm) { return release(comm, nccl().aborted); }

} // extern "C"
