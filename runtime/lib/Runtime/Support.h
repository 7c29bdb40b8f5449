//===- Support.h - Errors, locks and memory without the C++ library -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_SUPPORT_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_SUPPORT_H

#include "NormDialect/Runtime.h"

#include <cstdlib>
#include <pthread.h>

/// Returns the status of `expression` unless it is success.
#define NORM_TRY(expression)                                                   \
  do {                                                                         \
    if (NormStatus tried = (expression))                                       \
      return tried;                                                            \
  } while (false)

namespace normrt {

/// The room for a message. A longer one is cut short.
constexpr size_t kMessageBytes = 1024;

/// Sets the calling thread's message and returns `status`.
[[gnu::cold, gnu::format(printf, 2, 3)]] NormStatus
fail(NormStatus status, const char *format, ...);

/// Puts "`subject`: " before the message, unless `status` is success.
NormStatus attribute(NormStatus status, const char *subject);

inline NormStatus failOutOfHostMemory() {
  return fail(NORM_OUT_OF_MEMORY, "out of host memory");
}

/// Returns `count` zeroed objects to be released with `free`, or null.
template <typename T>
T *allocateZeroed(size_t count = 1) {
  return static_cast<T *>(calloc(count ? count : 1, sizeof(T)));
}

class Lock {
public:
  explicit Lock(pthread_mutex_t &mutex) : mutex(mutex) {
    pthread_mutex_lock(&mutex);
  }
  ~Lock() { pthread_mutex_unlock(&mutex); }
  Lock(const Lock &) = delete;
  Lock &operator=(const Lock &) = delete;

private:
  pthread_mutex_t &mutex;
};

/// A library that is opened at run time and stays open.
class SharedLibrary {
public:
  /// Opens one of the null-terminated `names`. It prefers a copy that the
  /// process has loaded, and then looks in CUDA_HOME, in the loader's path, in
  /// the toolkit of the ptxas on PATH, and in /usr/local/cuda.
  bool open(const char *const *names);

  /// Returns whether the process has loaded a library of this name.
  static bool isLoaded(const char *name);

  /// Sets `function` to the library's `symbol`.
  template <typename Function>
  void bind(Function *&function, const char *symbol) {
    function = reinterpret_cast<Function *>(find(symbol));
  }

  /// Returns the first symbol that `bind` did not find, or null.
  const char *getMissingSymbol() const { return missing; }

private:
  bool openByName(const char *const *names, int mode);
  bool openIn(const char *toolkit, size_t length, const char *const *names);
  bool openBesidePtxas(const char *const *names);
  void *find(const char *symbol);

  void *handle = nullptr;
  const char *missing = nullptr;
};

} // namespace normrt

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_SUPPORT_H
