//===- Call.cpp - Calls a compiled function on host tensors ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Call.h"
#include "Reference/Reference.h"
#include "Runtime/CodeABI.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Any run of this byte is a NaN, in every float type.
constexpr uint8_t kPoison = 0xFF;

/// Enough for a whole warp's 16-byte accesses, twice over.
constexpr size_t kGuardBytes = 4 * Target::kAlignment;

constexpr size_t kWorkspaceAlignment = 16;

/// Bounds the size of a timed graph when the tensors are small.
constexpr size_t kMaxTimedCalls = 256;

static const NormComm kSingleRank = NORM_COMM_INIT;

static NumberType getType(const NormValue &value) {
  switch (value.type) {
  case NORM_F16:
    return kF16;
  case NORM_BF16:
    return kBF16;
  case NORM_F32:
    return kF32;
  case NORM_F64:
    return kF64;
  case NORM_F8E4M3FN:
    return kE4M3;
  case NORM_F8E5M2:
    return kE5M2;
  case NORM_F8E8M0FNU:
    return kE8M0;
  case NORM_I1:
    return {NumberType::Integer, 1};
  default:
    return {NumberType::Integer, 8U * value.element_bytes};
  }
}

/// Returns the bytes from the first element of a tensor to the end of its last.
static size_t getSpan(const NormValue &value, ArrayRef<int64_t> shape) {
  uint64_t elements = getNumElements(shape);
  if (value.strides && elements > 0) {
    elements = 1;
    for (auto [axis, extent] : llvm::enumerate(shape))
      elements = llvm::SaturatingMultiplyAdd<uint64_t>(
          extent - 1, value.strides[axis], elements);
  }
  // Half the range fails to allocate as surely, and leaves room for guards.
  return std::min<uint64_t>(
      llvm::SaturatingMultiply<uint64_t>(elements, value.element_bytes),
      INT64_MAX);
}

/// Lays `tensor` out with the strides of `value`, and poisons the gaps.
static Expected<std::vector<char>> scatter(const NormValue &value,
                                           const HostTensor &tensor) {
  if (!value.strides)
    return tensor.getBytes().vec();
  ArrayRef<int64_t> shape = tensor.getShape();
  size_t size = value.element_bytes;
  std::vector<char> bytes(getSpan(value, shape), static_cast<char>(kPoison));
  std::vector<bool> taken(bytes.size() / size);
  for (int64_t index = 0, end = tensor.size(); index < end; ++index) {
    int64_t offset = 0, rest = index;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      offset += rest % shape[axis] * value.strides[axis];
    ArrayRef<char> element = tensor.getBytes().slice(index * size, size);
    if (taken[offset] && ArrayRef(bytes).slice(offset * size, size) != element)
      return createStringError(Twine("the strides of argument '") + value.name +
                               "' put different elements at one address");
    taken[offset] = true;
    llvm::copy(element, &bytes[offset * size]);
  }
  return bytes;
}

Error Call::allocate(Buffer &buffer, size_t alignment) {
  size_t before = options.guarded ? kGuardBytes + alignment : 0;
  size_t total = before + buffer.bytes + (options.guarded ? kGuardBytes : 0);
  if (Error error = target->allocate(total).moveInto(buffer.memory))
    return error;
  buffer.data = static_cast<char *>(buffer.memory.get()) + before;
  return options.guarded ? target->fill(buffer.memory.get(), kPoison, total)
                         : Error::success();
}

Error Call::addArgument(const NormValue &value, const Shape &shape) {
  Buffer &buffer = buffers.emplace_back();
  buffer.name = "argument '" + std::string(value.name) + "'";
  if (value.kind == NORM_COMM) {
    const NormComm *comm = options.comm ? options.comm : &kSingleRank;
    buffer.data = reinterpret_cast<char *>(const_cast<NormComm *>(comm));
    extents.push_back(comm->num_ranks);
    return Error::success();
  }
  buffer.shape = shape;
  buffer.bytes = getSpan(value, shape);
  return value.kind == NORM_SCALAR ? Error::success()
                                   : allocate(buffer, value.alignment);
}

