//===- FakeDriver.cpp - A fake libcuda.so.1 -------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FakeCuda.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <utility>

using namespace normrt::cuda;
using fake::state;

constexpr Result kErrorCaptureUnsupported = static_cast<Result>(900);
constexpr int kStaticSharedBytes = 1024, kOptInSharedBytes = 232448;

namespace {
using Id = unsigned long long;

struct Context {
  Id id;
  bool isDestroyed = false;
  /// Positive for a green context.
  unsigned multiprocessors = 0;
};

struct Stream {
  Context *context;
  Context *green = nullptr;
};

struct Function {
  std::string name;
  Id context;
  int maxSharedBytes = 48 * 1024 - kStaticSharedBytes;
  bool largeClusters = false;
};

struct Library;

struct Kernel {
  Library *library;
  std::string name;
};

struct Library {
  std::string image;
  std::list<Kernel> kernels;
  std::list<Function> functions;
};

struct Allocation {
  Id id;
  Context *context;
};

struct Tables {
  std::mutex mutex;
  Id lastId = 1;
  Context contexts[4] = {{1}};
  std::map<void *, Allocation> allocations;
  std::list<Stream> streams;
  std::list<Context> greens;
};
} // namespace

// Never destroyed: compiled libraries unload their kernels at exit.
static Tables &tables = *new Tables;

static thread_local Context *stack[4];
static thread_local int depth = 0;
static thread_local int captureMode = kCaptureModeGlobal;
static thread_local std::string lastLaunch, order;

fake::State &fake::state() {
  static State instance;
  return instance;
}

bool fake::shouldFail(const char *function) {
  if (state().countdown <= 0 || --state().countdown != 0)
    return false;
  state().failed = function;
  return true;
}

void *fake::createContext(int slot) {
  std::lock_guard<std::mutex> lock(tables.mutex);
  Context &context = tables.contexts[slot];
  for (auto it = tables.allocations.begin(); it != tables.allocations.end();) {
    if (it->second.context != &context) {
      ++it;
      continue;
    }
    free(it->first);
    --state().alive;
    it = tables.allocations.erase(it);
  }
  context.id = ++tables.lastId;
  return &context;
}

void fake::resetDevice() {
  static_cast<Context *>(createContext(0))->isDestroyed = true;
}

void *fake::createStream(void *context) {
  std::lock_guard<std::mutex> lock(tables.mutex);
  return &tables.streams.emplace_back(Stream{static_cast<Context *>(context)});
}

void *fake::createGreenStream(unsigned multiprocessors) {
  std::lock_guard<std::mutex> lock(tables.mutex);
  Context &green = tables.greens.emplace_back(
      Context{++tables.lastId, /*isDestroyed=*/false, multiprocessors});
  return &tables.streams.emplace_back(Stream{tables.contexts, &green});
}

static bool isDefault(void *stream) {
  return reinterpret_cast<uintptr_t>(stream) <= kStreamPerThread;
}

std::string fake::takeOrder() { return std::exchange(order, {}); }

void fake::note(const char *step, void *stream) {
  order += step;
  order += isDefault(stream) ? " on default; " : " on created; ";
}

void fake::setContext(void *context) {
  stack[0] = static_cast<Context *>(context);
  depth = context ? 1 : 0;
}

void *fake::getContext() { return depth ? stack[depth - 1] : nullptr; }
int fake::getCaptureMode() { return captureMode; }
const std::string &fake::getLastLaunch() { return lastLaunch; }

static void trace(const std::string &line) {
  if (getenv("FAKE_CUDA_TRACE"))
    puts(line.c_str());
}

static bool breaksCapture() {
  if (!state().capturing || captureMode == kCaptureModeRelaxed)
    return false;
  state().ruinedCapture = true;
  return true;
}

static bool isUsable(void *stream) {
  return isDefault(stream) ||
         static_cast<Stream *>(stream)->context == fake::getContext();
}

