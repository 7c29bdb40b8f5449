//===- Error.cpp - The message of a thread's last failure -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Support.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>

using namespace normrt;

// Every compiled library holds a copy of the runtime, and a program that links
// several gets the norm_last_error of just one. Because this function is weak
// and exported, the loader binds all those copies to the same buffer too. Its
// name must change if kMessageBytes does.
extern "C" [[gnu::weak, gnu::visibility("default")]] char *normrt_message() {
  static thread_local char message[kMessageBytes];
  return message;
}

extern "C" [[gnu::visibility("default")]] const char *norm_last_error() {
  return normrt_message();
}

NormStatus normrt::fail(NormStatus status, const char *format, ...) {
  // An argument may be the current message.
  char message[kMessageBytes];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  memcpy(normrt_message(), message, strlen(message) + 1);
  return status;
}

NormStatus normrt::attribute(NormStatus status, const char *subject) {
  if (status == NORM_SUCCESS)
    return status;
  return fail(status, "%.200s: %s", subject, normrt_message());
}
