//===- Driver.cpp - The CUDA driver, opened at run time -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Driver.h"
#include "Runtime/Support.h"

#include <atomic>

using namespace normrt;
using namespace normrt::cuda;

static Driver functions;

const Driver &cuda::driver() { return functions; }

namespace {
struct Explanation {
  NormStatus status;
  /// Null to use the driver's own words.
  const char *text;
};
} // namespace

static Explanation explain(Result result) {
  switch (result) {
  case kErrorOutOfMemory:
    return {NORM_OUT_OF_MEMORY, "the GPU is out of memory"};
  case kErrorStubLibrary:
    return {NORM_UNAVAILABLE,
            "the libcuda.so.1 that was found is the toolkit's stub, not a "
            "driver; take its directory off LD_LIBRARY_PATH"};
  case kErrorNoDevice:
    return {NORM_UNAVAILABLE,
            "the driver sees no GPU; check CUDA_VISIBLE_DEVICES"};
  case kErrorSystemDriverMismatch:
    return {NORM_UNAVAILABLE,
            "libcuda.so.1 and the kernel module have different versions"};
  case kErrorNotInitialized:
    return {NORM_UNAVAILABLE, "the driver is not initialized, as happens in a "
                              "process forked after CUDA was used"};
  case kErrorDeinitialized:
  case kErrorDeviceUnavailable:
    return {NORM_UNAVAILABLE, nullptr};
  case kErrorInvalidImage:
  case kErrorNoBinaryForGPU:
    return {NORM_UNSUPPORTED,
            "the library has no binary that this GPU and driver can run; "
            "compile it for this GPU, with a toolkit no newer than the driver"};
  case kErrorInvalidPTX:
  case kErrorUnsupportedPTXVersion:
    return {NORM_UNSUPPORTED,
            "the driver does not support this PTX; update the driver, or "
            "compile for this GPU with ptxas installed"};
  case kErrorJITCompilerNotFound:
  case kErrorJITCompilationDisabled:
    return {NORM_UNSUPPORTED,
            "the driver's PTX compiler is missing or disabled; compile for "
            "this GPU with ptxas installed"};
  case kErrorLaunchOutOfResources:
  case kErrorCooperativeLaunchTooLarge:
    return {NORM_UNSUPPORTED, nullptr};
  case kErrorInvalidClusterSize:
    return {NORM_UNSUPPORTED,
            "this GPU, or this part of one, cannot run so large a cluster"};
  case kErrorContextIsDestroyed:
    return {NORM_DEVICE_ERROR,
            "the current context was destroyed, or its device was reset"};
  case kErrorCaptureInvalidated:
    return {NORM_DEVICE_ERROR,
            "an earlier error has ruined the stream's graph capture"};
  case kErrorCaptureImplicit:
    return {NORM_DEVICE_ERROR,
            "the default stream cannot be used while another is captured; "
            "put the capturing stream in NormCall.stream"};
  case kErrorInvalidContext:
  case kErrorInvalidHandle:
    return {NORM_DEVICE_ERROR, "a handle is not valid; the stream must belong "
                               "to the current context"};
  case kErrorAssert:
  case kErrorContained:
  case kErrorHardwareStack:
  case kErrorIllegalAddress:
  case kErrorIllegalInstruction:
  case kErrorInvalidAddressSpace:
  case kErrorInvalidPC:
  case kErrorLaunchFailed:
  case kErrorMisalignedAddress:
  case kErrorTensorMemoryLeak:
    return {NORM_DEVICE_ERROR, "an earlier kernel faulted, and this process "
                               "cannot use the GPU again"};
  case kErrorExternalDevice:
  case kErrorLaunchTimeout:
  case kErrorMPSClientTerminated:
    return {NORM_DEVICE_ERROR, "earlier work was stopped from outside, and "
                               "this process cannot use the GPU again"};
  default:
    return {NORM_DEVICE_ERROR, nullptr};
  }
}

NormStatus cuda::check(Result result, const char *action, const char *object) {
  if (result == kSuccess)
    return NORM_SUCCESS;
  auto [status, text] = explain(result);
  if (!text && (functions.getErrorString(result, &text) != kSuccess || !text))
    text = "the driver failed";
  const char *name = nullptr;
  if (functions.getErrorName(result, &name) != kSuccess || !name)
    name = "CUDA error";
  return fail(status, "cannot %s%s%s: %s (%s, %d)", action, *object ? " " : "",
              object, text, name, result);
}

static NormStatus openDriver() {
  static constexpr const char *kNames[] = {"libcuda.so.1", nullptr};
  SharedLibrary library;
  if (!library.open(kNames))
    return fail(NORM_UNAVAILABLE,
                "no NVIDIA driver is installed: libcuda.so.1 was not found");
#define NORM_BIND(member, symbol, ...) library.bind(functions.member, #symbol);
  NORM_DRIVER_FUNCTIONS(NORM_BIND)
  NORM_DRIVER_TOOL_FUNCTIONS(NORM_BIND)
  const char *missing = library.getMissingSymbol();
  NORM_DRIVER_HOPPER_FUNCTIONS(NORM_BIND)
  NORM_DRIVER_GREEN_FUNCTIONS(NORM_BIND)
#undef NORM_BIND

  // An old driver lacks symbols, but its version makes the better message.
  int &version = functions.version;
  if (functions.getVersion && functions.getVersion(&version) == kSuccess &&
      version < kLeastDriverVersion)
    return fail(NORM_UNAVAILABLE,
                "the NVIDIA driver is too old: it supports CUDA %d.%d, but "
                "%d.0 or later is needed",
                version / 1000, version % 1000 / 10,
                kLeastDriverVersion / 1000);
  if (missing)
    return fail(NORM_UNAVAILABLE,
                "libcuda.so.1 is not a usable driver: it lacks %s", missing);
  if (check(functions.init(0), "initialize CUDA") != NORM_SUCCESS)
    return NORM_UNAVAILABLE;
  return NORM_SUCCESS;
}

NormStatus cuda::loadDriver() {
  static std::atomic<bool> loaded = false;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (loaded)
    return NORM_SUCCESS;
  Lock lock(mutex);
  if (!loaded)
    NORM_TRY(openDriver());
  loaded = true;
  return NORM_SUCCESS;
}

NormStatus cuda::getCapability(int device, int &capability) {
  auto query = [&](int &value, int attribute) {
    return check(functions.getDeviceAttribute(&value, attribute, device),
                 "query the GPU");
  };
  int major = 0, minor = 0;
  NORM_TRY(query(major, kDeviceCapabilityMajor));
  NORM_TRY(query(minor, kDeviceCapabilityMinor));
  capability = 10 * major + minor;
  return NORM_SUCCESS;
}
