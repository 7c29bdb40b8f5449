//===- Fiber.h - Stacks that take turns on one thread ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_FIBER_H
#define NORMDIALECT_TEST_SIMULATOR_FIBER_H

#include <csetjmp>
#include <cstddef>
#include <memory>

namespace mlir::norm::sim {

/// A stack on which a function can run and pause. It may be started again at
/// any time, so the frames on it must own nothing while it is paused.
class Fiber {
public:
  /// Returns null if there is no memory for the stack.
  static std::unique_ptr<Fiber> create(void (*function)());
  ~Fiber();

  /// These return when the function pauses or ends.
  void start();
  void resume();

  /// Called on the fiber: returns to whoever started or resumed it.
  void pause();

  /// Called on the fiber: returns whether its stack is nearly or wholly used.
  bool isExhausted() const;

private:
  Fiber(void (*function)(), char *stack) : function(function), stack(stack) {}
  static void enter();

  void (*function)();
  char *stack;
  jmp_buf beginning;
  jmp_buf paused;
};

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_FIBER_H
