//===- Messages.cpp - Sealing and checking messages in host memory --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// CodeABI.h describes a message. On a GPU, kernels do the same.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Collectives.h"

#include <cinttypes>
#include <cstring>

using namespace normrt;
using namespace normrt::message;

namespace {
/// The bits of one rank's message.
template <typename Word>
struct Message {
  Word get(size_t index) const {
    Word word;
    memcpy(&word, data + index * sizeof(Word), sizeof(Word));
    return word;
  }
  void set(size_t index, Word word) const {
    memcpy(data + index * sizeof(Word), &word, sizeof(Word));
  }

  /// Returns the seal that `group` must have, in the view of the sender of
  /// `own`.
  Word computeSeal(const Message &own, size_t group) const {
    size_t groups = own.get(kGroups);
    Word hash = 0;
    auto add = [&](Word word) { hash = (hash + word) * Word{kHashFactor}; };
    for (size_t index = 0; index < kHeaderWords; ++index)
      add(index < kKind ? get(index) : own.get(index));
    for (size_t at = kHeaderWords + group; at < words - groups; at += groups)
      add(get(at));
    return hash | 1;
  }

  char *data;
  size_t words;
};
} // namespace

template <typename Word>
static NormStatus check(const Message<Word> &message, int rank,
                        const Message<Word> &own) {
  size_t groups = own.get(kGroups), seals = own.words - groups;
  if (message.get(kKind) != own.get(kKind))
    return fail(NORM_COMM_ERROR,
                "the message of rank %d has not arrived, or is of another op "
                "or compute type",
                rank);
  if (message.get(kGroups) != groups)
    return fail(NORM_COMM_ERROR,
                "rank %d has %" PRIu64
                " channels or groups, but this rank has %zu",
                rank, uint64_t{message.get(kGroups)}, groups);
  if (message.get(kTurn) != own.get(kTurn))
    return fail(NORM_COMM_ERROR,
                "the message of rank %d is from collective %" PRIu64
                ", but this is collective %" PRIu64,
                rank, uint64_t{message.get(kTurn)}, uint64_t{own.get(kTurn)});
  for (size_t group = 0; group < groups; ++group)
    if (message.get(seals + group) != message.computeSeal(own, group))
      return fail(NORM_COMM_ERROR,
                  "the message of rank %d is incomplete or damaged", rank);
  return NORM_SUCCESS;
}

template <typename Word>
static NormStatus exchange(const NormComm &comm, char *send, char *receive,
                           size_t bytes) {
  Message<Word> own = {send, bytes / sizeof(Word)};
  if (own.words < kHeaderWords || own.get(kGroups) > own.words - kHeaderWords)
    return fail(NORM_INVALID_ARGUMENT, "the message is too short");
  uint32_t *counter = nullptr;
  NORM_TRY(getCounter(comm, counter));
  own.set(kTurn, counter ? (*counter)++ : 0);
  size_t groups = own.get(kGroups);
  for (size_t group = 0; group < groups; ++group)
    own.set(own.words - groups + group, own.computeSeal(own, group));
  if (!comm.all_gather) {
    memcpy(receive, send, bytes);
    return NORM_SUCCESS;
  }

  // The workspace may still hold the messages of the call before.
  memset(receive, 0, bytes * comm.num_ranks);
  NORM_TRY(allGather(comm, send, receive, bytes, /*stream=*/nullptr));
  for (int rank = 0; rank < comm.num_ranks; ++rank)
    NORM_TRY(check({receive + rank * bytes, own.words}, rank, own));
  if (memcmp(receive + comm.rank * bytes, send, bytes) != 0)
    return fail(NORM_COMM_ERROR,
                "the all-gather gave rank %d another message than it sent",
                comm.rank);
  return NORM_SUCCESS;
}

NormStatus normrt::exchangeMessages(const NormComm &comm, void *send,
                                    void *receive, size_t bytes,
                                    size_t wordBytes) {
  auto *function =
      wordBytes == sizeof(uint64_t) ? exchange<uint64_t> : exchange<uint32_t>;
  return function(comm, static_cast<char *>(send), static_cast<char *>(receive),
                  bytes);
}
