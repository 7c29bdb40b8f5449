//===- CodeABI.h - What generated code and the runtime share --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The conversion to LLVM builds these structures field by field. Any change to
// them, or to one of the functions at the end, needs a new `kCodeVersion`.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_CODEABI_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_CODEABI_H

#include "NormDialect/Comm.h"

namespace normrt {

constexpr int64_t kCodeVersion = 1;

/// The alignment of each temporary, which is what cuBLASLt asks of its scratch.
constexpr int64_t kSlotAlignment = 256;

/// No buffer is this large. Size computations saturate here, which leaves room
/// to add two of them.
constexpr int64_t kMaxBytes = int64_t(1) << 61;

struct Device;
struct Frame;

/// One form of a module's kernels.
struct Image {
  enum Flags : int64_t {
    /// Null-terminated PTX, where the default is a cubin.
    kPTX = 1,
    /// Runs on `capability` alone, as code for sm_90a does.
    kExactChip = 2
  };
  const void *data;
  /// 10 * major + minor.
  int64_t capability;
  int64_t flags;
};

struct Kernel {
  enum Flags : int64_t {
    kDynamicSharedMemory = 1,
    kClusters = 2,
    /// Needs all its blocks resident at once; the device may decline it. All
    /// its launches have the same block and shared memory.
    kCooperative = 4,
    /// May start before the previous kernel of the stream has ended.
    kDependent = 8,
    /// Strides over its work, so its grid is cut to what is resident at once.
    /// All its launches have the same block, cluster and shared memory.
    kPersistent = 16,
    /// Runs only if the device declined the latest cooperative launch or
    /// epilogue.
    kFallback = 32,
    /// Runs only if it did not.
    kSequel = 64
  };
  const char *name;
  /// What any of its launches uses.
  int64_t flags;
};

/// A tensor that kernels read, in host memory.
struct Constant {
  const void *data;
  int64_t bytes;
};

/// What the functions of one compiled module share.
struct Module {
  /// Null for the CPU target.
  const Device *device;
  /// In order of preference, and ended by one without data.
  const Image *images;
  int64_t numKernels;
  const Kernel *kernels;
  int64_t numConstants;
  const Constant *constants;
  /// Belongs to the device, and starts as null.
  void *state;
};

using Routine = NormStatus (*)(Frame *frame, void *const *pointers,
                               const int64_t *extents);

/// One compiled function.
struct Code {
  int64_t version;
  const NormFunction *signature;
  Module *module;
  /// Checks the extents. Writes to `pointers[0]` the extents of the results,
  /// and then the bytes of each slot.
  Routine plan;
  /// Computes. Takes the arguments, the results and then the slots.
  Routine run;
  /// A slot is a part of the workspace, which temporaries use in turn.
  int64_t numSlots;
  int64_t usesMatmul;
};

/// The state of one call. Generated code only passes it on.
struct Frame {
  const Code *code;
  void *stream;
  /// What `run` is given, and the bytes behind each. Null while preparing.
  void *const *pointers;
  const int64_t *bytes;
  /// Set by the device: its copy of each constant, and its own state.
  void *const *constants;
  void *deviceState;
  bool pushedContext;
  /// Set by the device if it has no room for a cooperative launch, or cannot
  /// apply an epilogue.
  bool declinedLaunch;
};

struct Launch {
  /// An index into `Module::kernels`.
  int64_t kernel;
  /// The `Kernel::Flags` that this launch uses.
  int64_t flags;
  /// In blocks, with or without clusters.
  int64_t grid[3];
  int64_t block[3];
  int64_t cluster[3];
  int64_t sharedBytes;
  int64_t numParameters;
  /// The address of each parameter's value.
  void **parameters;
};

/// The operands of `norm_host.matmul`.
struct Matmul {
  struct Operand {
    void *data;
    /// A NormType.
    int64_t type;
    /// In elements, along the batch, the rows and the columns.
    int64_t strides[3];