static std::string print(const char *name, const unsigned *sizes) {
  return std::string(" ") + name + " " + std::to_string(sizes[0]) + "x" +
         std::to_string(sizes[1]) + "x" + std::to_string(sizes[2]);
}

#define MAY_FAIL()                                                             \
  if (fake::shouldFail(__func__))                                              \
  return static_cast<Result>(state().error)

#define REQUIRE(condition, error)                                              \
  if (!(condition))                                                            \
  return error

#define IN_CONTEXT()                                                           \
  MAY_FAIL();                                                                  \
  REQUIRE(depth != 0, kErrorInvalidContext)

/// Sets an output, and succeeds.
template <typename T, typename Value>
static Result give(T *output, Value value) {
  *output = value;
  return kSuccess;
}

extern "C" {

// The runtime's table must match the definitions below.
#define DECLARE(member, symbol, ...) Result symbol(__VA_ARGS__);
NORM_DRIVER_FUNCTIONS(DECLARE)
NORM_DRIVER_HOPPER_FUNCTIONS(DECLARE)
NORM_DRIVER_GREEN_FUNCTIONS(DECLARE)

#define DEFINE_AS_UNSUPPORTED(member, symbol, ...)                             \
  Result symbol(__VA_ARGS__) { return static_cast<Result>(801); }
NORM_DRIVER_TOOL_FUNCTIONS(DEFINE_AS_UNSUPPORTED)

Result cuInit(unsigned) {
  MAY_FAIL();
  return kSuccess;
}

Result cuDriverGetVersion(int *version) {
  return give(version, state().driverVersion);
}

Result cuGetErrorName(Result error, const char **name) {
  REQUIRE(error % 2 == 0, kErrorInvalidValue);
  return give(name, "CUDA_ERROR_FAKE");
}

Result cuGetErrorString(Result error, const char **text) {
  REQUIRE(error % 2 == 0, kErrorInvalidValue);
  return give(text, "a fake error");
}

Result cuDeviceGet(int *device, int ordinal) {
  MAY_FAIL();
  return give(device, ordinal);
}

Result cuDeviceGetName(char *name, int size, int) {
  snprintf(name, size, "Fake GPU");
  return kSuccess;
}

Result cuDeviceGetAttribute(int *value, int attribute, int) {
  MAY_FAIL();
  if (attribute == kDeviceMaxSharedBytesOptIn)
    return give(value, kOptInSharedBytes);
  if (attribute == kDeviceMultiprocessors)
    return give(value, state().multiprocessors);
  if (attribute == kDeviceL2Bytes)
    return give(value, 50 << 20);
  if (attribute == kDeviceMemoryKilohertz)
    return give(value, 2619000);
  if (attribute == kDeviceMemoryBusBits)
    return give(value, 5120);
  if (attribute == kDeviceCooperativeLaunch)
    return give(value, state().cooperativeLaunch);
  int capability = state().capability;
  return give(value, attribute == kDeviceCapabilityMajor ? capability / 10
                                                         : capability % 10);
}

Result cuDevicePrimaryCtxRetain(void **context, int) {
  MAY_FAIL();
  if (tables.contexts[0].isDestroyed)
    tables.contexts[0].isDestroyed = false;
  return give(context, &tables.contexts[0]);
}

Result cuDevicePrimaryCtxRelease_v2(int) { return kSuccess; }

Result cuCtxGetCurrent(void **context) {
  MAY_FAIL();
  return give(context, fake::getContext());
}

Result cuCtxGetDevice(int *device) {
  IN_CONTEXT();
  return give(device, 0);
}

Result cuCtxGetId(void *context, Id *id) {
  MAY_FAIL();
  REQUIRE(!static_cast<Context *>(context)->isDestroyed,
          kErrorContextIsDestroyed);
  return give(id, static_cast<Context *>(context)->id);
}

Result cuCtxPushCurrent_v2(void *context) {
  MAY_FAIL();
  return give(&stack[depth++], static_cast<Context *>(context));
}

Result cuCtxPopCurrent_v2(void **context) {
  if (depth == 0)
    abort();
  return give(context, stack[--depth]);
}

Result cuLibraryLoadData(void **library, const void *image, int *, void **,
                         unsigned, int *, void **, unsigned) {
  MAY_FAIL();
  std::string text = static_cast<const char *>(image);
  if (text.compare(1, 3, "ELF") == 0)
    text = "cubin";
  if (size_t at = text.find(".target "); at != std::string::npos)
    text = "ptx " + text.substr(at + 8, text.find('\n', at) - at - 8);
  trace("load " + text);
  ++state().alive;
  ++state().loads;
  return give(library, new Library{text, {}, {}});
}

Result cuLibraryUnload(void *library) {
  REQUIRE(!breaksCapture(), kErrorCaptureUnsupported);
  delete static_cast<Library *>(library);
  --state().alive;
  return kSuccess;
}

Result cuLibraryGetKernel(void **kernel, void *handle, const char *name) {
  MAY_FAIL();
  auto *library = static_cast<Library *>(handle);
  return give(kernel, &library->kernels.emplace_back(Kernel{library, name}));
}

Result cuKernelGetFunction(void **function, void *handle) {
  IN_CONTEXT();
  auto &[library, name] = *static_cast<Kernel *>(handle);
  if (state().cubinError && library->image.compare(0, 5, "cubin") == 0)
    return static_cast<Result>(state().cubinError);
  return give(function,
              &library->functions.emplace_back(Function{
                  name + " of " + library->image, stack[depth - 1]->id}));
}

Result cuFuncGetAttribute(int *value, int attribute, void *handle) {
  MAY_FAIL();
  if (attribute == kFunctionMaxDynamicSharedBytes)
    return give(value, static_cast<Function *>(handle)->maxSharedBytes);
  REQUIRE(attribute == kFunctionStaticSharedBytes, kErrorInvalidValue);
  return give(value, kStaticSharedBytes);
}

Result cuFuncSetAttribute(void *handle, int attribute, int value) {
  MAY_FAIL();
  auto &function = *static_cast<Function *>(handle);
  if (attribute == kFunctionNonPortableClusterSize)
    return give(&function.largeClusters, value);
  REQUIRE(value + kStaticSharedBytes <= kOptInSharedBytes, kErrorInvalidValue);
  return give(&function.maxSharedBytes, value);
}

Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *, int,
                                                   size_t) {
  MAY_FAIL();
  return give(blocks, 1);
}

