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

/// Positions along K and M have 32 bits, and tiles reach beyond the end.
static constexpr int64_t kMaxExtent = int64_t{1} << 30;

static int64_t countMovesPerChunk(const FusedGemm::EpiloguePass &epilogue) {
  return static_cast<int64_t>(epilogue.stagedInputs.size() +
                              epilogue.stagedResults.size());
}

GemmTiling::GemmTiling(const FusedGemm &fused, ProductScheduleAttr schedule)
    : fused(fused), schedule(schedule), rows(schedule.getRows()),
      columns(schedule.getColumns()), passes(schedule.getPasses()),
      blocks(schedule.getBlocks()), stages(schedule.getStages()),
      steps(llvm::divideCeilSigned(std::min(fused.k, kMaxExtent), kDepth)),
      slots(std::min(schedule.getSlots(),
                     getChunks() * (countMovesPerChunk(fused.early) +
                                    countMovesPerChunk(fused.late)))),
      lhsBytes(rows * kDepth * kElementBytes),
      rhsBytes(columns * kDepth * kElementBytes),
      exchangeBytes(blocks * (kGroupRows / kGroupWarps) *
                    fused.analysis.getNumPartialValues() *
                    static_cast<int64_t>(sizeof(float))) {
  // The swizzled buffers come first, since they must be aligned to 1024 bytes.
  auto allocate = [&](int64_t bytes) {
    return std::exchange(shared.end, shared.end + bytes);
  };
  int64_t exchanges =
      blocks > 1 ? kConsumers * kGroupWarps * kExchangesPerWarp : 0;
  shared.lhs = allocate(stages * lhsBytes);
  shared.rhs =
      allocate((schedule.getResident() ? passes * steps : stages) * rhsBytes);
  shared.slots = allocate(kConsumers * slots * kSlotBytes);
  shared.exchanges = allocate(exchanges * exchangeBytes);
  for (Value value : fused.getColumnValues())
    shared.tables[value] = allocate(
        getBlockColumns() * value.getType().getIntOrFloatBitWidth() / 8);
  shared.stageFull = allocate(stages * kBarrierBytes);
  shared.stageFree = allocate(stages * kBarrierBytes);
  shared.slotReady = allocate(kConsumers * slots * kBarrierBytes);
  shared.slotDone = allocate(kConsumers * slots * kBarrierBytes);
  shared.started = allocate(kBarrierBytes);
  shared.turn = allocate(kConsumers * kBarrierBytes);
  shared.exchangeFull = allocate(exchanges * kBarrierBytes);
}

int64_t GemmTiling::getElementRegisters() const {
  int64_t accumulators = kGroupRows * columns / kGroupThreads;
  int64_t live = accumulators * fused.liveBytes / 4;
  return (passes - 1) * live + std::max(accumulators, live);
}

std::optional<std::string> GemmTiling::findObstacle() const {
  if (fused.k > kMaxExtent || fused.m.getFactor() > kMaxExtent)
    return "M or K is above 2^30";
  if (blocks * getBlockColumns() < fused.n)
    return llvm::formatv("it covers {0} columns, but a row has {1}",
                         blocks * getBlockColumns(), fused.n);
  if (getElementRegisters() > kMaxElementRegisters)
    return llvm::formatv("a thread would hold {0} registers of elements, and "
                         "has room for {1}",
                         getElementRegisters(), kMaxElementRegisters);
  if (shared.end > kMaxSharedBytes)
    return llvm::formatv(
        "it needs {0} bytes of shared memory, and {1} are available",
        shared.end, kMaxSharedBytes);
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
  while (auto next = dyn_cast_if_present<ProductScheduleAttr>(rest)) {
    if (auto obstacle = GemmTiling(*fused, next).findObstacle())
      return refuse(next == schedule ? *obstacle
                                     : "in 'otherwise', " + *obstacle);
    rest = next.getOtherwise();
  }
  if (rest && failed(verifyFit(analysis, rest, chip)))
    return std::nullopt;
  return std::move(*fused);
}

bool norm::isFusedIntoUser(GenericOp op) {
  if (!getPlainMatmul(op) || !op->hasOneUse())
    return false;
  auto user = dyn_cast<GenericOp>(*op->user_begin());
  return user &&
         user->hasAttrOfType<ProductScheduleAttr>(
             NormDialect::kScheduleAttrName) &&
         FusedGemm::findMatmul(user) == op;
}
