//===- Check.h - norm-run --check -----------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TOOLS_NORM_RUN_CHECK_H
#define NORMDIALECT_TOOLS_NORM_RUN_CHECK_H

#include "Reference/HostTensor.h"
#include "Runner/Target.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::norm {

/// Reports a tensor of `function` or of its callees whose static shape is too
/// large for the reference, which itself would notice only on reaching it.
LogicalResult verifyCheckableSizes(FunctionOpInterface function);

/// Returns the results of `function`, if they match the reference's for
/// `original`.
llvm::Expected<SmallVector<HostTensor>>
runChecked(Target &target, const NormFunction &function,
           ArrayRef<HostTensor> arguments, FunctionOpInterface original);

} // namespace mlir::norm

#endif // NORMDIALECT_TOOLS_NORM_RUN_CHECK_H
