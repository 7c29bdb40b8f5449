//===- Mapping.cpp - Which thread takes which points ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Mapping.h"

using namespace mlir;
using namespace mlir::norm;

std::unique_ptr<Mapping> Mapping::create(Kernel &kernel,
                                         const Structure &structure,
                                         const Tiling &tiling) {
  return tiling.columns ? createColumnMapping(kernel, structure, tiling)
                        : createRowMapping(kernel, structure, tiling);
}

Mapping::Mapping(Kernel &kernel, const Structure &structure,
                 const Tiling &tiling)
    : kernel(kernel), structure(structure), tiling(tiling),
      column(kernel.getThreadId() % tiling.threads),
      row(kernel.getThreadId() / tiling.threads) {}

Coordinate Mapping::locate(const Dims &dims, Expr position,
                           std::optional<int64_t> bound, int64_t lanes) {
  Product extent = structure.getExtent(dims);
  if (bound && *bound < extent.getStatic().value_or(0))
    return {dims, position, position};
  return {dims, position, min(position, kernel.evaluate(extent) - lanes)};
}

std::optional<int64_t> Mapping::getLastTile() const {
  std::optional<int64_t> tiles = tilesPerUnit.getConstant();
  return tiles ? std::optional(std::max(*tiles, tiling.blocks) - 1)
               : std::nullopt;
}
