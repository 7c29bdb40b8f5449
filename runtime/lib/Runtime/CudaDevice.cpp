//===- CudaDevice.cpp - Running a module on a CUDA GPU --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A module has a list with one instance for each place that it has run in. The
// list only grows, so calls search it without a lock.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Blas.h"
#include "Runtime/Context.h"
#include "Runtime/Driver.h"
#include "Runtime/Stopwatch.h"
#include "Runtime/Support.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

using namespace normrt;
using namespace normrt::cuda;

/// The first compute capability with clusters and dependent launches.
constexpr int kHopper = 90;

namespace {
/// The current context, and the one whose multiprocessors the stream has. They
/// are known by id, because the address of a destroyed one is used again.
struct Place {
  unsigned long long contextId, partitionId;
};

/// A module, loaded in one place.
struct Instance {
  Instance *next;
  Place place;
  int device, capability, multiprocessors;
  /// Independent of the context, so instances on equal GPUs share it.
  void *library;
  bool ownsLibrary;
  void **functions;
  /// For each persistent or declinable kernel: 0 until its first launch, and
  /// negative if none is resident.
  int *residentClusters;
  /// The address of each constant, all within `constantMemory`.
  void **constants;
  void *constantMemory;
  unsigned long long constantMemoryId;
  /// Set by the first function that has a product.
  blas::Session *blasSession;
};
} // namespace

/// Guards changes to any module's list.
static pthread_mutex_t loadMutex = PTHREAD_MUTEX_INITIALIZER;

static Instance *getInstances(Module &module) {
  return static_cast<Instance *>(
      __atomic_load_n(&module.state, __ATOMIC_ACQUIRE));
}

