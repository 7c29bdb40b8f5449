//===- Nccl.cpp - Communicators over NCCL ---------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// NCCL has no deadlines of its own. A non-blocking communicator works in the
// background, so its state is polled here. What may block in any case, freeing
// a communicator, runs in a thread that can be left behind.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Nccl.h"
#include "Runtime/Context.h"
#include "Runtime/Deadline.h"
#include "Runtime/Support.h"

#include <cinttypes>
#include <cstdio>
#include <dlfcn.h>
#include <utility>

using namespace normrt;
using namespace normrt::nccl;

//===----------------------------------------------------------------------===//
// The library
//===----------------------------------------------------------------------===//

constexpr const char *kLibraryName = "libnccl.so.2";

namespace {
struct Library {
#define NORM_DECLARE(member, symbol, Type, ...) Type (*member)(__VA_ARGS__);
  NORM_NCCL_FUNCTIONS(NORM_DECLARE)
#undef NORM_DECLARE
};
} // namespace

static Library api;

static NormStatus openLibrary() {
  static constexpr const char *kNames[] = {kLibraryName, nullptr};
  SharedLibrary library;
  if (!library.open(kNames))
    return fail(NORM_UNAVAILABLE,
                "NCCL is not installed: %s was not found; put its directory on "
                "LD_LIBRARY_PATH",
                kLibraryName);
#define NORM_BIND(member, symbol, ...) library.bind(api.member, #symbol);
  NORM_NCCL_FUNCTIONS(NORM_BIND)
#undef NORM_BIND

  // An old NCCL lacks symbols, but its version makes the better message. Up to
  // 2.8 the major version counted thousands.
  int version = 0;
  if (api.getVersion && api.getVersion(&version) == kSuccess &&
      version < kLeastVersion) {
    int perMajor = version < 10000 ? 1000 : 10000;
    return fail(NORM_UNAVAILABLE,
                "NCCL %d.%d is too old: 2.%d or later is needed",
                version / perMajor, version % perMajor / 100,
                kLeastVersion % 10000 / 100);
  }
  if (const char *symbol = library.getMissingSymbol())
    return fail(NORM_UNAVAILABLE, "%s is not a usable NCCL: it lacks %s",
                kLibraryName, symbol);
  return NORM_SUCCESS;
}

static NormStatus loadLibrary() {
  static bool loaded = false;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Lock lock(mutex);
  if (!loaded)
    NORM_TRY(openLibrary());
  loaded = true;
  return NORM_SUCCESS;
}

static NormStatus check(Result result) {
  if (result == kSuccess)
    return NORM_SUCCESS;
  // NCCL never clears this text, so it may be about something else.
  const char *detail = api.getLastError(nullptr);
  bool hasDetail = detail && *detail;
  return fail(NORM_COMM_ERROR, "NCCL: %s (%d)%s%s", api.getErrorString(result),
              result, hasDetail ? "; its last warning: " : "",
              hasDetail ? detail : "");
}

//===----------------------------------------------------------------------===//
// One communicator
//===----------------------------------------------------------------------===//

namespace {
/// The context of a NormComm.
struct Session {
  /// Held during each call on `handle`, and never from one poll to the next, so
  /// that another thread can abort.
  pthread_mutex_t mutex;
  /// Null once it is aborted.
  void *handle;
  bool isOwned;
  int64_t timeoutMs;
  /// The first failure, which every later use repeats.
  NormStatus failure;
  char cause[kMessageBytes];
  /// Made by the first call that needs them, in its context.
  uint32_t *counter;
  void *sideStream, *event;
};
} // namespace

static Session &getSession(void *context) {
  return *static_cast<Session *>(context);
}

/// Keeps `status` and its message, if it is the first failure. Needs the mutex.
static NormStatus record(Session &session, NormStatus status) {
  if (status != NORM_SUCCESS && session.failure == NORM_SUCCESS) {
    session.failure = status;
    snprintf(session.cause, sizeof(session.cause), "%s", norm_last_error());
  }
  return status;
}

/// Makes one call of NCCL, unless the session has failed. Needs the mutex.
template <typename Call>
static NormStatus attempt(Session &session, Call call, Result &result) {
  if (session.failure != NORM_SUCCESS)
    return fail(session.failure, "%s", session.cause);
  result = call(session.handle);
  return result == kInProgress ? NORM_SUCCESS : record(session, check(result));
}

static Result getState(void *handle) {
  Result state = kSuccess;
  Result result = api.getAsyncError(handle, &state);
  return result == kSuccess ? state : result;
}

