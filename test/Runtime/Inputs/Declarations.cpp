//===- Declarations.cpp - Our declarations against NVIDIA's headers -------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Blas.h"
#include "Runtime/Driver.h"

#include <cstddef>
#include <cublasLt.h>
#include <cuda.h>
#include <type_traits>

namespace blas = normrt::blas;
using namespace normrt::cuda;

/// Whether two types are passed alike: in the same registers, and with pointers
/// to objects of the same size where both are known.
template <typename Ours, typename Theirs>
constexpr bool isPassedAlike() {
  using OurTarget = std::remove_pointer_t<Ours>;
  if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<OurTarget>)
    return sizeof(OurTarget) == sizeof(std::remove_pointer_t<Theirs>);
  return sizeof(Ours) == sizeof(Theirs) &&
         std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
}

template <typename... Ours>
struct Parameters {
  template <typename Result, typename... Theirs>
  static constexpr bool match(Result (*)(Theirs...)) {
    return sizeof(Result) == sizeof(int) &&
           (isPassedAlike<Ours, Theirs>() && ...);
  }
};

#define CHECK_FUNCTION(member, symbol, ...)                                    \
  static_assert(Parameters<__VA_ARGS__>::match(&::symbol));
NORM_DRIVER_FUNCTIONS(CHECK_FUNCTION)
NORM_DRIVER_HOPPER_FUNCTIONS(CHECK_FUNCTION)
#if CUDA_VERSION >= 12040
NORM_DRIVER_GREEN_FUNCTIONS(CHECK_FUNCTION)
#endif
NORM_DRIVER_TOOL_FUNCTIONS(CHECK_FUNCTION)
namespace normrt::blas {
NORM_BLAS_FUNCTIONS(CHECK_FUNCTION)
} // namespace normrt::blas

#define SAME(ours, theirs)                                                     \
  static_assert(static_cast<long>(ours) == static_cast<long>(theirs))

