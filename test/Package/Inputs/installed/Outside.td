//===- Outside.td - An op of another dialect that uses the installed ODS --===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_PACKAGE_INPUTS_INSTALLED_OUTSIDE_TD
#define NORMDIALECT_TEST_PACKAGE_INPUTS_INSTALLED_OUTSIDE_TD

include "NormDialect/Dialect/NormOps.td"

def Outside_Dialect : Dialect {
  let name = "outside";
}

def Outside_ScaleOp : Op<Outside_Dialect, "scale"> {
  let arguments = (ins Norm_Tensor:$input, Norm_Int:$axis);
  let results = (outs Norm_Tensor:$output);
}

#endif // NORMDIALECT_TEST_PACKAGE_INPUTS_INSTALLED_OUTSIDE_TD
