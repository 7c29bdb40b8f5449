//===- Driver.h - The CUDA driver, opened at run time ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These declarations stand in for cuda.h, so that no toolkit is needed to
// build. A test compares them with the real header. The driver's handles and
// device addresses are all `void *` here.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_DRIVER_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_DRIVER_H

#include "NormDialect/Runtime.h"

namespace normrt::cuda {

/// The first version with cuLibraryLoadData and cuCtxGetId.
constexpr int kLeastDriverVersion = 12000;

/// A CUresult.
enum Result : int {
  kSuccess = 0,
  kErrorInvalidValue = 1,
  kErrorOutOfMemory = 2,
  kErrorNotInitialized = 3,
  kErrorDeinitialized = 4,
  kErrorStubLibrary = 34,
  kErrorDeviceUnavailable = 46,
  kErrorNoDevice = 100,
  kErrorInvalidImage = 200,
  kErrorInvalidContext = 201,
  kErrorNoBinaryForGPU = 209,
  kErrorInvalidPTX = 218,
  kErrorJITCompilerNotFound = 221,
  kErrorUnsupportedPTXVersion = 222,
  kErrorJITCompilationDisabled = 223,
  kErrorContained = 226,
  kErrorInvalidHandle = 400,
  kErrorNotReady = 600,
  kErrorIllegalAddress = 700,
  kErrorLaunchOutOfResources = 701,
  kErrorLaunchTimeout = 702,
  kErrorContextIsDestroyed = 709,
  kErrorAssert = 710,
  kErrorHardwareStack = 714,
  kErrorIllegalInstruction = 715,
  kErrorMisalignedAddress = 716,
  kErrorInvalidAddressSpace = 717,
  kErrorInvalidPC = 718,
  kErrorLaunchFailed = 719,
  kErrorCooperativeLaunchTooLarge = 720,
  kErrorTensorMemoryLeak = 721,
  kErrorSystemDriverMismatch = 803,
  kErrorMPSClientTerminated = 810,
  kErrorCaptureInvalidated = 901,
  kErrorCaptureImplicit = 906,
  kErrorExternalDevice = 911,
  kErrorInvalidClusterSize = 912
};

constexpr int kDeviceMultiprocessors = 16;
constexpr int kDeviceMemoryKilohertz = 36;
constexpr int kDeviceMemoryBusBits = 37;
constexpr int kDeviceL2Bytes = 38;
constexpr int kDeviceCapabilityMajor = 75;
constexpr int kDeviceCapabilityMinor = 76;
constexpr int kDeviceCooperativeLaunch = 95;
constexpr int kDeviceMaxSharedBytesOptIn = 97;
constexpr int kFunctionStaticSharedBytes = 1;
constexpr int kFunctionMaxDynamicSharedBytes = 8;
constexpr int kFunctionNonPortableClusterSize = 14;
constexpr int kPointerContext = 1;
constexpr int kPointerBufferId = 7;
constexpr int kLaunchCooperative = 2;
constexpr int kLaunchClusterDimension = 4;
constexpr int kLaunchProgrammaticSerialization = 6;
constexpr int kTensorUInt16 = 1;
constexpr int kTensorNotInterleaved = 0;
constexpr int kTensorSwizzle64 = 2;
constexpr int kTensorSwizzle128 = 3;
constexpr int kTensorPromote256 = 3;
constexpr int kTensorFillWithZeros = 0;
constexpr int kCaptureStatusNone = 0;
constexpr int kCaptureModeGlobal = 0;
constexpr int kCaptureModeRelaxed = 2;
constexpr int kResourceMultiprocessors = 1;
constexpr unsigned kEventWithoutTiming = 2;
constexpr unsigned kPinForKernels = 2;
constexpr unsigned kStreamNonBlocking = 1;
/// Handles up to this one are default streams, of whatever context is current.
constexpr uintptr_t kStreamPerThread = 2;

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

/// A CUdevResource of multiprocessors.
struct Resource {
  int type;
  char internal[92];
  unsigned multiprocessors;
  char rest[44];
};

/// X(member, symbol, parameters...)
// clang-format off
#define NORM_DRIVER_FUNCTIONS(X)                                               \
  X(init, cuInit, unsigned)                                                    \
  X(getVersion, cuDriverGetVersion, int *)                                     \
  X(getErrorName, cuGetErrorName, Result, const char **)                       \
  X(getErrorString, cuGetErrorString, Result, const char **)                   \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(getDeviceName, cuDeviceGetName, char *, int, int)                          \
  X(getDeviceAttribute, cuDeviceGetAttribute, int *, int, int)                 \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, void **, int)              \
  X(releasePrimaryContext, cuDevicePrimaryCtxRelease_v2, int)                  \
  X(getCurrentContext, cuCtxGetCurrent, void **)                               \
  X(getContextDevice, cuCtxGetDevice, int *)                                   \
  X(getContextId, cuCtxGetId, void *, unsigned long long *)                    \
  X(pushContext, cuCtxPushCurrent_v2, void *)                                  \
  X(popContext, cuCtxPopCurrent_v2, void **)                                   \
  X(loadLibrary, cuLibraryLoadData, void **, const void *, int *, void **,     \
    unsigned, int *, void **, unsigned)                                        \
  X(unloadLibrary, cuLibraryUnload, void *)                                    \
  X(getKernel, cuLibraryGetKernel, void **, void *, const char *)              \
  X(getFunction, cuKernelGetFunction, void **, void *)                         \
  X(getFunctionAttribute, cuFuncGetAttribute, int *, int, void *)              \
  X(setFunctionAttribute, cuFuncSetAttribute, void *, int, int)                \
  X(getResidentBlocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, int *,     \
    void *, int, size_t)                                                       \
  X(launch, cuLaunchKernelEx, const LaunchConfig *, void *, void **, void **)  \
  X(allocate, cuMemAlloc_v2, void **, size_t)                                  \
  X(free, cuMemFree_v2, void *)                                                \
  X(pin, cuMemHostRegister_v2, void *, size_t, unsigned)                       \
  X(getPinnedAddress, cuMemHostGetDevicePointer_v2, void **, void *, unsigned) \
  X(getPointerAttribute, cuPointerGetAttribute, void *, int, void *)           \
  X(upload, cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)        \
  X(download, cuMemcpyDtoHAsync_v2, void *, const void *, size_t, void *)      \
  X(copy, cuMemcpyDtoDAsync_v2, void *, const void *, size_t, void *)          \
  X(fill, cuMemsetD8Async, void *, unsigned char, size_t, void *)              \
  X(createStream, cuStreamCreate, void **, unsigned)                           \
  X(destroyStream, cuStreamDestroy_v2, void *)                                 \
  X(synchronizeStream, cuStreamSynchronize, void *)                            \
  X(queryStream, cuStreamQuery, void *)                                        \
  X(waitForEvent, cuStreamWaitEvent, void *, void *, unsigned)                 \
  X(createEvent, cuEventCreate, void **, unsigned)                             \
  X(destroyEvent, cuEventDestroy_v2, void *)                                   \
  X(recordEvent, cuEventRecord, void *, void *)                                \
  X(getElapsedTime, cuEventElapsedTime, float *, void *, void *)               \
  X(getStreamContext, cuStreamGetCtx, void *, void **)                         \
  X(getCaptureStatus, cuStreamIsCapturing, void *, int *)                      \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, int *)

