//===- SimulatorTarget.cpp - The simulator as a target for the tests ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator/SimulatorTarget.h"
#include "Reference/HostTensor.h"
#include "Runtime/CodeABI.h"
#include "Runtime/Support.h"
#include "Simulator/Lowering.h"
#include "Simulator/Machine.h"
#include "Target/GPULimits.h"
#include <cstring>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::sim;
using normrt::Frame;

/// This many are simulated in a fraction of a second.
constexpr int64_t kAffordableThreads = 1 << 16;
/// A persistent kernel gets so few that each takes several tiles of a small
/// matrix.
constexpr int64_t kResidentClusters = 2;

namespace {
/// What a call's `Frame::deviceState` points to.
struct CallState {
  std::vector<Buffer> buffers;
  std::vector<Target::Memory> constantStorage;
  std::vector<void *> constants;
};

class SimulatorTarget final : public HostTarget {
public:
  SimulatorTarget();

  std::string getName() const override { return "simulator"; }
  StringRef getChip() const override { return "sm_90a"; }
  /// Faults go by stream, and threads must not take each other's.
  void *getStream() const override {
    static thread_local char stream;
    return &stream;
  }
  FailureOr<std::unique_ptr<Executable>>
  compile(ModuleOp module, const CompileOptions &options) override;

private:
  struct Device : normrt::Device {
    SimulatorTarget *target;
  };

  static SimulatorTarget &get(const Frame &frame) {
    return *static_cast<const Device *>(frame.code->module->device)->target;
  }
  static NormStatus enter(Frame &frame);
  static NormStatus launch(Frame &frame, const normrt::Launch &launch,
                           bool &declined);

  Device device;
  SubstituteDevice substitute;
  /// An entry outlives its executable, but only a live function is looked up.
  DenseMap<const NormFunction *, const Executable *> executables;
};
} // namespace

static CallState &getState(const Frame &frame) {
  return *static_cast<CallState *>(frame.deviceState);
}

static NormStatus toStatus(const char *step, llvm::Error error) {
  if (!error)
    return NORM_SUCCESS;
  return normrt::fail(NORM_DEVICE_ERROR, "%s: %s", step,
                      toString(std::move(error)).c_str());
}

/// Lists the arguments, the results and the temporaries, and poisons the last.
static void addCallBuffers(const Frame &frame, std::vector<Buffer> &buffers) {
  const NormFunction &function = *frame.code->signature;
  int64_t next = 0;
  auto add = [&](StringRef kind, int64_t count, bool writable, bool poisoned) {
    for (int64_t number = 0; number < count; ++number, ++next) {
      Buffer buffer = {(kind + " " + Twine(number)).str(),
                       static_cast<char *>(frame.pointers[next]),
                       frame.bytes[next], writable};
      if (poisoned)
        std::fill_n(buffer.begin, buffer.bytes, char(kPoison));
      buffers.push_back(std::move(buffer));
    }
  };
  add("argument", function.num_arguments, /*writable=*/false,
      /*poisoned=*/false);
  add("result", function.num_results, /*writable=*/true, /*poisoned=*/false);
  add("workspace slot", frame.code->numSlots, /*writable=*/true,
      /*poisoned=*/true);
}

NormStatus SimulatorTarget::enter(Frame &frame) {
  auto state = std::make_unique<CallState>();
  if (frame.pointers)
    addCallBuffers(frame, state->buffers);

  // A GPU's copy of a constant is as aligned as any allocation.
  const normrt::Module &module = *frame.code->module;
  for (auto [number, constant] :
       llvm::enumerate(ArrayRef(module.constants, module.numConstants))) {
    llvm::Expected<Memory> memory = get(frame).allocate(constant.bytes);
    if (!memory)
      return toStatus("constant", memory.takeError());
    auto *data = static_cast<char *>(memory->get());
    std::copy_n(static_cast<const char *>(constant.data), constant.bytes, data);
    state->buffers.push_back(
        {"constant " + std::to_string(number), data, constant.bytes});
    state->constants.push_back(data);
    state->constantStorage.push_back(std::move(*memory));
  }
  frame.constants = state->constants.data();
  frame.deviceState = state.release();
  return NORM_SUCCESS;
}

/// Returns whether a large launch has more threads than a tensor has elements.
static bool isMostlyIdle(const KernelLaunch &launch) {
  int64_t threads = product(launch.grid) * product(launch.block);
  return threads > kAffordableThreads &&
         llvm::all_of(launch.buffers, [&](const Buffer &buffer) {
           return buffer.bytes < threads * int64_t(kF16.getBytes());
         });
}

