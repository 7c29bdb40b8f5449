//===- PlanMemory.cpp - Results and temporaries in the caller's memory ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The routines that this makes take what Runtime/CodeABI.h describes.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/Signature.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Runtime/CodeABI.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::norm;
using host::HostDialect;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTPLANMEMORYPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

/// What a dynamic extent counts as when temporaries are matched by size. A poor
/// guess only costs workspace.
constexpr double kTypicalExtent = 1024;

//===----------------------------------------------------------------------===//
// Buffers from pointers
//===----------------------------------------------------------------------===//

/// Appends an argument that is element `index` of one of the runtime's arrays.
static Value addArgument(func::FuncOp routine, Type type, StringRef array,
                         int64_t index) {
  Builder builder(routine.getContext());
  auto attrs = builder.getDictionaryAttr(
      builder.getNamedAttr(array, builder.getI64IntegerAttr(index)));
  (void)routine.insertArgument(routine.getNumArguments(), type, attrs,
                               routine.getLoc());
  return routine.getArguments().back();
}

static MemRefType getPointerType(MemRefType type) {
  return MemRefType::get({}, type.getElementType());
}

/// Returns the memref of `type` that starts at `pointer`.
static Value createView(ImplicitLocOpBuilder &builder, Value pointer,
                        MemRefType type, ValueRange dynamicSizes) {
  auto sizes = getMixedValues(type.getShape(), dynamicSizes, builder);
  SmallVector<int64_t> staticStrides = type.getStridesAndOffset().first;
  SmallVector<OpFoldResult> strides(type.getRank());
  auto get = [&](OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), value);
  };
  // Only a dense layout has dynamic strides, and its last one is static.
  for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
    if (ShapedType::isStatic(staticStrides[axis])) {
      strides[axis] = builder.getIndexAttr(staticStrides[axis]);
      continue;
    }
    Value inner = get(strides[axis + 1]);
    strides[axis] =
        builder.createOrFold<arith::MulIOp>(inner, get(sizes[axis + 1]));
  }
  return memref::ReinterpretCastOp::create(
      builder, type, pointer, builder.getIndexAttr(0), sizes, strides);
}

/// Replaces `alloc` by a view of the runtime's pointer `index`.
static void place(memref::AllocOp alloc, int64_t index) {
  Value pointer = addArgument(alloc->getParentOfType<func::FuncOp>(),
                              getPointerType(alloc.getType()),
                              HostDialect::kPointerAttrName, index);
  ImplicitLocOpBuilder builder(alloc.getLoc(), alloc);
  alloc.replaceAllUsesWith(
      createView(builder, pointer, alloc.getType(), alloc.getDynamicSizes()));
  alloc.erase();
}

static void replaceNumRanks(Value comm, Value ranks) {
  for (Operation *user : llvm::make_early_inc_range(comm.getUsers())) {
    if (auto query = dyn_cast<host::NumRanksOp>(user)) {
      query.replaceAllUsesWith(ranks);
      query.erase();
    }
  }
}

/// Replaces each memref argument by a pointer and its dynamic extents. The
/// number of ranks of a communicator is an extent too.
static void unpackArguments(func::FuncOp run) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(run.getLoc(), &run.front());
  unsigned numArguments = run.getNumArguments();
  int64_t numExtents = 0;
  auto addExtent = [&] {
    return addArgument(run, builder.getIndexType(),
                       HostDialect::kExtentAttrName, numExtents++);
  };
  SmallVector<std::pair<Value, Value>> ranks;
  for (unsigned index : llvm::seq(numArguments)) {
    BlockArgument old = run.getArgument(index);
    auto type = dyn_cast<MemRefType>(old.getType());
    Value value = addArgument(run, type ? getPointerType(type) : old.getType(),
                              HostDialect::kPointerAttrName, index);
    if (type) {
      SmallVector<Value> sizes(type.getNumDynamicDims());
      for (Value &size : sizes)
        size = addExtent();
      value = createView(builder, value, type, sizes);
    } else if (isa<CommType>(old.getType())) {
      ranks.emplace_back(value, addExtent());
    }
    old.replaceAllUsesWith(value);
  }
  // A query may be the op that the builder inserts in front of.
  for (auto [comm, extent] : ranks)
    replaceNumRanks(comm, extent);
  BitVector unpacked(run.getNumArguments());
  (void)run.eraseArguments(unpacked.set(0, numArguments));
}

static memref::AllocOp createDenseCopy(ImplicitLocOpBuilder &builder,
                                       Value buffer) {
  auto copy = memref::AllocOp::create(
      builder, memref::getMixedSizes(builder, builder.getLoc(), buffer),
      getElementTypeOrSelf(buffer));
  memref::CopyOp::create(builder, buffer, copy);
  return copy;
}