Error Call::addResults() {
  Shape allExtents(function->num_result_axes);
  if (Error error =
          toError(function->result_shapes(extents.data(), allExtents.data())))
    return error;
  ArrayRef<int64_t> rest = allExtents;
  ArrayRef arguments(function->arguments, function->num_arguments);
  for (int32_t index = 0; index < function->num_results; ++index) {
    const NormValue &value = function->results[index];
    Buffer &buffer = buffers.emplace_back();
    buffer.name = "result " + std::to_string(index);
    buffer.shape = Shape(rest.take_front(value.rank));
    buffer.bytes = getSpan(value, buffer.shape);
    rest = rest.drop_front(value.rank);
    for (auto [argument, source] : llvm::zip(arguments, buffers))
      if (options.inPlace && argument.inplace == index &&
          source.bytes == buffer.bytes)
        buffer.data = source.data;
    if (!buffer.data)
      if (Error error = allocate(buffer, value.alignment))
        return error;
  }
  return Error::success();
}

Error Call::addWorkspace() {
  Buffer &buffer = buffers.emplace_back();
  buffer.name = "the workspace";
  NormCall call = NORM_CALL_INIT;
  if (Error error = toError(
          function->workspace_bytes(&call, extents.data(), &buffer.bytes)))
    return error;
  return allocate(buffer, kWorkspaceAlignment);
}

Expected<Call> Call::create(Target &target, const NormFunction &function,
                            ArrayRef<Shape> shapes, CallOptions options) {
  Call call(target, function, options);
  for (auto [value, shape] : llvm::zip_equal(
           ArrayRef(function.arguments, function.num_arguments), shapes)) {
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (value.shape[axis] == NORM_DYNAMIC)
        call.extents.push_back(extent);
    if (Error error = call.addArgument(value, shape))
      return error;
  }
  if (Error error = call.addResults())
    return error;
  if (Error error = call.addWorkspace())
    return error;
  return call;
}

Expected<Call> Call::create(Target &target, const NormFunction &function,
                            ArrayRef<HostTensor> arguments,
                            CallOptions options) {
  SmallVector<Shape> shapes;
  for (const HostTensor &argument : arguments)
    shapes.emplace_back(argument.getShape());
  Expected<Call> call = create(target, function, shapes, options);
  for (size_t index = 0; call && index < arguments.size(); ++index)
    if (Error error = call->setArgument(index, arguments[index]))
      return error;
  return call;
}

Error Call::setArgument(size_t index, const HostTensor &tensor) {
  const NormValue &value = function->arguments[index];
  if (value.kind == NORM_COMM)
    return Error::success();
  Buffer &buffer = buffers[index];
  if (Error error = scatter(value, tensor).moveInto(buffer.contents))
    return error;
  if (value.kind == NORM_SCALAR) {
    buffer.data = buffer.contents.data();
    return Error::success();
  }
  Error error = target->upload(buffer.data, buffer.contents);
  if (!options.guarded || (options.inPlace && value.inplace >= 0))
    buffer.contents = std::vector<char>();
  return error;
}

Error Call::setFunction(const NormFunction &other) {
  function = &other;
  size_t bytes = 0;
  NormCall call = NORM_CALL_INIT;
  if (Error error =
          toError(other.workspace_bytes(&call, extents.data(), &bytes)))
    return error;
  if (bytes <= buffers.back().bytes)
    return Error::success();
  Buffer larger;
  larger.name = buffers.back().name;
  larger.bytes = bytes;
  if (Error error = allocate(larger, kWorkspaceAlignment))
    return error;
  buffers.back() = std::move(larger);
  return Error::success();
}

Error Call::enqueue() {
  NormCall call = NORM_CALL_INIT;
  call.stream = target->getStream();
  call.workspace = buffers.back().data;
  call.workspace_bytes = buffers.back().bytes;
  SmallVector<void *> values;
  for (const Buffer &buffer : ArrayRef(buffers).drop_back())
    values.push_back(buffer.data);
  return toError(function->invoke(&call, values.data(), extents.data()));
}

Error Call::checkBuffer(const Buffer &buffer) const {
  auto expect = [&](const char *address, ArrayRef<char> expected,
                    StringRef where) -> Error {
    std::vector<char> actual(expected.size());
    if (Error error = target->download(actual, address))
      return error;
    if (expected == ArrayRef(actual))
      return Error::success();
    return createStringError("the call wrote " + where + " " + buffer.name);
  };
  std::vector<char> guard(kGuardBytes, static_cast<char>(kPoison));
  if (Error error = expect(buffer.data - kGuardBytes, guard, "before"))
    return error;
  if (Error error = expect(buffer.data + buffer.bytes, guard, "past"))
    return error;
  return expect(buffer.data, buffer.contents, "to");
}

