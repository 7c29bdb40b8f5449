//===- Ranks.cpp - Written cases, with an axis shared among ranks ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The function's `test.ranks` gives each rank's part of a shared axis. An
// argument or a result names that axis with `test.split`, or has none with
// `test.whole`. By default it is axis 0 of a tensor of rank 2 or more.
//
// A result must be the rank's part of the reference's for the joined tensors.
// A whole one must also have the same bits on all ranks, unless it has
// `test.own`: then it is checked against the reference for the rank's part
// alone. `test.collectives` is the number of all-gathers to expect, if that is
// not 1.
//
// The ranks take turns on one target, and each gets the latest messages of the
// others. Every round thus settles one more collective, and only the last must
// succeed. With `test.mishaps`, a rank is then given messages that are wrong in
// each of several ways. It must fail, and leave its in-place arguments alone.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Reference/Reference.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

namespace {
/// What goes wrong in a function's first all-gather.
enum class Mishap { None, Skipped, Truncated, Stale };

/// The latest message of each rank, for each collective of the function.
struct Mailboxes {
  static NormStatus allGather(void *context, const void *send, void *receive,
                              size_t bytes, void *stream);

  /// Gives a rank its turn, with a counter that starts at `firstCount`.
  NormComm open(size_t turn, uint32_t firstCount = 0);