NormStatus SimulatorTarget::launch(Frame &frame, const normrt::Launch &launch,
                                   bool &) {
  const char *name = frame.code->module->kernels[launch.kernel].name;
  const Executable *executable =
      get(frame).executables.lookup(frame.code->signature);

  KernelLaunch simulated;
  simulated.kernel = reinterpret_cast<decltype(simulated.kernel)>(
      executable->lookup(getEntrySymbol(name)));
  if (!simulated.kernel)
    return toStatus(name, llvm::createStringError("there is no such kernel"));
  simulated.parameters = launch.parameters;
  llvm::copy(launch.grid, simulated.grid.begin());
  llvm::copy(launch.block, simulated.block.begin());
  if (launch.flags & normrt::Kernel::kClusters)
    llvm::copy(launch.cluster, simulated.cluster.begin());
  if (launch.flags & normrt::Kernel::kPersistent)
    simulated.grid[0] =
        std::min(simulated.grid[0], kResidentClusters * simulated.cluster[0]);
  simulated.sharedBytes = launch.sharedBytes;
  simulated.cooperative = launch.flags & normrt::Kernel::kCooperative;
  simulated.buffers = getState(frame).buffers;
  if (isMostlyIdle(simulated))
    return toStatus(name, llvm::createStringError(kTooManyThreads));
  return toStatus(name, runInBothOrders(simulated));
}

static llvm::Error checkRange(const Frame &frame, StringRef what,
                              const void *data, int64_t bytes, bool isWrite) {
  for (const Buffer &buffer : getState(frame).buffers) {
    uint64_t offset = uintptr_t(data) - uintptr_t(buffer.begin);
    if (bytes <= buffer.bytes && offset <= uint64_t(buffer.bytes - bytes) &&
        (buffer.writable || !isWrite))
      return llvm::Error::success();
  }
  return llvm::createStringError(what + " is out of bounds");
}

static NormStatus copyOrZero(Frame &frame, void *target, const void *source,
                             int64_t bytes) {
  NORM_TRY(toStatus("copy", checkRange(frame, "the target", target, bytes,
                                       /*isWrite=*/true)));
  if (!source) {
    std::memset(target, 0, bytes);
    return NORM_SUCCESS;
  }
  NORM_TRY(toStatus("copy", checkRange(frame, "the source", source, bytes,
                                       /*isWrite=*/false)));
  std::memcpy(target, source, bytes);
  return NORM_SUCCESS;
}

/// Lets kernels access a word that the runtime has found, unless it is null.
static void addWord(Frame &frame, const char *name, void *word) {
  std::vector<Buffer> &buffers = getState(frame).buffers;
  auto isKnown = [&](const Buffer &buffer) { return buffer.begin == word; };
  if (word && llvm::none_of(buffers, isKnown))
    buffers.push_back({name, static_cast<char *>(word), sizeof(uint32_t),
                       /*writable=*/true});
}

static NormStatus getFaultFlag(Frame *frame, NormStatus status,
                               const char *message, const NormComm *comm,
                               void **flag) {
  NORM_TRY(normrt::normrt_fault_flag(frame, status, message, comm, flag));
  addWord(*frame, "a fault's flag", *flag);
  return NORM_SUCCESS;
}

static NormStatus getCounter(Frame *frame, const NormComm *comm,
                             uint32_t **counter) {
  NORM_TRY(normrt::normrt_counter(frame, comm, counter));
  addWord(*frame, "a communicator's counter", *counter);
  return NORM_SUCCESS;
}

