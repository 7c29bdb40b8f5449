//===- Unload.cpp - Unloads a library whose abort still runs --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FakeNccl.h"
#include "NormDialect/Comm.h"

#include <dlfcn.h>
#include <unistd.h>

#define FIND(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

int main(int, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  NormComm comm = NORM_COMM_INIT;
  fake::nccl().hasGraph = true;
  if (!library ||
      FIND(norm_nccl_borrow)(&comm, fake::createComm(0, 2),
                             /*timeout_ms=*/200) != NORM_SUCCESS ||
      FIND(norm_comm_abort)(&comm) != NORM_TIMEOUT ||
      FIND(norm_comm_close)(&comm) != NORM_SUCCESS || dlclose(library) != 0)
    return 1;

  // The thread that was left behind now returns into the library's code.
  fake::nccl().hasGraph = false;
  while (fake::nccl().aborted == 0)
    usleep(1000);
  usleep(50'000);
}
