//===- tuned.c - Calls GPU code of version 0.1, on the fake driver --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <stdio.h>
#include <tuned.h>

static _Alignas(256) char memory[5][1 << 20], workspace[1 << 26];

int main(void) {
  NormCall call = {sizeof(NormCall), NULL, workspace, sizeof(workspace)};
  if (sweep(&call, memory[0], memory[1], memory[2], memory[3], memory[4]) ||
      grid(&call, memory[0], memory[1]) ||
      product(&call, memory[0], memory[1], memory[2], memory[3], 99, 99) ||
      product(&call, memory[0], memory[1], memory[2], memory[3], 999, 999)) {
    puts(norm_last_error());
    return 1;
  }
  return 0;
}
