//===- Matmul.cpp - A matrix product on the CPU ---------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The right operand is first converted into *panels*: a few columns wide, and
// contiguous along K. Each item then computes a block of the result, in steps
// along K. In a step it converts its rows of the left operand, and multiplies
// them by one panel after another, a tile of registers at a time.
//
//===----------------------------------------------------------------------===//

#include "Analysis/MatmulForm.h"
#include "Conversion/NormToCPU/Arithmetic.h"
#include "Conversion/NormToCPU/Loops.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

/// The rows of a tile. With two registers a row, that leaves four of sixteen
/// for the operands.
constexpr int64_t kTileRows = 6;

/// A block and its rows of the left operand are on the stack, 84 KB together.
/// The more rows, the less often a panel is read from memory.
constexpr int64_t kBlockRows = 8 * kTileRows;
constexpr int64_t kBlockRowBytes = 768;
/// A step's part of a panel should fill half of the nearest cache.
constexpr int64_t kStepRowBytes = 1024;

/// About how many multiplications take as long as an element of a norm.
constexpr int64_t kProductsPerElement = 8;

namespace {
/// A batch of matrices in a task.
struct Matrices {
  Expr getOffset(Expr batch, Expr row, Expr column) const {
    Expr start = offset + batch * batchStride;
    start = start + row * rowStride;
    return start + column * columnStride;
  }

  Array array;
  Expr offset, batchStride, rowStride, columnStride;
};

/// Evenly spaced elements.
struct Line {
  Array array;
  Expr offset, stride;
};

class MatmulEmitter {
public:
  MatmulEmitter(Body &body, TaskTable &tasks, DotOp dot);

  void emitPanels();
  void emitBlocks(const Operand &result);

private:
  Matrices import(Task &task, const Operand &operand,
                  const std::array<Dims, 3> &axes) const;
  void copy(const Line &source, const Line &target, Expr count) const;
  void multiplyTile(Task &task, const Line &left, const Line &panel,
                    const Line &block, Expr depth) const;

  Body &body;
  HostBuilder &host;
  Launcher launcher;
  DotOp dot;
  MatmulForm form;
  Type type;
  /// The columns of a panel, those of a block, and the length of a step.
  int64_t vectorWidth, blockColumns, stepDepth;
  SymbolicSize batch, m, n, k;
  Expr numPanels;
  Operand panels;
};
} // namespace

MatmulEmitter::MatmulEmitter(Body &body, TaskTable &tasks, DotOp dot)
    : body(body), host(body.host), launcher(host, tasks), dot(dot), form(dot),
      type(dot.getType()), vectorWidth(body.vectorWidth),
      blockColumns(kBlockRowBytes * 8 / type.getIntOrFloatBitWidth()),
      stepDepth(kStepRowBytes * 8 / type.getIntOrFloatBitWidth()),
      batch(body.getExtent(form.batch)), m(body.getExtent(form.m)),
      n(body.getExtent(form.n)), k(body.getExtent(form.k)),
      numPanels(ceilDiv(host.evaluate(n), vectorWidth)),
      panels(body.createArray(type, host.evaluate(batch * k * vectorWidth) *
                                        numPanels)) {}

Matrices MatmulEmitter::import(Task &task, const Operand &operand,
                               const std::array<Dims, 3> &axes) const {
  Expr offset = task.constant(0);
  for (const SymbolicSize &term : operand.access.offset)
    offset = offset + task.evaluate(term);
  auto getStride = [&](size_t axis) {
    return task.evaluate(*operand.access.getStride(axes[axis]));
  };
  return {task.import(operand), offset, getStride(0), getStride(1),
          getStride(2)};
}

/// Copies `count` elements, and converts them on the way.
void MatmulEmitter::copy(const Line &source, const Line &target,
                         Expr count) const {
  auto copyRange = [&](Expr first, Expr end, int64_t width) {
    repeat(first, end, width, [&](Expr index) {
      Expr value = source.array.load(source.offset + index * source.stride,
                                     source.stride, width);
      value = roundTo(value, target.array.element);
      target.array.store(target.offset + index * target.stride, target.stride,
                         width, value);
    });
  };
  Expr whole = count - count % vectorWidth;
  copyRange(count.like(0), whole, vectorWidth);
  copyRange(whole, count, 1);
}

