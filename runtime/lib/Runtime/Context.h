//===- Context.h - The calling thread's context and capture mode ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_CONTEXT_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_CONTEXT_H

#include "Runtime/Driver.h"

namespace normrt::cuda {

/// Loads the driver, and finds the calling thread's context. A thread without
/// one is given that of `stream`, or else the primary context of the first GPU.
/// Then `pushed` is set.
NormStatus enterContext(void *stream, void *&context, bool &pushed);

/// Undoes an `enterContext` that succeeded.
void leaveContext(bool pushed);

/// Finds the context whose multiprocessors run the work of `stream`. That is
/// `current`, unless the stream belongs to a green context.
NormStatus findPartition(void *stream, void *current, void *&partition);

/// Counts the multiprocessors that `partition` has of `device`.
NormStatus countMultiprocessors(void *partition, int device, int &count);

/// Allocates a word of 0 in the current context. It lasts as long as that,
/// because freeing it would wait for all the GPU's work.
NormStatus allocateWord(uint32_t *&word);

/// Runs `work` with a context for `stream`.
template <typename Work>
NormStatus inContext(void *stream, Work work) {
  void *context = nullptr;
  bool pushed = false;
  if (NormStatus status = enterContext(stream, context, pushed))
    return status;
  NormStatus status = work();
  leaveContext(pushed);
  return status;
}

/// While this lives, the thread may allocate, free and query. Otherwise that
/// would ruin a graph that it, or any other thread, is capturing.
class RelaxedCapture {
public:
  RelaxedCapture() : result(driver().exchangeCaptureMode(&mode)) {}
  ~RelaxedCapture() {
    if (result == kSuccess)
      driver().exchangeCaptureMode(&mode);
  }
  RelaxedCapture(const RelaxedCapture &) = delete;
  RelaxedCapture &operator=(const RelaxedCapture &) = delete;

  NormStatus getStatus() const { return check(result, "set the capture mode"); }

private:
  int mode = kCaptureModeRelaxed;
  Result result;
};

} // namespace normrt::cuda

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_CONTEXT_H
