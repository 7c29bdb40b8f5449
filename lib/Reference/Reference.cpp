//===- Reference.cpp - The reference interpreter --------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference/Reference.h"
#include "Reference/Interpreter.h"
#include "Support/Limits.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::reference;

/// With no branches between blocks, calls this deep are an endless recursion.
constexpr unsigned kMaxCallDepth = 256;

//===----------------------------------------------------------------------===//
// Helpers of the op evaluators
//===----------------------------------------------------------------------===//

void StrayReads::add(Location loc, ArrayRef<int64_t> position,
                     ArrayRef<int64_t> shape) {
  std::scoped_lock lock(mutex);
  if (!lowest || Shape(position) < lowest->position)
    lowest = Read{loc, Shape(position), Shape(shape)};
}

LogicalResult StrayReads::verify() const {
  if (!lowest)
    return success();
  return emitError(lowest->loc)
         << "this reads position [" << ArrayRef(lowest->position)
         << "] of a tensor of shape " << formatShape(lowest->shape);
}

FailureOr<Shape> Frame::getIndices(ArrayRef<OpFoldResult> values) const {
  Shape indices;
  for (OpFoldResult entry : values) {
    auto value = dyn_cast<Value>(entry);
    if (!value) {
      indices.push_back(cast<IntegerAttr>(cast<Attribute>(entry)).getInt());
      continue;
    }
    const Number &index = *arrays.at(value).data();
    if (!index.isExact())
      return emitError(value.getLoc(), "this extent or position is undefined, "
                                       "or depends on rounding");
    indices.push_back(static_cast<int64_t>(index.value));
  }
  return indices;
}

InFlightDiagnostic reference::emitUnsupported(Operation *op) {
  return emitError(op->getLoc())
         << "the reference interpreter does not support '" << op->getName()
         << "'";
}

