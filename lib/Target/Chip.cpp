//===- Chip.cpp - The table of GPUs ---------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/Chip.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::norm;

namespace {
struct Model {
  StringLiteral name, architecture, settings;
};

struct Setting {
  StringLiteral name;
  int64_t Chip::*field;
  int64_t unit, most;
  /// For a fitted constant, its value on an H100, and the resource that it is
  /// taken to grow with on a chip where it was not measured.
  int64_t fitted = 0;
  int64_t (*getResource)(const Chip &) = nullptr;
};
} // namespace

/// From NVIDIA's data sheets and the CUDA Programming Guide. A row ends with
/// what `python3 -m bench --fit` has printed on that GPU. The first row of an
/// architecture is its default.
// clang-format off
static constexpr Model kModels[] = {
    {"a100",    "sm_80",  "sms=108:l2=40960:bandwidth=2039:shared=163:cluster=1"},
    {"a10",     "sm_86",  "sms=72:l2=6144:bandwidth=600:shared=99:cluster=1"},
    {"l4",      "sm_89",  "sms=58:l2=49152:bandwidth=300:shared=99:cluster=1"},
    {"h100",    "sm_90a", "sms=132:l2=51200:bandwidth=3352:shared=227:cluster=16"},
    {"h200",    "sm_90a", "sms=132:l2=61440:bandwidth=4800:shared=227:cluster=16"
                          ":preload-threads=1"},
    {"b200",    "sm_100", "sms=148:l2=129024:bandwidth=8000:shared=227:cluster=16"},
    {"rtx5090", "sm_120", "sms=170:l2=98304:bandwidth=1792:shared=99:cluster=8"},
};
// clang-format on

constexpr int64_t kKiB = 1 << 10, kMiB = 1 << 20, kMost = 1 << 24;

static int64_t byL2(const Chip &chip) { return chip.l2Bytes; }
static int64_t bySMs(const Chip &chip) { return chip.numSMs; }
static int64_t byBandwidth(const Chip &chip) { return chip.bandwidth; }
static int64_t byStorage(const Chip &chip) {
  constexpr int64_t kDataRegisterBytes = 96 * kKiB;
  return chip.numSMs * (chip.sharedBytes + kDataRegisterBytes);
}

static constexpr Setting kSettings[] = {
    {"sms", &Chip::numSMs, 1, 512},
    {"l2", &Chip::l2Bytes, kKiB, kMost},
    {"bandwidth", &Chip::bandwidth, 1, kMost},
    {"shared", &Chip::sharedBytes, kKiB, kMaxSharedBytes / kKiB},
    {"cluster", &Chip::maxClusterBlocks, 1, kMaxClusterBlocks},
    {"cache", &Chip::cacheBytes, kKiB, kMost, 48 * kMiB, byL2},
    {"usable-cache", &Chip::usableCacheBytes, kKiB, kMost, 24 * kMiB, byL2},
    {"retained", &Chip::retainedBytes, kKiB, kMost, 22 * kMiB, byL2},
    {"on-chip", &Chip::onChipBytes, kKiB, kMost, 42 * kMiB, byStorage},
    {"fill", &Chip::fillBytes, kKiB, kMost, 2 * kMiB, bySMs},
    {"one-wave", &Chip::oneWaveBytes, kKiB, kMost, 3 * kMiB, bySMs},
    {"many-waves", &Chip::manyWavesBytes, kKiB, kMost, 9 * kMiB, bySMs},
    {"latency", &Chip::latencyBytes, kKiB, kMost, 16 * kMiB, bySMs},
    {"min-grid", &Chip::minGridBytes, kKiB, kMost, 13 * kMiB, bySMs},
    {"small-split", &Chip::smallSplitBytes, kKiB, kMost, 20 * kMiB, bySMs},
    {"long-sweep", &Chip::longSweepBytes, kKiB, kMost, 48 * kMiB, bySMs},
    {"barrier", &Chip::barrierBytes, kKiB, kMost, 12 * kMiB, byBandwidth},
    {"sequel", &Chip::sequelBytes, kKiB, kMost, 96 * kMiB, byBandwidth},
    {"row-vectors", &Chip::rowVectors, 1, 8, 3},
    {"row-warps", &Chip::rowWarps, 1, 8, 2},
    {"preload-threads", &Chip::preloadThreads, 1, kMaxBlockThreads, 32},
};