/// Requires what the driver does. The map is the matrix itself.
static NormStatus createMap(Frame *, const normrt::TiledMatrix *matrix,
                            void *map) {
  constexpr int64_t kMaxBoxRows = 256, kLineElements = 64;
  if ((uintptr_t(matrix->data) | matrix->rowStride * kF16.getBytes()) %
              kVectorBytes !=
          0 ||
      matrix->boxRows > kMaxBoxRows ||
      !llvm::is_contained({kLineElements, kLineElements / 2},
                          matrix->boxColumns))
    return toStatus("tensor map",
                    llvm::createStringError("TMA cannot address this matrix"));
  std::memcpy(map, matrix, sizeof(*matrix));
  return NORM_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

namespace {
/// An operand of a product.
class Matrices {
public:
  Matrices(const normrt::Matmul::Operand &operand, Dim3 shape)
      : operand(operand), shape(shape),
        type(operand.type == NORM_F16    ? kF16
             : operand.type == NORM_BF16 ? kBF16
             : operand.type == NORM_F32  ? kF32
                                         : kF64) {}

  llvm::Error check(const Frame &frame, StringRef what, bool isWrite) const {
    char *last = at(shape[0] - 1, shape[1] - 1, shape[2] - 1);
    return checkRange(frame, what, operand.data,
                      last + type.getBytes() - at(0, 0, 0), isWrite);
  }

  /// Returns one matrix, by rows.
  std::vector<double> read(int64_t batch) const {
    std::vector<double> values;
    for (int64_t row = 0; row < shape[1]; ++row) {
      for (int64_t column = 0; column < shape[2]; ++column) {
        uint64_t bits = 0;
        std::memcpy(&bits, at(batch, row, column), type.getBytes());
        values.push_back(double(type.decode(bits)));
      }
    }
    return values;
  }

  void write(int64_t batch, int64_t row, ArrayRef<double> values) const {
    for (auto [column, value] : llvm::enumerate(values)) {
      uint64_t bits = type.encode(value);
      std::memcpy(at(batch, row, column), &bits, type.getBytes());
    }
  }

private:
  char *at(int64_t batch, int64_t row, int64_t column) const {
    const int64_t *strides = operand.strides;
    return static_cast<char *>(operand.data) +
           type.getBytes() *
               (batch * strides[0] + row * strides[1] + column * strides[2]);
  }

  const normrt::Matmul::Operand &operand;
  Dim3 shape;
  NumberType type;
};
} // namespace

static NormStatus multiply(Frame &frame, const normrt::Matmul &matmul,
                           const normrt::MatmulOptions &options,
                           bool &declined) {
  // As the real library may, it declines some epilogues: those of f64.
  bool finishes = options.flags & normrt::MatmulOptions::kEpilogue;
  if (finishes && matmul.out.type == NORM_F64) {
    declined = true;
    finishes = false;
  }
  int64_t m = matmul.m, n = matmul.n, k = matmul.k;
  Matrices lhs(matmul.lhs, {matmul.batch, m, k});
  Matrices rhs(matmul.rhs, {matmul.batch, k, n});
  Matrices out(finishes ? options.finished : matmul.out, {matmul.batch, m, n});
  NORM_TRY(toStatus("matmul", lhs.check(frame, "lhs", /*isWrite=*/false)));
  NORM_TRY(toStatus("matmul", rhs.check(frame, "rhs", /*isWrite=*/false)));
  NORM_TRY(toStatus("matmul", out.check(frame, "out", /*isWrite=*/true)));
  std::vector<double> bias(n);
  if (finishes && options.bias) {
    normrt::Matmul::Operand operand = {
        const_cast<void *>(options.bias), options.finished.type, {0, 0, 1}};
    Matrices row(operand, {1, 1, n});
    NORM_TRY(toStatus("matmul", row.check(frame, "bias", /*isWrite=*/false)));
    bias = row.read(0);
  }
  // The library may leave anything there, so nothing live may share it.
  std::fill_n(static_cast<char *>(matmul.scratch), matmul.scratchBytes,
              char(kPoison));

  for (int64_t batch = 0; batch < matmul.batch; ++batch) {
    std::vector<double> left = lhs.read(batch), right = rhs.read(batch);
    for (int64_t row = 0; row < m; ++row) {
      std::vector<double> sums = bias;
      for (int64_t inner = 0; inner < k; ++inner)
        for (int64_t column = 0; column < n; ++column)
          sums[column] += left[row * k + inner] * right[inner * n + column];
      if (finishes && (options.flags & normrt::MatmulOptions::kReLU))
        for (double &sum : sums)
          sum = sum < 0 ? 0 : sum;
      out.write(batch, row, sums);
    }
  }
  return NORM_SUCCESS;
}

//===----------------------------------------------------------------------===//
// SimulatorTarget
//===----------------------------------------------------------------------===//

SimulatorTarget::SimulatorTarget() {
  device.enter = enter;
  device.leave = [](Frame &frame) { delete &getState(frame); };
  device.unload = [](normrt::Module &) {};
  device.launch = launch;
  device.matmul = multiply;
  device.copy = copyOrZero;
  device.map = [](void *page, int64_t, void *&address) {
    address = page;
    return NORM_SUCCESS;
  };
  device.target = this;
  substitute = {lowerKernels, &device, getHookSymbols()};
  substitute.symbols["normrt_fault_flag"] =
      reinterpret_cast<void *>(&getFaultFlag);
  substitute.symbols["normrt_counter"] = reinterpret_cast<void *>(&getCounter);
  substitute.symbols["normrt_tensor_map"] =
      reinterpret_cast<void *>(&createMap);
}

FailureOr<std::unique_ptr<Executable>>
SimulatorTarget::compile(ModuleOp module, const CompileOptions &options) {
  CompileOptions simulated = options;
  simulated.substitute = &substitute;
  FailureOr<std::unique_ptr<Executable>> executable =
      Executable::compile(module, simulated);
  if (succeeded(executable)) {
    const NormLibrary &library = (*executable)->getLibrary();
    for (const NormFunction *function :
         ArrayRef(library.functions, library.num_functions))
      executables[function] = executable->get();
  }
  return executable;
}

std::unique_ptr<Target> sim::createSimulatorTarget() {
  return std::make_unique<SimulatorTarget>();
}