/// Makes one call of NCCL, and waits for what it does in the background. Only
/// then is a collective on its stream, ahead of the kernel that reads it.
template <typename Call>
static NormStatus complete(Session &session, Call call) {
  Deadline deadline(session.timeoutMs);
  Result result = kSuccess;
  {
    Lock lock(session.mutex);
    NORM_TRY(attempt(session, call, result));
  }
  while (result == kInProgress) {
    bool hasTime = deadline.pause();
    Lock lock(session.mutex);
    NORM_TRY(attempt(session, getState, result));
    if (result == kInProgress && !hasTime)
      return record(session, fail(NORM_TIMEOUT,
                                  "NCCL still waits after %" PRId64
                                  " ms; another rank is late or gone",
                                  session.timeoutMs));
  }
  return NORM_SUCCESS;
}

/// For a call that may report success while its work goes on.
static Result expectProgress(Result result) {
  return result == kSuccess ? kInProgress : result;
}

/// Calls the function of `api` that frees `handle`, as the body of a thread.
template <auto Function>
static void *freeInThread(void *handle) {
  intptr_t result = (api.*Function)(handle);
  return reinterpret_cast<void *>(result); // NOLINT(performance-no-int-to-ptr)
}

/// Keeps this code in memory for good, whoever unloads its library.
static void pinLibrary() {
  Dl_info self;
  if (dladdr(&api, &self))
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

/// Frees `handle` in a thread, and leaves that behind at the deadline.
template <auto Function>
static NormStatus release(void *handle, int64_t timeoutMs) {
  pthread_t thread;
  if (pthread_create(&thread, nullptr, freeInThread<Function>, handle) != 0)
    return fail(NORM_OUT_OF_MEMORY, "cannot start a thread");
  void *returned = nullptr;
  for (Deadline deadline(timeoutMs); pthread_tryjoin_np(thread, &returned);) {
    if (deadline.pause())
      continue;
    pinLibrary();
    pthread_detach(thread);
    return fail(NORM_TIMEOUT,
                "NCCL has not freed the communicator after %" PRId64
                " ms; it waits for the graphs that use it to be destroyed",
                timeoutMs);
  }
  // The handle is gone, so work that is still in progress cannot be polled.
  auto result = static_cast<Result>(reinterpret_cast<intptr_t>(returned));
  return result == kInProgress ? NORM_SUCCESS : check(result);
}

/// Runs `enqueue` on a stream of the session, in its place among the work of
/// `stream`. A capture of that takes it in.
template <typename Enqueue>
static NormStatus onSideStream(Session &session, void *stream,
                               Enqueue enqueue) {
  const cuda::Driver &driver = cuda::driver();
  auto forked = [](cuda::Result result) {
    return cuda::check(result, "order the all-gather on the stream");
  };
  auto follow = [&](void *later, void *earlier) {
    NORM_TRY(forked(driver.recordEvent(session.event, earlier)));
    return forked(driver.waitForEvent(later, session.event, 0));
  };
  if (!session.event)
    NORM_TRY(
        forked(driver.createEvent(&session.event, cuda::kEventWithoutTiming)));
  if (!session.sideStream)
    NORM_TRY(forked(
        driver.createStream(&session.sideStream, cuda::kStreamNonBlocking)));
  NORM_TRY(follow(session.sideStream, stream));
  NORM_TRY(enqueue(session.sideStream));
  return follow(stream, session.sideStream);
}

static NormStatus allGather(void *context, const void *send, void *receive,
                            size_t bytes, void *stream) {
  Session &session = getSession(context);
  // NCCL refuses a call while the owner's last one is in progress.
  if (!session.isOwned)
    NORM_TRY(complete(session, getState));
  auto enqueue = [&](void *on) {
    return complete(session, [&](void *handle) {
      return api.allGather(send, receive, bytes, kUint8, handle, on);
    });
  };
  if (reinterpret_cast<uintptr_t>(stream) != cuda::kStreamPerThread)
    return enqueue(stream);
  // NCCL may launch from a thread of its own, where that is another stream.
  return cuda::inContext(
      stream, [&] { return onSideStream(session, stream, enqueue); });
}

static NormStatus getCounter(void *context, uint32_t **counter) {
  Session &session = getSession(context);
  if (!session.counter)
    NORM_TRY(cuda::inContext(
        nullptr, [&] { return cuda::allocateWord(session.counter); }));
  *counter = session.counter;
  return NORM_SUCCESS;
}

static NormStatus checkSession(void *context) {
  Session &session = getSession(context);
  // A thread that is inside NCCL will learn of a failure itself.
  if (pthread_mutex_trylock(&session.mutex) != 0)
    return NORM_SUCCESS;
  Result result = kSuccess;
  NormStatus status = attempt(session, getState, result);
  pthread_mutex_unlock(&session.mutex);
  return status;
}

static NormStatus abortSession(void *context) {
  Session &session = getSession(context);
  for (Deadline deadline(session.timeoutMs);
       pthread_mutex_trylock(&session.mutex) != 0;)
    if (!deadline.pause())
      return fail(NORM_TIMEOUT, "another thread is stuck in NCCL, which cannot "
                                "abort a blocking communicator safely");
  if (session.failure == NORM_SUCCESS) {
    session.failure = NORM_COMM_ERROR;
    snprintf(session.cause, sizeof(session.cause), "it was aborted");
  }
  void *handle = std::exchange(session.handle, nullptr);
  pthread_mutex_unlock(&session.mutex);
  return handle ? release<&Library::abort>(handle, session.timeoutMs)
                : NORM_SUCCESS;
}

/// Lets the peers have what is still on its way to them, if all is well.
static NormStatus shutDown(Session &session) {
  if (session.failure != NORM_SUCCESS)
    return abortSession(&session);
  NormStatus status = complete(session, [](void *handle) {
    return expectProgress(api.finalize(handle));
  });
  if (status == NORM_SUCCESS)
    return release<&Library::destroy>(session.handle, session.timeoutMs);
  NORM_TRY(abortSession(&session));
  return status;
}

static NormStatus closeSession(void *context) {
  Session &session = getSession(context);
  NormStatus status = session.isOwned ? shutDown(session) : NORM_SUCCESS;
  if (session.sideStream)
    cuda::driver().destroyStream(session.sideStream);
  if (session.event)
    cuda::driver().destroyEvent(session.event);
  pthread_mutex_destroy(&session.mutex);
  free(context);
  return status;
}

/// Fills in `comm`, once the work that `start` begins on its handle is done.
template <typename Start>
static NormStatus openSession(NormComm &comm, bool isOwned, int64_t timeoutMs,
                              Start start) {
  NORM_TRY(loadLibrary());
  auto *session = allocateZeroed<Session>();
  if (!session)
    return failOutOfHostMemory();
  pthread_mutex_init(&session->mutex, nullptr);
  session->isOwned = isOwned;
  session->timeoutMs = timeoutMs;

  NormComm opened = NORM_COMM_INIT;
  auto query = [&](Result (*function)(void *, int *), int &value) {
    return complete(*session,
                    [&](void *handle) { return function(handle, &value); });
  };
  if (complete(*session, [&](void *) { return start(session->handle); }) ||
      query(api.getRank, opened.rank) ||
      query(api.getCount, opened.num_ranks)) {
    Session failed = *session;
    closeSession(session);
    return fail(failed.failure, "%s", failed.cause);
  }
  opened.memory = NORM_DEVICE_MEMORY;
  opened.context = session;
  opened.all_gather = allGather;
  opened.last_error = [](void *) { return norm_last_error(); };
  opened.check = checkSession;
  opened.abort = abortSession;
  opened.close = closeSession;
  opened.counter = getCounter;
  comm = opened;
  return NORM_SUCCESS;
}

NormStatus nccl::getUniqueId(NormNcclId &id) {
  NORM_TRY(loadLibrary());
  return check(api.getUniqueId(&id));
}

NormStatus nccl::create(NormComm &comm, const NormNcclId &id, int rank,
                        int numRanks, int64_t timeoutMs) {
  Config config;
  return openSession(comm, /*isOwned=*/true, timeoutMs, [&](void *&handle) {
    return expectProgress(api.initRank(&handle, numRanks, id, rank, &config));
  });
}

NormStatus nccl::borrow(NormComm &comm, void *borrowed, int64_t timeoutMs) {
  // Another copy of NCCL would misread the handle.
  if (!SharedLibrary::isLoaded(kLibraryName))
    return fail(NORM_UNAVAILABLE,
                "this process has not loaded %s, so the communicator cannot "
                "come from it; NCCL must be linked dynamically",
                kLibraryName);
  return openSession(comm, /*isOwned=*/false, timeoutMs, [&](void *&handle) {
    handle = borrowed;
    return getState(handle);
  });
}