/// Makes `run` read each in-place argument from a copy, and returns the copies.
static SmallVector<Operation *> takeSnapshots(Entry entry) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(entry.op.getLoc(),
                                                    &entry.function.front());
  Signature signature(entry.op);
  SmallVector<Operation *> snapshots;
  for (auto [argument, parameter] :
       llvm::zip_equal(entry.function.getArguments(), signature.arguments)) {
    if (!parameter.inplace)
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    memref::AllocOp snapshot = createDenseCopy(builder, argument);
    for (OpOperand *use : uses)
      use->set(snapshot);
    snapshots.push_back(snapshot);
  }
  return snapshots;
}

static bool isPlaceable(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  return isa<func::FuncOp>(alloc->getParentOp()) &&
         type.getLayout().isIdentity() && !type.getMemorySpace() &&
         type.getElementType().isIntOrIndexOrFloat();
}

//===----------------------------------------------------------------------===//
// Slots
//===----------------------------------------------------------------------===//

namespace {
/// Positions of ops in the function's block, both included.
struct Lifetime {
  int64_t first = INT64_MAX, last = -1;
};

struct Slot {
  SmallVector<memref::AllocOp> temporaries;
  int64_t busyUntil = -1;
  double typicalBytes = 0;
};

using Positions = DenseMap<Operation *, int64_t>;
} // namespace

/// Any memref that comes out of an op that was given the buffer may alias it.
static Lifetime getLifetime(memref::AllocOp alloc, const Positions &positions) {
  Lifetime lifetime;
  SetVector<Value> aliases;
  aliases.insert(alloc);
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (Operation *user : aliases[next].getUsers()) {
      Operation *op = alloc->getBlock()->findAncestorOpInBlock(*user);
      for (Value result : op->getResults())
        if (isa<BaseMemRefType>(result.getType()))
          aliases.insert(result);
      if (isMemoryEffectFree(op))
        continue;
      lifetime.first = std::min(lifetime.first, positions.at(op));
      lifetime.last = std::max(lifetime.last, positions.at(op));
    }
  }
  return lifetime;
}

static double getTypicalBytes(MemRefType type) {
  double bytes = getElementBytes(type.getElementType());
  for (int64_t size : type.getShape())
    bytes *= ShapedType::isDynamic(size) ? kTypicalExtent : size;
  return bytes;
}

/// Gives each temporary, in order of first use, the free slot nearest in size.
static SmallVector<Slot> assignSlots(Block &body,
                                     ArrayRef<memref::AllocOp> temporaries) {
  Positions positions;
  for (auto [position, op] : llvm::enumerate(body))
    positions[&op] = position;
  auto pending = llvm::map_to_vector(temporaries, [&](memref::AllocOp alloc) {
    return std::make_pair(getLifetime(alloc, positions), alloc);
  });
  auto getOrder = [&](const std::pair<Lifetime, memref::AllocOp> &temporary) {
    return std::make_pair(temporary.first.first,
                          positions.at(temporary.second));
  };
  llvm::sort(pending, [&](const auto &lhs, const auto &rhs) {
    return getOrder(lhs) < getOrder(rhs);
  });

  SmallVector<Slot> slots;
  for (auto [lifetime, alloc] : pending) {
    double bytes = getTypicalBytes(alloc.getType());
    Slot *best = nullptr;
    for (Slot &slot : slots)
      if (slot.busyUntil < lifetime.first &&
          (!best || std::abs(slot.typicalBytes - bytes) <
                        std::abs(best->typicalBytes - bytes)))
        best = &slot;
    if (!best)
      best = &slots.emplace_back();
    best->temporaries.push_back(alloc);
    best->busyUntil = std::max(best->busyUntil, lifetime.last);
    best->typicalBytes = std::max(best->typicalBytes, bytes);
  }
  return slots;
}

//===----------------------------------------------------------------------===//
// The plan routine
//===----------------------------------------------------------------------===//

namespace {
/// Builds the routine from the part of `run` that depends on extents alone. Its
/// memrefs have the same shapes as there, and no memory.
class Plan {
public:
  /// Takes over the checks that it can make.
  Plan(func::FuncOp run, StringRef name);

  func::FuncOp getRoutine() const { return routine; }
  bool knows(Value value) const { return mapping.contains(value); }

  /// These append to what the routine reports.
  void reportExtent(Value extent) { sizes.push_back(mapping.lookup(extent)); }
  void reportBytes(const Slot &slot);

  void finish();

private:
  bool knowsOperands(Operation &op) const;
  void adopt(Operation &op);
  Value getBytes(memref::AllocOp alloc);

  ImplicitLocOpBuilder builder;
  func::FuncOp routine;
  IRMapping mapping;
  SmallVector<Value> sizes;
};
} // namespace

