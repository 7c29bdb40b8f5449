//===- Subroutines.cpp - Pieces of a long body, as functions --------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Subroutines.h"
#include "Support/Division.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::norm;

/// Lengths count a plain op as 1, and one that expands to branches as this.
constexpr int64_t kRoutineLength = 16;
/// A body up to this long stays inline. Activations are far shorter.
constexpr int64_t kMaxInlineLength = 32 * kRoutineLength;
constexpr int64_t kPieceLength = 64 * kRoutineLength;

static int64_t getLength(Operation *op) {
  bool isRoutine = isa<arith::DivFOp, arith::RemFOp>(op) ||
                   (isa_and_nonnull<math::MathDialect>(op->getDialect()) &&
                    !isa<math::AbsFOp, math::CopySignOp, math::FmaOp>(op));
  return isRoutine ? kRoutineLength : 1;
}

template <typename Range>
static int64_t getTotalLength(Range &&ops) {
  return llvm::sum_of(llvm::map_range(ops, getLength));
}

Subroutines::Subroutines(Block &body)
    : isLong(getTotalLength(llvm::make_pointer_range(body)) >
             kMaxInlineLength) {}

bool Subroutines::canTake(Operation *op) const {
  // The width of an index is up to each kernel.
  return isLong && op && OpTrait::hasElementwiseMappableTraits(op) &&
         !mayFailToDivide(op) &&
         llvm::all_of(op->getOperandTypes(), LLVM::isCompatibleType) &&
         llvm::all_of(op->getResultTypes(), LLVM::isCompatibleType);
}

bool Subroutines::isFull(ArrayRef<Operation *> piece) {
  return getTotalLength(piece) >= kPieceLength;
}

namespace {
/// The values that go into a piece, and come out of it.
struct Boundary {
  explicit Boundary(ArrayRef<Operation *> piece);

  SetVector<Value> inputs;
  SmallVector<Value> outputs;
};
} // namespace

Boundary::Boundary(ArrayRef<Operation *> piece) {
  DenseSet<Operation *> members(llvm::from_range, piece);
  auto isOutside = [&](Operation *op) { return !members.contains(op); };
  for (Operation *op : piece) {
    for (Value operand : op->getOperands())
      if (isOutside(operand.getDefiningOp()) &&
          !operand.getDefiningOp<arith::ConstantOp>())
        inputs.insert(operand);
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), isOutside))
        outputs.push_back(result);
  }
}

/// Defines the function in front of `kernel`, and names it after that.
static LLVM::LLVMFuncOp define(Operation *kernel, size_t serial,
                               ArrayRef<Operation *> piece,
                               const Boundary &boundary) {
  ImplicitLocOpBuilder builder(piece.front()->getLoc(), kernel);
  ValueRange inputs = boundary.inputs.getArrayRef(), outputs = boundary.outputs;
  Type record = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), llvm::to_vector(outputs.getTypes()));
  auto function = LLVM::LLVMFuncOp::create(
      builder,
      (SymbolTable::getSymbolName(kernel).getValue() + "_piece" + Twine(serial))
          .str(),
      LLVM::LLVMFunctionType::get(record, llvm::to_vector(inputs.getTypes())),
      LLVM::Linkage::Internal);
  function.setNoInline(true);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));

  IRMapping mapping;
  mapping.map(inputs, function.getArguments());
  for (Operation *op : piece) {
    for (Value operand : op->getOperands())
      if (!mapping.contains(operand))
        builder.clone(*operand.getDefiningOp(), mapping);
    builder.clone(*op, mapping);
  }
  Value packed = LLVM::PoisonOp::create(builder, record);
  for (auto [index, output] : llvm::enumerate(outputs))
    packed = LLVM::InsertValueOp::create(
        builder, packed, mapping.lookup(output), static_cast<int64_t>(index));
  LLVM::ReturnOp::create(builder, packed);
  return function;
}

SmallVector<std::pair<Value, Expr>>
Subroutines::call(Kernel &kernel, ArrayRef<Operation *> piece,
                  function_ref<Expr(Value)> lookup) {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Boundary boundary(piece);
  Operation *&function = functions[piece.vec()];
  if (!function) {
    // The builder may be in a region that has no parent yet.
    Block *entry = Value(kernel.getThreadId()).getParentBlock();
    function = define(entry->getParentOp(), functions.size(), piece, boundary);
  }

  // A value that is the same in all elements stays a scalar.
  int64_t vectorWidth = 1;
  DenseSet<Value> vectors;
  for (Value input : boundary.inputs) {
    if (lookup(input).isVector())
      vectors.insert(input);
    vectorWidth = std::max(vectorWidth, lookup(input).getVectorWidth());
  }
  for (Operation *op : piece)
    if (llvm::any_of(op->getOperands(),
                     [&](Value operand) { return vectors.contains(operand); }))
      vectors.insert_range(op->getResults());

  SmallVector<Value> records;
  for (int64_t elem : llvm::seq(vectorWidth)) {
    auto arguments =
        llvm::map_to_vector(boundary.inputs, [&](Value input) -> Value {
          return lookup(input)[elem];
        });
    records.push_back(LLVM::CallOp::create(
                          builder, cast<LLVM::LLVMFuncOp>(function), arguments)
                          .getResult());
  }
  SmallVector<std::pair<Value, Expr>> results;
  for (auto [index, output] : llvm::enumerate(boundary.outputs)) {
    bool isVector = vectors.contains(output);
    Exprs elements;
    for (Value record :
         ArrayRef(records).take_front(isVector ? vectorWidth : 1))
      elements.emplace_back(
          builder, LLVM::ExtractValueOp::create(builder, record,
                                                static_cast<int64_t>(index)));
    results.emplace_back(output,
                         isVector ? concat(elements) : elements.front());
  }
  return results;
}