Result cuOccupancyMaxActiveClusters(int *clusters, void *,
                                    const LaunchConfig *config) {
  IN_CONTEXT();
  REQUIRE(config->numAttributes == 1 &&
              config->attributes->id == kLaunchClusterDimension,
          kErrorInvalidClusterSize);
  Context *green = isDefault(config->stream)
                       ? nullptr
                       : static_cast<Stream *>(config->stream)->green;
  // As on an H100, a green context of under 16 has clusters of 2 alone.
  if (green && green->multiprocessors < 16 && config->attributes->value[0] > 2)
    return give(clusters, 0);
  return give(clusters, state().residentClusters);
}

/// Takes matrices of 16-bit elements, and writes what it was given as text.
Result cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *data,
                              const uint64_t *extents, const uint64_t *pitch,
                              const uint32_t *box, const uint32_t *steps, int,
                              int swizzle, int, int) {
  IN_CONTEXT();
  REQUIRE(type == kTensorUInt16 && rank == 2 &&
              swizzle ==
                  (box[0] * 2 <= 64 ? kTensorSwizzle64 : kTensorSwizzle128) &&
              reinterpret_cast<uintptr_t>(map) % 64 == 0 &&
              reinterpret_cast<uintptr_t>(data) % 16 == 0 && *pitch % 16 == 0 &&
              *pitch >> 40 == 0 && box[0] * 2 % 16 == 0 && box[0] * 2 <= 128,
          kErrorInvalidValue);
  for (int dim = 0; dim < 2; ++dim)
    REQUIRE(extents[dim] != 0 && extents[dim] <= uint64_t{1} << 32 &&
                box[dim] != 0 && box[dim] <= 256 && steps[dim] == 1,
            kErrorInvalidValue);
  snprintf(static_cast<char *>(map), 128, "%lux%lu pitch %lu box %ux%u",
           extents[1], extents[0], *pitch, box[1], box[0]);
  return kSuccess;
}

