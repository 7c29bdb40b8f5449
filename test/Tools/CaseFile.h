//===- CaseFile.h - Files of test cases -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file holds one function per case, between `// -----` lines. A line such as
//
//   // FOR: T,S = f16,f32 f64,f64
//
// repeats its case with each tuple in place of `${T}` and `${S}`. Several such
// lines multiply. An argument's attribute `test.data` may hold
//
//   shape                      the extents at the call, if any is dynamic
//   mean, deviation, spread    see `Distribution`; the defaults are 0, 1 and 1
//   positive                   for a variance
//   values                     the elements instead, repeated as needed
//   outlier, at                a value and its index, where -1 matches all
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_TOOLS_CASEFILE_H
#define NORMDIALECT_TEST_TOOLS_CASEFILE_H

#include "Reference/HostTensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::norm::test {

struct CaseText {
  std::string name;
  std::string source;
};

/// Returns the cases of the files whose names contain `filter`.
llvm::Expected<std::vector<CaseText>> readCases(ArrayRef<std::string> paths,
                                                StringRef filter);

OwningOpRef<ModuleOp> parseSource(const CaseText &text, MLIRContext &context);

struct Case {
  OwningOpRef<ModuleOp> module;
  SmallVector<HostTensor> arguments;
};

FailureOr<Case> parseCase(const CaseText &text, MLIRContext &context,
                          uint64_t seed = 0);

} // namespace mlir::norm::test

#endif // NORMDIALECT_TEST_TOOLS_CASEFILE_H
