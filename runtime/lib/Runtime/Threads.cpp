//===- Threads.cpp - The threads that run code for the CPU ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A call does its own work, and workers help if they arrive in time. So nothing
// waits for a worker that has not started, cannot be created, or serves another
// caller.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Support.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <sched.h>
#include <unistd.h>

using namespace normrt;

constexpr int64_t kMaxThreads = 256;

/// The least work that pays for waking a thread, in the units of `Stage::work`.
constexpr int64_t kWorkPerThread = 1 << 15;

/// The work that goes through all the stages at once, and so stays in the
/// nearest cache from one to the next.
constexpr int64_t kWorkPerBatch = 1 << 14;

/// More shares even out the threads' speeds, and fewer keep memory sequential.
constexpr int64_t kSharesPerThread = 8;

/// How often a thread looks for news before it sleeps: some tens of
/// microseconds, which bridges the gap between two steps of a call.
constexpr int kSpins = 2000;

//===----------------------------------------------------------------------===//
// The number of threads
//===----------------------------------------------------------------------===//

// As with normrt_message, the copies of the runtime in a program share this.
extern "C" [[gnu::weak, gnu::visibility("default")]] int *normrt_threads() {
  static thread_local int count = 0;
  return &count;
}

extern "C" [[gnu::visibility("default")]] int norm_set_num_threads(int count) {
  int previous = *normrt_threads();
  *normrt_threads() = std::max(count, 0);
  return previous;
}

static int64_t findDefaultThreads() {
  for (const char *name : {"NORM_NUM_THREADS", "OMP_NUM_THREADS"})
    if (const char *text = getenv(name))
      if (int64_t count = strtoll(text, nullptr, 10); count > 0)
        return count;
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0)
    return CPU_COUNT(&allowed);
  return std::max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

extern "C" [[gnu::visibility("default")]] int norm_get_num_threads() {
  static std::atomic<int64_t> byDefault{0};
  int64_t count = *normrt_threads();
  if (count == 0 && (count = byDefault) == 0)
    byDefault = count = findDefaultThreads();
  return static_cast<int>(count < kMaxThreads ? count : kMaxThreads);
}

//===----------------------------------------------------------------------===//
// Jobs
//===----------------------------------------------------------------------===//

namespace {
/// Stages whose groups threads take in shares.
struct Job {
  void runShares();

  const Stage *stages;
  int64_t numStages;
  int64_t groups, groupsPerShare, groupsPerBatch;
  /// The caller's rounding mode and treatment of subnormals.
  fenv_t environment = {};
  std::atomic<int64_t> next{0};
};
} // namespace

void Job::runShares() {
  for (int64_t first; (first = next.fetch_add(groupsPerShare)) < groups;) {
    int64_t end = std::min(first + groupsPerShare, groups);
    for (; first < end; first += groupsPerBatch) {
      int64_t stop = std::min(first + groupsPerBatch, end);
      for (const Stage *stage = stages; stage != stages + numStages; ++stage)
        stage->run(stage->arguments, first * stage->items, stop * stage->items);
    }
  }
}

//===----------------------------------------------------------------------===//
// The pool
//===----------------------------------------------------------------------===//

namespace {
class Pool {
public:
  /// Lets up to `helpers` workers join `job`, unless they have another.
  bool offer(Job &job, int64_t helpers);
  /// Ends the offer, and waits for those that took it.
  void withdraw();
  /// Ends the workers for good. It does not wait for a call in progress.
  void close();

private:
  void serve();
  void grow(int64_t wanted);
  void forgetWorkers();

  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t offered = PTHREAD_COND_INITIALIZER;
  pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
  Job *current = nullptr;
  /// These two change under the mutex, and are also polled without it.
  std::atomic<int64_t> vacancies{0}, busy{0};
  bool isClosed = false;
  int64_t numWorkers = 0;
  pthread_t workers[kMaxThreads] = {};
};
} // namespace

static Pool pool;

template <typename Condition>
static void spinUntil(Condition condition) {
  for (int spin = 0; spin < kSpins && !condition(); ++spin) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
}

