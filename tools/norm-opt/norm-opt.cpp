//===- norm-opt.cpp - The norm-opt program --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormOptMain.h"

int main(int argc, char **argv) { return mlir::norm::normOptMain(argc, argv); }