Error Call::finish() {
  if (Error error = target->synchronize())
    return error;
  if (Error error = toError(norm_check(target->getStream())))
    return error;
  if (Error error =
          toError(options.comm ? norm_comm_check(options.comm) : NORM_SUCCESS))
    return error;
  for (const Buffer &buffer : buffers)
    if (options.guarded && buffer.memory)
      if (Error error = checkBuffer(buffer))
        return error;
  return Error::success();
}

Expected<SmallVector<HostTensor>> Call::getResults() const {
  SmallVector<HostTensor> results;
  for (int32_t index = 0; index < function->num_results; ++index) {
    const Buffer &buffer = buffers[function->num_arguments + index];
    results.emplace_back(getType(function->results[index]), buffer.shape);
    if (Error error = target->download(results.back().getBytes(), buffer.data))
      return error;
  }
  return results;
}

Expected<SmallVector<HostTensor>> Call::run() {
  // Steps before a failed one may still be using the buffers.
  Error enqueued = enqueue();
  if (Error error = llvm::joinErrors(std::move(enqueued), finish()))
    return error;
  return getResults();
}

size_t Call::getBytes() const {
  size_t bytes = 0;
  for (const Buffer &buffer : ArrayRef(buffers).drop_back())
    bytes += buffer.bytes;
  return bytes;
}

Expected<SmallVector<HostTensor>> norm::run(Target &target,
                                            const NormFunction &function,
                                            ArrayRef<HostTensor> arguments,
                                            CallOptions options) {
  Expected<Call> call = Call::create(target, function, arguments, options);
  if (!call)
    return call.takeError();
  return call->run();
}

bool norm::checkResults(ArrayRef<HostTensor> results,
                        ArrayRef<reference::Array> expected, raw_ostream &os) {
  bool passed = true;
  for (auto [index, result, array] : llvm::enumerate(results, expected)) {
    os << "result " << index << " (" << formatShape(result.getShape()) << " "
       << result.getType().str() << "): ";
    if (result.getShape() == array.getShape()) {
      reference::Comparison comparison = reference::compare(result, array);
      comparison.print(os);
      passed &= comparison.passed();
    } else {
      os << "FAILED, expected shape " << formatShape(array.getShape());
      passed = false;
    }
    os << "\n";
  }
  return passed;
}

Expected<std::vector<Call>>
norm::createColdCalls(Target &target, const NormFunction &function,
                      ArrayRef<HostTensor> arguments) {
  std::vector<Call> calls;
  do {
    Expected<Call> call = Call::create(target, function, arguments, {});
    if (!call)
      return call.takeError();
    calls.push_back(std::move(*call));
  } while (calls.size() < kMaxTimedCalls &&
           calls.size() * calls.front().getBytes() < target.getColdBytes());
  return calls;
}

/// Runs `calls`, and skips each step (a kernel, a matmul or a copy) that `keep`
/// declines. So a graph that keeps one step times it alone.
static Error filterSteps(function_ref<bool(StringRef)> keep,
                         function_ref<Error()> calls) {
  normrt::Interceptor interceptor = {
      [](void *self, const char *name, NormStatus (*enqueue)(void *),
         void *step) {
        return (*static_cast<decltype(keep) *>(self))(name) ? enqueue(step)
                                                            : NORM_SUCCESS;
      },
      &keep};
  const normrt::Interceptor *previous = normrt::setInterceptor(&interceptor);
  Error error = calls();
  normrt::setInterceptor(previous);
  return error;
}

Expected<SmallVector<Timing>>
norm::benchmark(Target &target, MutableArrayRef<Call> calls, bool eachStep) {
  // One plain call loads the code, and lists the steps.
  SmallVector<Timing> timings = {{"call", 0}};
  auto list = [&](StringRef name) {
    if (eachStep)
      timings.push_back({name.str(), 0});
    return true;
  };
  if (Error error = filterSteps(list, [&] { return calls.front().enqueue(); }))
    return error;

  for (size_t chosen = 0; chosen < timings.size(); ++chosen) {
    Expected<double> total = target.time([&]() -> Error {
      for (Call &call : calls) {
        size_t step = 0;
        auto keep = [&](StringRef) { return chosen == 0 || ++step == chosen; };
        if (Error error = filterSteps(keep, [&] { return call.enqueue(); }))
          return error;
      }
      return Error::success();
    });
    if (!total)
      return total.takeError();
    timings[chosen].microseconds = *total / static_cast<double>(calls.size());
  }
  return timings;
}
