//===- Ranks.cpp - Written cases, with their batch shared among ranks -----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The function's `test.ranks` gives each rank's part of the batch, which is
// axis 0 of each tensor of rank 2 or more. A result must be the rank's part of
// the reference's for the joined batch. One without a batch must also have the
// same bits on all ranks, unless it has `test.own`: then it is checked against
// the reference for the rank's part alone. `test.collectives` is the number of
// all-gathers to expect, if that is not 1.
//
// The ranks take turns on one target, and each gets the latest messages of the
// others. Every round thus settles one more collective.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Reference/Reference.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

namespace {
/// The latest message of each rank, for each collective of the function.
struct Mailboxes {
  static NormStatus allGather(void *context, const void *send, void *receive,
                              size_t bytes, void *stream);

  Trial &trial;
  size_t numRanks;
  /// The rank whose turn it is, and the collective that it comes to next.
  size_t rank = 0, next = 0;
  std::vector<std::vector<char>> messages = {};
};

struct Rank {
  int64_t first, size;
  SmallVector<HostTensor> arguments, results;
};
} // namespace

NormStatus Mailboxes::allGather(void *context, const void *send, void *receive,
                                size_t bytes, void *) {
  auto &self = *static_cast<Mailboxes *>(context);
  if (self.next == self.messages.size())
    self.messages.emplace_back(bytes * self.numRanks);
  MutableArrayRef<char> all = self.messages[self.next++];
  if (all.size() != bytes * self.numRanks) {
    self.trial.log << "the ranks' messages differ in size\n";
    return NORM_COMM_ERROR;
  }
  Target &target = self.trial.target;
  if (failed(self.trial.report(
          target.download(all.slice(self.rank * bytes, bytes), send))) ||
      failed(self.trial.report(target.upload(receive, all))))
    return NORM_COMM_ERROR;
  return NORM_SUCCESS;
}

static bool hasBatch(ArrayRef<int64_t> shape) { return shape.size() >= 2; }

static Shape getPartShape(ArrayRef<int64_t> whole, const Rank &rank) {
  Shape shape(whole);
  shape.front() = rank.size;
  return shape;
}

static HostTensor getPart(const HostTensor &whole, const Rank &rank) {
  if (!hasBatch(whole.getShape()))
    return whole;
  HostTensor part(whole.getType(), getPartShape(whole.getShape(), rank));
  size_t sampleBytes = getNumElements(whole.getShape().drop_front()) *
                       whole.getType().getBytes();
  llvm::copy(
      whole.getBytes().slice(rank.first * sampleBytes, rank.size * sampleBytes),
      part.getBytes().begin());
  return part;
}

static reference::Array getPart(const reference::Array &whole,
                                const Rank &rank) {
  if (!hasBatch(whole.getShape()))
    return whole;
  return whole.view(getPartShape(whole.getShape(), rank), whole.getStrides(),
                    rank.first * whole.getStrides().front());
}

/// Every other rank runs unfused code, which must make no difference to its
/// peers.
static LogicalResult runRanks(Trial &trial, MutableArrayRef<Rank> ranks) {
  SmallVector<std::unique_ptr<Executable>> executables;
  for (bool fuse : {true, false}) {
    CompileOptions variant = trial.getDefaultVariant();
    variant.fuse = fuse;
    FailureOr<std::unique_ptr<Executable>> executable = trial.compile(variant);
    if (failed(executable))
      return failure();
    executables.push_back(std::move(*executable));
    trial.countRun();
  }

  auto stated = trial.function->getAttrOfType<IntegerAttr>("test.collectives");
  size_t collectives = stated ? stated.getInt() : 1;
  Mailboxes mailboxes = {trial, ranks.size()};
  NormComm comm = NORM_COMM_INIT;
  comm.num_ranks = static_cast<int32_t>(ranks.size());
  comm.memory =
      trial.target.getChip() == "cpu" ? NORM_HOST_MEMORY : NORM_DEVICE_MEMORY;
  comm.context = &mailboxes;
  comm.all_gather = Mailboxes::allGather;
  for (size_t turn : llvm::seq((collectives + 1) * ranks.size())) {
    mailboxes.rank = turn % ranks.size();
    mailboxes.next = 0;
    comm.rank = static_cast<int32_t>(mailboxes.rank);
    Rank &rank = ranks[mailboxes.rank];
    const NormFunction &function =
        *executables[comm.rank % 2]->getFunction(trial.function.getName());
    if (failed(trial.report(run(trial.target, function, rank.arguments,
                                {trial.settings.guarded, true, &comm})
                                .moveInto(rank.results))))
      return failure();
    if (mailboxes.next != collectives) {
      trial.log << "there were " << mailboxes.next << " collectives\n";
      return failure();
    }
  }
  return success();
}

static LogicalResult checkRank(Trial &trial, const Rank &rank,
                               const Rank &leader) {
  FailureOr<SmallVector<reference::Array>> expected =
      reference::interpret(trial.function, rank.arguments);
  if (failed(expected))
    return failure();
  for (auto [index, joined, result] :
       llvm::enumerate(trial.getExpected(), rank.results)) {
    if (trial.function.getResultAttr(index, "test.own"))
      continue;
    (*expected)[index] = getPart(joined, rank);
    if (!hasBatch(joined.getShape()) &&
        result.getBytes() != leader.results[index].getBytes()) {
      trial.log << "result " << index << " has other bits than on rank 0\n";
      return failure();
    }
  }
  return success(checkResults(rank.results, *expected, trial.log));
}

static LogicalResult checkCase(Trial &trial, const CaseText &text) {
  FailureOr<Case> parsed = parseCase(text, trial.context);
  if (failed(parsed) ||
      failed(trial.setProgram(*parsed->module, parsed->arguments)))
    return failure();
  auto sizes = trial.function->getAttrOfType<DenseI64ArrayAttr>("test.ranks");
  if (!sizes || sizes.empty())
    return trial.function.emitError("needs test.ranks");

  std::vector<Rank> ranks;
  int64_t total = 0;
  for (int64_t size : sizes.asArrayRef()) {
    ranks.push_back({total, size, {}, {}});
    total += size;
  }
  for (const HostTensor &argument : parsed->arguments) {
    if (hasBatch(argument.getShape()) && argument.getShape().front() != total)
      return trial.function.emitError("has another batch than its ranks have");
    for (Rank &rank : ranks)
      rank.arguments.push_back(getPart(argument, rank));
  }

  if (failed(runRanks(trial, ranks)))
    return failure();
  for (auto [index, rank] : llvm::enumerate(ranks)) {
    trial.log << "rank " << index << "\n";
    if (failed(checkRank(trial, rank, ranks.front())))
      return failure();
  }
  return success();
}

LogicalResult test::testRanks(const Settings &settings, Tally &tally,
                              ArrayRef<CaseText> cases) {
  return runCases(settings, tally, cases, checkCase);
}
