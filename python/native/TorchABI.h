//===- TorchABI.h - PyTorch's stable C interface, opened at run time ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These declarations stand in for torch/csrc/stable/c/shim.h, so that a wheel
// builds without PyTorch and serves each version from 2.11 on.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_PYTHON_NATIVE_TORCHABI_H
#define NORMDIALECT_PYTHON_NATIVE_TORCHABI_H

#include <cstddef>
#include <cstdint>

namespace normpy::torch {

/// The version of the interface that this code was written against.
constexpr uint64_t kVersion = uint64_t(2) << 56 | uint64_t(11) << 48;

/// A StableIValue: the bits of a handle, which whoever takes it must delete.
using Value = uint64_t;
using Kernel = void (*)(Value *stack, uint64_t arguments, uint64_t results);

/// X(member, symbol, parameters...). Each returns 0 if it succeeds.
// clang-format off
#define NORM_TORCH_FUNCTIONS(X)                                                \
  X(openLibrary, aoti_torch_library_init_impl, const char *, const char *,     \
    const char *, uint32_t, void **)                                           \
  X(implement, torch_library_impl, void *, const char *, Kernel, uint64_t)     \
  X(getText, torch_string_c_str, void *, const char **)                        \
  X(getLength, torch_string_length, void *, size_t *)                          \
  X(deleteString, torch_delete_string, void *)                                 \
  X(newList, torch_new_list_reserve_size, size_t, void **)                     \
  X(getListSize, torch_list_size, void *, size_t *)                            \
  X(getItem, torch_list_get_item, void *, size_t, Value *)                     \
  X(append, torch_list_push_back, void *, Value)                               \
  X(deleteList, torch_delete_list, void *)                                     \
  X(getRank, aoti_torch_get_dim, void *, int64_t *)                            \
  X(getSizes, aoti_torch_get_sizes, void *, int64_t **)                        \
  X(getStrides, aoti_torch_get_strides, void *, int64_t **)                    \
  X(getType, aoti_torch_get_dtype, void *, int32_t *)                          \
  X(getDeviceType, aoti_torch_get_device_type, void *, int32_t *)              \
  X(getDeviceIndex, aoti_torch_get_device_index, void *, int32_t *)            \
  X(getData, torch_get_const_data_ptr, void *, const void **)                  \
  X(newTensor, aoti_torch_empty_strided, int64_t, const int64_t *,             \
    const int64_t *, int32_t, int32_t, int32_t, void **)                       \
  X(newView, aoti_torch__reinterpret_tensor, void *, int64_t, const int64_t *, \
    const int64_t *, int64_t, void **)                                         \
  X(copy, aoti_torch_copy_, void *, void *, int32_t)                           \
  X(getNumThreads, torch_get_num_threads, uint32_t *)                          \
  X(deleteTensor, aoti_torch_delete_tensor_object, void *)

/// Those that only a build for CUDA has.
#define NORM_TORCH_CUDA_FUNCTIONS(X)                                           \
  X(getStream, aoti_torch_get_current_cuda_stream, int32_t, void **)           \
  X(newGuard, aoti_torch_create_cuda_guard, int32_t, void **)                  \
  X(deleteGuard, aoti_torch_delete_cuda_guard, void *)
// clang-format on

struct Interface {
#define NORM_DECLARE(member, symbol, ...) int32_t (*member)(__VA_ARGS__);
  NORM_TORCH_FUNCTIONS(NORM_DECLARE)
  NORM_TORCH_CUDA_FUNCTIONS(NORM_DECLARE)
#undef NORM_DECLARE
  /// The codes of two device types, and of each NormType up to NORM_F8E5M2.
  int32_t cpu, cuda, types[11];
};

} // namespace normpy::torch

#endif // NORMDIALECT_PYTHON_NATIVE_TORCHABI_H
