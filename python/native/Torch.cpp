//===- Torch.cpp - The kernel of the operator norm::call ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `norm::call(str program, Tensor[] arguments) -> Tensor[]` runs a compiled
// function. This is C++ because a kernel in Python costs more than the launch.
// Python is entered once per program, to compile it and say how its tensors
// become the function's arguments: see norm_dialect/torch/_call.py. Inductor's
// code goes around the operator: see _launch.py there.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "NormDialect/Comm.h"
#include "TorchABI.h"

#include <dlfcn.h>
#include <map>
#include <mutex>
#include <optional>

namespace nb = nanobind;
using namespace normpy;
using Integers = std::vector<int64_t>;

/// A program starts with this many characters of a hash of the rest.
constexpr size_t kDigestLength = 32;

static torch::Interface api;

static void require(int32_t error, const char *action) {
  if (error != 0)
    throw std::runtime_error(std::string("norm::call cannot ") + action);
}

namespace {
using Handle = std::unique_ptr<void, int32_t (*)(void *)>;
/// The type and the index.
using Device = std::pair<int32_t, int32_t>;

struct Tensor {
  explicit Tensor(void *owned) : handle(owned, api.deleteTensor) {
    require(api.getRank(owned, &rank) | api.getSizes(owned, &sizes) |
                api.getStrides(owned, &strides) | api.getType(owned, &type) |
                api.getDeviceType(owned, &device.first) |
                api.getDeviceIndex(owned, &device.second) |
                api.getData(owned, &data),
            "read a tensor that has no dense storage");
  }

  Handle handle;
  int64_t rank, *sizes, *strides;
  int32_t type;
  Device device;
  const void *data;
};

/// How a tensor becomes an argument.
struct Argument {
  int64_t rank;
  /// For each axis of the argument, those of the tensor, outermost first.
  std::vector<Integers> axes;
};

/// How a result becomes a tensor.
struct Result {
  /// Each is a tensor and one of its axes, or -1 and a constant.
  std::vector<std::pair<int64_t, int64_t>> sizes;
  /// The axes as they lie in memory, outermost first.
  Integers order;
};

/// A group of ranks whose collective is a Python function.
struct Communicator {
  Communicator(int32_t rank, int32_t numRanks, bool onGPU,
               nb::object allGather);

  NormComm table = NORM_COMM_INIT;
  nb::object allGather;
  std::string error;
};

struct Plan {
  Function function;
  bool onGPU;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  /// The last argument, if the function has one more than there are tensors.
  std::unique_ptr<Communicator> communicator;
  /// The `NormCall::flags`.
  uint64_t flags = 0;
};

/// The Python side. It is never destroyed, as the interpreter may go first.
struct Registry {
  /// Takes a program and returns its Plan.
  nb::object prepare;
  std::mutex mutex;
  std::map<std::string, const Plan *, std::less<>> plans;
};
} // namespace

static Registry *registry = nullptr;

Communicator::Communicator(int32_t rank, int32_t numRanks, bool onGPU,
                           nb::object allGather)
    : allGather(std::move(allGather)) {
  table.rank = rank;
  table.num_ranks = numRanks;
  table.memory = onGPU ? NORM_DEVICE_MEMORY : NORM_HOST_MEMORY;
  table.context = this;
  // The stream is PyTorch's current one, which its collectives follow anyway.
  table.all_gather = [](void *context, const void *send, void *receive,
                        size_t bytes, void *stream) {
    auto *self = static_cast<Communicator *>(context);
    nb::gil_scoped_acquire locked;
    try {
      self->allGather(reinterpret_cast<uintptr_t>(send),
                      reinterpret_cast<uintptr_t>(receive), bytes);
      return NORM_SUCCESS;
    } catch (const nb::python_error &error) {
      self->error = nb::str(error.value()).c_str();
      return NORM_COMM_ERROR;
    }
  };
  table.last_error = [](void *context) {
    return static_cast<Communicator *>(context)->error.c_str();
  };
}

