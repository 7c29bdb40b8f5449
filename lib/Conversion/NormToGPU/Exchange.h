//===- Exchange.h - The collective between the kernels of a split ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EXCHANGE_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EXCHANGE_H

#include "Conversion/Collectives/Message.h"
#include "Conversion/NormToGPU/BoundOp.h"
#include "Conversion/NormToGPU/Coordinates.h"

namespace mlir::norm {

/// The buffers of a `norm.all_reduce`, and its three steps. The host does not
/// see whether an all-gather was aborted or put off, so the kernels check that.
class Exchange {
public:
  Exchange(HostBuilder &host, const ReductionAnalysis &analysis,
           AllReduceOp op);

  /// Writes the group at `coords` into this rank's message, if the thread is
  /// active there. `statistics` are the finished values of all of them.
  void post(Kernel &kernel, const Coordinates &coords, const Exprs &statistics);

  /// Enqueues the all-gather.
  void gather();

  /// Returns the results of the op for the group at `coords`. If a seal does
  /// not hold, it records a fault, and gives statistics of NaN over no
  /// elements. So running statistics stay as they are.
  Exprs merge(Kernel &kernel, const Coordinates &coords);

private:
  Operand allocate(Expr words);
  Exprs captureHeader(Kernel &kernel) const;

  HostBuilder &host;
  const ReductionAnalysis &analysis;
  AllReduceOp op;
  /// Numbers the groups as all ranks do, whatever their layouts.
  Access groups;
  /// Values of the host.
  Expr numGroups, numRanks;
  Exprs header;
  Operand send, receive;
  Value faultFlag, counter, hasCounter;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_EXCHANGE_H
