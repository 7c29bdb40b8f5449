//===- Hopper.h - The instructions of sm_90a ------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds the ops of PipelineOps.td. A place in the block's shared memory is an
// i32 offset in bytes.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_HOPPER_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_HOPPER_H

#include "Conversion/NormToGPU/Kernel.h"
#include "Support/ControlFlow.h"

namespace mlir::norm {

/// A box of a matrix in global memory, by its first element.
struct Box {
  /// From `Hopper::createMap`.
  Value map;
  Expr row, column;
};

/// A factor of a matmul in shared memory, as TMA has left it: in
/// swizzled lines of 128 bytes.
struct SharedMatrix {
  Expr offset;
  /// Zero if the lines run along K. Otherwise they run along N, and this is the
  /// distance from one box of them to the next.
  int64_t boxBytes = 0;
};

/// An exclusive or, which is how shared memory is swizzled.
Expr flipBits(Expr value, Expr bits);

class Hopper {
public:
  /// The extent along K of one matmul instruction.
  static constexpr int64_t kStepDepth = 16;

  Hopper(Kernel &kernel, SymbolTable &module);

  Expr i32(int64_t number);

  //===--- Threads --------------------------------------------------------===//

  /// Returns the warp's number, in a form that is known to be uniform.
  Expr getWarp();
  /// Returns true in one thread of the warp.
  Expr elect();
  /// Changes the registers of each thread of a warpgroup.
  void setRegisters(unsigned count, bool grows);
  /// Returns a pair of 16-bit elements as the result of a real instruction. The
  /// assembler sees through `norm_kernel.opaque`, and would rather spill the
  /// widened pair than widen it again.
  Expr disguise(Expr pair);
  /// Returns `value`, which has whole words. It is computed no later than here,
  /// and what depends on it no earlier, so not in front of a loop either.
  Expr pin(Expr value);
  void syncWarp();
  /// A barrier for the only `threads` threads of the block that give `team`.
  void syncTeam(Expr team, int64_t threads);

  //===--- Barriers in shared memory --------------------------------------===//

  /// A barrier completes a phase once `arrivals` arrivals and all the expected
  /// bytes are in.
  void initBarrier(Expr barrier, int64_t arrivals);
  /// Makes new barriers known to TMA and the cluster.
  void publishBarriers();
  /// Waits for the end of `phase`, of which only the parity counts. Phase -1
  /// has ended from the start.
  void wait(Expr barrier, Expr phase);
  /// Likewise, and also acquires what other blocks have sent.
  void waitForCluster(Expr barrier, Expr phase);
  /// Arrives, if `condition` holds.
  void arrive(Expr barrier, Expr condition);
  /// Likewise at that barrier of another `block` of the cluster.
  void arriveIn(Expr block, Expr barrier, Expr condition);
  void arriveAndExpect(Expr barrier, Expr bytes);

  //===--- TMA ------------------------------------------------------------===//

  /// Passes a map of `matrix`, a memref of the host, to the kernel.
  Value createMap(Value matrix, int64_t boxRows, int64_t boxColumns);
  void prefetchMap(Value map);
  /// Copies `box` to `target`, and counts its bytes at `barrier`. Elements
  /// outside the matrix are 0. It does so in the first `blocks` blocks of the
  /// cluster, if they are several.
  void load(const Box &box, Expr target, Expr barrier, int64_t blocks = 1);
  /// Brings `box` into the L2 cache. Another kernel may still be writing it.
  void prefetch(const Box &box);
  /// Starts a copy to the part of `box` that is inside the matrix.
  void store(const Box &box, Expr source);
  /// Waits until all but the last `pending` stores have read their source.
  void awaitStores(unsigned pending);
  /// Orders this thread's accesses to shared memory before the engine's. A
  /// barrier alone does not, not even a read before the engine's write.
  void fenceAsyncProxy();

  //===--- Shared memory --------------------------------------------------===//

  Expr read(Type type, Expr offset);
  void write(Expr offset, Expr value);
  /// Moves four 8 x 8 matrices of 16-bit elements. Each thread has a pair from
  /// each, as in an accumulator, and gives the offset of one of the 32 rows.
  Exprs readMatrices(Type element, Expr offset);
  void writeMatrices(Expr offset, ArrayRef<Expr> pairs);
  /// Writes an f32 in another block, and counts its bytes at `barrier` there.
  void send(Expr value, Expr offset, Expr barrier, Expr block);

  //===--- Tensor cores ---------------------------------------------------===//

  /// Starts a group of matmuls.
  void fenceWgmma();
  /// Starts to add `lhs` times `rhs` to a warpgroup's 64 x `columns` sums, or
  /// to set them if `sums` is null. `lhs` has only the first `rows`.
  Expr multiply(Expr sums, const SharedMatrix &lhs, const SharedMatrix &rhs,
                Type element, int64_t rows, int64_t columns);
  void commitWgmma();
  /// Waits until all but the last `pending` groups have finished.
  void waitForWgmma(unsigned pending);
  /// Returns a thread's `index`-th pair of finished sums. In its warp's 16
  /// rows, that is in row `lane / 4 + index % 2 * 8`, and starts at column
  /// `index / 2 * 8 + lane % 4 * 2`.
  Expr getPair(Expr sums, int64_t index);

private:
  Value getPointer(Expr offset);
  Value describe(const SharedMatrix &matrix);

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  Operation *function;
  /// The start of dynamic shared memory.
  Value shared;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_HOPPER_H
