//===- Site.cpp - A vector of points in the domain, and memory there ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Site.h"
#include "Support/ControlFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::norm;

/// Two loads this wide beat three of 16 bytes and a shift.
static constexpr int64_t kNarrowestPlainLoadBytes = 8;

//===----------------------------------------------------------------------===//
// Site
//===----------------------------------------------------------------------===//

Expr Site::isLaneInside(int64_t lane) const {
  if (!overhang)
    return inside;
  if (overhang->first.isConstant() || overhang->alignment > 1) {
    Expr hasStarted = overhang->first <= lane;
    return hasStarted & (lane < overhang->end);
  }
  // Where no comparison folds, a test of one bit is cheaper than two.
  Expr started = -1 << overhang->first;
  Expr bits = ((1 << overhang->end) - 1) & started;
  return ne(bits & (1 << lane), 0);
}

Expr Site::countInside(int64_t first, int64_t count) const {
  if (overhang) {
    Expr begin = max(overhang->first, first);
    return max(min(overhang->end, first + count) - begin, 0);
  }
  ImplicitLocOpBuilder &builder = inside.getBuilder();
  return zeroUnless(inside,
                    Expr::index(builder, count).to(builder.getI32Type()));
}

Site Site::moved(size_t coordinate, Expr distance, Expr extent) const {
  Site site = *this;
  auto &[dims, position, index] = site.coordinates[coordinate];
  bool isLaneAxis = coordinate + 1 == coordinates.size();
  position = position + distance;
  index = max(min(position, extent - (isLaneAxis ? lanes : 1)), 0);
  site.inside = site.coordinates[coordinate].isInside();
  site.active = active & site.inside;
  return site;
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

/// Returns the offset of position `index` along `runs`.
static Expr getOffset(Kernel &kernel, ArrayRef<Run> runs, Expr index) {
  Expr offset = kernel.constant(0);
  for (const Run &run : llvm::reverse(runs)) {
    Expr within = index;
    if (&run != runs.begin()) {
      Expr extent = kernel.evaluate(run.extent);
      within = index % extent;
      index = index / extent;
    }
    offset = offset + within * kernel.evaluate(run.stride);
  }
  return offset;
}

namespace {
/// The addresses that an operand has at a site.
class Addresses {
public:
  Addresses(Kernel &kernel, const Access &access, const Site &site)
      : kernel(kernel), access(access), site(site),
        along(site.coordinates.back()), runs(access.getRuns(along.dims)),
        base(kernel.constant(0)) {
    for (const Product &term : access.offset)
      base = base + kernel.evaluate(term);
    for (const Coordinate &outer : llvm::drop_end(site.coordinates))
      base = base + getOffset(kernel, access.getRuns(outer.dims), outer.index);
  }

  /// Returns the offset of the first lane, even if that is outside.
  Expr getFirst() const { return base + getOffset(kernel, runs, along.index); }

  /// Returns the offset of `lane`, or of the nearest lane that is inside.
  Expr getLane(int64_t lane) const {
    Expr index = along.index + lane;
    if (site.overhang) {
      Product extent = 1;
      for (const Run &run : runs)
        extent = extent * run.extent;
      index = max(min(index, kernel.evaluate(extent) - 1), 0);
    }
    return base + getOffset(kernel, runs, index);
  }

  /// Returns how many adjacent lanes are sure to have the same element.
  int64_t getRepeat() const {
    return runs.empty() || runs.back().stride == 0 ? getLanesPerRun() : 1;
  }

  /// Returns the most elements that one access can move, if it is aligned.
  int64_t getChunk() const {
    bool isContiguous = !runs.empty() && runs.back().stride == 1 &&
                        getLanesPerRun() == site.lanes;
    // In a vector, truth values are bits rather than bytes.
    if (!isContiguous || access.element.isInteger(1))
      return 1;
    return std::min(site.lanes, access.alignment / access.getElementBytes());
  }

  /// Returns what `getFirst` is a multiple of, up to `getChunk`.
  int64_t getAlignment() const {
    int64_t alignment = getChunk();
    if (isAlignedOverhang())
      return alignment;
    if (site.overhang)
      alignment = std::gcd(alignment, site.overhang->alignment);
    for (const Run &run : llvm::drop_end(runs, !runs.empty()))
      alignment = run.stride.getAlignment(alignment);
    return access.getAlignmentAcross(along.dims, alignment);
  }

  /// Returns true if the vector may stick out, but is fully aligned.
  bool isAlignedOverhang() const {
    return site.overhang && site.overhang->alignedIn &&
           access.hasSameOffsetsAs(*site.overhang->alignedIn);
  }

private:
  /// Returns how many adjacent lanes are sure to lie in one innermost run.
  int64_t getLanesPerRun() const {
    if (runs.size() <= 1)
      return site.lanes;
    return site.overhang ? 1 : runs.back().extent.getAlignment(site.lanes);
  }

  Kernel &kernel;
  const Access &access;
  const Site &site;
  const Coordinate &along;
  SmallVector<Run> runs;
  Expr base;
};
} // namespace

Expr norm::getOffsets(Kernel &kernel, const Access &access, const Site &site) {
  Addresses addresses(kernel, access, site);
  if (addresses.getRepeat() == site.lanes)
    return addresses.getLane(0);
  Exprs lanes;
  for (int64_t lane : llvm::seq(site.lanes))
    lanes.push_back(addresses.getLane(lane));
  return concat(lanes);
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

Expr norm::loadScalar(Value buffer, Expr offset) {
  return offset.wrap(
      memref::LoadOp::create(offset.getBuilder(), buffer, Value(offset)));
}

static Expr loadChunk(Kernel &kernel, const Operand &operand, Expr offset,
                      int64_t chunk) {
  auto load = vector::LoadOp::create(
      kernel.builder, VectorType::get(chunk, operand.access.element),
      kernel.getBuffer(operand), Value(offset));
  load.setNontemporal(operand.isLastUse);
  load.setAlignment(chunk * operand.access.getElementBytes());
  return offset.wrap(load);
}

/// Loads the chunk at `offset` lane by lane, repeating the element at `last`.
static Expr loadLastChunk(Kernel &kernel, const Operand &operand, Expr offset,
                          Expr last, int64_t chunk) {
  Exprs lanes;
  for (int64_t lane : llvm::seq(chunk))
    lanes.push_back(
        loadScalar(kernel.getBuffer(operand), min(offset + lane, last)));
  return concat(lanes);
}

/// Returns true if `access` is a dense buffer, and a whole number of chunks
/// whatever its dynamic extents are.
static bool endsWithWholeChunk(const Access &access, int64_t chunk) {
  SmallVector<Run> runs = access.getRuns();
  return access.offset.empty() && runs.size() == 1 &&
         runs.front().stride == 1 &&
         runs.front().extent.getAlignment(chunk) == chunk;
}

/// Loads an aligned chunk that may lie outside the buffer, in whole or in part.
static Expr loadChunkNearEnds(Kernel &kernel, const Operand &operand,
                              Expr offset, int64_t chunk) {
  Expr span = kernel.capture(operand.span);
  Expr last = span - 1;
  Expr wholeEnd = span & -chunk;
  auto loadWhole = [&] {
    return loadChunk(kernel, operand, max(min(offset, wholeEnd - chunk), 0),
                     chunk);
  };
  auto loadRest = [&] {
    return loadLastChunk(kernel, operand, wholeEnd, last, chunk);
  };

  if (eq(wholeEnd, span).isTrue() || endsWithWholeChunk(operand.access, chunk))
    return loadWhole();
  if (span.isConstant()) {
    // All of a thread's vectors share these few loads, and need no branch.
    Expr rest = loadRest();
    if (eq(wholeEnd, 0).isTrue())
      return rest;
    Expr whole = loadWhole();
    return select(offset < wholeEnd, whole, rest);
  }
  return choose(
             max(offset, 0) < wholeEnd, [&] { return Exprs{loadWhole()}; },
             [&] { return Exprs{loadRest()}; })
      .front();
}

/// Loads `lanes` elements from an offset that is only a multiple of
/// `alignment`: it takes the aligned chunks around them, and shifts.
static Expr loadRealigned(Kernel &kernel, const Operand &operand, Expr offset,
                          int64_t lanes, int64_t chunk, int64_t alignment) {
  Expr start = offset & -chunk;
  Exprs chunks;
  for (int64_t first = 0; first <= lanes; first += chunk)
    chunks.push_back(loadChunkNearEnds(kernel, operand, start + first, chunk));

  // Registers cannot be indexed, so shift by one bit of the distance at a time.
  Expr elements = concat(chunks);
  for (int64_t bit = chunk / 2; bit >= alignment; bit /= 2) {
    int64_t needed = bit == alignment ? lanes : lanes + bit;
    Expr shifted = elements.slice(bit, needed);
    Expr unshifted = elements.slice(0, needed);
    elements = select(ne(offset & bit, 0), shifted, unshifted);
  }
  return elements;
}

Expr norm::load(Kernel &kernel, const Operand &operand, const Site &site) {
  if (operand.isScalar())
    return kernel.capture(operand.base);

  Addresses addresses(kernel, operand.access, site);
  int64_t chunk = addresses.getChunk();
  Exprs parts;
  if (chunk == 1) {
    int64_t repeat = addresses.getRepeat();
    for (int64_t lane = 0; lane < site.lanes; lane += repeat)
      parts.append(repeat, loadScalar(kernel.getBuffer(operand),
                                      addresses.getLane(lane)));
    return repeat == site.lanes ? parts.front() : concat(parts);
  }

  Expr first = addresses.getFirst();
  int64_t alignment = addresses.getAlignment();
  if (alignment < chunk &&
      (alignment == 1 ||
       alignment * operand.access.getElementBytes() < kNarrowestPlainLoadBytes))
    return loadRealigned(kernel, operand, first, site.lanes, chunk, alignment);
  // Some lane of every vector that is read lies inside the buffer.
  bool isInBuffer =
      !site.overhang || (addresses.isAlignedOverhang() &&
                         endsWithWholeChunk(operand.access, site.lanes));
  for (int64_t lane = 0; lane < site.lanes; lane += alignment)
    parts.push_back((isInBuffer ? loadChunk : loadChunkNearEnds)(
        kernel, operand, first + lane, alignment));
  return concat(parts);
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

void norm::storeScalar(Value buffer, Expr offset, Expr value) {
  memref::StoreOp::create(offset.getBuilder(), value, buffer, Value(offset));
}

void norm::store(Kernel &kernel, const Operand &operand, const Site &site,
                 Expr value) {
  Value buffer = kernel.getBuffer(operand);
  Addresses addresses(kernel, operand.access, site);
  int64_t chunk = addresses.getAlignment();
  bool isContiguous = addresses.getChunk() > 1;

  auto storeLanes = [&] {
    for (int64_t lane : llvm::seq(site.lanes))
      when(site.overhang ? site.isLaneInside(lane) : kernel.truth(), [&] {
        Expr offset = isContiguous ? addresses.getFirst() + lane
                                   : addresses.getLane(lane);
        storeScalar(buffer, offset, value[lane]);
      });
  };
  auto storeChunks = [&] {
    Expr vector = value.broadcast(site.lanes);
    for (int64_t lane = 0; lane < site.lanes; lane += chunk) {
      Value offset = addresses.getFirst() + lane;
      auto store = vector::StoreOp::create(
          kernel.builder, vector.slice(lane, chunk), buffer, offset);
      store.setNontemporal(operand.isLastUse);
      store.setAlignment(chunk * operand.access.getElementBytes());
    }
  };

  when(site.active, [&] {
    if (chunk == 1)
      return storeLanes();
    if (!site.overhang)
      return storeChunks();
    when(eq(site.countInside(0, site.lanes), site.lanes), storeChunks,
         storeLanes);
  });
}