SAME(kErrorInvalidValue, CUDA_ERROR_INVALID_VALUE);
SAME(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
SAME(kErrorNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
SAME(kErrorDeinitialized, CUDA_ERROR_DEINITIALIZED);
SAME(kErrorStubLibrary, CUDA_ERROR_STUB_LIBRARY);
SAME(kErrorDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE);
SAME(kErrorNoDevice, CUDA_ERROR_NO_DEVICE);
SAME(kErrorInvalidImage, CUDA_ERROR_INVALID_IMAGE);
SAME(kErrorInvalidContext, CUDA_ERROR_INVALID_CONTEXT);
SAME(kErrorNoBinaryForGPU, CUDA_ERROR_NO_BINARY_FOR_GPU);
SAME(kErrorInvalidPTX, CUDA_ERROR_INVALID_PTX);
SAME(kErrorJITCompilerNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
SAME(kErrorUnsupportedPTXVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
SAME(kErrorJITCompilationDisabled, CUDA_ERROR_JIT_COMPILATION_DISABLED);
SAME(kErrorInvalidHandle, CUDA_ERROR_INVALID_HANDLE);
SAME(kErrorIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS);
SAME(kErrorLaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
SAME(kErrorMisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS);
SAME(kErrorLaunchFailed, CUDA_ERROR_LAUNCH_FAILED);
SAME(kErrorCooperativeLaunchTooLarge, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
SAME(kErrorSystemDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
SAME(kErrorInvalidClusterSize, CUDA_ERROR_INVALID_CLUSTER_SIZE);
SAME(kErrorNotReady, CUDA_ERROR_NOT_READY);
SAME(kErrorLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT);
SAME(kErrorContextIsDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED);
SAME(kErrorAssert, CUDA_ERROR_ASSERT);
SAME(kErrorHardwareStack, CUDA_ERROR_HARDWARE_STACK_ERROR);
SAME(kErrorIllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION);
SAME(kErrorInvalidAddressSpace, CUDA_ERROR_INVALID_ADDRESS_SPACE);
SAME(kErrorInvalidPC, CUDA_ERROR_INVALID_PC);
SAME(kErrorMPSClientTerminated, CUDA_ERROR_MPS_CLIENT_TERMINATED);
SAME(kErrorCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
SAME(kErrorCaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
SAME(kErrorExternalDevice, CUDA_ERROR_EXTERNAL_DEVICE);
#if CUDA_VERSION >= 12080
SAME(kErrorContained, CUDA_ERROR_CONTAINED);
SAME(kErrorTensorMemoryLeak, CUDA_ERROR_TENSOR_MEMORY_LEAK);
#endif

SAME(kDeviceCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(kDeviceCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(kDeviceMemoryKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
SAME(kDeviceMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
SAME(kDeviceL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
SAME(kDeviceMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(kDeviceMaxSharedBytesOptIn,
     CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME(kFunctionStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
SAME(kFunctionMaxDynamicSharedBytes,
     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(kFunctionNonPortableClusterSize,
     CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
SAME(kDeviceCooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
SAME(kPointerContext, CU_POINTER_ATTRIBUTE_CONTEXT);
SAME(kPointerBufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID);
SAME(kLaunchCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
SAME(kLaunchClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
SAME(kLaunchProgrammaticSerialization,
     CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(kTensorUInt16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME(kTensorNotInterleaved, CU_TENSOR_MAP_INTERLEAVE_NONE);
SAME(kTensorSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B);
SAME(kTensorSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B);
SAME(kTensorPromote256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
SAME(kTensorFillWithZeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
SAME(normrt::TiledMatrix::kMapBytes, sizeof(CUtensorMap));
SAME(kCaptureStatusNone, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(kCaptureModeGlobal, CU_STREAM_CAPTURE_MODE_GLOBAL);
SAME(kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);
#if CUDA_VERSION >= 12040
SAME(kResourceMultiprocessors, CU_DEV_RESOURCE_TYPE_SM);
SAME(offsetof(Resource, multiprocessors), offsetof(CUdevResource, sm.smCount));
#endif
SAME(kPinForKernels, CU_MEMHOSTREGISTER_DEVICEMAP);
SAME(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);

SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
SAME(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
SAME(offsetof(LaunchConfig, sharedBytes),
     offsetof(CUlaunchConfig, sharedMemBytes));
SAME(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
SAME(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
SAME(offsetof(LaunchConfig, numAttributes), offsetof(CUlaunchConfig, numAttrs));

SAME(blas::kErrorAllocFailed, CUBLAS_STATUS_ALLOC_FAILED);
SAME(blas::kErrorArchMismatch, CUBLAS_STATUS_ARCH_MISMATCH);
SAME(blas::kErrorNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
SAME(blas::kTypeF16, CUDA_R_16F);
SAME(blas::kTypeBF16, CUDA_R_16BF);
SAME(blas::kTypeF32, CUDA_R_32F);
SAME(blas::kTypeF64, CUDA_R_64F);
SAME(blas::kComputeF32, CUBLAS_COMPUTE_32F);
SAME(blas::kComputeF64, CUBLAS_COMPUTE_64F);
SAME(blas::kComputeTF32, CUBLAS_COMPUTE_32F_FAST_TF32);
SAME(blas::kProductEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
SAME(blas::kProductBias, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
SAME(blas::kAlgorithmId, CUBLASLT_ALGO_CONFIG_ID);
SAME(blas::kEpilogueReLU, CUBLASLT_EPILOGUE_RELU);
SAME(blas::kEpilogueBias, CUBLASLT_EPILOGUE_BIAS);
SAME(blas::kEpilogueReLU | blas::kEpilogueBias, CUBLASLT_EPILOGUE_RELU_BIAS);
SAME(false, CUBLAS_OP_N);
SAME(true, CUBLAS_OP_T);
SAME(blas::kProductTransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
SAME(blas::kProductTransposeB, CUBLASLT_MATMUL_DESC_TRANSB);
SAME(blas::kLayoutBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
SAME(blas::kLayoutBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
SAME(blas::kPreferenceMaxWorkspaceBytes,
     CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME(blas::kPreferenceReductionSchemes,
     CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
SAME(blas::kPreferenceAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
SAME(blas::kPreferenceAlignmentA + 1,
     CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
SAME(blas::kPreferenceAlignmentA + 2,
     CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
SAME(blas::kPreferenceAlignmentA + 3,
     CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
SAME(blas::kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
