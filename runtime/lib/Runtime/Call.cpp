//===- Call.cpp - The checks of a call, and the entries of a function -----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Collectives.h"
#include "Runtime/Driver.h"
#include "Runtime/Faults.h"
#include "Runtime/Support.h"

#include <algorithm>
#include <alloca.h>
#include <cinttypes>
#include <cstdio>
#include <cstring>

using namespace normrt;

/// An array on the stack of the calling function, since a call never allocates.
#define NORM_STACK_ARRAY(Type, count)                                          \
  static_cast<Type *>(alloca(((count) + 1) * sizeof(Type)))

/// What the caller's workspace must have. Slots are aligned within it.
constexpr int64_t kWorkspaceAlignment = 16;

/// A NormCall of this size ends where the first version's did.
constexpr size_t kLeastCallBytes = offsetof(NormCall, flags);

namespace {
/// How a message refers to an argument or a result.
struct Name {
  Name(const NormFunction &function, int index) {
    if (index < function.num_arguments)
      snprintf(text, sizeof(text), "argument %d (%.100s)", index,
               function.arguments[index].name);
    else
      snprintf(text, sizeof(text), "result %d", index - function.num_arguments);
  }

  char text[128];
};

/// The sizes that one call's extents imply.
struct Layout {
  /// What the code's `plan` wrote.
  int64_t *planned;
  /// The bytes of each argument, result and slot.
  int64_t *bytes;
  int64_t workspaceBytes = 0;
};
} // namespace

static int countValues(const NormFunction &function) {
  return function.num_arguments + function.num_results;
}