static Instance *findInstance(Module &module, const Place &place) {
  Instance *instance = getInstances(module);
  while (instance && (instance->place.contextId != place.contextId ||
                      instance->place.partitionId != place.partitionId))
    instance = instance->next;
  return instance;
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

static bool canRun(const Image &image, int capability) {
  if (image.flags & Image::kExactChip)
    return capability == image.capability;
  return capability >= image.capability &&
         ((image.flags & Image::kPTX) ||
          capability / 10 == image.capability / 10);
}

/// Lets every launch of `kernel` have as much as the GPU allows. Raising the
/// limits launch by launch would race with other threads.
static NormStatus optIn(const Kernel &kernel, void *function,
                        const Instance &instance) {
  auto configured = [&](Result result) {
    return check(result, "configure kernel", kernel.name);
  };
  if (kernel.flags & Kernel::kDynamicSharedMemory) {
    int limit = 0, used = 0;
    NORM_TRY(configured(driver().getDeviceAttribute(
        &limit, kDeviceMaxSharedBytesOptIn, instance.device)));
    NORM_TRY(configured(driver().getFunctionAttribute(
        &used, kFunctionStaticSharedBytes, function)));
    NORM_TRY(configured(driver().setFunctionAttribute(
        function, kFunctionMaxDynamicSharedBytes, limit - used)));
  }
  if ((kernel.flags & Kernel::kClusters) && instance.capability >= kHopper)
    return configured(driver().setFunctionAttribute(
        function, kFunctionNonPortableClusterSize, 1));
  return NORM_SUCCESS;
}

static NormStatus loadFunctions(const Module &module, Instance &instance) {
  for (int64_t index = 0; index < module.numKernels; ++index) {
    const Kernel &kernel = module.kernels[index];
    void *handle = nullptr;
    NORM_TRY(check(driver().getKernel(&handle, instance.library, kernel.name),
                   "load kernel", kernel.name));
    NORM_TRY(check(driver().getFunction(&instance.functions[index], handle),
                   "load kernel", kernel.name));
    NORM_TRY(optIn(kernel, instance.functions[index], instance));
  }
  return NORM_SUCCESS;
}

static void releaseLibrary(Instance &instance) {
  if (instance.ownsLibrary)
    driver().unloadLibrary(instance.library);
  instance.ownsLibrary = false;
}

static NormStatus loadImage(const Module &module, const Image &image,
                            Instance &instance) {
  NORM_TRY(check(driver().loadLibrary(&instance.library, image.data, nullptr,
                                      nullptr, 0, nullptr, nullptr, 0),
                 "load the kernels"));
  instance.ownsLibrary = true;
  // The driver loads lazily, so an image that it cannot use may fail only here.
  NormStatus status = loadFunctions(module, instance);
  if (status != NORM_SUCCESS)
    releaseLibrary(instance);
  return status;
}

static NormStatus loadKernels(Module &module, Instance &instance) {
  if (module.numKernels == 0)
    return NORM_SUCCESS;
  for (Instance *other = getInstances(module); other; other = other->next) {
    if (other->capability == instance.capability) {
      instance.library = other->library;
      return loadFunctions(module, instance);
    }
  }

  // A driver that is older than a cubin may still take the PTX after it.
  NormStatus status = NORM_SUCCESS;
  for (const Image *image = module.images; image->data; ++image) {
    if (!canRun(*image, instance.capability))
      continue;
    status = loadImage(module, *image, instance);
    if (status != NORM_UNSUPPORTED)
      return status;
  }
  if (status != NORM_SUCCESS)
    return status;
  return fail(NORM_UNSUPPORTED,
              "there is no binary for this GPU: the kernels were compiled for "
              "sm_%" PRId64 "%s; compile them with --target=sm_%d",
              module.images->capability,
              module.images->flags & Image::kExactChip ? "a" : "",
              instance.capability);
}

static int64_t getPaddedBytes(const Constant &constant) {
  return (constant.bytes / kSlotAlignment + 1) * kSlotAlignment;
}

static Result copyConstants(const Module &module, Instance &instance,
                            void *stream) {
  char *next = static_cast<char *>(instance.constantMemory);
  for (int64_t index = 0; index < module.numConstants; ++index) {
    const Constant &constant = module.constants[index];
    instance.constants[index] = next;
    if (constant.bytes != 0)
      if (Result result =
              driver().upload(next, constant.data, constant.bytes, stream))
        return result;
    next += getPaddedBytes(constant);
  }
  return driver().synchronizeStream(stream);
}

static NormStatus uploadConstants(const Module &module, Instance &instance) {
  if (module.numConstants == 0)
    return NORM_SUCCESS;
  auto uploaded = [](Result result) {
    return check(result, "upload the constants");
  };
  int64_t bytes = 0;
  for (int64_t index = 0; index < module.numConstants; ++index)
    bytes += getPaddedBytes(module.constants[index]);
  void *memory = nullptr;
  NORM_TRY(uploaded(driver().allocate(&memory, bytes)));
  if (Result result = driver().getPointerAttribute(&instance.constantMemoryId,
                                                   kPointerBufferId, memory)) {
    driver().free(memory);
    return uploaded(result);
  }
  instance.constantMemory = memory;

  // The caller's stream may be capturing, and the default one would join it.
  void *stream = nullptr;
  NORM_TRY(uploaded(driver().createStream(&stream, kStreamNonBlocking)));
  Result result = copyConstants(module, instance, stream);
  driver().destroyStream(stream);
  return uploaded(result);
}

/// Frees the constants, from a thread that may have any context or none.
static void releaseConstants(const Instance &instance) {
  auto query = [&](void *value, int attribute) {
    return driver().getPointerAttribute(value, attribute,
                                        instance.constantMemory) == kSuccess;
  };
  // A destroyed context has freed the memory, and the address may be another's.
  unsigned long long id = 0;
  void *owner = nullptr;
  if (!instance.constantMemory || !query(&id, kPointerBufferId) ||
      id != instance.constantMemoryId || !query(&owner, kPointerContext))
    return;
  bool pushed = driver().pushContext(owner) == kSuccess;
  driver().free(instance.constantMemory);
  leaveContext(pushed);
}

/// Ignores errors, since the driver may have shut down before this library.
static void destroy(Instance *instance) {
  releaseConstants(*instance);
  releaseLibrary(*instance);
  free(static_cast<void *>(instance->functions));
  free(instance->residentClusters);
  free(static_cast<void *>(instance->constants));
  free(instance);
}

static NormStatus initialize(Module &module, void *partition,
                             Instance &instance) {
  instance.functions = allocateZeroed<void *>(module.numKernels);
  instance.residentClusters = allocateZeroed<int>(module.numKernels);
  instance.constants = allocateZeroed<void *>(module.numConstants);
  if (!instance.functions || !instance.residentClusters || !instance.constants)
    return failOutOfHostMemory();
  NORM_TRY(check(driver().getContextDevice(&instance.device), "query the GPU"));
  NORM_TRY(getCapability(instance.device, instance.capability));
  NORM_TRY(countMultiprocessors(partition, instance.device,
                                instance.multiprocessors));
  NORM_TRY(loadKernels(module, instance));
  return uploadConstants(module, instance);
}

static NormStatus addInstance(Module &module, const Place &place,
                              void *partition) {
  RelaxedCapture relaxed;
  NORM_TRY(relaxed.getStatus());
  Lock lock(loadMutex);
  if (findInstance(module, place))
    return NORM_SUCCESS;
  auto *instance = allocateZeroed<Instance>();
  if (!instance)
    return failOutOfHostMemory();
  if (NormStatus status = initialize(module, partition, *instance)) {
    destroy(instance);
    return status;
  }
  instance->place = place;
  instance->next = getInstances(module);
  __atomic_store_n(&module.state, instance, __ATOMIC_RELEASE);
  return NORM_SUCCESS;
}

/// Opens cuBLASLt for `instance`, unless that has been done.
static NormStatus getSession(Instance &instance, blas::Session *&session) {
  session = __atomic_load_n(&instance.blasSession, __ATOMIC_ACQUIRE);
  if (session)
    return NORM_SUCCESS;
  RelaxedCapture relaxed;
  NORM_TRY(relaxed.getStatus());
  NORM_TRY(blas::openSession(instance.place.contextId, instance.capability,
                             session));
  __atomic_store_n(&instance.blasSession, session, __ATOMIC_RELEASE);
  return NORM_SUCCESS;
}

static NormStatus bindInstance(Frame &frame, void *context) {
  Module &module = *frame.code->module;
  auto identify = [](void *handle, unsigned long long &id) {
    return check(driver().getContextId(handle, &id), "use the context");
  };
  void *partition = nullptr;
  Place place = {};
  NORM_TRY(identify(context, place.contextId));
  NORM_TRY(findPartition(frame.stream, context, partition));
  if (partition != context)
    NORM_TRY(identify(partition, place.partitionId));
  Instance *instance = findInstance(module, place);
  if (!instance) {
    NORM_TRY(addInstance(module, place, partition));
    instance = findInstance(module, place);
  }
  blas::Session *session = nullptr;
  if (frame.code->flags & Code::kUsesMatmul)
    NORM_TRY(getSession(*instance, session));

  frame.deviceState = instance;
  frame.constants = instance->constants;
  frame.contextId = place.contextId;
  if (!(frame.code->flags & Code::kRecordsFaults))
    return NORM_SUCCESS;
  int capture = kCaptureStatusNone;
  NORM_TRY(check(driver().getCaptureStatus(frame.stream, &capture),
                 "query the stream"));
  frame.isCaptured = capture != kCaptureStatusNone;
  return NORM_SUCCESS;
}

//===----------------------------------------------------------------------===//
// The device's functions
//===----------------------------------------------------------------------===//

static void leave(Frame &frame) { leaveContext(frame.pushedContext); }

static NormStatus enter(Frame &frame) {
  void *context = nullptr;
  NORM_TRY(enterContext(frame.stream, context, frame.pushedContext));
  NormStatus status = bindInstance(frame, context);
  if (status != NORM_SUCCESS)
    leave(frame);
  return status;
}

static void unload(Module &module) {
  Instance *instance = getInstances(module);
  if (!instance)
    return;
  module.state = nullptr;
  // A garbage collector may unload a library in the middle of a capture.
  RelaxedCapture relaxed;
  while (instance) {
    Instance *next = instance->next;
    destroy(instance);
    instance = next;
  }
}

/// Returns whether long kernels of other streams are to be expected. A
/// cooperative kernel would wait until they have all ended.
static bool expectsLongKernels() {
  if (const char *setting = secure_getenv("NORM_COOPERATIVE"))
    return strcmp(setting, "0") == 0;
  // PyTorch loads NCCL whether it is used or not, so its calls say themselves.
  return SharedLibrary::isLoaded("libnccl.so.2") &&
         !SharedLibrary::isLoaded("libtorch_cuda.so");
}

static Result countCooperativeBlocks(const Instance &instance, void *function,
                                     const LaunchConfig &config, int &blocks) {
  int isSupported = 0, sharedBytes = 0;
  if (Result result = driver().getDeviceAttribute(
          &isSupported, kDeviceCooperativeLaunch, instance.device))
    return result;
  if (Result result = driver().getFunctionAttribute(
          &sharedBytes, kFunctionMaxDynamicSharedBytes, function))
    return result;
  if (!isSupported || config.sharedBytes > unsigned(sharedBytes) ||
      expectsLongKernels())
    return kSuccess;
  Result result = driver().getResidentBlocks(
      &blocks, function, config.block[0] * config.block[1] * config.block[2],
      config.sharedBytes);
  blocks *= instance.multiprocessors;
  return result;
}

static Result countClusters(const Instance &instance, void *function,
                            LaunchConfig config, unsigned blocks,
                            int &clusters) {
  if (!driver().getResidentClusters ||
      blocks > unsigned(instance.multiprocessors))
    return kSuccess;
  LaunchAttribute cluster = {kLaunchClusterDimension, {blocks, 1, 1}};
  config.attributes = &cluster;
  config.numAttributes = 1;
  // The stream stands for its green context, if it has one.
  if (instance.place.partitionId == 0)
    config.stream = nullptr;
  Result result = driver().getResidentClusters(&clusters, function, &config);
  return result == kErrorInvalidClusterSize ? kSuccess : result;
}

/// Counts the blocks of a launch that can be resident at once. Their number
/// differs even between GPUs of one model.
static NormStatus countResident(const Instance &instance, const Launch &launch,
                                const LaunchConfig &config, int64_t &blocks) {
  int *known = &instance.residentClusters[launch.kernel];
  int clusters = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (clusters == 0) {
    void *function = instance.functions[launch.kernel];
    NORM_TRY(
        check(launch.flags & Kernel::kCooperative
                  ? countCooperativeBlocks(instance, function, config, clusters)
                  : countClusters(instance, function, config, launch.cluster[0],
                                  clusters),
              "size a kernel's grid"));
    __atomic_store_n(known, clusters > 0 ? clusters : -1, __ATOMIC_RELAXED);
  }
  blocks = clusters > 0 ? clusters * launch.cluster[0] : 0;
  return NORM_SUCCESS;
}

/// Returns whether a declinable launch can run with `resident` blocks at once.
/// The driver would say so too, but a graph that it has captured just hangs.
static bool hasRoom(const Frame &frame, const Launch &launch,
                    int64_t resident) {
  if (!(launch.flags & Kernel::kCooperative))
    return resident > 0;
  return !frame.isShared &&
         launch.grid[0] * launch.grid[1] * launch.grid[2] <= resident;
}

/// Reports the `result` of a launch. For too much shared memory the driver says
/// only that some value is invalid.
static NormStatus checkLaunch(Result result, const Kernel &kernel,
                              void *function, int64_t sharedBytes) {
  int limit = 0;
  if (result == kErrorInvalidValue &&
      driver().getFunctionAttribute(&limit, kFunctionMaxDynamicSharedBytes,
                                    function) == kSuccess &&
      sharedBytes > limit)
    return fail(NORM_UNSUPPORTED,
                "kernel %s needs %" PRId64 " bytes of dynamic shared memory, "
                "but this GPU has %d; compile for this GPU",
                kernel.name, sharedBytes, limit);
  return check(result, "launch kernel", kernel.name);
}

static NormStatus launch(Frame &frame, const Launch &launch, bool &declined) {
  const auto &instance = *static_cast<Instance *>(frame.deviceState);
  LaunchAttribute attributes[3] = {};
  LaunchConfig config = {};
  unsigned cluster[3];
  for (int dim = 0; dim < 3; ++dim) {
    config.grid[dim] = launch.grid[dim];
    config.block[dim] = launch.block[dim];
    cluster[dim] = launch.cluster[dim];
  }
  config.sharedBytes = launch.sharedBytes;
  config.stream = frame.stream;
  config.attributes = attributes;

  bool isDeclinable = launch.flags & Kernel::kDeclinable;
  int64_t resident = 0;
  if (isDeclinable || (launch.flags & Kernel::kPersistent))
    NORM_TRY(countResident(instance, launch, config, resident));
  if (isDeclinable && !hasRoom(frame, launch, resident)) {
    declined = true;
    return NORM_SUCCESS;
  }
  if ((launch.flags & Kernel::kPersistent) && resident > 0)
    config.grid[0] = std::min(launch.grid[0], resident);

  unsigned &count = config.numAttributes;
  if (launch.flags & Kernel::kClusters)
    attributes[count++] = {kLaunchClusterDimension,
                           {cluster[0], cluster[1], cluster[2]}};
  if (launch.flags & Kernel::kCooperative)
    attributes[count++] = {kLaunchCooperative, {1}};
  if ((launch.flags & Kernel::kDependent) && instance.capability >= kHopper)
    attributes[count++] = {kLaunchProgrammaticSerialization, {1}};

  void *function = instance.functions[launch.kernel];
  Stopwatch stopwatch(frame.timedCall, frame.stream);
  NORM_TRY(stopwatch.start());
  Result result =
      driver().launch(&config, function, launch.parameters, nullptr);
  // Under MPS the queries may count more multiprocessors than the process has.
  if (isDeclinable && (result == kErrorCooperativeLaunchTooLarge ||
                       result == kErrorInvalidClusterSize)) {
    declined = true;
    return NORM_SUCCESS;
  }
  const Kernel &kernel = frame.code->module->kernels[launch.kernel];
  NORM_TRY(checkLaunch(result, kernel, function, launch.sharedBytes));
  return stopwatch.stop(kernel.name);
}

static NormStatus matmul(Frame &frame, const Matmul &matmul,
                         const MatmulOptions &options, bool &declined) {
  blas::Session *session = nullptr;
  NORM_TRY(getSession(*static_cast<Instance *>(frame.deviceState), session));
  Stopwatch stopwatch(frame.timedCall, frame.stream);
  NORM_TRY(stopwatch.start());
  NORM_TRY(blas::multiply(*session, matmul, options, frame.stream, declined));
  return stopwatch.stop("cuBLASLt matmul");
}

static NormStatus copy(Frame &frame, void *target, const void *source,
                       int64_t bytes) {
  Stopwatch stopwatch(frame.timedCall, frame.stream);
  NORM_TRY(stopwatch.start());
  if (!source) {
    NORM_TRY(
        check(driver().fill(target, 0, bytes, frame.stream), "write zeros"));
    return stopwatch.stop("memset");
  }
  NORM_TRY(check(driver().copy(target, source, bytes, frame.stream),
                 "copy a tensor"));
  return stopwatch.stop("memcpy");
}

static NormStatus map(void *page, int64_t bytes, void *&address) {
  RelaxedCapture relaxed;
  NORM_TRY(relaxed.getStatus());
  NORM_TRY(check(driver().pin(page, bytes, kPinForKernels), "pin host memory"));
  return check(driver().getPinnedAddress(&address, page, 0), "pin host memory");
}

const Device normrt::normrt_cuda = {enter,  leave, unload, launch,
                                    matmul, copy,  map};
