//===- Fiber.cpp - Stacks that take turns on one thread -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// swapcontext makes a system call, and a kernel switches at every shuffle. So a
// ucontext only gets a fiber onto its stack, and all later switches are
// _longjmp, which leaves the signal mask alone.
//
//===----------------------------------------------------------------------===//

// The fortified _longjmp refuses to jump to another stack.
#undef _FORTIFY_SOURCE

#include "Simulator/Fiber.h"
#include <sys/mman.h>
#include <ucontext.h>

using namespace mlir::norm::sim;

/// Unoptimized code for an unrolled row has a large frame. Only the pages that
/// are touched cost memory.
constexpr size_t kStackBytes = size_t(1) << 20;

/// What the simulator's own functions may need, and a margin for an overrun.
constexpr size_t kReserveBytes = kStackBytes / 4;

static thread_local jmp_buf scheduler;
static thread_local Fiber *entering;

std::unique_ptr<Fiber> Fiber::create(void (*function)()) {
  void *stack =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED)
    return nullptr;
  madvise(stack, kStackBytes, MADV_NOHUGEPAGE);
  std::unique_ptr<Fiber> fiber(new Fiber(function, static_cast<char *>(stack)));

  // Stacks that all began at one offset in a page would share cache sets.
  static thread_local size_t stagger = 0;
  stagger = (stagger + 448) % 4096;

  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = kStackBytes - stagger;
  context.uc_link = nullptr;
  makecontext(&context, enter, 0);
  entering = fiber.get();
  if (!_setjmp(scheduler))
    setcontext(&context);
  return fiber;
}

Fiber::~Fiber() { munmap(stack, kStackBytes); }

void Fiber::enter() {
  if (_setjmp(entering->beginning))
    entering->function();
  _longjmp(scheduler, 1);
}

void Fiber::start() {
  entering = this;
  if (!_setjmp(scheduler))
    _longjmp(beginning, 1);
}

void Fiber::resume() {
  if (!_setjmp(scheduler))
    _longjmp(paused, 1);
}

void Fiber::pause() {
  if (!_setjmp(paused))
    _longjmp(scheduler, 1);
}

bool Fiber::isExhausted() const {
  return static_cast<char *>(__builtin_frame_address(0)) <
         stack + kReserveBytes;
}
