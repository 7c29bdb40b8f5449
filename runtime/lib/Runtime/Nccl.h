//===- Nccl.h - Communicators over NCCL -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The declarations stand in for nccl.h, so that NCCL is not needed to build. A
// test compares them with the real header. An ncclComm_t is a `void *` here.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_RUNTIME_LIB_RUNTIME_NCCL_H
#define NORMDIALECT_RUNTIME_LIB_RUNTIME_NCCL_H

#include "NormDialect/Comm.h"

#include <climits>

namespace normrt::nccl {

/// The version whose `Config` is declared here, as 10000 * major + 100 * minor.
constexpr int kLeastVersion = 21700;

/// An ncclResult_t.
enum Result : int { kSuccess = 0, kInProgress = 7 };

/// The ncclDataType_t of bytes.
constexpr int kUint8 = 1;

/// An ncclConfig_t. A later NCCL gives the fields that it adds their defaults.
struct Config {
  static constexpr int kDefault = INT_MIN;

  size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = kLeastVersion;
  /// A blocking communicator cannot be given a deadline, or aborted safely.
  int blocking = 0;
  int cgaClusterSize = kDefault;
  int minCTAs = kDefault;
  int maxCTAs = kDefault;
  const char *netName = nullptr;
};

/// X(member, symbol, result, parameters...)
// clang-format off
#define NORM_NCCL_FUNCTIONS(X)                                                 \
  X(getVersion, ncclGetVersion, Result, int *)                                 \
  X(getErrorString, ncclGetErrorString, const char *, Result)                  \
  X(getLastError, ncclGetLastError, const char *, void *)                      \
  X(getUniqueId, ncclGetUniqueId, Result, NormNcclId *)                        \
  X(initRank, ncclCommInitRankConfig, Result, void **, int, NormNcclId, int,   \
    Config *)                                                                  \
  X(getCount, ncclCommCount, Result, void *, int *)                            \
  X(getRank, ncclCommUserRank, Result, void *, int *)                          \
  X(getAsyncError, ncclCommGetAsyncError, Result, void *, Result *)            \
  X(allGather, ncclAllGather, Result, const void *, void *, size_t, int,       \
    void *, void *)                                                            \
  X(finalize, ncclCommFinalize, Result, void *)                                \
  X(destroy, ncclCommDestroy, Result, void *)                                  \
  X(abort, ncclCommAbort, Result, void *)
// clang-format on

/// The public functions of these names, once their arguments are checked.
NormStatus getUniqueId(NormNcclId &id);
NormStatus create(NormComm &comm, const NormNcclId &id, int rank, int numRanks,
                  int64_t timeoutMs);
NormStatus borrow(NormComm &comm, void *handle, int64_t timeoutMs);

} // namespace normrt::nccl

#endif // NORMDIALECT_RUNTIME_LIB_RUNTIME_NCCL_H