std::optional<Architecture> Architecture::parse(StringRef name) {
  unsigned version = 0;
  if (!name.consume_front("sm_") || name.consumeInteger(10, version) ||
      version < 80)
    return std::nullopt;
  for (StringRef suffix : {"", "a", "f"})
    if (name == suffix)
      return Architecture{version, suffix};
  return std::nullopt;
}

std::string Architecture::getName() const {
  return ("sm_" + Twine(version) + suffix).str();
}

template <typename Table>
static std::string listNames(const Table &table) {
  return llvm::join(
      llvm::map_range(table, [](const auto &row) { return row.name; }), ", ");
}

/// Applies `settings` to `chip`, or returns what is wrong with them.
static std::string configure(Chip &chip, StringRef settings) {
  for (StringRef each : llvm::split(settings, ':')) {
    std::pair<StringRef, StringRef> parts = each.split('=');
    const Setting *setting = llvm::find_if(
        kSettings, [&](const Setting &row) { return row.name == parts.first; });
    if (setting == std::end(kSettings))
      return ("there is no setting '" + parts.first + "'; use " +
              listNames(kSettings))
          .str();
    int64_t value = 0;
    if (parts.second.getAsInteger(10, value) || value < 1 ||
        value > setting->most)
      return (setting->name + " must be from 1 to " + Twine(setting->most))
          .str();
    chip.*setting->field = value * setting->unit;
  }
  return {};
}

static Chip getChip(const Model &model) {
  Chip chip = {*Architecture::parse(model.architecture)};
  configure(chip, model.settings);
  return chip;
}

static const Model *findModel(StringRef name) {
  const Model *model = llvm::find_if(
      kModels, [&](const Model &row) { return row.name == name; });
  return model == std::end(kModels) ? nullptr : model;
}

/// Returns the model of the newest architecture up to that of `wanted`, and of
/// the nearest bandwidth, if `wanted` has one.
static const Model *findNearestModel(const Chip &wanted) {
  auto getDistance = [&](const Model &model) {
    Chip chip = getChip(model);
    return std::tuple(
        chip.version > wanted.version, wanted.version - chip.version,
        wanted.bandwidth ? std::abs(chip.bandwidth - wanted.bandwidth) : 0);
  };
  return llvm::min_element(kModels, [&](const Model &lhs, const Model &rhs) {
    return getDistance(lhs) < getDistance(rhs);
  });
}

FailureOr<Chip> Chip::parse(StringRef target, Location loc) {
  auto [name, settings] = target.split(':');
  const Model *model = findModel(name);
  std::optional<Architecture> architecture =
      Architecture::parse(model ? StringRef(model->architecture) : name);
  if (!architecture)
    return emitError(loc) << "unknown target '" << name
                          << "'; a GPU is an architecture from sm_80 on, such "
                             "as sm_90a, or one of "
                          << listNames(kModels);
  Chip chip = {*architecture};
  if (std::string error = name == target ? "" : configure(chip, settings);
      !error.empty())
    return emitError(loc) << "in the target '" << target << "', " << error;

  Chip known = getChip(model ? *model : *findNearestModel(chip));
  Chip h100 = getChip(*findModel("h100"));
  for (const Setting &setting : kSettings) {
    int64_t &value = chip.*setting.field;
    if (value == 0)
      value = known.*setting.field;
    if (value == 0)
      value = setting.getResource ? setting.fitted * setting.getResource(chip) /
                                        setting.getResource(h100)
                                  : setting.fitted;
  }
  return chip;
}
