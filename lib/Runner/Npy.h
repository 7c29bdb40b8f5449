//===- Npy.h - NumPy's file format ----------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_RUNNER_NPY_H
#define NORMDIALECT_LIB_RUNNER_NPY_H

#include "Reference/HostTensor.h"
#include "llvm/Support/Error.h"

namespace mlir::norm {

/// Returns the shape in the header of a .npy file.
llvm::Expected<Shape> readNpyShape(StringRef contents);

/// Reads the `contents` of a .npy file as a tensor of `type`. Floats are
/// rounded to a float type, and integers and bools must fit an integer type.
/// `overflows`, if given, counts the finite values that became infinite.
llvm::Expected<HostTensor> readNpy(StringRef contents, NumberType type,
                                   int64_t *overflows = nullptr);

/// NumPy has no bf16, so that is written as f32.
void writeNpy(const HostTensor &tensor, raw_ostream &os);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_RUNNER_NPY_H