/// What only kernels for sm_90a use. These are null if the driver lacks them.
#define NORM_DRIVER_HOPPER_FUNCTIONS(X)                                        \
  X(encodeTensorMap, cuTensorMapEncodeTiled, void *, int, uint32_t, void *,    \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    int, int, int, int)                                                        \
  X(getResidentClusters, cuOccupancyMaxActiveClusters, int *, void *,          \
    const LaunchConfig *)

/// These are null before CUDA 12.4, which has no green contexts.
#define NORM_DRIVER_GREEN_FUNCTIONS(X)                                         \
  X(getGreenContext, cuStreamGetGreenCtx, void *, void **)                     \
  X(convertGreenContext, cuCtxFromGreenCtx, void **, void *)                   \
  X(getResource, cuCtxGetDevResource, void *, Resource *, int)

/// What only the tools use, in the same form.
#define NORM_DRIVER_TOOL_FUNCTIONS(X)                                          \
  X(beginCapture, cuStreamBeginCapture_v2, void *, int)                        \
  X(endCapture, cuStreamEndCapture, void *, void **)                           \
  X(destroyGraph, cuGraphDestroy, void *)                                      \
  X(instantiateGraph, cuGraphInstantiateWithFlags, void **, void *,            \
    unsigned long long)                                                        \
  X(destroyGraphInstance, cuGraphExecDestroy, void *)                          \
  X(launchGraph, cuGraphLaunch, void *, void *)
// clang-format on

struct Driver {
#define NORM_DECLARE(member, symbol, ...) Result (*member)(__VA_ARGS__);
  NORM_DRIVER_FUNCTIONS(NORM_DECLARE)
  NORM_DRIVER_HOPPER_FUNCTIONS(NORM_DECLARE)
  NORM_DRIVER_GREEN_FUNCTIONS(NORM_DECLARE)
  NORM_DRIVER_TOOL_FUNCTIONS(NORM_DECLARE)
#undef NORM_DECLARE
  /// 1000 * major + 10 * minor.
  int version;
};

/// Opens and initializes the driver, unless that has been done.
NormStatus loadDriver();

/// Valid once `loadDriver` has succeeded.
const Driver &driver();

/// Turns a result into a status, and a message that starts "cannot `action`
/// `object`".
NormStatus check(Result result, const char *action, const char *object = "");

/// Finds 10 * major + minor of a device's compute capability.
NormStatus getCapability(int device, int &capability);

} // namespace normrt::cuda

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_DRIVER_H
