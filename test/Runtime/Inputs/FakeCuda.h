//===- FakeCuda.h - Controls of the fake driver and the fake cuBLASLt -----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The fakes keep "device" memory on the host and run no kernels. They refuse
// what the real libraries refuse, count what is alive, and fail on request.
// With FAKE_CUDA_TRACE set, they print each load, launch and copy.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_RUNTIME_INPUTS_FAKECUDA_H
#define NORMDIALECT_TEST_RUNTIME_INPUTS_FAKECUDA_H

#include "Runtime/Driver.h"

#include <atomic>
#include <string>

namespace fake {

struct State {
  int driverVersion = 13000;
  int capability = 90;
  int multiprocessors = 132;
  bool cooperativeLaunch = true;
  /// How many clusters of any kernel run at once.
  int residentClusters = 7;
  /// cuKernelGetFunction fails with this for images that start with "cubin".
  int cubinError = 0;
  bool noAlgorithm = false, noEpilogue = false;
  /// cuBLASLt's version, the id of every algorithm, and the compute type of its
  /// latest product.
  int blasVersion = 130100, blasAlgorithm = 66;
  std::atomic<int> blasCompute = 0;
  /// Whether a stream is being captured, in the global mode.
  bool capturing = false;
  /// Which one, if not some other, and whether a call has ruined the capture.
  void *capturedStream = nullptr;
  bool ruinedCapture = false;
  /// Whether streams have work that does not end.
  std::atomic<bool> busy = false;

  /// The call that brings `countdown` to 0 fails: with `error` if it is the
  /// driver's, and with `blasError` if it is cuBLASLt's.
  std::atomic<long> countdown = 0;
  int error = 0, blasError = 0;
  const char *failed = nullptr;

  /// Libraries, allocations, streams and descriptors.
  std::atomic<int> alive = 0;
  std::atomic<int> loads = 0, uploads = 0, launches = 0, heuristics = 0;
};

State &state();

/// Returns true if the current call, of `function`, is the one to fail.
bool shouldFail(const char *function);

/// Contexts are known by slot. A new one reuses the address of the slot's last,
/// and takes that one's memory with it.
void *createContext(int slot);
/// As cudaDeviceReset does to the primary context, which has slot 0.
void resetDevice();
void *createStream(void *context);
/// Returns a stream of a green context of the primary one.
void *createGreenStream(unsigned multiprocessors);
void setContext(void *context);

/// What the calling thread has, or last did.
void *getContext();
int getCaptureMode();
const std::string &getLastLaunch();

/// Returns, and forgets, the events that the calling thread has recorded and
/// waited for, and what else it has passed to `note`, each with its stream.
std::string takeOrder();
void note(const char *step, void *stream);

} // namespace fake

#endif // NORMDIALECT_TEST_RUNTIME_INPUTS_FAKECUDA_H