static const Plan &getPlan(std::string_view program) {
  std::string_view digest = program.substr(0, kDigestLength);
  {
    std::lock_guard lock(registry->mutex);
    if (auto found = registry->plans.find(digest);
        found != registry->plans.end())
      return *found->second;
  }
  nb::gil_scoped_acquire locked;
  try {
    // A CUDA graph may launch the kernels at any later time, so they stay.
    const auto *plan = nb::cast<Plan *>(registry->prepare(program).release());
    std::lock_guard lock(registry->mutex);
    registry->plans.emplace(digest, plan);
    return *plan;
  } catch (const nb::python_error &error) {
    throw std::runtime_error(error.what());
  }
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

[[noreturn]] static void refuse(size_t index, const char *problem) {
  throw std::invalid_argument("norm::call: tensor " + std::to_string(index) +
                              " " + problem);
}

static int64_t getExtent(const Tensor &tensor, const Integers &axes) {
  int64_t extent = 1;
  for (int64_t axis : axes)
    extent *= tensor.sizes[axis];
  return extent;
}

/// Checks all but the layout, and appends the dynamic extents.
static void checkArgument(size_t index, const Tensor &tensor,
                          const Argument &argument, const NormValue &value,
                          Integers &extents) {
  if (tensor.rank != argument.rank || tensor.type != api.types[value.type])
    refuse(index, "has another rank or type than the program");
  for (int axis = 0; axis < value.rank; ++axis) {
    int64_t extent = getExtent(tensor, argument.axes[axis]);
    if (value.shape[axis] == NORM_DYNAMIC)
      extents.push_back(extent);
    else if (value.shape[axis] != extent)
      refuse(index, "has another shape than the program");
  }
}

/// Calls `use` with each axis of `tensor` that the function reads, and the
/// stride that it reads that axis with.
template <typename Use>
static void forEachStride(const Tensor &tensor, const Argument &argument,
                          const NormValue &value, Use use) {
  int64_t stride = 1;
  for (int axis = value.rank - 1; axis >= 0; --axis) {
    if (value.strides)
      stride = value.strides[axis];
    const Integers &parts = argument.axes[axis];
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      use(*part, stride);
      stride *= std::max<int64_t>(tensor.sizes[*part], 1);
    }
  }
}

static Tensor allocate(int64_t rank, const int64_t *sizes,
                       const int64_t *strides, int32_t type, Device device) {
  void *tensor = nullptr;
  require(api.newTensor(rank, sizes, strides, type, device.first, device.second,
                        &tensor),
          "allocate a tensor: the device may be out of memory");
  return Tensor(tensor);
}

/// Replaces `tensor` by a copy, if it does not lie where the function reads.
static void conform(Tensor &tensor, const Argument &argument,
                    const NormValue &value) {
  bool fits = reinterpret_cast<uintptr_t>(tensor.data) % value.alignment == 0;
  forEachStride(tensor, argument, value, [&](int64_t axis, int64_t stride) {
    fits &= tensor.sizes[axis] <= 1 || tensor.strides[axis] == stride;
  });
  if (fits)
    return;

  // Along the other axes the tensor repeats itself, so one element is enough.
  Integers sizes(tensor.rank, 1), strides(tensor.rank, 0);
  forEachStride(tensor, argument, value, [&](int64_t axis, int64_t stride) {
    sizes[axis] = tensor.sizes[axis];
    strides[axis] = stride;
  });
  void *view = nullptr;
  require(api.newView(tensor.handle.get(), tensor.rank, sizes.data(),
                      tensor.strides, /*offset=*/0, &view),
          "view a tensor");
  Tensor source(view);
  tensor = allocate(source.rank, sizes.data(), strides.data(), source.type,
                    source.device);
  require(api.copy(tensor.handle.get(), view, /*nonBlocking=*/0),
          "copy a tensor");
}

static std::vector<Tensor> takeTensors(void *list) {
  size_t count = 0;
  require(api.getListSize(list, &count), "read its arguments");
  std::vector<Tensor> tensors;
  tensors.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    torch::Value item = 0;
    require(api.getItem(list, index, &item), "read its arguments");
    tensors.emplace_back(reinterpret_cast<void *>(item));
  }
  return tensors;
}

//===----------------------------------------------------------------------===//
// The call
//===----------------------------------------------------------------------===//