LogicalResult reference::checkShape(Location loc, ArrayRef<int64_t> shape) {
  if (llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return emitError(loc) << "shape " << formatShape(shape)
                          << " has a negative extent";
  if (getNumElements(shape) > limits::kCheckedElements)
    return emitError(loc) << "the reference interpreter takes tensors of up to "
                          << limits::kCheckedElements
                          << " elements, but this has shape "
                          << formatShape(shape);
  return success();
}

LogicalResult reference::expectShape(Operation *op, const Twine &what,
                                     ArrayRef<int64_t> actual,
                                     ArrayRef<int64_t> expected) {
  if (actual == expected)
    return success();
  return emitError(op->getLoc())
         << "'" << op->getName() << "' needs " << what << " to have shape "
         << formatShape(expected) << ", but it has shape "
         << formatShape(actual);
}

NumberType reference::getNumberType(Value value) {
  return NumberType::get(value.getType()).value_or(kF64);
}

static Real getNumber(Attribute attr, NumberType type) {
  if (auto number = dyn_cast<FloatAttr>(attr))
    return number.getValueAsDouble();
  return type.decode(cast<IntegerAttr>(attr).getValue().getZExtValue());
}

FailureOr<Array> reference::getConstant(Operation *op) {
  Attribute attr;
  if (!matchPattern(op, m_Constant(&attr)))
    return emitUnsupported(op);
  NumberType type = getNumberType(op->getResult(0));
  ArrayRef<int64_t> shape = getDeclaredShape(op->getResult(0).getType());
  if (failed(checkShape(op->getLoc(), shape)))
    return failure();
  if (isa<FloatAttr, IntegerAttr>(attr))
    return Array(getNumber(attr, type));

  ArrayRef<char> bytes;
  HostTensor tensor(type, shape);
  if (auto dense = dyn_cast<DenseElementsAttr>(attr)) {
    if (dense.isSplat())
      return Array::splat(shape,
                          getNumber(dense.getSplatValue<Attribute>(), type));
    // Bools are packed, and all else is stored as a host tensor stores it.
    if (type.isBool()) {
      for (auto [index, bit] : llvm::enumerate(dense.getValues<bool>()))
        tensor.set(static_cast<int64_t>(index), bit);
      return Array::from(tensor);
    }
    bytes = dense.getRawData();
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(attr)) {
    bytes = resource.getData();
  }
  if (bytes.size() != tensor.getBytes().size())
    return emitUnsupported(op) << " without dense data";
  llvm::copy(bytes, tensor.getBytes().begin());
  return Array::from(tensor);
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

static FailureOr<SmallVector<Array>>
call(FunctionOpInterface function, ArrayRef<Array> arguments, unsigned depth);

static LogicalResult evaluateCall(Operation *op, Frame &frame, unsigned depth) {
  auto callee = dyn_cast_or_null<FunctionOpInterface>(
      cast<CallOpInterface>(op).resolveCallable());
  if (!callee)
    return emitUnsupported(op);
  if (depth == kMaxCallDepth)
    return emitError(op->getLoc(), "the calls recurse without end");
  SmallVector<Array> arguments;
  for (Value operand : op->getOperands())
    arguments.push_back(frame[operand]);
  FailureOr<SmallVector<Array>> results = call(callee, arguments, depth + 1);
  if (failed(results))
    return failure();
  for (auto [result, array] : llvm::zip(op->getResults(), *results))
    frame.set(result, array);
  return success();
}

/// Evaluates a scalar op, on scalars or at each point of tensors.
static LogicalResult evaluateElementwise(Operation *op, Frame &frame) {
  auto isTensor = [](Value value) { return isa<TensorType>(value.getType()); };
  llvm::SetVector<Value> tensors;
  tensors.insert_range(llvm::make_filter_range(op->getOperands(), isTensor));
  if (tensors.empty() && llvm::any_of(op->getResults(), isTensor) &&
      op->getName().getStringRef() != "arith.select")
    return emitUnsupported(op) << " on tensors";
  FailureOr<ScalarProgram> program =
      ScalarProgram::get({op}, tensors.getArrayRef(), op->getResults(), frame);
  if (failed(program))
    return failure();

  SmallVector<Array> inputs;
  for (Value tensor : tensors) {
    inputs.push_back(frame[tensor]);
    if (failed(expectShape(op, "each operand", inputs.back().getShape(),
                           inputs.front().getShape())))
      return failure();
  }
  SmallVector<Array> results = program->map(
      inputs.empty() ? ArrayRef<int64_t>() : inputs.front().getShape(), inputs);
  for (auto [result, array] : llvm::zip(op->getResults(), results))
    frame.set(result, array);
  return success();
}

static LogicalResult dispatch(Operation *op, Frame &frame, unsigned depth) {
  StringRef name = op->getName().getStringRef();
  if (op->hasTrait<OpTrait::ConstantLike>()) {
    FailureOr<Array> constant = getConstant(op);
    if (succeeded(constant))
      frame.set(op->getResult(0), *constant);
    return constant;
  }
  if (name == "func.call")
    return evaluateCall(op, frame, depth);
  if (name == "cf.assert") {
    if (frame[op->getOperand(0)].data()->value != 0)
      return success();
    return emitError(op->getLoc(),
                     op->getAttrOfType<StringAttr>("msg").strref());
  }
  if (name == "norm.generic")
    return evaluateGenericOp(op, frame);
  if (name.starts_with("norm."))
    return evaluateNamedOp(op, frame);
  if (name.starts_with("linalg."))
    return evaluateLinalgOp(op, frame);
  if (name.starts_with("tensor."))
    return evaluateTensorOp(op, frame);
  return evaluateElementwise(op, frame);
}

/// Fails unless every value in `op` is a scalar or ranked tensor of numbers.
static LogicalResult checkTypes(Operation *op) {
  WalkResult result = op->walk([](Operation *nested) {
    for (TypeRange types : {TypeRange(nested->getOperandTypes()),
                            TypeRange(nested->getResultTypes())})
      for (Type type : types)
        if (!NumberType::get(type))
          return WalkResult(emitUnsupported(nested) << " on " << type);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult checkResults(Operation *op, const Frame &frame) {
  for (OpResult result : op->getResults()) {
    Array array = frame[result];
    if (!conformsTo(array.getShape(), result.getType()))
      return expectShape(op, "result " + Twine(result.getResultNumber()),
                         array.getShape(), getDeclaredShape(result.getType()));
  }
  return success();
}

/// Returns, for each op of `block`, the values that no later op needs.
static DenseMap<Operation *, SmallVector<Value>> getLastUses(Block &block) {
  DenseMap<Value, Operation *> lastUser;
  for (Operation &op : block) {
    for (Value result : op.getResults())
      lastUser[result] = &op;
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        lastUser[operand] = &op;
    });
  }
  DenseMap<Operation *, SmallVector<Value>> lastUses;
  for (auto [value, op] : lastUser)
    lastUses[op].push_back(value);
  return lastUses;
}

static FailureOr<SmallVector<Array>>
call(FunctionOpInterface function, ArrayRef<Array> arguments, unsigned depth) {
  if (!function.getFunctionBody().hasOneBlock())
    return emitUnsupported(function) << " unless its body is one block";
  if (failed(checkTypes(function)))
    return failure();
  Block &block = function.front();
  Frame frame;
  for (auto [argument, array] :
       llvm::zip_equal(block.getArguments(), arguments))
    frame.set(argument, array);

  DenseMap<Operation *, SmallVector<Value>> lastUses = getLastUses(block);
  for (Operation &op : block.without_terminator()) {
    if (failed(dispatch(&op, frame, depth)) ||
        failed(frame.getStrayReads().verify()) ||
        failed(checkResults(&op, frame)))
      return failure();
    for (Value dead : lastUses.lookup(&op))
      frame.erase(dead);
  }
  SmallVector<Array> results;
  for (Value operand : block.back().getOperands())
    results.push_back(frame[operand]);
  return results;
}

FailureOr<SmallVector<Array>>
reference::interpret(FunctionOpInterface function,
                     ArrayRef<HostTensor> arguments) {
  SmallVector<Array> arrays;
  for (const HostTensor &argument : arguments) {
    if (failed(checkShape(function.getLoc(), argument.getShape())))
      return failure();
    arrays.push_back(Array::from(argument));
  }
  return call(function, arrays, /*depth=*/0);
}

//===----------------------------------------------------------------------===//
// Comparison
//===----------------------------------------------------------------------===//

/// Returns |actual - expected| as a multiple of the bound.
static double getShare(Real actual, const Number &expected) {
  if (!std::isfinite(actual) || !std::isfinite(expected.value))
    return std::isfinite(actual) == std::isfinite(expected.value) ? 0
                                                                  : INFINITY;
  if (actual == expected.value)
    return 0;
  return static_cast<double>(std::abs(actual - expected.value) /
                             expected.error);
}

Comparison reference::compare(const HostTensor &actual, const Array &expected) {
  Comparison result;
  result.shape = Shape(actual.getShape());
  Array dense = expected.reshape(actual.getShape());
  for (int64_t index = 0, end = actual.size(); index < end; ++index) {
    const Number &reference = dense.data()[index];
    if (reference.isUnconstrained()) {
      ++result.unconstrained;
      continue;
    }
    Real value = actual.get(index);
    double share = getShare(value, reference);
    result.failures += share > 1;
    if (Real error = std::abs(value - reference.value); std::isfinite(error))
      result.maxError = std::max(result.maxError, static_cast<double>(error));
    if (share > result.worstShare) {
      result.worstShare = share;
      result.worstIndex = index;
      result.worstActual = value;
      result.worstExpected = reference;
    }
  }
  return result;
}

void Comparison::print(raw_ostream &os) const {
  if (passed()) {
    os << llvm::format("ok, largest error %.3g, at most %.2f of the bound",
                       maxError, worstShare);
  } else {
    Shape position(shape.size());
    int64_t rest = worstIndex;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      position[axis] = rest % shape[axis];
    os << "FAILED, " << failures << " of " << getNumElements(shape)
       << " elements are wrong; [";
    llvm::interleaveComma(position, os);
    os << llvm::format("] is %.17Lg, expected %.17Lg +- %.3Lg", worstActual,
                       worstExpected.value, worstExpected.error);
  }
  if (unconstrained > 0)
    os << " (" << unconstrained << " elements have no bound)";
}
