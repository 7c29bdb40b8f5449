//===- Stages.cpp - GPU work in functions that another compiler finishes --===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//
// A function with ops of another compiler keeps its tensors. Each stretch of
// our launches and matmuls in it is a *stage*, which becomes a
// routine like those behind the C ABI. What stays behind is an ordinary call.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ToLLVM/HostToLLVM.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::norm;
using bufferization::ToBufferOp;
using bufferization::ToTensorOp;
using host::HostDialect;

namespace {
struct Stage {
  /// What moves into the routine, in order.
  SetVector<Operation *> work;
  /// The tensors that are made of buffers while the work goes on.
  SetVector<ToTensorOp> results;
};
} // namespace

//===----------------------------------------------------------------------===//
// Finding stages
//===----------------------------------------------------------------------===//

static bool needsRuntime(Operation *op) {
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return launch.getKernelModuleName().strref().starts_with(
        HostDialect::kKernelModulePrefix);
  // The branches of a dispatch hold nothing else.
  if (auto choice = dyn_cast<scf::IfOp>(op)) {
    auto holdsWork = [](Block &block) {
      return !llvm::hasSingleElement(block) &&
             llvm::all_of(llvm::make_pointer_range(block.without_terminator()),
                          needsRuntime);
    };
    return holdsWork(*choice.thenBlock()) &&
           llvm::all_of(choice.getElseRegion(), holdsWork);
  }
  return isa_and_nonnull<HostDialect>(op->getDialect());
}

/// Returns true if `op` does the same when `stage` is put off until after it.
static bool mayOvertake(Operation *op, const Stage &stage) {
  if (isa<memref::AllocOp, tensor::DimOp, ToTensorOp>(op))
    return true;
  // Bufferization may copy here, unless the buffer is taken directly.
  if (auto buffer = dyn_cast<ToBufferOp>(op)) {
    auto tensor = buffer.getTensor().getDefiningOp<ToTensorOp>();
    return !stage.results.contains(tensor) ||
           tensor.getBuffer().getType() == buffer.getType();
  }
  return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
         (op->use_empty() ||
          llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>));
}

/// Returns the uses, in `op` and its regions, of values from outside it.
static SmallVector<OpOperand *> getInputs(Operation *op) {
  SmallVector<OpOperand *> inputs(
      llvm::make_pointer_range(op->getOpOperands()));
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { inputs.push_back(use); });
  return inputs;
}

