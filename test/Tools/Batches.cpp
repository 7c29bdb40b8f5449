//===- Batches.cpp - A sample must have the same bits in any batch --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A case writes `${N}` for its batch, which is the first axis of each tensor
// that has one. `${SIZE}` is the same, or `%n` if it is dynamic. `${ALIGN}` is
// an argument's alignment in bytes. A line
//
//   // DRAW: W = 3 5000
//
// puts a number from that range, by the seed, in place of `${W}`. The name `?`
// gives the other dynamic extents. A function's attribute `test.batch` is its
// largest batch, in place of what --elements allows.
//
// A few samples are checked against the reference. Batches of other sizes are
// then filled with those in a random order, and must repeat their results.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Random.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"
#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

constexpr int64_t kSamples = 5, kLargestBatch = 65536;

static std::string substitute(StringRef text, const Twine &from,
                              const Twine &to) {
  return llvm::join(llvm::split(text, from.str()), to.str());
}

/// Each power of two is as likely as any other.
static int64_t drawSize(Random &random, int64_t least, int64_t most) {
  double ratio = static_cast<double>(most + 1) / static_cast<double>(least);
  return static_cast<int64_t>(static_cast<double>(least) *
                              std::pow(ratio, random.uniform()));
}

static ArrayRef<char> getSample(const HostTensor &batch, int64_t index) {
  size_t bytes = batch.getBytes().size() / batch.getShape().front();
  return batch.getBytes().slice(index * bytes, bytes);
}

static HostTensor gather(const HostTensor &samples, ArrayRef<int64_t> picks) {
  Shape shape(samples.getShape());
  shape.front() = static_cast<int64_t>(picks.size());
  HostTensor batch(samples.getType(), shape);
  char *next = batch.getBytes().data();
  for (int64_t pick : picks)
    next = llvm::copy(getSample(samples, pick), next);
  return batch;
}

/// Returns the first element that differs. Any two NaNs count as the same.
static std::optional<int64_t> findDifference(const HostTensor &lhs,
                                             const HostTensor &rhs) {
  if (lhs.getBytes() == rhs.getBytes())
    return std::nullopt;
  size_t size = lhs.getType().getBytes();
  for (int64_t index = 0, end = lhs.size(); index < end; ++index)
    if (lhs.getBytes().slice(index * size, size) !=
            rhs.getBytes().slice(index * size, size) &&
        !(std::isnan(lhs.get(index)) && std::isnan(rhs.get(index))))
      return index;
  return std::nullopt;
}

namespace {
class BatchCase {
public:
  BatchCase(Trial &trial, const CaseText &text, uint64_t seed,
            const BatchOptions &options);
  LogicalResult check();

private:
  /// `batch` is a number or `?`.
  CaseText getText(StringRef batch, bool isShifted = false) const;
  LogicalResult checkSamples();
  LogicalResult checkBatches(const CaseText &text, ArrayRef<int64_t> sizes);
  LogicalResult checkBatch(const NormFunction &function, int64_t size);

  Trial &trial;
  const BatchOptions &options;
  Random random;
  CompileOptions variant;
  CaseText drawn;
  int64_t dynamicExtent = 1;

  /// The case with a batch of `kSamples`.
  OwningOpRef<ModuleOp> samples;
  SmallVector<bool> batchedArguments, batchedResults;
  SmallVector<HostTensor> arguments, expected;
};
} // namespace

BatchCase::BatchCase(Trial &trial, const CaseText &text, uint64_t seed,
                     const BatchOptions &options)
    : trial(trial), options(options), random(seed),
      variant(trial.getDefaultVariant()), drawn(text) {
  // A GPU this small plans for the simulator's batches as for large ones.
  if (trial.settings.target == "sim")
    variant.target += random.pick<const char *>({"", ":sms=4:l2=256"});
  for (StringRef line : llvm::split(text.source, '\n')) {
    if (!line.consume_front("// DRAW: "))
      continue;
    auto [name, range] = line.split(" = ");
    auto [least, most] = range.split(' ');
    int64_t size =
        drawSize(random, std::stoll(least.str()), std::stoll(most.str()));
    trial.log << name << " = " << size << "\n";
    if (name == "?")
      dynamicExtent = size;
    drawn.source = substitute(drawn.source, "${" + name + "}", Twine(size));
  }
}

CaseText BatchCase::getText(StringRef batch, bool isShifted) const {
  std::string source = substitute(drawn.source, "${N}", batch);
  source = substitute(source, "${SIZE}", batch == "?" ? "%n" : batch);
  return {drawn.name, substitute(source, "${ALIGN}", isShifted ? "4" : "16")};
}

