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
#include "Scheduling/Gemm/FusedGemm.h"
#include "Target/Chip.h"

namespace mlir::norm {

/// The call of the library for an op that is only a `norm.dot`.
class LibraryCall {
public:
  /// If `isDeferred`, nothing writes the result until `emitCall`.
  LibraryCall(HostBuilder &host, DotOp dot, const Chip &chip,
              bool isDeferred = false);

  /// Computes the result here. A call that `isRare` gets no scratch, which
  /// would add to the workspace of every call.
  void emitCall(bool isRare);

  Value getResult() const { return result; }

  /// Has the op of `user` read the result as its input `input`.
  void feed(ReductionAnalysis &user, unsigned input) const;

  /// Asks the library to compute the result of `user` too, and returns whether
  /// it has declined. The kernels of `user` must run then.
  Expr addEpilogue(const LibraryEpilogue &epilogue, const BoundOp &user);

private:
  HostBuilder &host;
  MatmulForm form;
  bool allowsTF32;
  int64_t scratchBytes;
  SmallVector<Operand, 2> factors;
  Operand matmul;
  host::MatmulOp call;
  Value result;
};

/// Returns `operand` as a memref of `rows` by contiguous `columns`.
Value viewAsMatrix(HostBuilder &host, const Operand &operand, const Dims &rows,
                   const Dims &columns, const SymbolicSize &rowStride);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOGPU_GEMM_LIBRARYCALL_H
