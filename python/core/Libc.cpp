//===- Libc.cpp - What this library does not take from libc ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <random>

/// LLVM calls this, and nothing else that is newer than glibc 2.35.
extern "C" uint32_t __wrap_arc4random() { return std::random_device()(); }

/// A daemon thread may still be compiling while the process exits, so static
/// objects are never destroyed.
extern "C" int __wrap___cxa_atexit(void (*)(void *), void *, void *) {
  return 0;
}
