//===- NcclTest.cpp - Deadlines and failures of the NCCL provider ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../../Runtime/Inputs/Expect.h"
#include "../../Runtime/Inputs/FakeCuda.h"
#include "FakeNccl.h"
#include "NormDialect/Comm.h"

#include <climits>
#include <cstdio>
#include <cstring>
#include <thread>

using fake::nccl;

/// For a wait that is meant to end, and for one that is meant not to.
constexpr int64_t kLongMs = 60'000, kShortMs = 300;
constexpr int kRemoteError = 6;

static NormNcclId id;

static bool fails(NormStatus actual, NormStatus expected, const char *text) {
  return actual == expected && strstr(norm_last_error(), text);
}

static NormComm create(int64_t timeoutMs = kLongMs) {
  NormComm comm = NORM_COMM_INIT;
  EXPECT(norm_nccl_create(&comm, &id, 1, 3, timeoutMs) == NORM_SUCCESS);
  return comm;
}

static NormStatus gather(const NormComm &comm, void *stream = nullptr) {
  char send = 0, receive[3];
  return norm_comm_all_gather(&comm, &send, receive, 1, stream);
}

static void anOldVersionIsRefused() {
  nccl().version = 2804;
  EXPECT(fails(norm_nccl_unique_id(&id), NORM_UNAVAILABLE,
               "NCCL 2.8 is too old: 2.17 or later is needed"));
  nccl().version = 21700;
  EXPECT(norm_nccl_unique_id(&id) == NORM_SUCCESS);
}

static void badArgumentsAreRefused() {
  auto refuses = [](NormStatus status, const char *text) {
    return fails(status, NORM_INVALID_ARGUMENT, text);
  };
  NormComm comm = NORM_COMM_INIT, blank = {};
  EXPECT(refuses(norm_nccl_unique_id(nullptr), "is null"));
  EXPECT(refuses(norm_nccl_create(nullptr, &id, 0, 1, 1), "is null"));
  EXPECT(refuses(norm_nccl_create(&blank, &id, 0, 1, 1), "NORM_COMM_INIT"));
  EXPECT(refuses(norm_nccl_create(&comm, nullptr, 0, 1, 1), "id is null"));
  EXPECT(refuses(norm_nccl_create(&comm, &id, 2, 2, 1), "no rank 2 among 2"));
  EXPECT(refuses(norm_nccl_create(&comm, &id, 0, 1, 0), "must be positive"));
  EXPECT(refuses(norm_nccl_borrow(&comm, nullptr, 1), "ncclComm_t is null"));
  // It must not pass for a group of one after that.
  EXPECT(refuses(gather(comm), "is closed"));

  comm = create();
  EXPECT(refuses(norm_nccl_create(&comm, &id, 0, 1, 1), "close it first"));
  EXPECT(refuses(norm_comm_wait(&comm, nullptr, -1), "must not be negative"));
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
}

static void aHealthyGroupIsDestroyed() {
  NormComm comm = create();
  EXPECT(comm.rank == 1 && norm_comm_num_ranks(&comm) == 3);
  EXPECT(gather(comm) == NORM_SUCCESS && gather(comm) == NORM_SUCCESS);
  EXPECT(norm_comm_wait(&comm, nullptr, 0) == NORM_SUCCESS);
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
  EXPECT(nccl().gathers == 2 && nccl().destroyed == 1 && nccl().aborted == 0);
  EXPECT(fails(gather(comm), NORM_INVALID_ARGUMENT, "is closed"));
}

static void aPeerNeverJoins() {
  nccl().polls = LONG_MAX;
  NormComm comm = NORM_COMM_INIT;
  EXPECT(fails(norm_nccl_create(&comm, &id, 0, 2, kShortMs), NORM_TIMEOUT,
               "still waits after 300 ms"));
  EXPECT(nccl().aborted == 1 && norm_comm_num_ranks(&comm) == 0);
}

static void aPeerNeverConnects() {
  NormComm comm = create(kShortMs);
  nccl().polls = LONG_MAX;
  EXPECT(fails(gather(comm), NORM_TIMEOUT, "failed on rank 1 of 3"));
  EXPECT(fails(gather(comm), NORM_TIMEOUT, "late or gone"));
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
  EXPECT(nccl().gathers == 1 && nccl().aborted == 1);
}

static void aPeerSkipsTheCall() {
  NormComm comm = create(kShortMs);
  fake::state().busy = true;
  EXPECT(fails(norm_comm_wait(&comm, nullptr, 20), NORM_TIMEOUT,
               "still busy after 20 ms"));
  nccl().polls = LONG_MAX;
  EXPECT(fails(norm_comm_close(&comm), NORM_TIMEOUT, "closing failed"));
  EXPECT(nccl().aborted == 1 && nccl().destroyed == 0);
}

static void aPeerDies() {
  NormComm comm = create();
  fake::state().busy = true;
  nccl().error = kRemoteError;
  EXPECT(fails(norm_comm_wait(&comm, nullptr, kLongMs), NORM_COMM_ERROR,
               "NCCL: a fake error (6); its last warning: its detail"));
  nccl().error = 0;
  EXPECT(norm_comm_check(&comm) == NORM_COMM_ERROR);
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS && nccl().aborted == 1);
}

static void anotherThreadAborts() {
  NormComm comm = create();
  nccl().polls = LONG_MAX;
  std::thread watchdog([&] {
    while (nccl().gathers == 0)
      std::this_thread::yield();
    EXPECT(norm_comm_abort(&comm) == NORM_SUCCESS);
  });
  EXPECT(fails(gather(comm), NORM_COMM_ERROR, "it was aborted"));
  watchdog.join();
  EXPECT(norm_comm_wait(&comm, nullptr, 0) == NORM_COMM_ERROR);
  EXPECT(norm_comm_abort(&comm) == NORM_SUCCESS);
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS && nccl().aborted == 1);
}

