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

constexpr int64_t kCodeVersion = 2;

/// The alignment of each temporary, which is what cuBLASLt asks of its scratch.
constexpr int64_t kSlotAlignment = 256;

/// No buffer is this large. Size computations saturate here, which leaves room
/// to add two of them.
constexpr int64_t kMaxBytes = int64_t(1) << 61;

struct Device;
struct Frame;
struct HeapBlock;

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
    /// Needs all its blocks resident at once. All its launches have the same
    /// block and shared memory.
    kCooperative = 4,
    /// May start before the previous kernel of the stream has ended.
    kDependent = 8,
    /// Strides over its work, so its grid is cut to what is resident at once.
    /// All its launches have the same block, cluster and shared memory.
    kPersistent = 16,
    /// The device may decline it, if it has no room for its clusters or for all
    /// its cooperative blocks. All its launches have the same cluster too.
    kDeclinable = 32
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
  enum Flags : int64_t {
    /// Has a product that is not just a fallback.
    kUsesMatmul = 1,
    /// Has a kernel that may record a fault.
    kRecordsFaults = 2
  };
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
  int64_t flags;
};

/// The state of one call. Generated code only passes it on.
struct Frame {
  const Code *code;
  void *stream;
  /// Whether the call has `NORM_SHARED_GPU`.
  bool isShared;
  /// The call, if it has a `report_time`.
  const NormCall *timedCall;
  /// What `run` is given, and the bytes behind each. Null while preparing.
  void *const *pointers;
  const int64_t *bytes;
  /// What `normrt_allocate` has given, and is not yet freed.
  HeapBlock *heap;
  /// Set by the device: its copy of each constant, and its own state.
  void *const *constants;
  void *deviceState;
  uint64_t contextId;
  bool pushedContext;
  /// Set by the device, for code that records faults, if the call goes into a
  /// graph.
  bool isCaptured;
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
    /// as it does a launch, and then computes `Matmul::out`.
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

/// What a rank sends in a collective is an array of floats: this header, then
/// each statistic for all the groups, and then a *seal* for each group.
///
/// A seal is an odd hash of the header and of the group's statistics. A rank
/// checks it with its own kind, groups and turn in the header. So it holds only
/// if those words have arrived, from this collective of a rank that agrees.
namespace message {
enum Header : int64_t {
  /// The rank's count, as two digits that a float holds exactly.
  kCountHigh,
  kCountLow,
  /// The rest have the bits of integers, as seals do. This one tells apart the
  /// types and the lists of statistics, and is not 0.
  kKind,
  kGroups,
  /// The value of the communicator's counter, or 0 if it has none.
  kTurn,
  kHeaderWords
};
/// For each word in turn, `hash = (hash + word) * kHashFactor`.
constexpr int64_t kHashFactor = 0x5bd1e995;
} // namespace message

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
  NormStatus (*launch)(Frame &frame, const Launch &launch, bool &declined);
  /// `k` is positive.
  NormStatus (*matmul)(Frame &frame, const Matmul &matmul,
                       const MatmulOptions &options, bool &declined);
  /// Writes zeros if `source` is null.
  NormStatus (*copy)(Frame &frame, void *target, const void *source,
                     int64_t bytes);
  /// Lets the context's kernels write a page of host memory, which is never
  /// freed, and gives its `address` for them.
  NormStatus (*map)(void *page, int64_t bytes, void *&address);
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

/// Frees what a routine that failed has left allocated.
void freeHeap(Frame &frame);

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

/// Runs `code->run` on the default stream and waits for it. The caller, which
/// another compiler has finished, has no status to return. So a failure prints
/// its message and aborts.
void normrt_run_stage(const Code *code, void *const *pointers);

/// Fails with `message`, in which {0} and {1} stand for the two numbers.
NormStatus normrt_refuse(Frame *frame, const char *message, int64_t first,
                         int64_t second);
/// These two set `*declined`, unless it is null, if the device declines.
NormStatus normrt_launch(Frame *frame, const Launch *launch,
                         bool *declined = nullptr);
NormStatus normrt_matmul(Frame *frame, const Matmul *matmul,
                         const MatmulOptions *options,
                         bool *declined = nullptr);
/// Finds the word in host memory that a kernel sets to 1, to make a later check
/// fail with `status` and `message`. The fault is that of `comm`, or if that is
/// null, of the frame's stream.
NormStatus normrt_fault_flag(Frame *frame, NormStatus status,
                             const char *message, const NormComm *comm,
                             void **flag);
/// Writes `TiledMatrix::kMapBytes` bytes to `map`.
NormStatus normrt_tensor_map(Frame *frame, const TiledMatrix *matrix,
                             void *map);
NormStatus normrt_copy(Frame *frame, void *target, const void *source,
                       int64_t bytes);
/// Take the places of `malloc` and `free`, on the CPU.
NormStatus normrt_allocate(Frame *frame, int64_t bytes, void **data);
void normrt_free(void *data);
void *normrt_constant(Frame *frame, int64_t index);
/// Gathers messages of `bytes` bytes. In host memory it also seals and checks
/// them, which on a GPU the kernels do.
NormStatus normrt_all_gather(Frame *frame, const NormComm *comm, void *send,
                             void *receive, int64_t bytes, int64_t wordBytes);
/// Finds the counter of the collectives of `comm`, which may be null.
NormStatus normrt_counter(Frame *frame, const NormComm *comm,
                          uint32_t **counter);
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
