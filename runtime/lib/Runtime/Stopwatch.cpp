//===- Stopwatch.cpp - Times the steps of a call on a GPU -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
#include "Runtime/Stopwatch.h"
#include "Runtime/Driver.h"
#include "Runtime/Support.h"

using namespace normrt::cuda;

static NormStatus timed(Result result) { return check(result, "time a step"); }

NormStatus Stopwatch::recordStart() {
  int capture = kCaptureStatusNone;
  NORM_TRY(timed(driver().getCaptureStatus(stream, &capture)));
  if (capture != kCaptureStatusNone)
    return fail(NORM_INVALID_ARGUMENT,
                "NormCall.report_time is set, but the stream is being captured "
                "and runs nothing to time");
  NORM_TRY(timed(driver().createEvent(&begin, 0)));
  NORM_TRY(timed(driver().createEvent(&end, 0)));
  return timed(driver().recordEvent(begin, stream));
}

NormStatus Stopwatch::report(const char *name) {
  NORM_TRY(timed(driver().recordEvent(end, stream)));
  NORM_TRY(timed(driver().synchronizeStream(stream)));
  float milliseconds = 0;
  NORM_TRY(timed(driver().getElapsedTime(&milliseconds, begin, end)));
  call->report_time(call->report_context, name, 1e3 * milliseconds);
  return NORM_SUCCESS;
}

void Stopwatch::destroyEvents() {
  if (begin)
    driver().destroyEvent(begin);
  if (end)
    driver().destroyEvent(end);
}
