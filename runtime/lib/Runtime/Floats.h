//===- Floats.h - The conversions that LLVM's code for a CPU calls --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Older versions of libgcc lack them. A 16-bit float travels in the low bits of
// a floating-point register, which C++17 can only spell as `float`.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_FLOATS_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_FLOATS_H

extern "C" {
float __truncsfbf2(float value);
float __truncdfbf2(double value);
float __truncsfhf2(float value);
float __truncdfhf2(double value);
float __extendhfsf2(float half);
}

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_FLOATS_H