  Trial &trial;
  size_t numRanks;
  /// The rank whose turn it is, and the collective that it comes to next.
  size_t rank = 0, next = 0;
  std::vector<std::vector<char>> messages = {};
  Mishap mishap = Mishap::None;
  /// The communicator's counter, in the target's memory.
  Target::Memory counter = {nullptr, nullptr};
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
  Mishap mishap = std::exchange(self.mishap, Mishap::None);
  size_t delivered = mishap == Mishap::Skipped     ? 0
                     : mishap == Mishap::Truncated ? all.size() - bytes / 2
                                                   : all.size();
  if (failed(self.trial.report(
          target.download(all.slice(self.rank * bytes, bytes), send))) ||
      failed(
          self.trial.report(target.upload(receive, all.take_front(delivered)))))
    return NORM_COMM_ERROR;
  return NORM_SUCCESS;
}

NormComm Mailboxes::open(size_t turn, uint32_t firstCount) {
  rank = turn;
  next = 0;
  Target &target = trial.target;
  llvm::cantFail(target.allocate(sizeof(firstCount)).moveInto(counter));
  llvm::cantFail(
      target.upload(counter.get(), {reinterpret_cast<char *>(&firstCount),
                                    sizeof(firstCount)}));
  NormComm comm = NORM_COMM_INIT;
  comm.rank = static_cast<int32_t>(rank);
  comm.num_ranks = static_cast<int32_t>(numRanks);
  comm.memory =
      target.getChip() == "cpu" ? NORM_HOST_MEMORY : NORM_DEVICE_MEMORY;
  comm.context = this;
  comm.all_gather = allGather;
  comm.counter = [](void *context, uint32_t **counter) {
    *counter = static_cast<uint32_t *>(
        static_cast<Mailboxes *>(context)->counter.get());
    return NORM_SUCCESS;
  };
  return comm;
}

/// Returns the shared axis of a tensor with `attributes`, which may be null.
static std::optional<int64_t> getSplit(DictionaryAttr attributes,
                                       ArrayRef<int64_t> shape) {
  if (auto axis = attributes ? attributes.getAs<IntegerAttr>("test.split")
                             : IntegerAttr())
    return axis.getInt();
  if (shape.size() < 2 || (attributes && attributes.contains("test.whole")))
    return std::nullopt;
  return 0;
}

static Shape getPartShape(ArrayRef<int64_t> whole, int64_t axis,
                          const Rank &rank) {
  Shape shape(whole);
  shape[axis] = rank.size;
  return shape;
}

static HostTensor getPart(const HostTensor &whole, int64_t axis,
                          const Rank &rank) {
  ArrayRef<int64_t> shape = whole.getShape();
  HostTensor part(whole.getType(), getPartShape(shape, axis, rank));
  size_t step =
      getNumElements(shape.drop_front(axis + 1)) * whole.getType().getBytes();
  char *next = part.getBytes().begin();
  for (int64_t outer : llvm::seq(getNumElements(shape.take_front(axis))))
    next = llvm::copy(
        whole.getBytes().slice((outer * shape[axis] + rank.first) * step,
                               rank.size * step),
        next);
  return part;
}

static reference::Array getPart(const reference::Array &whole, int64_t axis,
                                const Rank &rank) {
  return whole.view(getPartShape(whole.getShape(), axis, rank),
                    whole.getStrides(), rank.first * whole.getStrides()[axis]);
}

/// Repeats a call of rank 0, whose workspace then holds valid messages, with a
/// `mishap`.
static LogicalResult checkMishap(Mailboxes &mailboxes, Mishap mishap,
                                 const NormFunction &function,
                                 const Rank &rank) {
  Trial &trial = mailboxes.trial;
  trial.log << "mishap " << static_cast<int>(mishap) << "\n";
  NormComm comm = mailboxes.open(0);
  llvm::Expected<Call> call = Call::create(
      trial.target, function, rank.arguments, {false, true, &comm});
  if (!call)
    return trial.report(call.takeError());
  if (failed(trial.report(call->run().takeError())))
    return failure();
  for (auto [index, argument] : llvm::enumerate(rank.arguments))
    if (failed(trial.report(call->setArgument(index, argument))))
      return failure();

  // Unless the counter starts anew, the peers' messages are a call too old.
  comm = mailboxes.open(0, mishap == Mishap::Stale ? mailboxes.next : 0);
  mailboxes.mishap = mishap;
  llvm::SaveAndRestore restore(mailboxes.messages);
  std::string error = toString(call->run().takeError());
  norm_comm_close(&comm);
  trial.log << error << "\n";
  llvm::Expected<SmallVector<HostTensor>> results = call->getResults();
  if (!results)
    return trial.report(results.takeError());
  for (auto [index, argument] : llvm::enumerate(rank.arguments))
    if (function.arguments[index].inplace >= 0 &&
        (*results)[function.arguments[index].inplace].getBytes() !=
            argument.getBytes()) {
      trial.log << "argument " << index << " has changed\n";
      return failure();
    }
  return success(StringRef(error).contains("message"));
}

/// Every other rank runs unfused code, which must make no difference to its
/// peers.
static LogicalResult runRanks(Trial &trial, std::vector<Rank> &ranks) {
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
  auto getFunction = [&](size_t rank) -> const NormFunction & {
    return *executables[rank % 2]->getFunction(trial.function.getName());
  };
  for (size_t turn : llvm::seq((collectives + 1) * ranks.size())) {
    NormComm comm = mailboxes.open(turn % ranks.size());
    Rank &rank = ranks[comm.rank];
    llvm::Error error =
        run(trial.target, getFunction(comm.rank), rank.arguments,
            {trial.settings.guarded, true, &comm})
            .moveInto(rank.results);
    norm_comm_close(&comm);
    if (turn < collectives * ranks.size()) {
      consumeError(std::move(error));
      continue;
    }
    if (error) {
      // A skipped case leaves no ranks to check.
      ranks.clear();
      return trial.reportOrSkip(std::move(error));
    }
    if (mailboxes.next != collectives) {
      trial.log << "there were " << mailboxes.next << " collectives\n";
      return failure();
    }
  }
  if (!trial.function->hasAttr("test.mishaps"))
    return success();
  return success(llvm::all_of(
      std::array{Mishap::Skipped, Mishap::Truncated, Mishap::Stale},
      [&](Mishap mishap) {
        return succeeded(
            checkMishap(mailboxes, mishap, getFunction(0), ranks.front()));
      }));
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
    std::optional<int64_t> axis =
        getSplit(trial.function.getResultAttrDict(index), joined.getShape());
    (*expected)[index] = axis ? getPart(joined, *axis, rank) : joined;
    if (!axis && result.getBytes() != leader.results[index].getBytes()) {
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
  for (auto [index, argument] : llvm::enumerate(parsed->arguments)) {
    std::optional<int64_t> axis =
        getSplit(trial.function.getArgAttrDict(index), argument.getShape());
    if (axis && argument.getShape()[*axis] != total)
      return trial.function.emitError("has another extent than its ranks have");
    for (Rank &rank : ranks)
      rank.arguments.push_back(axis ? getPart(argument, *axis, rank)
                                    : argument);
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
