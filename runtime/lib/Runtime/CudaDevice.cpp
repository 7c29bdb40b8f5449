//===- CudaDevice.cpp - Running a module on a CUDA GPU --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A module has a list with one instance for each context that it has run in.
// The list only grows, so calls search it without a lock. Contexts are known by
// id, because the address of a destroyed one is used again.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Blas.h"
#include "Runtime/Context.h"
#include "Runtime/Driver.h"
#include "Runtime/Support.h"

#include <cinttypes>
#include <cstdlib>
#include <cstring>

using namespace normrt;
using namespace normrt::cuda;

/// The first compute capability with clusters and dependent launches.
constexpr int kHopper = 90;

namespace {
/// A module, loaded in one context.
struct Instance {
  Instance *next;
  unsigned long long contextId;
  int device, capability;
  /// Independent of the context, so instances on equal GPUs share it.
  void *library;
  bool ownsLibrary;
  void **functions;
  /// For each persistent or cooperative kernel: 0 until its first launch, and
  /// negative if it is declined.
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

static Instance *findInstance(Module &module, unsigned long long contextId) {
  Instance *instance = getInstances(module);
  while (instance && instance->contextId != contextId)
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

static NormStatus initialize(Module &module, Instance &instance) {
  instance.functions = allocateZeroed<void *>(module.numKernels);
  instance.residentClusters = allocateZeroed<int>(module.numKernels);
  instance.constants = allocateZeroed<void *>(module.numConstants);
  if (!instance.functions || !instance.residentClusters || !instance.constants)
    return failOutOfHostMemory();
  NORM_TRY(check(driver().getContextDevice(&instance.device), "query the GPU"));
  NORM_TRY(getCapability(instance.device, instance.capability));
  NORM_TRY(loadKernels(module, instance));
  return uploadConstants(module, instance);
}

static NormStatus addInstance(Module &module, unsigned long long contextId) {
  auto *instance = allocateZeroed<Instance>();
  if (!instance)
    return failOutOfHostMemory();
  if (NormStatus status = initialize(module, *instance)) {
    destroy(instance);
    return status;
  }
  instance->contextId = contextId;
  instance->next = getInstances(module);
  __atomic_store_n(&module.state, instance, __ATOMIC_RELEASE);
  return NORM_SUCCESS;
}

static bool isReady(Instance *instance, const Code &code) {
  return instance &&
         (!code.usesMatmul ||
          __atomic_load_n(&instance->blasSession, __ATOMIC_ACQUIRE));
}

/// Loads whatever `code` still lacks in the current context.
static NormStatus load(const Code &code, unsigned long long contextId) {
  Lock lock(loadMutex);
  if (!findInstance(*code.module, contextId))
    NORM_TRY(addInstance(*code.module, contextId));
  Instance *instance = findInstance(*code.module, contextId);
  if (isReady(instance, code))
    return NORM_SUCCESS;
  blas::Session *session = nullptr;
  NORM_TRY(blas::openSession(contextId, instance->capability, session));
  __atomic_store_n(&instance->blasSession, session, __ATOMIC_RELEASE);
  return NORM_SUCCESS;
}

static NormStatus bindInstance(Frame &frame, void *context) {
  unsigned long long id = 0;
  NORM_TRY(check(driver().getContextId(context, &id), "use the context"));
  Instance *instance = findInstance(*frame.code->module, id);
  if (!isReady(instance, *frame.code)) {
    RelaxedCapture relaxed;
    NORM_TRY(relaxed.getStatus());
    NORM_TRY(load(*frame.code, id));
    instance = findInstance(*frame.code->module, id);
  }
  frame.deviceState = instance;
  frame.constants = instance->constants;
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

/// Cuts the grid of `config` to the clusters that are resident at once. Their
/// number differs even between GPUs of one model.
static NormStatus limitGrid(const Instance &instance, const Launch &launch,
                            LaunchConfig &config) {
  auto blocks = static_cast<unsigned>(launch.cluster[0]);
  int *known = &instance.residentClusters[launch.kernel];
  int clusters = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (clusters == 0 && driver().getResidentClusters) {
    LaunchAttribute cluster = {kLaunchClusterDimension, {blocks, 1, 1}};
    LaunchConfig query = config;
    query.stream = nullptr;
    query.attributes = &cluster;
    query.numAttributes = 1;
    NORM_TRY(check(driver().getResidentClusters(
                       &clusters, instance.functions[launch.kernel], &query),
                   "size a kernel's grid"));
    __atomic_store_n(known, clusters, __ATOMIC_RELAXED);
  }
  if (clusters > 0 && config.grid[0] > clusters * blocks)
    config.grid[0] = clusters * blocks;
  return NORM_SUCCESS;
}

/// Finds out whether all the blocks of a cooperative launch can run at once.
static NormStatus hasRoom(const Instance &instance, const Launch &launch,
                          bool &fits) {
  int *known = &instance.residentClusters[launch.kernel];
  int blocks = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (blocks == 0) {
    auto queried = [](Result result) { return check(result, "query the GPU"); };
    void *function = instance.functions[launch.kernel];
    int isSupported = 0, multiprocessors = 0, sharedBytes = 0;
    NORM_TRY(queried(driver().getDeviceAttribute(
        &isSupported, kDeviceCooperativeLaunch, instance.device)));
    NORM_TRY(queried(driver().getDeviceAttribute(
        &multiprocessors, kDeviceMultiprocessors, instance.device)));
    NORM_TRY(queried(driver().getFunctionAttribute(
        &sharedBytes, kFunctionMaxDynamicSharedBytes, function)));
    if (isSupported && launch.sharedBytes <= sharedBytes)
      NORM_TRY(queried(driver().getResidentBlocks(
          &blocks, function,
          launch.block[0] * launch.block[1] * launch.block[2],
          launch.sharedBytes)));
    const char *setting = secure_getenv("NORM_COOPERATIVE");
    bool isWanted = !setting || strcmp(setting, "0") != 0;
    blocks = blocks > 0 && isWanted ? blocks * multiprocessors : -1;
    __atomic_store_n(known, blocks, __ATOMIC_RELAXED);
  }
  fits = launch.grid[0] * launch.grid[1] * launch.grid[2] <= blocks;
  return NORM_SUCCESS;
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

static NormStatus launch(Frame &frame, const Launch &launch) {
  const auto &instance = *static_cast<Instance *>(frame.deviceState);
  bool isCooperative = launch.flags & Kernel::kCooperative, fits = true;
  if (isCooperative)
    NORM_TRY(hasRoom(instance, launch, fits));
  if (!fits) {
    frame.declinedLaunch = true;
    return NORM_SUCCESS;
  }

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
  if (launch.flags & Kernel::kPersistent)
    NORM_TRY(limitGrid(instance, launch, config));

  unsigned &count = config.numAttributes;
  if (launch.flags & Kernel::kClusters)
    attributes[count++] = {kLaunchClusterDimension,
                           {cluster[0], cluster[1], cluster[2]}};
  if (isCooperative)
    attributes[count++] = {kLaunchCooperative, {1}};
  if ((launch.flags & Kernel::kDependent) && instance.capability >= kHopper)
    attributes[count++] = {kLaunchProgrammaticSerialization, {1}};

  void *function = instance.functions[launch.kernel];
  Result result =
      driver().launch(&config, function, launch.parameters, nullptr);
  // A context may have only some of the GPU's multiprocessors.
  if (isCooperative && result == kErrorCooperativeLaunchTooLarge) {
    frame.declinedLaunch = true;
    return NORM_SUCCESS;
  }
  return checkLaunch(result, frame.code->module->kernels[launch.kernel],
                     function, launch.sharedBytes);
}

static NormStatus matmul(Frame &frame, const Matmul &matmul,
                         const MatmulOptions &options) {
  const auto &instance = *static_cast<Instance *>(frame.deviceState);
  return blas::multiply(*instance.blasSession, matmul, options, frame.stream,
                        frame.declinedLaunch);
}

static NormStatus copy(Frame &frame, void *target, const void *source,
                       int64_t bytes) {
  if (!source)
    return check(driver().fill(target, 0, bytes, frame.stream), "write zeros");
  return check(driver().copy(target, source, bytes, frame.stream),
               "copy a tensor");
}

const Device normrt::normrt_cuda = {enter, leave, unload, launch, matmul, copy};