Plan::Plan(func::FuncOp run, StringRef name) : builder(run.getLoc(), run) {
  routine =
      func::FuncOp::create(builder, name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(routine.addEntryBlock());
  for (BlockArgument argument : run.getArguments()) {
    if (auto index = run.getArgAttrOfType<IntegerAttr>(
            argument.getArgNumber(), HostDialect::kExtentAttrName))
      mapping.map(argument,
                  addArgument(routine, argument.getType(),
                              HostDialect::kExtentAttrName, index.getInt()));
    else if (isa<MemRefType>(argument.getType()))
      mapping.map(argument, ub::PoisonOp::create(builder, argument.getType()));
  }
  for (Operation &op :
       llvm::make_early_inc_range(run.front().without_terminator()))
    if (knowsOperands(op))
      adopt(op);
}

bool Plan::knowsOperands(Operation &op) const {
  SetVector<Value> used(op.operand_begin(), op.operand_end());
  getUsedValuesDefinedAbove(op.getRegions(), used);
  return llvm::all_of(used, [&](Value value) { return knows(value); });
}

void Plan::adopt(Operation &op) {
  if (isa<host::RequireOp, cf::AssertOp>(op)) {
    builder.clone(op, mapping);
    op.erase();
  } else if (auto global = dyn_cast<memref::GetGlobalOp>(op)) {
    mapping.map(global.getResult(),
                ub::PoisonOp::create(builder, global.getType()));
  } else if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
    if (!isPlaceable(alloc))
      return;
    Value pointer =
        ub::PoisonOp::create(builder, getPointerType(alloc.getType()));
    auto extents =
        llvm::map_to_vector(alloc.getDynamicSizes(),
                            [&](Value size) { return mapping.lookup(size); });
    mapping.map(alloc.getResult(),
                createView(builder, pointer, alloc.getType(), extents));
  } else if (isMemoryEffectFree(&op)) {
    builder.clone(op, mapping);
  }
}

/// Saturates at `kMaxBytes`, which the runtime reports as an overflow.
Value Plan::getBytes(memref::AllocOp alloc) {
  Type i64 = builder.getI64Type();
  auto constant = [&](int64_t number) -> Value {
    return arith::ConstantIntOp::create(builder, i64, number);
  };
  Value zero = constant(0), limit = constant(normrt::kMaxBytes);
  Value bytes = constant(getElementBytes(alloc.getType().getElementType()));
  for (OpFoldResult size : alloc.getMixedSizes()) {
    Value extent = isa<Value>(size)
                       ? arith::IndexCastOp::create(
                             builder, i64, mapping.lookup(cast<Value>(size)))
                       : constant(*getConstantIntValue(size));
    auto product = arith::MulUIExtendedOp::create(builder, bytes, extent);
    Value fits = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                       product.getHigh(), zero);
    Value clamped = arith::MinUIOp::create(builder, product.getLow(), limit);
    bytes = arith::SelectOp::create(builder, fits, clamped, limit);
  }
  return arith::IndexCastOp::create(builder, builder.getIndexType(), bytes);
}

void Plan::reportBytes(const Slot &slot) {
  Value largest = getBytes(slot.temporaries.front());
  for (memref::AllocOp alloc : llvm::drop_begin(slot.temporaries))
    largest = arith::MaxUIOp::create(builder, largest, getBytes(alloc));
  sizes.push_back(largest);
}

