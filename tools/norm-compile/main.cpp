//===- main.cpp - The norm-compile program --------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NormCompileMain.h"

int main(int argc, char **argv) {
  return mlir::norm::normCompileMain(argc, argv);
}
