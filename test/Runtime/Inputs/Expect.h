//===- Expect.h - The assertion of the runtime's tests --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_RUNTIME_INPUTS_EXPECT_H
#define NORMDIALECT_TEST_RUNTIME_INPUTS_EXPECT_H

#include "NormDialect/Runtime.h"

#include <cstdio>
#include <unistd.h>

#define EXPECT(condition)                                                      \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "line %d: %s\nlast error: %s\n", __LINE__, #condition,   \
              norm_last_error());                                              \
      _exit(1);                                                                \
    }                                                                          \
  } while (false)

#endif // NORMDIALECT_TEST_RUNTIME_INPUTS_EXPECT_H
