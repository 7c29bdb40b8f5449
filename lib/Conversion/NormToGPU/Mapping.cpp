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
                                         const ReductionAnalysis &analysis,
                                         const Tiling &tiling) {
  return tiling.columns ? createColumnMapping(kernel, analysis, tiling)
                        : createRowMapping(kernel, analysis, tiling);
}

Mapping::Mapping(Kernel &kernel, const ReductionAnalysis &analysis,
                 const Tiling &tiling)
    : kernel(kernel), analysis(analysis), tiling(tiling),
      column(kernel.getThreadId() % tiling.threads),
      row(kernel.getThreadId() / tiling.threads) {}

Coordinate Mapping::locate(const Dims &dims, Expr position,
                           std::optional<int64_t> bound, int64_t vectorWidth) {
  SymbolicSize extent = analysis.getExtent(dims);
  if (bound && *bound < extent.getStatic().value_or(0))
    return {dims, position, position};
  return {dims, position, min(position, kernel.evaluate(extent) - vectorWidth)};
}

std::optional<int64_t> Mapping::getLastTile() const {
  std::optional<int64_t> tiles = stepsPerWorkTile.getConstant();
  return tiles ? std::optional(std::max(*tiles, tiling.blocks) - 1)
               : std::nullopt;
}
