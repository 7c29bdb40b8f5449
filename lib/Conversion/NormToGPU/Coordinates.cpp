//===- Coordinates.cpp - A vector of points in the domain, and memory there
//===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Coordinates.h"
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

Expr Coordinates::isElementInside(int64_t elem) const {
  if (!overhang)
    return inside;
  if (overhang->first.isConstant() || overhang->alignment > 1) {
    Expr hasStarted = overhang->first <= elem;
    return hasStarted & (elem < overhang->end);
  }
  // Where no comparison folds, a test of one bit is cheaper than two.
  Expr started = -1 << overhang->first;
  Expr bits = ((1 << overhang->end) - 1) & started;
  return ne(bits & (1 << elem), 0);
}

Expr Coordinates::countInside(int64_t first, int64_t count) const {
  if (overhang) {
    Expr begin = max(overhang->first, first);
    return max(min(overhang->end, first + count) - begin, 0);
  }
  ImplicitLocOpBuilder &builder = inside.getBuilder();
  return zeroUnless(inside,
                    Expr::index(builder, count).to(builder.getI32Type()));
}

Coordinates Coordinates::moved(size_t coordinate, Expr distance,
                               Expr extent) const {
  Coordinates coords = *this;
  auto &[dims, position, index] = coords.axes[coordinate];
  bool isVectorAxis = coordinate + 1 == axes.size();
  position = position + distance;
  index = max(min(position, extent - (isVectorAxis ? vectorWidth : 1)), 0);
  coords.inside = coords.axes[coordinate].isInside();
  coords.active = active & coords.inside;
  return coords;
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
/// The addresses that an operand has at some coordinates.
class Addresses {
public:
  Addresses(Kernel &kernel, const Access &access, const Coordinates &coords)
      : kernel(kernel), access(access), coords(coords),
        along(coords.axes.back()), runs(access.getRuns(along.dims)),
        base(kernel.constant(0)) {
    for (const SymbolicSize &term : access.offset)
      base = base + kernel.evaluate(term);
    for (const Coordinate &outer : llvm::drop_end(coords.axes))
      base = base + getOffset(kernel, access.getRuns(outer.dims), outer.index);
  }

  /// Returns the offset of the first element, even if that is outside.
  Expr getFirst() const { return base + getOffset(kernel, runs, along.index); }

  /// Returns the offset of `elem`, or of the nearest element that is inside.
  Expr getElement(int64_t elem) const {
    Expr index = along.index + elem;
    if (coords.overhang) {
      SymbolicSize extent = 1;
      for (const Run &run : runs)
        extent = extent * run.extent;
      index = max(min(index, kernel.evaluate(extent) - 1), 0);
    }
    return base + getOffset(kernel, runs, index);
  }

  /// Returns how many adjacent elements are sure to share an index.
  int64_t getRepeat() const {
    return runs.empty() || runs.back().stride == 0 ? getElementsPerRun() : 1;
  }

  /// Returns the most elements that one access can move, if it is aligned.
  int64_t getChunk() const {
    bool isContiguous = !runs.empty() && runs.back().stride == 1 &&
                        getElementsPerRun() == coords.vectorWidth;
    // In a vector, truth values are bits rather than bytes.
    if (!isContiguous || access.element.isInteger(1))
      return 1;
    return std::min(coords.vectorWidth,
                    access.alignment / access.getElementBytes());
  }

  /// Returns what `getFirst` is a multiple of, up to `getChunk`.
  int64_t getAlignment() const {
    int64_t alignment = getChunk();
    if (isAlignedOverhang())
      return alignment;
    if (coords.overhang)
      alignment = std::gcd(alignment, coords.overhang->alignment);
    for (const Run &run : llvm::drop_end(runs, !runs.empty()))
      alignment = run.stride.getAlignment(alignment);
    return access.getAlignmentAcross(along.dims, alignment);
  }

  /// Returns true if the vector may stick out, but is fully aligned.
  bool isAlignedOverhang() const {
    return coords.overhang && coords.overhang->alignedIn &&
           access.hasSameOffsetsAs(*coords.overhang->alignedIn);
  }

private:
  /// Returns how many adjacent elements are sure to lie in one innermost run.
  int64_t getElementsPerRun() const {
    if (runs.size() <= 1)
      return coords.vectorWidth;
    return coords.overhang
               ? 1
               : runs.back().extent.getAlignment(coords.vectorWidth);
  }

  Kernel &kernel;
  const Access &access;
  const Coordinates &coords;
  const Coordinate &along;
  SmallVector<Run> runs;
  Expr base;
};
} // namespace