    int64_t getElementBytes() const {
      return type == NORM_F64 ? 8 : type == NORM_F32 ? 4 : 2;
    }
  };
  int64_t batch, m, n, k;
  Operand lhs, rhs, out;
  void *scratch;
  int64_t scratchBytes;
};

/// The optional parts of `norm_host.matmul`.
struct MatmulOptions {
  enum Flags : int64_t {
    kTF32 = 1,
    /// Asks for `finished` in place of `Matmul::out`. The device may decline,
    /// as it does a cooperative launch, and then computes `Matmul::out`.
    kEpilogue = 2,
    kReLU = 4
  };
  int64_t flags;
  Matmul::Operand finished;
  /// One row, of the type of `finished`; or null.
  const void *bias;
};

/// The operand of `norm_host.tensor_map`: row-major, of 16-bit elements.
struct TiledMatrix {
  /// Coordinates have 32 bits, and tiles reach beyond the last row.
  static constexpr int64_t kMaxRows = int64_t(1) << 30;
  static constexpr int64_t kMapBytes = 128;
  void *data;
  int64_t rows, columns, rowStride;
  int64_t boxRows, boxColumns;
};

/// One task of a `norm_host.parallel`.
struct Stage {
  /// Computes the items from `first` up to `end`.
  void (*run)(const void *arguments, int64_t first, int64_t end);
  const void *arguments;
  /// How many items each group has, and about how many elements those handle.
  int64_t items, work;
};

/// Where kernels run. No operation that reaches it is empty or out of range.
struct Device {
  /// Readies the frame's module. If it succeeds, `leave` follows.
  NormStatus (*enter)(Frame &frame);
  void (*leave)(Frame &frame);
  /// Releases `module.state`.
  void (*unload)(Module &module);
  NormStatus (*launch)(Frame &frame, const Launch &launch);
  /// `k` is positive.
  NormStatus (*matmul)(Frame &frame, const Matmul &matmul,
                       const MatmulOptions &options);
  /// Writes zeros if `source` is null.
  NormStatus (*copy)(Frame &frame, void *target, const void *source,
                     int64_t bytes);
};

/// Stands between the calls of one thread and the device, to time their steps.
struct Interceptor {
  /// Gets each kernel, product, copy and collective. `enqueue(step)` carries it
  /// out.
  NormStatus (*intercept)(void *self, const char *name,
                          NormStatus (*enqueue)(void *step), void *step);
  void *self;
};

/// Sets the calling thread's interceptor, or none, and returns the one before.
const Interceptor *setInterceptor(const Interceptor *interceptor);

extern "C" {
// The entries of a NormFunction.
NormStatus normrt_invoke(const Code *code, const NormCall *call,
                         void *const *values, const int64_t *extents);
NormStatus normrt_workspace_bytes(const Code *code, const NormCall *call,
                                  const int64_t *extents, size_t *bytes);
NormStatus normrt_result_shapes(const Code *code, const int64_t *extents,
                                int64_t *shapes);
NormStatus normrt_prepare(const Code *code);
void normrt_unload(Module *module);

/// Fails with `message`, in which {0} and {1} stand for the two numbers.
NormStatus normrt_refuse(Frame *frame, const char *message, int64_t first,
                         int64_t second);
NormStatus normrt_launch(Frame *frame, const Launch *launch);
NormStatus normrt_matmul(Frame *frame, const Matmul *matmul);
NormStatus normrt_matmul_with(Frame *frame, const Matmul *matmul,
                              const MatmulOptions *options);
/// Writes `TiledMatrix::kMapBytes` bytes to `map`.
NormStatus normrt_tensor_map(Frame *frame, const TiledMatrix *matrix,
                             void *map);
NormStatus normrt_copy(Frame *frame, void *target, const void *source,
                       int64_t bytes);
void *normrt_constant(Frame *frame, int64_t index);
NormStatus normrt_all_gather(Frame *frame, const NormComm *comm,
                             const void *send, void *receive, int64_t bytes);
/// Returns 0 for a communicator that a call would refuse.
int64_t normrt_num_ranks(const NormComm *comm);

void normrt_parallel(const Stage *stages, int64_t numStages, int64_t groups);
/// Returns those of `wanted`, a set of `kFeatures`, that this processor lacks.
uint64_t normrt_missing_features(uint64_t wanted);
/// Fails if there are any. `processor` is what the code was compiled for.
NormStatus normrt_require_features(uint64_t wanted, const char *processor);

extern const Device normrt_cuda;
}

} // namespace normrt

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_CODEABI_H