void Plan::finish() {
  int64_t count = sizes.size();
  Value output =
      addArgument(routine, MemRefType::get({count}, builder.getIndexType()),
                  HostDialect::kPointerAttrName, 0);
  for (auto [index, size] : llvm::enumerate(sizes)) {
    Value position = arith::ConstantIndexOp::create(builder, index);
    memref::StoreOp::create(builder, size, output, position);
  }
  func::ReturnOp::create(builder);
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

/// Returns the allocation that `buffer` is all of, or null.
static memref::AllocOp findAllocation(Value buffer) {
  while (isa_and_nonnull<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer.getDefiningOp<memref::AllocOp>();
}

/// Has each result computed in the caller's buffer, or else copied there. Those
/// buffers may be the arguments', so no snapshot can be in one.
static void placeResults(func::FuncOp run, int64_t firstPointer,
                         ArrayRef<Operation *> snapshots,
                         DenseSet<Operation *> &temporaries) {
  Operation *terminator = run.front().getTerminator();
  ImplicitLocOpBuilder builder(terminator->getLoc(), terminator);
  for (OpOperand &result : terminator->getOpOperands()) {
    memref::AllocOp alloc = findAllocation(result.get());
    if (!alloc || !isPlaceable(alloc) || llvm::is_contained(snapshots, alloc))
      alloc = createDenseCopy(builder, result.get());
    temporaries.erase(alloc);
    place(alloc, firstPointer + result.getOperandNumber());
  }
  terminator->setOperands({});
  run.setType(builder.getFunctionType(run.getArgumentTypes(), {}));
}

static SmallVector<SmallVector<Value>> createResultShapes(func::FuncOp run) {
  Operation *terminator = run.front().getTerminator();
  OpBuilder builder(terminator);
  Location loc = terminator->getLoc();
  SmallVector<SmallVector<Value>> shapes;
  for (Value result : terminator->getOperands())
    shapes.push_back(getValueOrCreateConstantIndexOp(
        builder, loc, memref::getMixedSizes(builder, loc, result)));
  return shapes;
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static LogicalResult planMemory(Entry entry, bool gpu) {
  func::FuncOp run = entry.function;
  int64_t numArguments = run.getNumArguments();
  int64_t numValues = numArguments + run.getNumResults();
  run.walk([](memref::DeallocOp dealloc) { dealloc.erase(); });
  SmallVector<Operation *> snapshots;
  if (!gpu)
    snapshots = takeSnapshots(entry);
  unpackArguments(run);

  SmallVector<SmallVector<Value>> shapes = createResultShapes(run);
  Plan plan(run, (kPrivatePrefix + "plan_" + entry.op.getSymbol()).str());
  for (auto [index, shape] : llvm::enumerate(shapes)) {
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (!plan.knows(extent))
        return emitError(run.front().getTerminator()->getLoc())
               << "axis " << axis << " of result " << index
               << " must follow from the extents of the arguments, so that the "
                  "caller can allocate it, but depends on values or on control "
                  "flow";
      plan.reportExtent(extent);
    }
  }

  // Placing an allocation erases it, so ask the plan about them first.
  DenseSet<Operation *> sized;
  for (auto alloc : run.getOps<memref::AllocOp>())
    if (plan.knows(alloc))
      sized.insert(alloc);
  placeResults(run, numArguments, snapshots, sized);

  SmallVector<Slot> slots = assignSlots(
      run.front(), llvm::filter_to_vector(run.getOps<memref::AllocOp>(),
                                          [&](memref::AllocOp alloc) {
                                            return sized.contains(alloc);
                                          }));
  for (auto [index, slot] : llvm::enumerate(slots)) {
    plan.reportBytes(slot);
    for (memref::AllocOp alloc : slot.temporaries)
      place(alloc, numValues + index);
  }
  plan.finish();

  run.setName((kPrivatePrefix + "run_" + entry.op.getSymbol()).str());
  entry.op.setRun(run.getName());
  entry.op.setPlan(plan.getRoutine().getName());
  entry.op.setSlots(slots.size());
  return success();
}

/// Gives `operand` its type before any casts, and says whether that is dense.
static bool uncastToDense(OpOperand &operand) {
  while (auto cast = operand.get().getDefiningOp<memref::CastOp>())
    operand.set(cast.getSource());
  auto type = dyn_cast<MemRefType>(operand.get().getType());
  return type && type.getLayout().isIdentity();
}

/// Upstream lowers a strided copy to a call of its own runtime, so the CPU gets
/// loops instead. On the GPU such a copy would have had to be a kernel.
static LogicalResult expandStridedCopy(memref::CopyOp copy, bool gpu) {
  if (llvm::all_of(copy->getOpOperands(), uncastToDense))
    return success();
  if (gpu)
    return emitError(copy.getLoc()) << "this view needs a strided copy, which "
                                       "the GPU target cannot make";
  OpBuilder builder(copy);
  linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(),
                         copy.getTarget());
  copy.erase();
  return success();
}

namespace {
struct PlanMemoryPass : norm::impl::HostPlanMemoryPassBase<PlanMemoryPass> {
  using Base::Base;

  void runOnOperation() override {
    bool allocates = false;
    for (Entry entry : getEntries(getOperation())) {
      if (failed(planMemory(entry, gpu)))
        return signalPassFailure();
      WalkResult result = entry.function.walk([&](Operation *op) -> WalkResult {
        if (auto copy = dyn_cast<memref::CopyOp>(op))
          return expandStridedCopy(copy, gpu);
        allocates |= isa<memref::AllocOp>(op);
        if (!allocates || !gpu)
          return success();
        return emitError(op->getLoc())
               << "on the GPU the size of a temporary must follow from the "
                  "extents of the arguments";
      });
      if (result.wasInterrupted())
        return signalPassFailure();
    }
    if (!allocates)
      return;

    // What the workspace cannot serve comes from the heap.
    OpPassManager deallocation(ModuleOp::getOperationName());
    bufferization::buildBufferDeallocationPipeline(deallocation);
    if (failed(runPipeline(deallocation, getOperation())))
      signalPassFailure();
  }
};
} // namespace
