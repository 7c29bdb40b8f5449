//===- LibraryCall.h - A plain matmul as a library call -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_LIBRARYCALL_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_LIBRARYCALL_H

#include "Conversion/NormToGPU/BoundOp.h"
#include "Dialect/Host/HostOps.h"
#include "Scheduling/Gemm/LibraryEpilogue.h"
#include "Target/Chip.h"

namespace mlir::norm {

/// The call of the library for an op that is only a `norm.dot`.
class LibraryCall {
public:
  /// The result holds anything if there is a `condition` and it is false.
  LibraryCall(HostBuilder &host, DotOp dot, const Chip &chip,
              Expr condition = {});

  /// Also computes the result here, if `condition` holds and the latest
  /// declinable launch was declined.
  void addFallback(Expr condition);

  Value getResult() const { return result; }

  /// Has the op of `user` read the result as its input `input`.
  void feed(ReductionAnalysis &user, unsigned input) const;

  /// Asks the library to compute the result of `user` too. The kernels of
  /// `user` must follow, as those for a declined launch.
  void addEpilogue(const LibraryEpilogue &epilogue, const BoundOp &user);

private:
  host::MatmulOp createCall(Expr condition, int64_t scratchBytes);

  HostBuilder &host;
  MatmulForm form;
  bool allowsTF32;
  SmallVector<Operand, 2> factors;
  Operand matmul;
  host::MatmulOp call;
  Value result;
};

/// Returns `operand` as a memref of `rows` by contiguous `columns`. It has no
/// rows unless `condition` holds.
Value viewAsMatrix(HostBuilder &host, const Operand &operand, const Dims &rows,
                   const Dims &columns, const SymbolicSize &rowStride,
                   Expr condition);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_LIBRARYCALL_H
