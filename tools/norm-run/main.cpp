//===- main.cpp - Compiles a function and runs it -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormRunMain.h"

int main(int argc, char **argv) { return mlir::norm::normRunMain(argc, argv); }
