//===- Declarations.cpp - Compares the runtime's NCCL with nccl.h ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Nccl.h"

#include <cstddef>
#include <nccl.h>

using namespace normrt::nccl;

template <typename OurResult, typename... Ours>
struct Function {
  template <typename TheirResult, typename... Theirs>
  static constexpr bool matches(TheirResult (*)(Theirs...)) {
    return sizeof(OurResult) == sizeof(TheirResult) &&
           ((sizeof(Ours) == sizeof(Theirs)) && ...);
  }
};

#define CHECK_FUNCTION(member, symbol, ...)                                    \
  static_assert(Function<__VA_ARGS__>::matches(&::symbol));
NORM_NCCL_FUNCTIONS(CHECK_FUNCTION)

static_assert(int{kSuccess} == ncclSuccess &&
              int{kInProgress} == ncclInProgress);
static_assert(kUint8 == ncclUint8);
static_assert(kLeastVersion == NCCL_VERSION(2, 17, 0));
static_assert(Config::kDefault == NCCL_CONFIG_UNDEF_INT);

constexpr ncclConfig_t kTheirs = NCCL_CONFIG_INITIALIZER;
static_assert(Config().magic == kTheirs.magic);
#define CHECK_FIELD(name)                                                      \
  static_assert(offsetof(Config, name) == offsetof(ncclConfig_t, name))
CHECK_FIELD(version);
CHECK_FIELD(blocking);
CHECK_FIELD(maxCTAs);
CHECK_FIELD(netName);