Result cuLaunchKernelEx(const LaunchConfig *config, void *handle,
                        void **parameters, void **) {
  IN_CONTEXT();
  const auto &function = *static_cast<Function *>(handle);
  REQUIRE(function.context == stack[depth - 1]->id && isUsable(config->stream),
          kErrorInvalidHandle);
  REQUIRE(config->grid[0] && config->grid[1] && config->grid[2] &&
              static_cast<int>(config->sharedBytes) <= function.maxSharedBytes,
          kErrorInvalidValue);

  lastLaunch = function.name + print("grid", config->grid) +
               print("block", config->block) + " shared " +
               std::to_string(config->sharedBytes);
  for (unsigned index = 0; index < config->numAttributes; ++index) {
    const auto &[id, value] = config->attributes[index];
    REQUIRE(id == kLaunchCooperative || state().capability >= 90,
            kErrorInvalidValue);
    REQUIRE(id != kLaunchCooperative || state().cooperativeLaunch,
            kErrorInvalidValue);
    if (id == kLaunchClusterDimension) {
      REQUIRE(value[0] <= 8 || function.largeClusters,
              kErrorInvalidClusterSize);
      lastLaunch += print("cluster", value);
    } else if (value[0] == 1) {
      lastLaunch += id == kLaunchCooperative ? " cooperative" : " dependent";
    }
  }
  trace("launch " + lastLaunch);

  // This kernel stores its other parameters in its first.
  if (function.name.compare(0, 5, "echo ") == 0) {
    auto *target = *static_cast<float **>(parameters[0]);
    target[0] = *static_cast<int64_t *>(parameters[1]);
    target[1] = *static_cast<float *>(parameters[2]);
    target[2] = *static_cast<uint8_t *>(parameters[3]);
    target[3] = (*static_cast<float **>(parameters[4]))[1];
  }
  ++state().launches;
  return kSuccess;
}

Result cuMemAlloc_v2(void **memory, size_t bytes) {
  IN_CONTEXT();
  REQUIRE(!breaksCapture(), kErrorCaptureUnsupported);
  REQUIRE(posix_memalign(memory, 256, bytes) == 0, kErrorOutOfMemory);
  std::lock_guard<std::mutex> lock(tables.mutex);
  tables.allocations[*memory] = {++tables.lastId, stack[depth - 1]};
  ++state().alive;
  return kSuccess;
}

Result cuMemFree_v2(void *memory) {
  REQUIRE(depth != 0, kErrorInvalidContext);
  REQUIRE(!breaksCapture(), kErrorCaptureUnsupported);
  std::lock_guard<std::mutex> lock(tables.mutex);
  if (tables.allocations.erase(memory) == 0)
    abort();
  free(memory);
  --state().alive;
  return kSuccess;
}

Result cuMemHostRegister_v2(void *, size_t, unsigned flags) {
  IN_CONTEXT();
  REQUIRE(!breaksCapture(), kErrorCaptureUnsupported);
  REQUIRE(flags == kPinForKernels, kErrorInvalidValue);
  return kSuccess;
}

Result cuMemHostGetDevicePointer_v2(void **address, void *host, unsigned) {
  IN_CONTEXT();
  return give(address, host);
}

Result cuPointerGetAttribute(void *value, int attribute, void *memory) {
  MAY_FAIL();
  std::lock_guard<std::mutex> lock(tables.mutex);
  auto it = tables.allocations.find(memory);
  REQUIRE(it != tables.allocations.end(), kErrorInvalidValue);
  if (attribute == kPointerContext)
    return give(static_cast<void **>(value), it->second.context);
  REQUIRE(attribute == kPointerBufferId, kErrorInvalidValue);
  return give(static_cast<Id *>(value), it->second.id);
}

