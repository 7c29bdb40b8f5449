//===- GemmTiling.cpp - The sizes of a #norm.product ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scheduling/Gemm/GemmTiling.h"
#include "Scheduling/Schedule.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::norm;

/// Of a consumer's 240 registers, the rest is for addresses and arithmetic.
static constexpr int64_t kMaxElementRegisters = 192;
/// Likewise of the 128 with which two blocks fit an SM.
static constexpr int64_t kMaxDirectRegisters = 64;

static constexpr int64_t kMaxWgmmaColumns = 256;

/// Positions along K and M have 32 bits, and tiles reach beyond the end.
static constexpr int64_t kMaxExtent = int64_t{1} << 30;

/// A prologue has its registers from the consumers, and merges its statistics
/// behind the rest of shared memory.
static constexpr int64_t kMaxRegistersBesidePrologue = 128;
static constexpr int64_t kMaxColumnsBesidePrologue = 192;
static constexpr int64_t kPrologueSharedBytes = 512;

/// With few rows the prologue's time counts, and with many the loads in flight.
static int64_t getMostPrologueVectors(const GemmTiling &tiling) {
  return tiling.isDirect() ? 4 : 6;
}

static int64_t countMovesPerChunk(const FusedGemm::EpiloguePass &epilogue) {
  return static_cast<int64_t>(epilogue.stagedInputs.size() +
                              epilogue.stagedResults.size());
}

GemmTiling::GemmTiling(const FusedGemm &fused, ProductScheduleAttr schedule)
    : fused(fused), schedule(schedule), rows(schedule.getRows()),
      columns(schedule.getColumns()), passes(schedule.getPasses()),
      blocks(schedule.getBlocks()), stages(schedule.getStages()),
      depth(schedule.getDepth()), panels(schedule.getPanels()),
      steps(llvm::divideCeilSigned(std::min(fused.k, kMaxExtent), depth)),
      slots(
          std::min(schedule.getSlots(), getBands() * getChunks() *
                                            (countMovesPerChunk(fused.early) +
                                             countMovesPerChunk(fused.late)))),
      lhsBytes(rows * depth * kElementBytes),
      rhsBytes(getWgmmaColumns() * depth * kElementBytes),
      exchangeBytes(blocks * (kBandRows / kGroupWarps) *
                    fused.analysis.getNumPartialValues() *
                    static_cast<int64_t>(sizeof(float))),
      panelBytes(steps * lhsBytes) {
  // The swizzled buffers come first, since they must be aligned to 1024 bytes.
  auto allocate = [&](int64_t bytes) {
    return std::exchange(shared.end, shared.end + bytes);
  };
  int64_t consumers = getConsumers();
  int64_t exchanges =
      blocks > 1 ? consumers * kGroupWarps * kExchangesPerWarp : 0;
  shared.lhs = allocate(panels > 0 ? panels * panelBytes : stages * lhsBytes);
  // A wgmma reads a whole band, however few rows the tile has.
  int64_t reach = shared.end + kBandRows * kLineBytes;
  shared.rhs =
      allocate((schedule.getResident() ? passes * steps : stages) * rhsBytes);
  shared.end = std::max(shared.end, reach);
  shared.slots = allocate(consumers * slots * kSlotBytes);
  shared.exchanges = allocate(exchanges * exchangeBytes);
  int64_t firstTable = shared.end;
  if (!isDirect())
    for (Value value : fused.getColumnValues())
      shared.tables[value] = allocate(
          getBlockColumns() * value.getType().getIntOrFloatBitWidth() / 8);
  shared.tableBytes = shared.end - firstTable;
  if (getTilesAcross() > 1)
    allocate((2 * consumers / getTeamSize() - 1) * shared.tableBytes);
  shared.stageFull = allocate(stages * kBarrierBytes);
  shared.stageFree = allocate(stages * kBarrierBytes);
  shared.slotReady = allocate(consumers * slots * kBarrierBytes);
  shared.slotDone = allocate(consumers * slots * kBarrierBytes);
  shared.started = allocate(kBarrierBytes);
  shared.turn = allocate(consumers * kBarrierBytes);
  shared.exchangeFull = allocate(exchanges * kBarrierBytes);
  shared.panelFull = allocate(panels * kBarrierBytes);
  shared.panelFree = allocate(panels * kBarrierBytes);
}

Tiling GemmTiling::getPrologueTiling() const {
  return Prologue::getTiling(rows, steps * depth,
                             getMostPrologueVectors(*this));
}