Expr norm::getOffsets(Kernel &kernel, const Access &access,
                      const Coordinates &coords) {
  Addresses addresses(kernel, access, coords);
  int64_t repeat = addresses.getRepeat();
  Exprs pieces;
  for (int64_t elem = 0; elem < coords.vectorWidth; elem += repeat)
    pieces.append(repeat, addresses.getElement(elem));
  return repeat == coords.vectorWidth ? pieces.front() : concat(pieces);
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

Expr norm::loadScalar(Value buffer, Expr offset) {
  return offset.wrap(
      memref::LoadOp::create(offset.getBuilder(), buffer, Value(offset)));
}

static Expr loadElement(Kernel &kernel, const Operand &operand, Expr offset) {
  auto [buffer, at] = kernel.locate(operand, offset);
  return loadScalar(buffer, at);
}

static Expr loadChunk(Kernel &kernel, const Operand &operand, bool evict,
                      Expr offset, int64_t chunk) {
  auto [buffer, at] = kernel.locate(operand, offset);
  auto load = vector::LoadOp::create(
      kernel.builder, VectorType::get(chunk, operand.access.element), buffer,
      Value(at));
  load.setNontemporal(evict);
  load.setAlignment(chunk * operand.access.getElementBytes());
  return offset.wrap(load);
}

/// Loads the chunk at `offset` element by element, repeating the element at
/// `last`.
static Expr loadLastChunk(Kernel &kernel, const Operand &operand, Expr offset,
                          Expr last, int64_t chunk) {
  Exprs pieces;
  for (int64_t elem : llvm::seq(chunk))
    pieces.push_back(loadElement(kernel, operand, min(offset + elem, last)));
  return concat(pieces);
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
                              bool evict, Expr offset, int64_t chunk) {
  Expr span = kernel.capture(operand.span);
  Expr last = span - 1;
  Expr wholeEnd = span & -chunk;
  auto loadWhole = [&] {
    return loadChunk(kernel, operand, evict,
                     max(min(offset, wholeEnd - chunk), 0), chunk);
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

/// Loads `vectorWidth` elements from an offset that is only a multiple of
/// `alignment`: it takes the aligned chunks around them, and shifts.
static Expr loadRealigned(Kernel &kernel, const Operand &operand, bool evict,
                          Expr offset, int64_t vectorWidth, int64_t chunk,
                          int64_t alignment) {
  Expr start = offset & -chunk;
  Exprs chunks;
  for (int64_t first = 0; first <= vectorWidth; first += chunk)
    chunks.push_back(
        loadChunkNearEnds(kernel, operand, evict, start + first, chunk));

  // Registers cannot be indexed, so shift by one bit of the distance at a time.
  Expr elements = concat(chunks);
  for (int64_t bit = chunk / 2; bit >= alignment; bit /= 2) {
    int64_t needed = bit == alignment ? vectorWidth : vectorWidth + bit;
    Expr shifted = elements.slice(bit, needed);
    Expr unshifted = elements.slice(0, needed);
    elements = select(ne(offset & bit, 0), shifted, unshifted);
  }
  return elements;
}

Expr norm::load(Kernel &kernel, const Operand &operand,
                const Coordinates &coords, bool evict) {
  if (operand.isScalar())
    return kernel.capture(operand.base);

  Addresses addresses(kernel, operand.access, coords);
  int64_t chunk = addresses.getChunk();
  Exprs parts;
  if (chunk == 1) {
    int64_t repeat = addresses.getRepeat();
    for (int64_t elem = 0; elem < coords.vectorWidth; elem += repeat)
      parts.append(repeat,
                   loadElement(kernel, operand, addresses.getElement(elem)));
    return repeat == coords.vectorWidth ? parts.front() : concat(parts);
  }

  Expr first = addresses.getFirst();
  int64_t alignment = addresses.getAlignment();
  if (alignment < chunk &&
      (alignment == 1 ||
       alignment * operand.access.getElementBytes() < kNarrowestPlainLoadBytes))
    return loadRealigned(kernel, operand, evict, first, coords.vectorWidth,
                         chunk, alignment);
  // Some element of every vector that is read lies inside the buffer.
  bool isInBuffer = !coords.overhang ||
                    (addresses.isAlignedOverhang() &&
                     endsWithWholeChunk(operand.access, coords.vectorWidth));
  for (int64_t elem = 0; elem < coords.vectorWidth; elem += alignment)
    parts.push_back((isInBuffer ? loadChunk : loadChunkNearEnds)(
        kernel, operand, evict, first + elem, alignment));
  return concat(parts);
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

void norm::storeScalar(Value buffer, Expr offset, Expr value) {
  memref::StoreOp::create(offset.getBuilder(), value, buffer, Value(offset));
}

void norm::store(Kernel &kernel, const Operand &operand,
                 const Coordinates &coords, Expr value, bool evict) {
  Addresses addresses(kernel, operand.access, coords);
  int64_t chunk = addresses.getAlignment();
  bool isContiguous = addresses.getChunk() > 1;

  auto storeElements = [&] {
    for (int64_t elem : llvm::seq(coords.vectorWidth))
      when(coords.overhang ? coords.isElementInside(elem) : kernel.truth(),
           [&] {
             Expr offset = isContiguous ? addresses.getFirst() + elem
                                        : addresses.getElement(elem);
             auto [buffer, at] = kernel.locate(operand, offset);
             storeScalar(buffer, at, value[elem]);
           });
  };
  auto storeChunks = [&] {
    Expr vector = value.broadcast(coords.vectorWidth);
    for (int64_t elem = 0; elem < coords.vectorWidth; elem += chunk) {
      auto [buffer, at] = kernel.locate(operand, addresses.getFirst() + elem);
      auto store = vector::StoreOp::create(
          kernel.builder, vector.slice(elem, chunk), buffer, Value(at));
      store.setNontemporal(evict);
      store.setAlignment(chunk * operand.access.getElementBytes());
    }
  };

  when(coords.active, [&] {
    if (chunk == 1)
      return storeElements();
    if (!coords.overhang)
      return storeChunks();
    when(eq(coords.countInside(0, coords.vectorWidth), coords.vectorWidth),
         storeChunks, storeElements);
  });
}