static Result move(const char *what, void *target, const void *source,
                   size_t bytes, void *stream) {
  REQUIRE(isUsable(stream), kErrorInvalidHandle);
  trace(what + std::to_string(bytes));
  memcpy(target, source, bytes);
  return kSuccess;
}

Result cuMemcpyHtoDAsync_v2(void *target, const void *source, size_t bytes,
                            void *stream) {
  IN_CONTEXT();
  ++state().uploads;
  return move("upload ", target, source, bytes, stream);
}

Result cuMemcpyDtoHAsync_v2(void *target, const void *source, size_t bytes,
                            void *stream) {
  IN_CONTEXT();
  return move("download ", target, source, bytes, stream);
}

Result cuMemcpyDtoDAsync_v2(void *target, const void *source, size_t bytes,
                            void *stream) {
  IN_CONTEXT();
  return move("copy ", target, source, bytes, stream);
}

Result cuMemsetD8Async(void *target, unsigned char byte, size_t bytes,
                       void *stream) {
  IN_CONTEXT();
  return move("fill ", target, std::string(bytes, byte).data(), bytes, stream);
}

Result cuStreamCreate(void **stream, unsigned flags) {
  IN_CONTEXT();
  REQUIRE(flags == kStreamNonBlocking, kErrorInvalidValue);
  ++state().alive;
  return give(stream, new Stream{stack[depth - 1]});
}

Result cuStreamDestroy_v2(void *stream) {
  delete static_cast<Stream *>(stream);
  --state().alive;
  return kSuccess;
}

Result cuStreamSynchronize(void *) {
  MAY_FAIL();
  return breaksCapture() ? kErrorCaptureUnsupported : kSuccess;
}

static bool isCaptured(void *stream) {
  return stream && stream == state().capturedStream;
}

Result cuStreamIsCapturing(void *stream, int *status) {
  IN_CONTEXT();
  return give(status, isCaptured(stream));
}

Result cuStreamQuery(void *stream) {
  IN_CONTEXT();
  if (isCaptured(stream) || breaksCapture()) {
    state().ruinedCapture = true;
    return kErrorCaptureUnsupported;
  }
  return state().busy ? kErrorNotReady : kSuccess;
}

Result cuStreamGetCtx(void *stream, void **context) {
  MAY_FAIL();
  return give(context, static_cast<Stream *>(stream)->context);
}

Result cuStreamGetGreenCtx(void *stream, void **green) {
  MAY_FAIL();
  return give(green, static_cast<Stream *>(stream)->green);
}

Result cuCtxFromGreenCtx(void **context, void *green) {
  return give(context, green);
}

Result cuCtxGetDevResource(void *context, Resource *resource, int) {
  unsigned own = static_cast<Context *>(context)->multiprocessors;
  return give(&resource->multiprocessors, own ? own : state().multiprocessors);
}

Result cuEventCreate(void **event, unsigned) {
  IN_CONTEXT();
  ++state().alive;
  return give(event, new char);
}

Result cuEventDestroy_v2(void *event) {
  delete static_cast<char *>(event);
  --state().alive;
  return kSuccess;
}

Result cuEventRecord(void *, void *stream) {
  IN_CONTEXT();
  fake::note("record", stream);
  return kSuccess;
}

Result cuEventElapsedTime(float *milliseconds, void *, void *) {
  IN_CONTEXT();
  return give(milliseconds, 0.25f);
}

Result cuStreamWaitEvent(void *stream, void *, unsigned) {
  IN_CONTEXT();
  fake::note("wait", stream);
  return kSuccess;
}

Result cuThreadExchangeStreamCaptureMode(int *mode) {
  // Going back to the earlier mode cannot fail.
  if (*mode == kCaptureModeRelaxed) {
    MAY_FAIL();
  }
  std::swap(*mode, captureMode);
  return kSuccess;
}

} // extern "C"
