//===- Faults.h - Faults that kernels record for the host -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A kernel runs after its call has returned, or in a graph without any call. So
// it reports a fault by setting a flag in host memory, which a later call or a
// check reads. There is a flag for each function, message and owner.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_FAULTS_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_FAULTS_H

#include "Runtime/CodeABI.h"

namespace normrt::faults {

/// Makes room for flags in the frame's context, so that a call need not.
NormStatus prepare(const Frame &frame);

/// Reports a fault of the calls on `stream` or in a graph, and clears it.
NormStatus take(void *stream);

/// Reports a fault of the collectives of `comm`. Until it is cleared, their
/// kernels fail too, since their inputs may come from the one that failed.
NormStatus report(const NormComm &comm, bool clear);

/// Ignores from now on what the collectives of `comm` so far record.
void disown(const NormComm &comm);

/// Frees the flags of a module whose kernels have all ended.
void release(const Module &module);

} // namespace normrt::faults

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_FAULTS_H
