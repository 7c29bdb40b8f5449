//===- Task.cpp - Functions that the runtime's threads call ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToCPU/Task.h"
#include "Conversion/Host/ToLLVM/Symbols.h"
#include "Conversion/NormToCPU/Arithmetic.h"
#include "Dialect/Host/HostOps.h"
#include "Support/Float8.h"
#include "Support/Pinning.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::cpu;

constexpr int64_t kCacheLineBytes = 64;
constexpr StringLiteral kSubroutinePrefix = "normrt_subroutine";

//===----------------------------------------------------------------------===//
// Array
//===----------------------------------------------------------------------===//

static Value getAddress(const Array &array, Expr offset) {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  Value index = offset.to(builder.getI64Type());
  return LLVM::GEPOp::create(builder, array.pointer.getType(),
                             getStorage(array.element), array.pointer, index);
}

static Expr loadStored(const Array &array, Expr offset, int64_t vectorWidth) {
  Type type = getStorage(array.element);
  if (vectorWidth > 1)
    type = VectorType::get(vectorWidth, type);
  return offset.wrap(LLVM::LoadOp::create(
      offset.getBuilder(), type, getAddress(array, offset), /*alignment=*/1));
}

static void storeStored(const Array &array, Expr offset, Expr stored) {
  LLVM::StoreOp::create(offset.getBuilder(), stored, getAddress(array, offset),
                        /*alignment=*/1);
}

Expr Array::load(Expr offset, int64_t vectorWidth) const {
  return fromStorage(loadStored(*this, offset, vectorWidth), element);
}

void Array::store(Expr offset, int64_t vectorWidth, Expr value) const {
  Expr stored = toStorage(value, element);
  storeStored(*this, offset,
              vectorWidth > 1 ? stored.broadcast(vectorWidth) : stored);
}

void Array::publish(Expr value) const {
  LLVM::StoreOp::create(value.getBuilder(), value.to(element), pointer,
                        /*alignment=*/element.getIntOrFloatBitWidth() / 8)
      .setOrdering(LLVM::AtomicOrdering::monotonic);
}

void Array::prefetch(Expr offset, int64_t count) const {
  int64_t perLine =
      8 * kCacheLineBytes / getStorage(element).getIntOrFloatBitWidth();
  for (int64_t index = 0; index < count; index += perLine)
    LLVM::Prefetch::create(offset.getBuilder(),
                           getAddress(*this, offset + index), /*rw=*/0,
                           /*hint=*/3, /*cache=*/1);
}

Expr Array::load(Expr offset, Expr stride, int64_t vectorWidth) const {
  if (vectorWidth == 1 || stride.getConstant() == 0)
    return load(offset);
  if (stride.getConstant() == 1)
    return load(offset, vectorWidth);
  Exprs stored = llvm::map_to_vector(llvm::seq(vectorWidth), [&](int64_t elem) {
    return loadStored(*this, offset + stride * elem, 1);
  });
  return fromStorage(concat(stored), element);
}

void Array::store(Expr offset, Expr stride, int64_t vectorWidth,
                  Expr value) const {
  if (vectorWidth == 1 || stride.getConstant() == 1)
    return store(offset, vectorWidth, value);
  Expr stored = toStorage(value, element);
  for (int64_t elem : llvm::seq(vectorWidth)) {
    Expr place = offset + stride * elem;
    storeStored(*this, place, stored[elem]);
  }
}

//===----------------------------------------------------------------------===//
// Task
//===----------------------------------------------------------------------===//

Task::Task(HostBuilder &host)
    : builder(host.builder.getLoc(), host.builder.getContext()), host(host) {
  block->addArgument(builder.getI64Type(), builder.getLoc());
  block->addArgument(builder.getI64Type(), builder.getLoc());
  builder.setInsertionPointToEnd(block.get());
}

void Task::forEachItem(function_ref<void(Expr)> body) {
  Expr first = Expr(builder, block->getArgument(0)).to(builder.getIndexType());
  Expr end = Expr(builder, block->getArgument(1)).to(builder.getIndexType());
  repeat(first, end, 1, body);
}

Expr Task::import(Value value) {
  if (matchPattern(value, m_Constant()))
    return {builder, builder.clone(*value.getDefiningOp())->getResult(0)};
  Type type = value.getType();
  if (isFloat8(type))
    return bitcast(import(getBits({host.builder, value})), type);
  if (isa<MemRefType>(type))
    type = LLVM::LLVMPointerType::get(builder.getContext());
  if (imported.insert(value))
    block->addArgument(type.isIndex() ? builder.getI64Type() : type,
                       builder.getLoc());
  size_t index = llvm::find(imported, value) - imported.begin();
  return Expr(builder, block->getArguments().take_back(imported.size())[index])
      .to(type);
}

