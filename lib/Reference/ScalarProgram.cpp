//===- ScalarProgram.cpp - Runs the scalar bodies of ops ------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Interpreter.h"
#include "mlir/IR/OpDefinition.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

class ScalarProgram::Builder {
public:
  Builder(ValueRange inputs, const Frame &frame) : frame(frame) {
    for (Value input : inputs)
      slots[input] = addSlot();
    isReached = addSlot(1);
  }

  LogicalResult append(Operation *op) {
    // An op such as `linalg.index` gets its value as an input.
    if (op->getNumResults() == 1 && slots.contains(op->getResult(0)))
      return success();
    StringRef name = op->getName().getStringRef();
    if (name == "scf.if")
      return appendIf(op);
    if (name == "tensor.extract" && frame.contains(op->getOperand(0))) {
      appendExtract(op);
      return success();
    }
    if (name == "tensor.dim" && frame.contains(op->getOperand(0))) {
      appendExtent(op);
      return success();
    }
    // A slot stands for a tensor of rank 0 too.
    if (op->getNumOperands() == 1 &&
        (name == "tensor.from_elements" || name == "tensor.extract")) {
      unsigned slot = getSlot(op->getOperand(0));
      slots[op->getResult(0)] = slot;
      return success();
    }
    if (op->hasTrait<OpTrait::ConstantLike>()) {
      FailureOr<Array> constant = getConstant(op);
      if (failed(constant) || constant->getRank() != 0)
        return failed(constant) ? failure()
                                : LogicalResult(emitUnsupported(op));
      slots[op->getResult(0)] = addSlot(*constant->data());
      return success();
    }
    ScalarFunction function = getScalarFunction(op);
    if (!function)
      return emitUnsupported(op);
    slots[op->getResult(0)] =
        addStep(std::move(function), getSlots(op->getOperands()));
    return success();
  }

  ScalarProgram finish(ValueRange outputs) {
    for (Value output : outputs)
      program.outputs.push_back(getSlot(output));
    return std::move(program);
  }

private:
  unsigned addSlot(const Number &initial = {}) {
    program.slots.push_back(initial);
    return program.slots.size() - 1;
  }

  unsigned getSlot(Value value) {
    auto [entry, isNew] = slots.try_emplace(value);
    if (isNew)
      entry->second = addSlot(*frame[value].data());
    return entry->second;
  }

  SmallVector<unsigned, 3> getSlots(ValueRange values) {
    return llvm::map_to_vector<3>(values,
                                  [&](Value value) { return getSlot(value); });
  }

  /// Returns the slot of the result.
  unsigned addStep(ScalarFunction function, SmallVector<unsigned, 3> operands) {
    unsigned result = addSlot();
    program.steps.push_back({std::move(function), std::move(operands), result});
    return result;
  }

  /// No step can trap, so both branches run and the condition selects.
  LogicalResult appendIf(Operation *op) {
    unsigned condition = getSlot(op->getOperand(0));
    for (Region &region : op->getRegions()) {
      auto isTaken = [isThen = region.getRegionNumber() ==
                               0](ArrayRef<Number> x) -> Number {
        return x[0].value != 0 && x[1].isExact() && (x[1].value != 0) == isThen;
      };
      llvm::SaveAndRestore restore(isReached,
                                   addStep(isTaken, {isReached, condition}));
      for (Block &block : region)
        for (Operation &nested : block.without_terminator())
          if (failed(append(&nested)))
            return failure();
    }
    for (OpResult result : op->getResults()) {
      SmallVector<unsigned, 3> operands = {condition};
      for (Region &region : op->getRegions())
        operands.push_back(getSlot(
            region.front().back().getOperand(result.getResultNumber())));
      slots[result] = addStep(select, operands);
    }
    return success();
  }

  void appendExtent(Operation *op) {
    auto extent = [shape = Shape(frame[op->getOperand(0)].getShape())](
                      ArrayRef<Number> x) {
      return x[0].isExact() && x[0].value >= 0 && x[0].value < shape.size()
                 ? Number(shape[static_cast<size_t>(x[0].value)])
                 : Number::unconstrained();
    };
    slots[op->getResult(0)] = addStep(extent, getSlots(op->getOperand(1)));
  }

  void appendExtract(Operation *op) {
    auto extract = [source = frame[op->getOperand(0)], loc = op->getLoc(),
                    &strayReads = frame.getStrayReads()](ArrayRef<Number> x) {
      Shape position;
      for (const Number &index : x.drop_back()) {
        if (!index.isExact())
          return Number::unconstrained();
        position.push_back(static_cast<int64_t>(index.value));
      }
      const Number *element = source.data();
      for (auto [index, extent, stride] :
           llvm::zip(position, source.getShape(), source.getStrides())) {
        if (index < 0 || index >= extent) {
          if (x.back().value != 0)
            strayReads.add(loc, position, source.getShape());
          return Number::unconstrained();
        }
        element += index * stride;
      }
      return *element;
    };
    SmallVector<unsigned, 3> operands =
        getSlots(op->getOperands().drop_front());
    operands.push_back(isReached);
    slots[op->getResult(0)] = addStep(extract, operands);
  }

  const Frame &frame;
  DenseMap<Value, unsigned> slots;
  /// The slot that is 1 if the branch being appended is sure to be taken.
  unsigned isReached;
  ScalarProgram program;
};

FailureOr<ScalarProgram> ScalarProgram::get(ArrayRef<Operation *> ops,
                                            ValueRange inputs,
                                            ValueRange outputs,
                                            const Frame &frame) {
  Builder builder(inputs, frame);
  for (Operation *op : ops)
    if (failed(builder.append(op)))
      return failure();
  return builder.finish(outputs);
}

void ScalarProgram::run() {
  SmallVector<Number, 3> operands;
  for (const Step &step : steps) {
    operands.clear();
    for (unsigned slot : step.operands)
      operands.push_back(slots[slot]);
    slots[step.result] = step.function(operands);
  }
}

SmallVector<Array> ScalarProgram::map(ArrayRef<int64_t> shape,
                                      ArrayRef<Array> inputs) const {
  SmallVector<Array> arrays(inputs);
  for (size_t index = 0; index < outputs.size(); ++index)
    arrays.push_back(Array::dense(shape));
  if (outputs.empty())
    return {};
  forEachRange(getNumElements(shape), 1, [&](int64_t begin, int64_t end) {
    ScalarProgram copy = *this;
    forEachPoint(arrays, begin, end,
                 [&](ArrayRef<int64_t>, ArrayRef<Number *> elements) {
                   for (size_t index = 0; index < inputs.size(); ++index)
                     copy.getInput(index) = *elements[index];
                   copy.run();
                   for (size_t index = 0; index < outputs.size(); ++index)
                     *elements[inputs.size() + index] = copy.getOutput(index);
                 });
  });
  return SmallVector<Array>(ArrayRef(arrays).drop_front(inputs.size()));
}
