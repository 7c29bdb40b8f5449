//===- tuned.c - Calls GPU code of version 0.1 ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <stdio.h>
#include <tuned.h>

int main(void) {
  NormStatus status = grid_prepare();
  printf("status %d: %s\n", status, norm_last_error());
  return status != NORM_SUCCESS;
}