static void anAbortThatHangsStillReturns() {
  NormComm comm = create(kShortMs);
  nccl().hasGraph = true;
  EXPECT(fails(norm_comm_abort(&comm), NORM_TIMEOUT, "graphs"));
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
  nccl().hasGraph = false;
  while (nccl().aborted == 0)
    std::this_thread::yield();
}

static void aBorrowedOneIsFreedOnlyByAnAbort() {
  void *handle = fake::createComm(2, 3);
  NormComm comm = NORM_COMM_INIT;
  EXPECT(norm_nccl_borrow(&comm, handle, kLongMs) == NORM_SUCCESS);
  EXPECT(comm.rank == 2 && comm.num_ranks == 3);
  fake::occupy(handle);
  EXPECT(gather(comm) == NORM_SUCCESS);
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
  EXPECT(nccl().destroyed + nccl().aborted == 0);
  EXPECT(norm_nccl_borrow(&comm, handle, kLongMs) == NORM_SUCCESS);
  EXPECT(norm_comm_abort(&comm) == NORM_SUCCESS && nccl().aborted == 1);
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
}

static void aFailureToFreeIsReported() {
  NormComm destroyed = create(), aborted = create();
  nccl().freeError = kRemoteError;
  EXPECT(fails(norm_comm_close(&destroyed), NORM_COMM_ERROR, "error (6)"));
  EXPECT(fails(norm_comm_abort(&aborted), NORM_COMM_ERROR, "error (6)"));
  EXPECT(norm_comm_close(&aborted) == NORM_SUCCESS);
  EXPECT(nccl().destroyed == 1 && nccl().aborted == 1);
  nccl().freeError = 0;
}

static void waitingRuinsNoCapture() {
  NormComm comm = create();
  void *context = fake::createContext(1);
  void *captured = fake::createStream(context);
  fake::state().capturing = true;
  fake::state().capturedStream = captured;
  EXPECT(fails(norm_comm_wait(&comm, captured, 0), NORM_INVALID_ARGUMENT,
               "being captured"));
  EXPECT(norm_comm_wait(&comm, fake::createStream(context), 0) == NORM_SUCCESS);
  EXPECT(!fake::state().ruinedCapture && !fake::getContext());
  fake::state().capturing = false;
  EXPECT(norm_comm_close(&comm) == NORM_SUCCESS);
}

/// That handle names another stream in the thread from which NCCL launches.
static void thePerThreadStreamDoesNotReachNccl() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto *perThread = reinterpret_cast<void *>(normrt::cuda::kStreamPerThread);
  nccl().onGather = [](void *stream) { fake::note("gather", stream); };
  NormComm created = create(), borrowed = NORM_COMM_INIT;
  EXPECT(!norm_nccl_borrow(&borrowed, fake::createComm(2, 3), kLongMs));
  int alive = fake::state().alive;
  for (NormComm *comm : {&created, &borrowed}) {
    EXPECT(gather(*comm, perThread) == NORM_SUCCESS);
    EXPECT(fake::takeOrder() ==
           "record on default; wait on created; gather on created; "
           "record on created; wait on default; ");
    EXPECT(gather(*comm) == NORM_SUCCESS);
    EXPECT(fake::takeOrder() == "gather on default; ");
    EXPECT(!norm_comm_abort(comm) && !norm_comm_close(comm));
  }
  EXPECT(fake::state().alive == alive);
  nccl().onGather = nullptr;
}

static void eachCommunicatorHasACounter() {
  NormComm first = create(), second = create();
  auto getCounter = [](const NormComm &comm) {
    uint32_t *counter = nullptr;
    EXPECT(comm.counter(comm.context, &counter) == NORM_SUCCESS);
    return counter;
  };
  fake::state().capturing = true;
  ++*getCounter(first);
  EXPECT(*getCounter(first) == 1 && *getCounter(second) == 0);
  EXPECT(!fake::state().ruinedCapture);
  fake::state().capturing = false;
  EXPECT(!norm_comm_close(&first) && !norm_comm_close(&second));
}

static void aShortTableIsNotOverrun() {
  NormComm comm = NORM_COMM_INIT;
  comm.size = offsetof(NormComm, counter);
  EXPECT(norm_nccl_create(&comm, &id, 1, 3, kLongMs) == NORM_SUCCESS);
  EXPECT(gather(comm) == NORM_SUCCESS && !comm.counter);
  EXPECT(!norm_comm_close(&comm) && comm.size == offsetof(NormComm, counter));
}

static void run(void (*test)()) {
  fake::state().busy = false;
  nccl().polls = 3;
  nccl().gathers = nccl().destroyed = nccl().aborted = 0;
  test();
}

int main() {
  for (auto *test :
       {anOldVersionIsRefused, badArgumentsAreRefused, aHealthyGroupIsDestroyed,
        aPeerNeverJoins, aPeerNeverConnects, aPeerSkipsTheCall, aPeerDies,
        anotherThreadAborts, anAbortThatHangsStillReturns,
        aBorrowedOneIsFreedOnlyByAnAbort, aFailureToFreeIsReported,
        waitingRuinsNoCapture, thePerThreadStreamDoesNotReachNccl,
        eachCommunicatorHasACounter, aShortTableIsNotOverrun})
    run(test);
  puts("all passed");
}