void MatmulEmitter::emitPanels() {
  Task task(host);
  task.forEachItem([&](Expr item) {
    Matrices right =
        import(task, body.stored[dot.getRhs()], form.getOperandAxes(1));
    Array packed = task.import(panels);
    Expr zero = task.constant(0), one = task.constant(1);
    Expr depth = task.evaluate(k), count = task.import(numPanels);
    Expr matrix = item / count, left = item % count * vectorWidth;
    Expr width = min(task.evaluate(n) - left, vectorWidth);
    Expr start = item * depth * vectorWidth;
    // The columns beyond the last are multiplied too, and a subnormal is slow.
    when(width < vectorWidth, [&] {
      repeat(zero, depth, 1, [&](Expr row) {
        Expr offset = start + row * vectorWidth;
        packed.store(offset, vectorWidth,
                     Expr::constant(task.builder, type, 0));
      });
    });
    if (right.rowStride.getConstant() != 1)
      return repeat(zero, depth, 1, [&](Expr row) {
        Expr source = right.getOffset(matrix, row, left);
        copy({right.array, source, right.columnStride},
             {packed, start + row * vectorWidth, one}, width);
      });
    repeat(zero, depth, stepDepth, [&](Expr top) {
      Expr height = min(depth - top, stepDepth);
      repeat(zero, width, 1, [&](Expr column) {
        Expr source = right.getOffset(matrix, top, left + column);
        Expr target = start + top * vectorWidth + column;
        copy({right.array, source, one},
             {packed, target, task.constant(vectorWidth)}, height);
      });
    });
  });
  Expr items = host.evaluate(batch) * numPanels;
  launcher.launchAlone(task, items, host.evaluate(batch * n * k));
}

/// Adds the product of `depth` columns of `left` and as many rows of `panel` to
/// `block`. The stride of each is that between its rows.
void MatmulEmitter::multiplyTile(Task &task, const Line &left,
                                 const Line &panel, const Line &block,
                                 Expr depth) const {
  auto accumulate = [&](Expr index, Exprs sums) {
    Expr right =
        panel.array.load(panel.offset + index * panel.stride, vectorWidth);
    Expr column = left.offset + index;
    for (auto [row, sum] : llvm::enumerate(sums))
      sum = mulAdd(left.array.load(column + left.stride * row), right, sum);
    return sums;
  };
  // Each step starts from 0, which keeps the chains of additions short.
  Expr zero =
      Expr::constant(task.builder, VectorType::get(vectorWidth, type), 0);
  Expr first = task.constant(0);
  Exprs sums = forEach(first, depth, task.constant(1), Exprs(kTileRows, zero),
                       accumulate);
  for (auto [row, sum] : llvm::enumerate(sums)) {
    Expr offset = block.offset + block.stride * row;
    block.array.store(offset, vectorWidth,
                      block.array.load(offset, vectorWidth) + sum);
  }
}

void MatmulEmitter::emitBlocks(const Operand &result) {
  Expr blocksDown = ceilDiv(host.evaluate(m), kBlockRows);
  Expr blocksAcross = ceilDiv(host.evaluate(n), blockColumns);
  Task task(host);
  Array block = task.allocate(type, kBlockRows * blockColumns);
  Array rows = task.allocate(type, kBlockRows * stepDepth);
  task.forEachItem([&](Expr item) {
    Matrices left =
        import(task, body.stored[dot.getLhs()], form.getOperandAxes(0));
    Matrices out = import(task, result, {form.batch, form.m, form.n});
    Expr zero = task.constant(0), one = task.constant(1);
    Expr blockStride = task.constant(blockColumns);
    Expr rowStride = task.constant(stepDepth);
    Expr panelStride = task.constant(vectorWidth);

    // Successive items share their panels.
    Expr down = task.import(blocksDown), across = task.import(blocksAcross);
    Expr top = item % down * kBlockRows, matrix = item / down / across;
    Expr first = item / down % across * blockColumns;
    Expr height = min(task.evaluate(m) - top, kBlockRows);
    Expr width = min(task.evaluate(n) - first, blockColumns);
    Expr padded = ceilDiv(height, kTileRows) * kTileRows;
    Expr depth = task.evaluate(k);
    Expr origin = matrix * task.import(numPanels) * vectorWidth + first;

    repeat(zero, padded * blockColumns, vectorWidth, [&](Expr offset) {
      block.store(offset, vectorWidth, Expr::constant(task.builder, type, 0));
    });
    repeat(zero, depth, stepDepth, [&](Expr start) {
      Expr length = min(depth - start, stepDepth);
      // The last row fills up the last tile.
      repeat(zero, padded, 1, [&](Expr row) {
        Expr source = left.getOffset(matrix, top + min(row, height - 1), start);
        copy({left.array, source, left.columnStride},
             {rows, row * rowStride, one}, length);
      });
      repeat(zero, width, vectorWidth, [&](Expr column) {
        Expr panel = (origin + column) * depth;
        panel = panel + start * vectorWidth;
        repeat(zero, padded, kTileRows, [&](Expr row) {
          Line tile = {block, row * blockStride + column, blockStride};
          multiplyTile(task, {rows, row * rowStride, rowStride},
                       {task.import(panels), panel, panelStride}, tile, length);
        });
      });
    });
    repeat(zero, height, 1, [&](Expr row) {
      Expr target = out.getOffset(matrix, top + row, first);
      copy({block, row * blockStride, one}, {out.array, target, one}, width);
    });
  });
  Expr items = host.evaluate(batch) * blocksDown * blocksAcross;
  Expr cost = host.evaluate(k) / kProductsPerElement + 1;
  launcher.launchAlone(task, items, host.evaluate(batch * m * n) * cost);
}

void cpu::emitMatmul(Body &body, TaskTable &tasks, DotOp dot,
                     const Operand &result) {
  MatmulEmitter emitter(body, tasks, dot);
  emitter.emitPanels();
  emitter.emitBlocks(result);
}