int64_t GemmTiling::getElementRegisters() const {
  int64_t accumulators =
      getBands() * kBandRows * getWgmmaColumns() / kGroupThreads;
  if (isDirect())
    return accumulators;
  if (!fused.hasStatistics()) {
    // A chunk's inputs, and what its results share, lie beside the rounded
    // sums.
    constexpr int64_t kChunkRegisters = kSlotBytes / kGroupThreads / 4;
    int64_t rounded = accumulators *
                      getElementBytes(fused.getElements().front().getType()) /
                      4;
    auto results = static_cast<int64_t>(fused.late.stagedResults.size());
    int64_t chunks =
        countMovesPerChunk(fused.late) + std::max<int64_t>(results, 1) - 2;
    return std::max(accumulators, rounded + chunks * kChunkRegisters);
  }
  int64_t live = accumulators * fused.liveBytes / 4;
  return (passes - 1) * live + std::max(accumulators, live);
}

std::optional<std::string> GemmTiling::findObstacle() const {
  if (std::max({fused.m.getFactor(), fused.n, fused.k}) > kMaxExtent)
    return "M, N or K is above 2^30";
  if (!fused.hasStatistics() && passes * blocks > 1)
    return "'passes' and 'blocks' are for an op with statistics";
  if (fused.hasStatistics() && (isDirect() || getBands() > 1))
    return "statistics need slots, and 64 rows for each warpgroup";
  if ((fused.hasStatistics() || !fused.isWeightAlongK) &&
      columns % kChunkColumns != 0)
    return "statistics, and a weight that is stored K x N, need a multiple of "
           "64 columns";
  if ((fused.hasStatistics() || schedule.getResident()) && getTilesAcross() > 1)
    return llvm::formatv("it covers {0} columns, but a row has {1}",
                         blocks * getBlockColumns(), fused.n);
  if (int64_t most = panels > 0 ? kMaxColumnsBesidePrologue : kMaxWgmmaColumns;
      getWgmmaColumns() > most)
    return llvm::formatv(
        "its products have {0} columns together, and may have {1}",
        getWgmmaColumns(), most);
  if (panels > 0 && getPrologueTiling().vectors > getMostPrologueVectors(*this))
    return "K is too wide for a prologue";
  int64_t room = isDirect()   ? kMaxDirectRegisters
                 : panels > 0 ? kMaxRegistersBesidePrologue
                              : kMaxElementRegisters;
  if (getElementRegisters() > room)
    return llvm::formatv("a thread would hold {0} registers of elements, and "
                         "has room for {1}",
                         getElementRegisters(), room);
  if (int64_t bytes = shared.end + (panels > 0 ? kPrologueSharedBytes : 0);
      bytes > kMaxSharedBytes)
    return llvm::formatv(
        "it needs {0} bytes of shared memory, and {1} are available", bytes,
        kMaxSharedBytes);
  return std::nullopt;
}

std::optional<FusedGemm> norm::matchSchedule(const ReductionAnalysis &analysis,
                                             ProductScheduleAttr schedule,
                                             const Chip &chip) {
  auto refuse = [&](const Twine &reason) {
    emitError(analysis.op->getLoc())
        << schedule << " does not fit this op: " << reason;
    return std::nullopt;
  };
  if (!hasFusedGemm(chip))
    return refuse("it needs sm_90a, but the target is " + chip.getName());
  llvm::Expected<FusedGemm> fused = FusedGemm::match(analysis);
  if (!fused)
    return refuse("the product cannot be fused, because " +
                  llvm::toString(fused.takeError()));
  Attribute rest = schedule;
  bool hasPrologue = false;
  while (auto next = dyn_cast_if_present<ProductScheduleAttr>(rest)) {
    if (auto obstacle = GemmTiling(*fused, next).findObstacle())
      return refuse(next == schedule ? *obstacle
                                     : "in 'otherwise', " + *obstacle);
    hasPrologue |= next.getPanels() > 0;
    rest = next.getOtherwise();
  }
  if (hasPrologue)
    if (llvm::Error error = Prologue::match(*fused).takeError())
      return refuse("it has no prologue, because " +
                    llvm::toString(std::move(error)));
  if (rest && failed(verifyFit(analysis, rest, chip)))
    return std::nullopt;
  return std::move(*fused);
}

/// Returns the op whose kernel computes `op`, if that is a plain matmul.
static GenericOp findFusingUser(GenericOp op) {
  DotOp dot = op ? getPlainMatmul(op) : DotOp();
  if (!dot)
    return {};
  for (Operation *reader : findReaders(op.getResult(0)))
    if (auto user = dyn_cast<GenericOp>(reader);
        user &&
        user->hasAttrOfType<ProductScheduleAttr>(
            NormDialect::kScheduleAttrName) &&
        llvm::is_contained(
            llvm::make_second_range(FusedGemm::findMatmuls(user)), dot))
      return user;
  return {};
}

bool norm::isFusedIntoUser(GenericOp op) {
  for (Value result : op.getResults())
    for (Operation *reader : findReaders(result))
      if (GenericOp user = findFusingUser(dyn_cast<GenericOp>(reader));
          user && findPrologue(user) == op)
        return true;
  return static_cast<bool>(findFusingUser(op));
}