Array Task::import(const Operand &buffer) {
  return {import(buffer.base), buffer.access.element};
}

Expr Task::evaluate(const SymbolicSize &product) {
  Expr result = constant(product.getFactor());
  for (const SymbolicSize::Symbol &symbol : product.getSymbols()) {
    auto *known = llvm::find_if(
        symbols, [&](const auto &entry) { return entry.first == symbol; });
    if (known == symbols.end())
      known =
          &symbols.emplace_back(symbol, host.evaluate(SymbolicSize(1, symbol)));
    result = result * import(known->second);
  }
  return result;
}

Array Task::allocate(Type element, int64_t count) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(block.get());
  Value size = constant(count).to(builder.getI64Type());
  return {LLVM::AllocaOp::create(
              builder, LLVM::LLVMPointerType::get(builder.getContext()),
              getStorage(element), size, /*alignment=*/kCacheLineBytes),
          element};
}

/// The value goes through memory, since a task may be compiled for wider
/// registers than the function is.
Expr Task::callOutOfLine(TaskTable &table, Expr value,
                         function_ref<Expr(Expr)> compute) {
  int64_t vectorWidth = value.getVectorWidth();
  Array &slot = slots[value.getType()];
  if (!slot.pointer)
    slot = allocate(value.getElementType(), vectorWidth);

  auto callee = std::make_unique<Block>();
  ImplicitLocOpBuilder inner(builder.getLoc(), builder.getContext());
  inner.setInsertionPointToEnd(callee.get());
  Array own = {callee->addArgument(slot.pointer.getType(), inner.getLoc()),
               slot.element};
  Expr start = Expr::index(inner, 0);
  own.store(start, vectorWidth, compute(own.load(start, vectorWidth)));
  LLVM::ReturnOp::create(inner, ValueRange());
  if (host.isBatchInvariant)
    pinArithmetic(*callee, /*approximate=*/false);

  slot.store(constant(0), vectorWidth, value);
  LLVM::CallOp::create(
      builder, TypeRange(),
      table.define(std::move(callee), inner.getLoc(), /*isSubroutine=*/true),
      slot.pointer);
  return slot.load(constant(0), vectorWidth);
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

/// Equal functions have equal hashes.
static llvm::hash_code hashBody(LLVM::LLVMFuncOp function) {
  llvm::hash_code hash = hash_value(function.getFunctionType());
  function.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

FlatSymbolRefAttr TaskTable::define(std::unique_ptr<Block> body, Location loc,
                                    bool isSubroutine) {
  IRRewriter rewriter(loc.getContext());
  // Upstream's passes on buffers would refuse a `func.func` that prefetches.
  auto type =
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(loc.getContext()),
                                  llvm::to_vector(body->getArgumentTypes()));
  auto function = LLVM::LLVMFuncOp::create(
      rewriter, loc,
      ((isSubroutine ? kSubroutinePrefix : kTaskPrefix) + Twine(count++)).str(),
      type, LLVM::Linkage::Internal);
  function.setNoInline(isSubroutine);
  function.getBody().push_back(body.release());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);

  SmallVector<Operation *, 1> &alike = functions[hashBody(function)];
  for (Operation *other : alike) {
    if (OperationEquivalence::isRegionEquivalentTo(
            &other->getRegion(0), &function.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      function.erase();
      return SymbolRefAttr::get(other);
    }
  }
  alike.push_back(function);
  return FlatSymbolRefAttr::get(symbols.insert(function));
}

void Launcher::add(Task &task, Expr items, Expr work) {
  LLVM::ReturnOp::create(task.builder, ValueRange());
  if (host.isBatchInvariant)
    pinArithmetic(*task.block, /*approximate=*/false);
  names.push_back(table.define(std::move(task.block), task.builder.getLoc()));
  arguments.push_back({items, work});
  llvm::append_range(arguments.back(), task.imported);
}

void Launcher::launch(Expr groups) {
  if (names.empty())
    return;
  host::ParallelOp::create(host.builder, host.builder.getArrayAttr(names),
                           groups, llvm::to_vector_of<ValueRange>(arguments));
  names.clear();
  arguments.clear();
}

void Launcher::launchAlone(Task &task, Expr items, Expr work) {
  Launcher alone(host, table);
  alone.add(task, items, work);
  alone.launch(host.constant(1));
}