static void findStages(Block &block, SmallVectorImpl<Stage> &stages) {
  Stage stage;
  for (Operation &op : block) {
    bool dependsOnWork = llvm::any_of(op.getOperands(), [&](Value operand) {
      return stage.work.contains(operand.getDefiningOp());
    });
    if (dependsOnWork || needsRuntime(&op)) {
      stage.work.insert(&op);
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        findStages(inner, stages);
    if (stage.work.empty())
      continue;
    if (!mayOvertake(&op, stage))
      stages.push_back(std::exchange(stage, {}));
    else if (auto tensor = dyn_cast<ToTensorOp>(op))
      stage.results.insert(tensor);
  }
  if (!stage.work.empty())
    stages.push_back(std::move(stage));
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

/// Moves the tensors of `stage` behind it, where their buffers are written.
static void sinkResults(const Stage &stage) {
  Operation *last = stage.work.back();
  for (ToTensorOp tensor : stage.results) {
    if (last->isBeforeInBlock(tensor))
      continue;
    for (Operation *user : llvm::to_vector(tensor->getUsers())) {
      if (user->getBlock() != last->getBlock() || last->isBeforeInBlock(user))
        continue;
      IRRewriter rewriter(user);
      if (user->use_empty())
        rewriter.eraseOp(user);
      else if (auto dim = dyn_cast<tensor::DimOp>(user))
        rewriter.replaceOpWithNewOp<memref::DimOp>(dim, tensor.getBuffer(),
                                                   dim.getIndex());
      else
        rewriter.replaceOp(cast<ToBufferOp>(user), tensor.getBuffer());
    }
    tensor->moveAfter(last);
  }
}

/// A constant becomes a global in the program's image, which a GPU cannot read.
static void copyIfConstant(memref::ExtractStridedMetadataOp use) {
  auto buffer = use.getSource().getDefiningOp<ToBufferOp>();
  if (!buffer || !matchPattern(buffer.getTensor(), m_Constant()))
    return;
  ImplicitLocOpBuilder builder(use.getLoc(), use);
  auto copy =
      memref::AllocOp::create(builder, cast<MemRefType>(buffer.getType()));
  memref::CopyOp::create(builder, buffer, copy);
  use.getSourceMutable().set(copy);
}

/// Has `stage` take nothing but scalars and memrefs of rank 0 from outside.
static void unpackMemRefs(Stage &stage) {
  SetVector<Operation *> work;
  for (Operation *op : stage.work) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    SmallVector<OpOperand *> uses = getInputs(op);
    for (OpOperand &operand : llvm::make_pointee_range(uses)) {
      auto type = dyn_cast<MemRefType>(operand.get().getType());
      if (!type || (type.getRank() == 0 && type.getLayout().isIdentity()) ||
          stage.work.contains(operand.get().getDefiningOp()))
        continue;
      auto parts =
          memref::ExtractStridedMetadataOp::create(builder, operand.get());
      auto view = memref::ReinterpretCastOp::create(
          builder, type, parts.getBaseBuffer(),
          parts.getConstifiedMixedOffset(), parts.getConstifiedMixedSizes(),
          parts.getConstifiedMixedStrides());
      operand.set(view);
      work.insert(view);
    }
    work.insert(op);
  }
  stage.work = std::move(work);
}

//===----------------------------------------------------------------------===//
// Outlining
//===----------------------------------------------------------------------===//

static std::string getCodeSymbol(StringRef routine) {
  return (routine + "_code").str();
}

/// Returns a routine that does the work of `stage`, and the values to give it.
static func::FuncOp createRoutine(ImplicitLocOpBuilder &builder, StringRef name,
                                  const Stage &stage,
                                  SmallVectorImpl<Value> &inputs) {
  OpBuilder::InsertionGuard guard(builder);
  auto routine =
      func::FuncOp::create(builder, name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(routine.addEntryBlock());
  IRMapping mapping;
  auto addInput = [&](Value input) {
    NamedAttribute index =
        builder.getNamedAttr(HostDialect::kPointerAttrName,
                             builder.getI64IntegerAttr(inputs.size()));
    (void)routine.insertArgument(inputs.size(), input.getType(),
                                 builder.getDictionaryAttr(index),
                                 input.getLoc());
    mapping.map(input, routine.getArguments().back());
    inputs.push_back(input);
  };
  for (Operation *op : stage.work) {
    for (OpOperand *use : getInputs(op)) {
      Value operand = use->get();
      if (mapping.contains(operand))
        continue;
      if (matchPattern(operand, m_Constant()))
        builder.clone(*operand.getDefiningOp(), mapping);
      else
        addInput(operand);
    }
    builder.clone(*op, mapping);
  }
  func::ReturnOp::create(builder);
  return routine;
}

static Value getAddress(ImplicitLocOpBuilder &builder, Value value) {
  if (!isa<MemRefType>(value.getType())) {
    Value place =
        memref::AllocaOp::create(builder, MemRefType::get({}, value.getType()));
    memref::StoreOp::create(builder, value, place);
    value = place;
  }
  Value address =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, value);
  return arith::IndexCastOp::create(builder, builder.getI64Type(), address);
}

/// Returns a function of `inputs` that has the runtime run `routine`. It takes
/// memrefs, so that the other compiler sees how long each buffer is in use.
static func::FuncOp createStub(Emitter &emit, StringRef name, StringRef routine,
                               ValueRange inputs) {
  ImplicitLocOpBuilder &builder = emit.builder;
  OpBuilder::InsertionGuard guard(builder);
  auto stub = func::FuncOp::create(
      builder, name, builder.getFunctionType(inputs.getTypes(), {}));
  stub.setPrivate();
  builder.setInsertionPointToStart(stub.addEntryBlock());
  Value addresses =
      emit.array(llvm::map_to_vector(stub.getArguments(), [&](Value argument) {
        return getAddress(builder, argument);
      }));
  emit.call(kRunStageSymbol, nullptr,
            {emit.addressOf(getCodeSymbol(routine)), emit.onStack(addresses)});
  func::ReturnOp::create(builder);
  return stub;
}

static StageRoutine outline(Emitter &emit, func::FuncOp function, Stage &stage,
                            size_t number) {
  ImplicitLocOpBuilder &builder = emit.builder;
  builder.setLoc(stage.work.front()->getLoc());
  sinkResults(stage);
  unpackMemRefs(stage);

  std::string name = (kPrivatePrefix + "stage" + Twine(number)).str();
  SmallVector<Value> inputs;
  builder.setInsertionPoint(function);
  func::FuncOp routine = createRoutine(builder, name + "_run", stage, inputs);
  func::FuncOp stub = createStub(emit, name, routine.getName(), inputs);
  builder.setInsertionPoint(stage.work.back());
  func::CallOp::create(builder, stub, inputs);
  for (Operation *op : llvm::reverse(stage.work))
    op->erase();
  return {routine.getSymNameAttr(), getCodeSymbol(routine.getName()),
          function.getSymNameAttr()};
}

/// A stage is waited for without a deadline, which no collective may be.
static LogicalResult refuseCollectives(func::FuncOp function) {
  WalkResult result = function.walk([](host::AllGatherOp op) -> WalkResult {
    return emitError(op.getLoc())
           << "a norm across ranks needs the C ABI; move it into a public "
              "function of its own, with no op of another compiler";
  });
  return failure(result.wasInterrupted());
}

FailureOr<SmallVector<StageRoutine>>
norm::outlineStages(ModuleOp module, Emitter &emitter,
                    const DenseSet<Operation *> &entryRoutines) {
  SmallVector<StageRoutine> routines;
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (entryRoutines.contains(function))
      continue;
    if (failed(refuseCollectives(function)))
      return failure();
    SmallVector<Stage> stages;
    for (Block &block : function.getBody())
      findStages(block, stages);
    if (stages.empty())
      continue;
    for (Stage &stage : stages)
      routines.push_back(outline(emitter, function, stage, routines.size()));
    function.walk(copyIfConstant);
  }
  return routines;
}
