//===- Faults.cpp - Faults that kernels record for the host ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Faults.h"
#include "Runtime/Support.h"

#include <sys/mman.h>

using namespace normrt;

namespace {
/// Who is told of a fault. Tables are copied, so a communicator is known by its
/// context and its rank.
struct Owner {
  enum Kind : int32_t { kNobody, kStream, kGraph, kComm };

  static Owner of(void *stream) { return {stream, 0, kStream}; }
  static Owner of(const NormComm &comm) {
    return {comm.context, comm.rank, kComm};
  }
  bool operator==(const Owner &other) const {
    return handle == other.handle && rank == other.rank && kind == other.kind;
  }

  const void *handle;
  int32_t rank;
  Kind kind;
};

struct Fault {
  /// Null if this entry is free.
  const Code *code;
  const char *message;
  Owner owner;
  NormStatus status;
  /// The only field that kernels access.
  uint32_t flag;
};

/// Memory that is mapped in one context. It is never freed, since that would
/// wait for the GPU; the entries serve other modules instead.
struct Page {
  static constexpr size_t kBytes = 4096, kFaults = 100;

  Page *next;
  const Device *device;
  uint64_t contextId;
  /// Where kernels see this page.
  void *address;
  Fault faults[kFaults];
};
static_assert(sizeof(Page) <= Page::kBytes);
} // namespace

/// A graph may be launched on any stream.
constexpr Owner kAnyGraph = {nullptr, 0, Owner::kGraph};

struct FaultRegistry {
  pthread_mutex_t mutex;
  Page *pages;
};

// As with normrt_message, the copies of the runtime in a program share this.
// Its name must change if the structures above do.
extern "C" [[gnu::weak, gnu::visibility("default")]] FaultRegistry *
normrt_faults() {
  static FaultRegistry registry = {PTHREAD_MUTEX_INITIALIZER, nullptr};
  return &registry;
}

template <typename Visit>
static void forEachFault(Visit visit) {
  Lock lock(normrt_faults()->mutex);
  for (Page *page = normrt_faults()->pages; page; page = page->next)
    for (Fault &fault : page->faults)
      if (fault.code)
        visit(fault);
}

/// Finds an entry of the frame's context that `accepts`. Needs the mutex.
template <typename Accepts>
static Fault *find(const Frame &frame, Page *&page, Accepts accepts) {
  for (page = normrt_faults()->pages; page; page = page->next)
    if (page->device == frame.code->module->device &&
        page->contextId == frame.contextId)
      for (Fault &fault : page->faults)
        if (accepts(fault))
          return &fault;
  return nullptr;
}

/// Finds a free entry, on a new page if need be. Needs the mutex.
static NormStatus findFree(const Frame &frame, Page *&page, Fault *&fault) {
  fault = find(frame, page, [](const Fault &each) { return !each.code; });
  if (fault)
    return NORM_SUCCESS;
  void *memory = mmap(nullptr, Page::kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return failOutOfHostMemory();
  page = static_cast<Page *>(memory);
  page->device = frame.code->module->device;
  page->contextId = frame.contextId;
  if (NormStatus status =
          page->device->map(page, Page::kBytes, page->address)) {
    munmap(memory, Page::kBytes);
    return status;
  }
  page->next = normrt_faults()->pages;
  normrt_faults()->pages = page;
  fault = page->faults;
  return NORM_SUCCESS;
}

NormStatus faults::prepare(const Frame &frame) {
  Lock lock(normrt_faults()->mutex);
  Page *page = nullptr;
  Fault *fault = nullptr;
  return findFree(frame, page, fault);
}

NormStatus normrt::normrt_fault_flag(Frame *frame, NormStatus status,
                                     const char *message, const NormComm *comm,
                                     void **flag) {
  Owner owner = comm                ? Owner::of(*comm)
                : frame->isCaptured ? kAnyGraph
                                    : Owner::of(frame->stream);
  Lock lock(normrt_faults()->mutex);
  Page *page = nullptr;
  Fault *fault = find(*frame, page, [&](const Fault &each) {
    return each.code == frame->code && each.message == message &&
           each.status == status && each.owner == owner;
  });
  if (!fault) {
    NORM_TRY(findFree(*frame, page, fault));
    *fault = {frame->code, message, owner, status, /*flag=*/0};
  }
  *flag =
      static_cast<char *>(page->address) +
      (reinterpret_cast<char *>(&fault->flag) - reinterpret_cast<char *>(page));
  return NORM_SUCCESS;
}

/// Reports one of the faults whose owner `isAsked`.
template <typename IsAsked>
static NormStatus reportIf(bool clear, IsAsked isAsked) {
  NormStatus status = NORM_SUCCESS;
  forEachFault([&](Fault &fault) {
    if (!isAsked(fault.owner) ||
        !__atomic_load_n(&fault.flag, __ATOMIC_RELAXED))
      return;
    if (clear)
      __atomic_store_n(&fault.flag, 0, __ATOMIC_RELAXED);
    if (status == NORM_SUCCESS)
      status = fail(fault.status, "a call of %.200s failed on the GPU: %s",
                    fault.code->signature->name, fault.message);
  });
  return status;
}

NormStatus faults::take(void *stream) {
  return reportIf(/*clear=*/true, [&](const Owner &owner) {
    return owner == Owner::of(stream) || owner == kAnyGraph;
  });
}

NormStatus faults::report(const NormComm &comm, bool clear) {
  return reportIf(clear,
                  [&](const Owner &owner) { return owner == Owner::of(comm); });
}

void faults::disown(const NormComm &comm) {
  forEachFault([&](Fault &fault) {
    if (fault.owner == Owner::of(comm))
      fault.owner.kind = Owner::kNobody;
  });
}

void faults::release(const Module &module) {
  forEachFault([&](Fault &fault) {
    if (fault.code->module == &module)
      fault.code = nullptr;
  });
}

extern "C" [[gnu::visibility("default")]] NormStatus norm_check(void *stream) {
  return faults::take(stream);
}