static const NormValue &getValue(const NormFunction &function, int index) {
  return index < function.num_arguments
             ? function.arguments[index]
             : function.results[index - function.num_arguments];
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

static int64_t saturatingMul(int64_t lhs, int64_t rhs) {
  int64_t product;
  bool overflow = __builtin_mul_overflow(lhs, rhs, &product);
  return overflow || product > kMaxBytes ? kMaxBytes : product;
}

static int64_t saturatingAdd(int64_t lhs, int64_t rhs) {
  return lhs + rhs > kMaxBytes ? kMaxBytes : lhs + rhs;
}

static int64_t alignToSlot(int64_t bytes) {
  return (bytes + kSlotAlignment - 1) / kSlotAlignment * kSlotAlignment;
}

/// Finds the bytes from a tensor's first element to the end of its last.
/// `nextExtent` maps each entry of its shape to the extent in this call.
template <typename NextExtent>
static NormStatus measure(const NormFunction &function, int index,
                          NextExtent nextExtent, int64_t &bytes) {
  const NormValue &value = getValue(function, index);
  if (value.kind == NORM_COMM) {
    bytes = 0;
    int64_t ranks = nextExtent(NORM_DYNAMIC);
    if (ranks < 1 || ranks > INT32_MAX)
      return fail(NORM_INVALID_ARGUMENT,
                  "%s must be an open communicator, but has %" PRId64 " ranks",
                  Name(function, index).text, ranks);
    return NORM_SUCCESS;
  }
  bool empty = value.kind != NORM_TENSOR;
  // Empty axes count as 1, so that no product of extents can overflow later.
  int64_t elements = 1, span = 1;
  for (int axis = 0; axis < value.rank; ++axis) {
    int64_t extent = nextExtent(value.shape[axis]);
    if (extent < 0)
      return fail(NORM_INVALID_SHAPE,
                  "axis %d of %s has the negative extent %" PRId64, axis,
                  Name(function, index).text, extent);
    if (extent == 0) {
      empty = true;
      continue;
    }
    elements = saturatingMul(elements, extent);
    span = value.strides
               ? saturatingAdd(span,
                               saturatingMul(extent - 1, value.strides[axis]))
               : elements;
    if (elements == kMaxBytes ||
        saturatingMul(span, value.element_bytes) == kMaxBytes)
      return fail(NORM_INVALID_SHAPE,
                  "the size of %s overflows at axis %d, of extent %" PRId64,
                  Name(function, index).text, axis, extent);
  }
  bytes = empty ? 0 : span * value.element_bytes;
  return NORM_SUCCESS;
}

/// Checks `extents` and fills in `layout`.
static NormStatus plan(const Code &code, const int64_t *extents,
                       Layout &layout) {
  const NormFunction &function = *code.signature;
  if (!extents && function.num_extents != 0)
    return fail(NORM_INVALID_ARGUMENT, "the array of extents is null");

  const int64_t *next = extents;
  auto given = [&](int64_t size) {
    return size == NORM_DYNAMIC ? *next++ : size;
  };
  int index = 0;
  for (; index < function.num_arguments; ++index)
    NORM_TRY(measure(function, index, given, layout.bytes[index]));

  Frame frame = {};
  frame.code = &code;
  void *output = layout.planned;
  NORM_TRY(code.plan(&frame, &output, extents));

  next = layout.planned;
  auto planned = [&](int64_t) { return *next++; };
  for (; index < countValues(function); ++index)
    NORM_TRY(measure(function, index, planned, layout.bytes[index]));

  int64_t total = 0;
  for (int64_t slot = 0; slot < code.numSlots; ++slot) {
    layout.bytes[index + slot] = next[slot];
    total = saturatingAdd(total, alignToSlot(next[slot]));
  }
  if (total == kMaxBytes)
    return fail(NORM_INVALID_SHAPE, "the size of the workspace overflows");
  layout.workspaceBytes =
      total == 0 ? 0 : total + kSlotAlignment - kWorkspaceAlignment;
  return NORM_SUCCESS;
}

/// Checks `extents`, and passes the layout that they imply to `use`.
template <typename Use>
static NormStatus withLayout(const Code &code, const int64_t *extents,
                             Use use) {
  const NormFunction &function = *code.signature;
  Layout layout;
  layout.planned =
      NORM_STACK_ARRAY(int64_t, function.num_result_axes + code.numSlots);
  layout.bytes =
      NORM_STACK_ARRAY(int64_t, countValues(function) + code.numSlots);
  NORM_TRY(plan(code, extents, layout));
  return use(layout);
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

static uintptr_t getAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

static bool overlap(const void *first, int64_t firstBytes, const void *second,
                    int64_t secondBytes) {
  if (firstBytes == 0 || secondBytes == 0)
    return false;
  uintptr_t a = getAddress(first), b = getAddress(second);
  return a <= b ? b - a < static_cast<uintptr_t>(firstBytes)
                : a - b < static_cast<uintptr_t>(secondBytes);
}

static NormStatus checkPointer(const NormFunction &function, int index,
                               const void *pointer, int64_t bytes) {
  const NormValue &value = getValue(function, index);
  if (!pointer && (bytes != 0 || value.kind == NORM_SCALAR))
    return fail(NORM_INVALID_ARGUMENT, "%s is null",
                Name(function, index).text);
  if (bytes != 0 && getAddress(pointer) % value.alignment != 0)
    return fail(NORM_INVALID_ARGUMENT,
                "%s must be %d-byte aligned, but is at %p",
                Name(function, index).text, value.alignment, pointer);
  return NORM_SUCCESS;
}

/// Checks the result at `index` against the values before it.
static NormStatus checkOverlaps(const NormFunction &function, int index,
                                void *const *values, const int64_t *bytes) {
  for (int other = 0; other < index; ++other) {
    if (!overlap(values[index], bytes[index], values[other], bytes[other]))
      continue;
    bool inplace =
        getValue(function, other).inplace == index - function.num_arguments;
    if (inplace && values[index] == values[other])
      continue;
    return fail(NORM_INVALID_ARGUMENT, "%s overlaps %s%s",
                Name(function, index).text, Name(function, other).text,
                inplace ? ", but to work in place it must start at the same "
                          "address"
                        : "");
  }
  return NORM_SUCCESS;
}

static NormStatus checkWorkspace(const NormFunction &function,
                                 const NormCall &call, void *const *values,
                                 const Layout &layout) {
  int64_t needed = layout.workspaceBytes;
  if (needed == 0)
    return NORM_SUCCESS;
  if (call.workspace_bytes < static_cast<size_t>(needed))
    return fail(NORM_WORKSPACE_TOO_SMALL,
                "the workspace has %zu bytes, but these extents need %" PRId64,
                call.workspace_bytes, needed);
  if (!call.workspace)
    return fail(NORM_INVALID_ARGUMENT, "the workspace is null");
  if (getAddress(call.workspace) % kWorkspaceAlignment != 0)
    return fail(NORM_INVALID_ARGUMENT,
                "the workspace must be %" PRId64 "-byte aligned, but is at %p",
                kWorkspaceAlignment, call.workspace);
  for (int index = 0; index < countValues(function); ++index)
    if (overlap(call.workspace, needed, values[index], layout.bytes[index]))
      return fail(NORM_INVALID_ARGUMENT, "the workspace overlaps %s",
                  Name(function, index).text);
  return NORM_SUCCESS;
}

static NormStatus checkCall(const NormFunction &function, const NormCall *call,
                            void *const *values, const Layout &layout) {
  if (!call)
    return fail(NORM_INVALID_ARGUMENT, "the NormCall is null");
  if (call->size < kLeastCallBytes)
    return fail(NORM_INVALID_ARGUMENT,
                "NormCall.size is %zu, but must be at least %zu; start from "
                "NORM_CALL_INIT",
                call->size, kLeastCallBytes);
  if (!values && countValues(function) != 0)
    return fail(NORM_INVALID_ARGUMENT, "the array of values is null");
  for (int index = 0; index < countValues(function); ++index)
    NORM_TRY(checkPointer(function, index, values[index], layout.bytes[index]));
  for (int index = function.num_arguments; index < countValues(function);
       ++index)
    NORM_TRY(checkOverlaps(function, index, values, layout.bytes));
  return checkWorkspace(function, *call, values, layout);
}

/// Checks that each communicator is sound, and has the ranks that `extents`
/// say.
static NormStatus checkComms(const Code &code, void *const *values,
                             const int64_t *extents) {
  const NormFunction &function = *code.signature;
  bool isOnDevice = code.module->device != nullptr;
  // The absence of either array is reported later.
  if (!values || !extents)
    return NORM_SUCCESS;
  for (int index = 0; index < function.num_arguments; ++index) {
    const NormValue &value = function.arguments[index];
    for (int axis = 0; axis < value.rank; ++axis)
      extents += value.shape[axis] == NORM_DYNAMIC;
    if (value.kind != NORM_COMM)
      continue;
    const auto *comm = static_cast<const NormComm *>(values[index]);
    if (const char *defect = findDefect(comm))
      return fail(NORM_INVALID_ARGUMENT, "%s %s", Name(function, index).text,
                  defect);
    if (comm->num_ranks != extents[-1])
      return fail(NORM_INVALID_ARGUMENT,
                  "%s has %d ranks, but its extent is %" PRId64,
                  Name(function, index).text, comm->num_ranks, extents[-1]);
    if (comm->all_gather && isOnDevice != (comm->memory == NORM_DEVICE_MEMORY))
      return fail(NORM_INVALID_ARGUMENT,
                  "%s works on %s memory, but this code is for %s",
                  Name(function, index).text, isOnDevice ? "host" : "device",
                  isOnDevice ? "a GPU" : "the CPU");
    if (isOnDevice)
      NORM_TRY(faults::report(*comm, /*clear=*/false));
  }
  return NORM_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Entries
//===----------------------------------------------------------------------===//

template <typename Work>
static NormStatus onDevice(Frame &frame, Work work) {
  const Device *device = frame.code->module->device;
  if (!device)
    return work();
  NORM_TRY(device->enter(frame));
  NormStatus status = work();
  device->leave(frame);
  return status;
}

static NormStatus run(const Code &code, const NormCall &call,
                      void *const *values, const int64_t *extents,
                      const Layout &layout) {
  int numValues = countValues(*code.signature);
  void **pointers = NORM_STACK_ARRAY(void *, numValues + code.numSlots);
  for (int index = 0; index < numValues; ++index)
    pointers[index] = values[index];
  uintptr_t offset = -getAddress(call.workspace) % kSlotAlignment;
  for (int64_t index = numValues; index < numValues + code.numSlots; ++index) {
    int64_t bytes = layout.bytes[index];
    pointers[index] =
        bytes == 0 ? nullptr : static_cast<char *>(call.workspace) + offset;
    offset += alignToSlot(bytes);
  }

  // Fields beyond the caller's `size` are 0.
  NormCall options = {};
  memcpy(&options, &call, std::min(call.size, sizeof(NormCall)));
  Frame frame = {};
  frame.code = &code;
  frame.stream = options.stream;
  frame.isShared = options.flags & NORM_SHARED_GPU;
  frame.timedCall = options.report_time ? &options : nullptr;
  frame.pointers = pointers;
  frame.bytes = layout.bytes;
  NormStatus status =
      onDevice(frame, [&] { return code.run(&frame, pointers, extents); });
  freeHeap(frame);
  return status;
}

/// Runs `body`, and names the function in the message if that fails.
template <typename Body>
static NormStatus enter(const Code &code, Body body) {
  if (code.version != kCodeVersion)
    return fail(NORM_VERSION_MISMATCH,
                "this code needs version %" PRId64 " of the runtime, but is "
                "linked with version %" PRId64 "; compile it again",
                code.version, kCodeVersion);
  return attribute(body(), code.signature->name);
}

template <typename Use>
static NormStatus enter(const Code &code, const int64_t *extents, Use use) {
  return enter(code, [&] { return withLayout(code, extents, use); });
}

NormStatus normrt::normrt_invoke(const Code *code, const NormCall *call,
                                 void *const *values, const int64_t *extents) {
  return enter(*code, [&] {
    NORM_TRY(checkComms(*code, values, extents));
    return withLayout(*code, extents, [&](const Layout &layout) {
      NORM_TRY(checkCall(*code->signature, call, values, layout));
      if (code->flags & Code::kRecordsFaults)
        NORM_TRY(faults::take(call->stream));
      return run(*code, *call, values, extents, layout);
    });
  });
}

NormStatus normrt::normrt_workspace_bytes(const Code *code, const NormCall *,
                                          const int64_t *extents,
                                          size_t *bytes) {
  return enter(*code, extents, [&](const Layout &layout) {
    if (!bytes)
      return fail(NORM_INVALID_ARGUMENT, "the pointer for the size is null");
    *bytes = layout.workspaceBytes;
    return NORM_SUCCESS;
  });
}

NormStatus normrt::normrt_result_shapes(const Code *code,
                                        const int64_t *extents,
                                        int64_t *shapes) {
  return enter(*code, extents, [&](const Layout &layout) {
    for (int axis = 0; axis < code->signature->num_result_axes; ++axis) {
      if (!shapes)
        return fail(NORM_INVALID_ARGUMENT, "the array for the shapes is null");
      shapes[axis] = layout.planned[axis];
    }
    return NORM_SUCCESS;
  });
}

NormStatus normrt::normrt_prepare(const Code *code) {
  return enter(*code, [&] {
    Frame frame = {};
    frame.code = code;
    return onDevice(frame, [&] {
      return code->flags & Code::kRecordsFaults ? faults::prepare(frame)
                                                : NORM_SUCCESS;
    });
  });
}

void normrt::normrt_run_stage(const Code *code, void *const *pointers) {
  NormStatus status = enter(*code, [&] {
    Frame frame = {};
    frame.code = code;
    return onDevice(frame, [&] {
      NORM_TRY(code->run(&frame, pointers, nullptr));
      return cuda::check(cuda::driver().synchronizeStream(frame.stream),
                         "finish the kernels");
    });
  });
  if (status == NORM_SUCCESS && faults::take(nullptr) == NORM_SUCCESS)
    return;
  fprintf(stderr, "NormDialect: %s\n", norm_last_error());
  abort();
}

void normrt::normrt_unload(Module *module) {
  if (!module->device)
    return;
  faults::release(*module);
  module->device->unload(*module);
}

NormStatus normrt::normrt_refuse(Frame *, const char *message, int64_t first,
                                 int64_t second) {
  char text[kMessageBytes];
  constexpr size_t kNumberBytes = sizeof("-9223372036854775808");
  size_t length = 0;
  while (*message && length + kNumberBytes < sizeof(text)) {
    bool isFirst = strncmp(message, "{0}", 3) == 0;
    if (isFirst || strncmp(message, "{1}", 3) == 0) {
      length += snprintf(text + length, kNumberBytes, "%" PRId64,
                         isFirst ? first : second);
      message += 3;
    } else {
      text[length++] = *message++;
    }
  }
  text[length] = '\0';
  return fail(NORM_INVALID_SHAPE, "%s", text);
}
