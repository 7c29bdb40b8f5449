//===- Arrays.cpp - The extension module: DLPack arrays and GPU memory ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"

#include <nanobind/ndarray.h>

namespace nb = nanobind;
using namespace normpy;

namespace {
/// Makes a GPU current while it lives.
struct Entered {
  explicit Entered(int ordinal) { check(cuda::enter(ordinal)); }
  Entered(const Entered &) = delete;
  ~Entered() { cuda::leave(); }
};

struct DeviceMemory {
  DeviceMemory(int ordinal, size_t bytes) : ordinal(ordinal), bytes(bytes) {
    Entered entered(ordinal);
    if (bytes != 0)
      check(cuda::allocate(bytes, data));
  }
  DeviceMemory(const DeviceMemory &) = delete;
  ~DeviceMemory() {
    if (!data || cuda::enter(ordinal) != NORM_SUCCESS)
      return;
    cuda::release(data);
    cuda::leave();
  }

  void upload(uintptr_t host) {
    Entered entered(ordinal);
    if (bytes != 0)
      check(cuda::upload(data, reinterpret_cast<void *>(host), bytes));
  }
  void download(uintptr_t host) const {
    Entered entered(ordinal);
    if (bytes != 0)
      check(cuda::download(reinterpret_cast<void *>(host), data, bytes));
  }

  int ordinal;
  size_t bytes;
  void *data = nullptr;
};

/// Keeps another library's array alive.
struct Imported {
  nb::ndarray<nb::ro> array;
};
} // namespace

static nb::tuple importArray(nb::ndarray<nb::ro> array) {
  std::vector<int64_t> shape, strides;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.push_back(array.shape(axis));
    strides.push_back(array.stride(axis));
  }
  return nb::make_tuple(
      reinterpret_cast<uintptr_t>(array.data()), shape, strides,
      nb::make_tuple(array.dtype().code, array.dtype().bits), Imported{array});
}

static nb::ndarray<nb::array_api>
exportArray(uintptr_t address, const std::vector<size_t> &shape, uint8_t code,
            uint8_t bits, int deviceType, int ordinal, nb::handle owner) {
  return {reinterpret_cast<void *>(address),
          shape.size(),
          shape.data(),
          owner,
          /*strides=*/nullptr,
          nb::dlpack::dtype{code, bits, /*lanes=*/1},
          deviceType,
          ordinal};
}

void normpy::bindArrays(nb::module_ &module) {
  nb::class_<Imported>(module, "Imported"); // NOLINT(bugprone-unused-raii)
  module.def("import_array", &importArray);
  module.def("export_array", &exportArray);

  module.def("describe_gpu", [](int ordinal) {
    std::string error, target = describeGPU(ordinal, error);
    if (!error.empty())
      throw std::runtime_error(error);
    return target;
  });
  module.def("run_on_device", [](int ordinal, const nb::callable &enqueue) {
    Entered entered(ordinal);
    enqueue();
    Unlocked unlocked;
    check(cuda::synchronize());
  });
  nb::class_<DeviceMemory>(module, "DeviceMemory")
      .def(nb::init<int, size_t>())
      .def_prop_ro("address",
                   [](const DeviceMemory &self) {
                     return reinterpret_cast<uintptr_t>(self.data);
                   })
      .def("upload", &DeviceMemory::upload)
      .def("download", &DeviceMemory::download);
}
