//===- Limits.cpp - The largest programs that are compiled ----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Limits.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::limits;

/// Reports "`before` `count` `after`" if the count is past the limit.
static LogicalResult require(Location loc, const Twine &before, int64_t count,
                             StringRef after, int64_t limit) {
  if (count <= limit)
    return success();
  return emitError(loc) << before << " " << count << " " << after
                        << ", but the limit is " << limit;
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// Counts an empty or a dynamic axis as 1, as the runtime does, and saturates.
static uint64_t getBytes(ShapedType type) {
  Type element = type.getElementType();
  uint64_t bytes = element.isIntOrFloat()
                       ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
                       : sizeof(int64_t);
  for (int64_t extent : type.getShape())
    bytes =
        llvm::SaturatingMultiply<uint64_t>(bytes, std::max<int64_t>(extent, 1));
  return bytes;
}

/// Calls `check` on each tensor that `op` or one of its blocks defines.
static LogicalResult
checkTensors(Operation *op,
             function_ref<LogicalResult(Location, RankedTensorType)> check) {
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(values, block.getArguments());
  for (Value value : values)
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      if (failed(check(value.getLoc(), type)))
        return failure();
  return success();
}

static LogicalResult checkRank(Location loc, RankedTensorType type) {
  return require(loc, "a tensor has", type.getRank(), "axes", kRank);
}

static LogicalResult checkBytes(Location loc, RankedTensorType type) {
  if (getBytes(type) <= kTensorBytes)
    return success();
  return emitError(loc)
         << type << " is too large; a tensor must have fewer than 2^61 bytes";
}

static LogicalResult checkBody(Operation *op) {
  int64_t ops = -1, windows = 0;
  op->walk([&](Operation *nested) {
    ++ops;
    windows += nested->getName().getStringRef() == "norm.window_sum";
  });
  auto has = [&](int64_t count, StringRef what, int64_t limit) {
    return succeeded(require(op->getLoc(),
                             op->getName().getStringRef() + " has", count, what,
                             limit));
  };
  return success(has(op->getNumOperands() + op->getNumResults(),
                     "operands and results", kOpValues) &&
                 has(ops, "ops in its body", kBodyOps) &&
                 has(windows, "window sums", kBodyWindows));
}

static bool hasScalarBody(Operation *op) {
  return op->getNumRegions() != 0 &&
         llvm::is_contained({"linalg", "norm"},
                            op->getName().getDialectNamespace());
}

static LogicalResult checkOp(Operation *op) {
  if (failed(checkTensors(op, checkRank)))
    return failure();
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return require(op->getLoc(), "'" + function.getName() + "' has",
                   function.getNumArguments() + function.getNumResults(),
                   "arguments and results", kFunctionValues);
  return hasScalarBody(op) ? checkBody(op) : success();
}

LogicalResult limits::checkLayouts(Operation *root) {
  DenseMap<Value, int64_t> depths;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (failed(checkTensors(op, checkBytes)))
      return failure();
    if (!isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp>(op))
      return success();
    int64_t depth = depths.lookup(op->getOperand(0)) + 1;
    depths[op->getResult(0)] = depth;
    return require(op->getLoc(), "this ends a chain of", depth,
                   "slices, reshapes and casts", kDepth);
  });
  return failure(result.wasInterrupted());
}

/// A splat is never written out, but a sparse constant is.
static LogicalResult checkConstants(ModuleOp module) {
  DenseSet<Attribute> seen;
  int64_t total = 0;
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    auto value = op->getAttrOfType<ElementsAttr>("value");
    if (!value || isa<SplatElementsAttr>(value) || !seen.insert(value).second)
      return success();
    total += static_cast<int64_t>(
        std::min<uint64_t>(getBytes(value.getShapedType()), kTensorBytes));
    return require(op->getLoc(), "the constants up to here have", total,
                   "bytes", kConstantBytes);
  });
  return failure(result.wasInterrupted());
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

namespace {
/// Measures functions as they will be once their calls are inlined.
class InlinedSizes {
public:
  struct Size {
    int64_t ops = 0;
    /// Of the longest chain of calls.
    int64_t calls = 0;
  };

  /// `callers` is the number of calls that lead to `function`.
  FailureOr<Size> measure(Operation *function, int64_t callers = 0) {
    // A recursive call counts for nothing. Inlining reports it.
    if (auto [known, isNew] = sizes.try_emplace(function); !isNew)
      return known->second;
    Size size;
    WalkResult result = function->walk([&](Operation *op) -> WalkResult {
      ++size.ops;
      auto call = dyn_cast<CallOpInterface>(op);
      Operation *callee =
          call ? call.resolveCallableInTable(&symbols) : nullptr;
      if (!callee)
        return success();
      FailureOr<Size> inner = Size();
      if (callers < kDepth)
        inner = measure(callee, callers + 1);
      if (failed(inner))
        return failure();
      size.ops += inner->ops;
      size.calls = std::max(size.calls, inner->calls + 1);
      return require(op->getLoc(), "this is in a chain of",
                     callers + size.calls, "calls", kDepth);
    });
    if (result.wasInterrupted() ||
        failed(require(function->getLoc(), "with its calls inlined, this has",
                       size.ops, "ops", kInlinedOps)))
      return failure();
    return sizes[function] = size;
  }

private:
  SymbolTableCollection symbols;
  DenseMap<Operation *, Size> sizes;
};
} // namespace

LogicalResult limits::checkModule(ModuleOp module) {
  WalkResult result =
      module.walk([](Operation *op) -> WalkResult { return checkOp(op); });
  if (result.wasInterrupted() || failed(checkLayouts(module)) ||
      failed(checkConstants(module)))
    return failure();
  InlinedSizes sizes;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (failed(sizes.measure(function)))
      return failure();
  return success();
}