/// Returns the extents of the call.
static Integers checkArguments(const Plan &plan,
                               const std::vector<Tensor> &tensors) {
  if (tensors.size() != plan.arguments.size())
    throw std::invalid_argument("norm::call: the program takes " +
                                std::to_string(plan.arguments.size()) +
                                " tensors");
  Integers extents;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Tensor &tensor = tensors[index];
    if (tensor.device != tensors.front().device ||
        tensor.device.first != (plan.onGPU ? api.cuda : api.cpu))
      refuse(index, "is on another device than the program or tensor 0");
    checkArgument(index, tensor, plan.arguments[index],
                  plan.function.table->arguments[index], extents);
  }
  return extents;
}

static std::vector<Tensor> allocateResults(const Plan &plan,
                                           const std::vector<Tensor> &tensors) {
  std::vector<Tensor> results;
  results.reserve(plan.results.size());
  Integers sizes, strides;
  for (const Result &result : plan.results) {
    sizes.clear();
    for (auto [tensor, axis] : result.sizes)
      sizes.push_back(tensor < 0 ? axis : tensors[tensor].sizes[axis]);
    strides.resize(sizes.size());
    int64_t stride = 1;
    for (auto axis = result.order.rbegin(); axis != result.order.rend();
         ++axis) {
      strides[*axis] = stride;
      stride *= std::max<int64_t>(sizes[*axis], 1);
    }
    int32_t type = api.types[plan.function.table->results[results.size()].type];
    results.push_back(allocate(sizes.size(), sizes.data(), strides.data(), type,
                               tensors.front().device));
  }
  return results;
}

/// Enqueues the function on the current stream of `device`, which is selected.
/// `values` and `extents` are those of the tensors alone.
static void invoke(const Plan &plan, Device device, std::vector<void *> values,
                   Integers extents) {
  const NormFunction &function = *plan.function.table;
  if (plan.communicator) {
    NormComm &table = plan.communicator->table;
    values.insert(values.begin() + plan.arguments.size(), &table);
    extents.push_back(table.num_ranks);
  }
  if (int(values.size()) != function.num_arguments + function.num_results ||
      int(extents.size()) != function.num_extents)
    throw std::invalid_argument("norm::call: the program takes other values");
  NormCall call = NORM_CALL_INIT;
  call.flags = plan.flags;
  check(function.workspace_bytes(&call, extents.data(), &call.workspace_bytes));
  if (plan.onGPU)
    require(api.getStream(device.second, &call.stream),
            "find the current stream");

  // PyTorch's allocator follows the stream, so this may be freed at once.
  std::optional<Tensor> workspace;
  if (int64_t bytes = call.workspace_bytes, stride = 1; bytes != 0) {
    workspace = allocate(1, &bytes, &stride, api.types[NORM_I8], device);
    call.workspace = const_cast<void *>(workspace->data);
  }
  if (plan.onGPU)
    return check(function.invoke(&call, values.data(), extents.data()));

  uint32_t threads = 0;
  require(api.getNumThreads(&threads), "find the number of threads");
  int previous = setNumThreads(threads);
  NormStatus status = function.invoke(&call, values.data(), extents.data());
  setNumThreads(previous);
  check(status);
}

static std::vector<Tensor> run(const Plan &plan, std::vector<Tensor> tensors) {
  const NormFunction &function = *plan.function.table;
  Integers extents = checkArguments(plan, tensors);
  Device device = tensors.front().device;
  void *guard = nullptr;
  if (plan.onGPU)
    require(api.newGuard(device.second, &guard), "select the GPU");
  Handle selected(guard, api.deleteGuard);

  // A copy may have fewer elements, so the results take their sizes first.
  std::vector<Tensor> results = allocateResults(plan, tensors);
  std::vector<void *> values;
  values.reserve(function.num_arguments + function.num_results);
  for (size_t index = 0; index < tensors.size(); ++index) {
    conform(tensors[index], plan.arguments[index], function.arguments[index]);
    values.push_back(const_cast<void *>(tensors[index].data));
  }
  for (const Tensor &result : results)
    values.push_back(const_cast<void *>(result.data));
  invoke(plan, device, std::move(values), std::move(extents));
  return results;
}