/// Tells for each type of a case whether it has a batch, given the same types
/// for two batches.
static SmallVector<bool> findBatched(TypeRange some, TypeRange others) {
  return llvm::map_to_vector(llvm::zip_equal(some, others), [](auto pair) {
    return std::get<0>(pair) != std::get<1>(pair);
  });
}

LogicalResult BatchCase::checkSamples() {
  CaseText text = getText(std::to_string(kSamples));
  FailureOr<Case> data =
      parseCase({text.name, substitute(text.source, "?", Twine(dynamicExtent))},
                trial.context, random.below(INT32_MAX));
  OwningOpRef<ModuleOp> dynamic = parseSource(getText("?"), trial.context);
  samples = parseSource(text, trial.context);
  if (failed(data) || !dynamic || !samples)
    return failure();
  arguments = std::move(data->arguments);
  if (failed(trial.setProgram(*samples, arguments)))
    return failure();
  auto other =
      dynamic->lookupSymbol<FunctionOpInterface>(trial.function.getName());
  batchedArguments =
      findBatched(trial.function.getArgumentTypes(), other.getArgumentTypes());
  batchedResults =
      findBatched(trial.function.getResultTypes(), other.getResultTypes());

  FailureOr<SmallVector<HostTensor>> results = trial.check(variant);
  if (failed(results) || results->empty())
    return failure();
  expected = std::move(*results);
  return success();
}

LogicalResult BatchCase::checkBatch(const NormFunction &function,
                                    int64_t size) {
  trial.log << "a batch of " << size << "\n";
  Shape picks(size);
  for (int64_t &pick : picks)
    pick = random.below(kSamples);
  SmallVector<HostTensor> batch, results;
  for (auto [tensor, isBatched] : llvm::zip_equal(arguments, batchedArguments))
    batch.push_back(isBatched ? gather(tensor, picks) : tensor);
  if (llvm::Error error =
          run(trial.target, function, batch, {trial.settings.guarded})
              .moveInto(results))
    return trial.reportOrSkip(std::move(error));
  trial.countRun();

  for (auto [index, isBatched] : llvm::enumerate(batchedResults)) {
    if (!isBatched)
      continue;
    const HostTensor &result = results[index];
    HostTensor wanted = gather(expected[index], picks);
    if (std::optional<int64_t> at = findDifference(result, wanted)) {
      trial.log << "error: the bits of result " << index << " differ at place "
                << *at / (result.size() / size) << ", element "
                << *at % (result.size() / size)
                << llvm::format(": %La, but was %La\n", result.get(*at),
                                wanted.get(*at));
      return failure();
    }
  }
  trial.tally.add("samples compared", size);
  return success();
}

LogicalResult BatchCase::checkBatches(const CaseText &text,
                                      ArrayRef<int64_t> sizes) {
  OwningOpRef<ModuleOp> module = parseSource(text, trial.context);
  if (!module)
    return failure();
  trial.module = *module;
  FailureOr<std::unique_ptr<Executable>> executable = trial.compile(variant);
  return success(
      succeeded(executable) && llvm::all_of(sizes, [&](int64_t size) {
        return succeeded(checkBatch(
            *(*executable)->getFunction(trial.function.getName()), size));
      }));
}

LogicalResult BatchCase::check() {
  if (failed(checkSamples()))
    return failure();
  int64_t largest = std::clamp<int64_t>(
      options.elements * kSamples / arguments.front().size(), 2, kLargestBatch);
  if (auto batch = trial.function->getAttrOfType<IntegerAttr>("test.batch"))
    largest = batch.getInt();
  bool shiftsDynamic = random.chance(50);
  int64_t some = drawSize(random, 2, largest);
  int64_t other = drawSize(random, 2, largest);
  return success(succeeded(checkBatches(getText("1"), 1)) &&
                 succeeded(checkBatches(
                     getText(std::to_string(some), !shiftsDynamic), some)) &&
                 succeeded(checkBatches(getText("?", shiftsDynamic),
                                        {1, other, largest})));
}

LogicalResult test::testBatches(const Settings &settings, Tally &tally,
                                ArrayRef<CaseText> cases,
                                const BatchOptions &options) {
  auto count = static_cast<int64_t>(cases.size());
  auto getSeed = [&](int64_t index) {
    return options.firstSeed + index / count;
  };
  return runTrials(
      settings, tally, options.seeds * count,
      [&](int64_t index) -> std::string {
        return llvm::formatv("{0}, --seed={1}", cases[index % count].name,
                             getSeed(index));
      },
      [&](int64_t index, Trial &trial) {
        const CaseText &text = cases[index % count];
        uint64_t seed = getSeed(index) + llvm::xxh3_64bits(text.name);
        return BatchCase(trial, text, seed, options).check();
      });
}
