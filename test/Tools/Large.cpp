//===- Large.cpp - Tensors too large for 32-bit indices -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The reference sees a small case, whose dynamic leading axes are a batch. The
// target repeats that batch in its own memory, so each result must repeat too;
// a statistic over the whole batch stays as it is. The size of the batch is
// not a power of two, so an index that wraps around reads other data.
//
// A function's attribute `test.schedules` lists the schedules to force, where
// the others would take too long at this size. A result with `test.summed` is a
// sum over the batch, and grows with it.
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;
using llvm::Error;

static bool isBatched(Type type) {
  ArrayRef<int64_t> shape = getDeclaredShape(type);
  return !shape.empty() && ShapedType::isDynamic(shape.front());
}

/// Fills `copies` consecutive copies of `tile`, doubling them at each step.
static Error repeatTile(Target &target, char *data, const HostTensor &tile,
                        int64_t copies) {
  if (Error error = target.upload(data, tile.getBytes()))
    return error;
  size_t total = copies * tile.getBytes().size();
  for (size_t done = tile.getBytes().size(); done < total; done *= 2)
    if (Error error =
            target.copy(data + done, data, std::min(done, total - done)))
      return error;
  return Error::success();
}

/// Returns the first and last copies, and those on each side of every power of
/// two at which a count of elements or bytes could overflow.
static Shape pickCopies(int64_t copies, int64_t tileElements) {
  Shape picked = {0, copies - 1};
  for (int power = 29; power <= 32; ++power) {
    int64_t boundary = int64_t(1) << power;
    for (int64_t element : {boundary - 1, boundary, boundary + tileElements})
      picked.push_back(std::min(element / tileElements, copies - 1));
  }
  llvm::sort(picked);
  picked.erase(llvm::unique(picked), picked.end());
  return picked;
}

namespace {
class LargeCase {
public:
  LargeCase(Trial &trial, ArrayRef<HostTensor> tiles, SizeLimit limit)
      : trial(trial), tiles(tiles),
        copies(std::max<int64_t>(limit.elements / tiles.front().size(), 1) +
               (limit.exceed ? 2 : 0)) {}

  /// Gives the batch its final extent in the types of `text`.
  CaseText makeStatic(const CaseText &text) const {
    std::string batch =
        "<" + std::to_string(copies * tiles.front().getShape().front());
    return {text.name, llvm::join(llvm::split(text.source, "<?"), batch)};
  }

  LogicalResult check(const NormFunction &function) {
    // Each call takes tens of gigabytes, so only one is alive at a time.
    static std::mutex memory;
    std::scoped_lock lock(memory);
    llvm::Expected<Call> call = start(function);
    if (!call)
      return trial.report(call.takeError());
    SmallVector<reference::Array> expected = getExpected();
    for (int64_t copy : pickCopies(copies, tiles.front().size())) {
      trial.log << "copy " << copy << " of " << copies << "\n";
      SmallVector<HostTensor> results;
      if (failed(trial.report(download(*call, copy, results))) ||
          !checkResults(results, expected, trial.log))
        return failure();
    }
    return success();
  }

private:
  SmallVector<reference::Array> getExpected() const {
    SmallVector<reference::Array> expected(trial.getExpected());
    for (auto [index, array] : llvm::enumerate(expected)) {
      if (!trial.function.getResultAttr(index, "test.summed"))
        continue;
      array = array.clone();
      for (reference::Number &number :
           MutableArrayRef(array.data(), array.size()))
        number = number * Real(copies);
    }
    return expected;
  }

  llvm::Expected<Call> start(const NormFunction &function) {
    ArrayRef<Type> types = trial.function.getArgumentTypes();
    SmallVector<Shape> shapes;
    for (auto [tile, type] : llvm::zip(tiles, types)) {
      shapes.emplace_back(tile.getShape());
      if (isBatched(type))
        shapes.back().front() *= copies;
    }
    llvm::Expected<Call> call =
        Call::create(trial.target, function, shapes, {trial.settings.guarded});
    if (!call)
      return call;
    for (auto [index, tile] : llvm::enumerate(tiles))
      if (Error error =
              isBatched(types[index])
                  ? repeatTile(trial.target, call->getData(index), tile, copies)
                  : call->setArgument(index, tile))
        return error;
    Error enqueued = call->enqueue();
    if (Error error = llvm::joinErrors(std::move(enqueued), call->finish()))
      return error;
    return call;
  }

  Error download(const Call &call, int64_t copy,
                 SmallVectorImpl<HostTensor> &results) {
    for (auto [index, type] :
         llvm::enumerate(trial.function.getResultTypes())) {
      MutableArrayRef<char> bytes =
          results
              .emplace_back(NumberType::get(type).value_or(kF32),
                            trial.getExpected()[index].getShape())
              .getBytes();
      size_t offset = isBatched(type) ? copy * bytes.size() : 0;
      if (Error error = trial.target.download(
              bytes, call.getData(tiles.size() + index) + offset))
        return error;
    }
    return Error::success();
  }

  Trial &trial;
  ArrayRef<HostTensor> tiles;
  int64_t copies;
};
} // namespace

/// Checks the case under each schedule, with a dynamic or a static batch.
static LogicalResult checkLarge(Trial &trial, const CaseText &text,
                                SizeLimit limit, bool isStatic) {
  FailureOr<Case> parsed = parseCase(text, trial.context);
  if (failed(parsed) ||
      failed(trial.setProgram(*parsed->module, parsed->arguments)))
    return failure();
  LargeCase large(trial, parsed->arguments, limit);
  OwningOpRef<ModuleOp> fixed;
  if (isStatic) {
    fixed = parseSource(large.makeStatic(text), trial.context);
    if (!fixed)
      return failure();
    trial.module = *fixed;
  }

  SmallVector<CompileOptions> variants = {trial.getDefaultVariant()};
  variants.append(trial.getListedVariants());
  for (const CompileOptions &variant : variants) {
    if (!trial.isNew(variant))
      continue;
    FailureOr<std::unique_ptr<Executable>> executable = trial.compile(variant);
    if (failed(executable) ||
        failed(
            large.check(*(*executable)->getFunction(trial.function.getName()))))
      return failure();
    trial.countRun();
  }
  return success();
}

LogicalResult test::testLarge(const Settings &settings, Tally &tally,
                              ArrayRef<CaseText> cases, SizeLimit limit) {
  return runTrials(
      settings, tally, 2 * static_cast<int64_t>(cases.size()),
      [&](int64_t index) {
        return cases[index / 2].name + (index % 2 ? ", static" : ", dynamic");
      },
      [&](int64_t index, Trial &trial) {
        return checkLarge(trial, cases[index / 2], limit, index % 2 != 0);
      });
}