/// The entry for Inductor's code, which has selected the device, allocated the
/// results and laid out the arguments. Returns false if one is not aligned.
static bool launch(const Plan &plan, int32_t ordinal, Integers extents,
                   const std::vector<uintptr_t> &addresses) {
  std::vector<void *> values;
  values.reserve(addresses.size() + 1);
  for (uintptr_t address : addresses) {
    size_t index = values.size();
    if (index < plan.arguments.size() &&
        address % plan.function.table->arguments[index].alignment != 0)
      return false;
    values.push_back(reinterpret_cast<void *>(address));
  }
  Unlocked unlocked;
  invoke(plan, {plan.onGPU ? api.cuda : api.cpu, ordinal}, std::move(values),
         std::move(extents));
  return true;
}

static void callKernel(torch::Value *stack, uint64_t, uint64_t) {
  Handle program(reinterpret_cast<void *>(stack[0]), api.deleteString);
  Handle arguments(reinterpret_cast<void *>(stack[1]), api.deleteList);
  std::vector<Tensor> tensors = takeTensors(arguments.get());
  const char *text = nullptr;
  size_t length = 0;
  require(api.getText(program.get(), &text) |
              api.getLength(program.get(), &length),
          "read its program");
  std::vector<Tensor> results =
      run(getPlan({text, length}), std::move(tensors));

  void *list = nullptr;
  require(api.newList(results.size(), &list), "return its results");
  for (Tensor &result : results)
    api.append(list, reinterpret_cast<torch::Value>(result.handle.release()));
  stack[0] = reinterpret_cast<torch::Value>(list);
}

//===----------------------------------------------------------------------===//
// Registration
//===----------------------------------------------------------------------===//

/// `path` is a loaded library that depends on all of PyTorch's.
static void openInterface(const std::string &path, bool hasCUDA) {
  void *library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!library)
    throw std::runtime_error(path + " is not loaded");
  auto find = [&](const std::string &symbol) {
    if (void *address = dlsym(library, symbol.c_str()))
      return address;
    throw std::runtime_error("this PyTorch has no " + symbol);
  };
#define NORM_FIND(member, symbol, ...)                                         \
  api.member = reinterpret_cast<decltype(api.member)>(find(#symbol));
  NORM_TORCH_FUNCTIONS(NORM_FIND)
  if (hasCUDA) {
    NORM_TORCH_CUDA_FUNCTIONS(NORM_FIND)
  }
#undef NORM_FIND

  auto getCode = [&](const std::string &name) {
    return reinterpret_cast<int32_t (*)()>(find("aoti_torch_" + name))();
  };
  api.cpu = getCode("device_type_cpu");
  api.cuda = getCode("device_type_cuda");
  int32_t *type = api.types;
  for (std::string name :
       {"float16", "bfloat16", "float32", "float64", "bool", "int8", "int16",
        "int32", "int64", "float8_e4m3fn", "float8_e5m2"})
    *type++ = getCode("dtype_" + name);
}

static void registerKernel(const std::string &path, bool hasCUDA,
                           nb::object prepare) {
  openInterface(path, hasCUDA);
  registry = new Registry{std::move(prepare), {}, {}};
  auto implement = [](const char *key) {
    void *library = nullptr;
    require(api.openLibrary("norm", key, __FILE__, __LINE__, &library) ||
                api.implement(library, "call", callKernel, torch::kVersion),
            "be registered");
  };
  implement("CPU");
  if (hasCUDA)
    implement("CUDA");
}

void normpy::bindTorch(nb::module_ &module) {
  module.def("register_torch_kernel", &registerKernel);
  nb::class_<Plan>(module, "Plan")
      .def("__init__",
           [](Plan *self, const Function &function, bool onGPU) {
             new (self) Plan{function, onGPU, {}, {}, nullptr};
           })
      .def("add_argument",
           [](Plan &self, int64_t rank, std::vector<Integers> axes) {
             self.arguments.push_back({rank, std::move(axes)});
           })
      .def("add_result",
           [](Plan &self, decltype(Result::sizes) sizes, Integers order) {
             self.results.push_back({std::move(sizes), std::move(order)});
           })
      .def("share_gpu", [](Plan &self) { self.flags |= NORM_SHARED_GPU; })
      .def("launch", &launch)
      .def("set_communicator", [](Plan &self, int32_t rank, int32_t numRanks,
                                  nb::object allGather) {
        self.communicator = std::make_unique<Communicator>(
            rank, numRanks, self.onGPU, std::move(allGather));
      });
}
