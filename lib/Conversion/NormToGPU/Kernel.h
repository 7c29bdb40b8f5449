//===- Kernel.h - One gpu.func and its launch -----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_KERNEL_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_KERNEL_H

#include "Conversion/Host/HostBuilder.h"
#include "NormDialect/Runtime.h"
#include "Support/Expr.h"
#include "Target/Chip.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::norm {

/// Leaves room in 32 bits for the idle threads beyond the end.
constexpr int64_t kMaxNarrowIndex = int64_t{1} << 30;

/// Where the kernels of one op go, and how they are launched.
struct KernelTarget {
  HostBuilder &host;
  /// The `gpu.module`.
  SymbolTable &module;
  Chip chip;
  /// What the names of the kernels start with.
  std::string prefix;
  /// Whether positions in the domain, and whatever the body computes from them,
  /// are at most `kMaxNarrowIndex`.
  bool hasNarrowDomain;
};

/// Builds a kernel with one-dimensional blocks and grid. Whatever its code
/// takes from the host becomes a parameter.
class Kernel {
public:
  Kernel(KernelTarget &target, StringRef name, int64_t blockThreads,
         int64_t clusterBlocks = 1);

  HostBuilder &getHost() const { return target.host; }
  KernelTarget &getTarget() const { return target; }
  int64_t getBlockThreads() const { return blockThreads; }
  Expr getThreadId() const { return threadId; }
  Expr getBlockId() const { return blockId; }

  Expr constant(int64_t number) { return Expr::index(builder, number); }
  Expr truth() { return Expr::boolean(builder, true); }

  /// Returns the kernel's copy of a scalar of the host.
  Expr capture(Value scalar);
  Expr evaluate(const SymbolicSize &product);

  /// Returns the buffer of `operand` as a flat memref.
  Value getBuffer(const Operand &operand);

  /// Returns the buffer that has `offset` of `operand`, which may be in pieces,
  /// and the offset there.
  std::pair<Value, Expr> locate(const Operand &operand, Expr offset);

  /// Returns a new array in the block's shared memory.
  Value allocateShared(Type element, ArrayRef<int64_t> shape);

  /// Likewise, beyond the limit of static shared memory.
  Value allocateDynamicShared(Type element, int64_t size);

  /// Adds to the launch's dynamic shared memory, and returns the offset.
  int64_t reserveDynamicShared(int64_t bytes);

  /// Records a fault if `condition` holds, and goes on. The runtime later
  /// reports `status` and `message`: see `norm_host.fault_flag`.
  void recordFault(Expr condition, NormStatus status, StringRef message);
  /// Likewise with a `flag` of the host that the caller has made.
  void recordFault(Expr condition, Value flag);

  void barrier();

  /// From here on, barriers and shared arrays are those of the block's first
  /// `threads` threads, which are team `team`. The other warps have other
  /// roles.
  void narrowToTeam(int64_t team, int64_t threads) {
    this->team = {team, threads};
  }

  /// Makes the loads so far go out before the arithmetic that follows.
  void keepOrder();

  /// Has the grid's first threads ask the cache for `operands`, at the start.
  void prefetch(ArrayRef<const Operand *> operands);

  /// Waits for all the grid's threads, which makes the launch cooperative.
  void gridBarrier();

  /// Combines `value` over the thread's run of `numLanes` lanes, a
  /// power of two. Each gets the same bits. The whole warp must run it.
  Expr reduceAcross(Expr value, int64_t numLanes,
                    function_ref<Expr(Expr, Expr)> combine = std::plus());

  /// Returns true if `condition` holds for any thread of the warp, all of which
  /// must run it.
  Expr anyInWarp(Expr condition);

  /// Keeps the loop that has just been built, and those in it, from being
  /// unrolled. The registers that they took would be the whole kernel's.
  void keepRolled();

  /// Returns an mbarrier for `bytes` bytes. It is opened as the kernel starts,
  /// so the wait for all the cluster's mbarriers, which is here, costs no time.
  Value initMbarrier(int64_t bytes);

  /// Gives each thread the registers that leave room for `blocks` blocks on a
  /// SM. Loads are then issued as early as those allow.
  void setResidentBlocks(int64_t blocks);

  /// Likewise, for a grid of `blocks` blocks that should all run at once.
  void setResidentGrid(int64_t blocks);

  /// Lets the runtime cut the grid to the blocks that are resident at once.
  void setPersistent() { isPersistent = true; }

  /// Lets the next kernel start from here on, while this one runs.
  void launchDependents();

  /// Moves the wait for the kernel before this one from the start to here. The
  /// code so far must only read what that kernel does not write.
  void waitForDependenciesHere();

  /// Ends the kernel, and launches `blocks` blocks, a value of the host.
  LogicalResult launch(Expr blocks);

  ImplicitLocOpBuilder builder;

private:
  Value addParameter(Value argument);
  SmallVector<Value> getArguments();

  KernelTarget &target;
  int64_t blockThreads, clusterBlocks;
  std::optional<std::pair<int64_t, int64_t>> team;
  bool isDependent;
  bool isCooperative = false, isPersistent = false, hasMbarriers = false;
  bool hasNarrowIndices;
  Operation *function;
  /// The last of the ops that every kernel starts with.
  Operation *preamble;
  /// Null unless the kernel is dependent.
  Operation *wait = nullptr;
  Expr threadId, blockId;
  int64_t sharedBytes = 0, dynamicSharedBytes = 0;
  /// For each value of the host, its parameter.
  llvm::MapVector<Value, Value> parameters;
  DenseMap<const Operand *, Value> buffers;
  /// For each message, its flag on the host.
  llvm::StringMap<Value> faultFlags;
};

using WorkEmitter = function_ref<LogicalResult()>;

/// Emits GPU work that runs only if `condition` holds.
LogicalResult launchIf(Expr condition, WorkEmitter emit);

/// Emits work whose first kernel a GPU may decline for lack of room, and the
/// work that then runs in its place.
LogicalResult launchOrElse(ImplicitLocOpBuilder &builder, WorkEmitter emit,
                           WorkEmitter emitFallback);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_KERNEL_H