void Pool::serve() {
  for (;;) {
    spinUntil([&] { return vacancies > 0; });
    Job *job;
    {
      Lock lock(mutex);
      while (vacancies == 0 && !isClosed)
        pthread_cond_wait(&offered, &mutex);
      if (isClosed)
        return;
      --vacancies;
      ++busy;
      job = current;
    }
    fesetenv(&job->environment);
    job->runShares();
    Lock lock(mutex);
    // No share is left for a latecomer.
    vacancies = 0;
    if (--busy == 0)
      pthread_cond_signal(&finished);
  }
}

/// The child of a fork has none of the threads that the pool knew of.
void Pool::forgetWorkers() {
  pthread_mutex_init(&mutex, nullptr);
  pthread_cond_init(&offered, nullptr);
  pthread_cond_init(&finished, nullptr);
  current = nullptr;
  vacancies = busy = numWorkers = 0;
}

void Pool::grow(int64_t wanted) {
  if (numWorkers >= wanted)
    return;
  // Signals are for the program's own threads.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  auto start = [](void *) -> void * {
    pool.serve();
    return nullptr;
  };
  while (numWorkers < wanted &&
         pthread_create(&workers[numWorkers], nullptr, start, nullptr) == 0)
    ++numWorkers;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

bool Pool::offer(Job &job, int64_t helpers) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    if (pthread_atfork(nullptr, nullptr, [] { pool.forgetWorkers(); }) != 0)
      pool.close();
  });
  fegetenv(&job.environment);
  Lock lock(mutex);
  if (current || isClosed)
    return false;
  grow(helpers);
  current = &job;
  vacancies = helpers;
  for (int64_t helper = 0; helper < helpers; ++helper)
    pthread_cond_signal(&offered);
  return true;
}

void Pool::withdraw() {
  spinUntil([&] { return busy == 0; });
  Lock lock(mutex);
  vacancies = 0;
  while (busy != 0)
    pthread_cond_wait(&finished, &mutex);
  current = nullptr;
}

void Pool::close() {
  {
    Lock lock(mutex);
    isClosed = true;
    pthread_cond_broadcast(&offered);
    // Nothing is unloaded during a call, so the process is exiting.
    if (current)
      return;
  }
  for (; numWorkers > 0; --numWorkers)
    pthread_join(workers[numWorkers - 1], nullptr);
}

/// The workers must not outlive their code, when a library is unloaded.
[[gnu::destructor]] static void closePool() { pool.close(); }

//===----------------------------------------------------------------------===//
// The entry for generated code
//===----------------------------------------------------------------------===//

static int64_t getWork(const Stage *stages, int64_t numStages) {
  int64_t work = 0;
  for (int64_t index = 0; index < numStages; ++index)
    work += stages[index].work;
  return std::max<int64_t>(work, 1);
}

static int64_t countThreads(int64_t work) {
  int64_t worthwhile = work / kWorkPerThread;
  return worthwhile < 2 ? 1
                        : std::min<int64_t>(worthwhile, norm_get_num_threads());
}

static void run(const Stage *stages, int64_t numStages, int64_t groups,
                int64_t threads) {
  threads = std::min(threads, groups);
  int64_t share = groups, batch = groups;
  if (threads > 1)
    share = std::max<int64_t>(groups / (threads * kSharesPerThread), 1);
  if (numStages > 1)
    batch = std::max<int64_t>(kWorkPerBatch / getWork(stages, numStages), 1);
  Job job = {stages, numStages, groups, share, batch};
  bool isShared = threads > 1 && pool.offer(job, threads - 1);
  job.runShares();
  if (isShared)
    pool.withdraw();
}

void normrt::normrt_parallel(const Stage *stages, int64_t numStages,
                             int64_t groups) {
  if (groups == 0)
    return;
  int64_t threads = countThreads(groups * getWork(stages, numStages));
  if (groups % threads == 0 || groups >= threads * kSharesPerThread)
    return run(stages, numStages, groups, threads);

  // Whole groups would leave threads idle, so each item becomes a group.
  for (const Stage *stage = stages; stage != stages + numStages; ++stage) {
    Stage single = {stage->run, stage->arguments, /*items=*/1, /*work=*/0};
    run(&single, 1, groups * stage->items, countThreads(groups * stage->work));
  }
}
