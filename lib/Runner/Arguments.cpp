//===- Arguments.cpp - The arguments of a function to run -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Arguments.h"
#include "NormDialect/Dialect/NormOps.h"
#include "Runner/Npy.h"
#include "Support/InputFiles.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CastInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"
#include <random>

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

/// A `?` defaults to this, halved until no argument has too many elements.
constexpr int64_t kDefaultExtent = 256;
constexpr int64_t kMaxDefaultElements = int64_t(1) << 22;

Expected<FunctionOpInterface> norm::findEntry(ModuleOp module, StringRef name) {
  SmallVector<FunctionOpInterface> matches;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    names.push_back(function.getName());
    if (name.empty() || name == function.getName())
      matches.push_back(function);
  }
  if (names.empty())
    return createStringError("the module has no public function");
  if (matches.size() != 1)
    return createStringError(
        (name.empty()
             ? "the module has several public functions"
             : "the module has no public function '" + name.str() + "'") +
        "; choose one with --entry: " + llvm::join(names, ", "));

  FunctionOpInterface entry = matches.front();
  for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(),
                                            entry.getResultTypes()))
    if (!NumberType::get(type))
      return createStringError(
          formatv("cannot pass {0} to or from '{1}'", type, entry.getName()));
  return entry;
}

static std::string describe(BlockArgument argument) {
  std::string text = "argument " + std::to_string(argument.getArgNumber());
  if (auto loc = dyn_cast<NameLoc>(argument.getLoc()))
    text += " (%" + loc.getName().str() + ")";
  return text;
}

static NumberType getNumberType(BlockArgument argument) {
  return NumberType::get(argument.getType()).value_or(kF64);
}

static Error checkSize(ArrayRef<int64_t> shape, int64_t maxElements) {
  if (getNumElements(shape) <= maxElements)
    return Error::success();
  return createStringError("shape " + formatShape(shape) +
                           " has more elements than the limit of " +
                           Twine(maxElements));
}

//===----------------------------------------------------------------------===//
// Files
//===----------------------------------------------------------------------===//

static Expected<HostTensor> makeScalar(Real value, NumberType type) {
  HostTensor scalar(type, {});
  if (type.isFloat() || std::abs(value) <= INT64_MAX)
    scalar.set(0, value);
  if (type.isFloat() ? std::isfinite(value) && !std::isfinite(scalar.get(0))
                     : scalar.get(0) != value)
    return createStringError("this is not a value of " + type.str());
  return scalar;
}

namespace {
/// What is given for an argument: a number, or a file that is yet to be read.
struct Input {
  Error open(int64_t maxElements);
  Expected<HostTensor> read() const;
  Error explain(Error error) const {
    return createStringError(describe(argument) + ": " + text + ": " +
                             toString(std::move(error)));
  }

  BlockArgument argument;
  /// Empty for a communicator.
  StringRef text;
  Real number = 0;
  std::unique_ptr<llvm::MemoryBuffer> file = nullptr;
};
} // namespace

Error Input::open(int64_t maxElements) {
  Type type = argument.getType();
  if (getDeclaredShape(type).empty() && !text.empty() &&
      llvm::to_float(text, number))
    return Error::success();
  if (Error error = readFile(text).moveInto(file))
    return error;
  Expected<Shape> shape = readNpyShape(file->getBuffer());
  if (!shape)
    return shape.takeError();
  if (!conformsTo(*shape, type))
    return createStringError("expected shape " +
                             formatShape(getDeclaredShape(type)) +
                             ", but the file has shape " + formatShape(*shape));
  return checkSize(*shape, maxElements);
}

Expected<HostTensor> Input::read() const {
  NumberType type = getNumberType(argument);
  if (!file)
    return makeScalar(number, type);
  int64_t overflows = 0;
  Expected<HostTensor> tensor = readNpy(file->getBuffer(), type, &overflows);
  if (overflows > 0)
    llvm::WithColor::warning() << text << ": " << overflows
                               << " values overflow " << type.str() << "\n";
  return tensor;
}

Expected<SmallVector<HostTensor>>
norm::readArguments(FunctionOpInterface function, ArrayRef<std::string> inputs,
                    int64_t maxElements) {
  size_t comms =
      llvm::count_if(function.getArgumentTypes(), llvm::IsaPred<CommType>);
  size_t needed = function.getNumArguments() - comms;
  if (inputs.size() != needed)
    return createStringError(
        formatv("'{0}' takes {1} arguments{2}, but {3} inputs were given",
                function.getName(), needed,
                comms ? " besides communicators" : "", inputs.size()));
  std::vector<Input> given;
  for (BlockArgument argument : function.getArguments()) {
    Input &input = given.emplace_back(Input{argument, ""});
    if (isa<CommType>(argument.getType()))
      continue;
    input.text = inputs.consume_front();
    if (Error error = input.open(maxElements))
      return input.explain(std::move(error));
  }
  SmallVector<HostTensor> tensors;
  for (Input &input : given) {
    Expected<HostTensor> tensor = input.read();
    if (!tensor)
      return input.explain(tensor.takeError());
    tensors.push_back(std::move(*tensor));
    input.file.reset();
  }
  return tensors;
}

//===----------------------------------------------------------------------===//
// Random values
//===----------------------------------------------------------------------===//

template <typename OpTy>
static bool needsPositive(OpOperand &use, OpTy training) {
  return use.get() == training.getRunningVariance() ||
         use.get() == training.getDynamicMomentum();
}

static bool needsPositive(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto inference = dyn_cast<BatchNormInferenceOp>(op))
    return use.get() == inference.getVariance();
  if (auto frozen = dyn_cast<BatchNormInferenceGradOp>(op))
    return use.get() == frozen.getVariance();
  if (auto training = dyn_cast<BatchNormOp>(op))
    return needsPositive(use, training);
  if (auto training = dyn_cast<SyncBatchNormOp>(op))
    return needsPositive(use, training);
  return llvm::is_contained({"math.log", "math.rsqrt", "math.sqrt"},
                            op->getName().getStringRef());
}

/// Returns the value that `use` becomes with little or no change, or null.
static Value follow(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned index = use.getOperandNumber();
  if (auto generic = dyn_cast<GenericOp>(op)) {
    unsigned first = generic.getDynamicExtents().size();
    return index < first ? Value()
                         : generic.getRegion().getArgument(index - first);
  }
  if (auto call = dyn_cast<CallOpInterface>(op)) {
    auto callee = dyn_cast_or_null<FunctionOpInterface>(call.resolveCallable());
    return callee && !callee.isExternal() ? callee.getArgument(index) : Value();
  }
  if (isa<DestinationStyleOpInterface>(op) && op->getNumRegions() == 1)
    return index < op->getRegion(0).getNumArguments()
               ? op->getRegion(0).getArgument(index)
               : Value();
  StringRef name = op->getName().getStringRef();
  if (llvm::is_contained({"linalg.yield", "tensor.yield"}, name) &&
      index < op->getParentOp()->getNumResults())
    return op->getParentOp()->getResult(index);
  if (op->getNumResults() == 0)
    return {};
  bool addsEpsilon = name == "arith.addf" &&
                     matchPattern(op->getOperand(1 - index), m_Constant());
  return addsEpsilon || isa<CastOpInterface>(op) || name.starts_with("tensor.")
             ? op->getResult(0)
             : Value();
}

static bool mustBePositive(Value argument) {
  llvm::SetVector<Value> reached;
  reached.insert(argument);
  for (size_t index = 0; index < reached.size(); ++index) {
    for (OpOperand &use : reached[index].getUses()) {
      if (needsPositive(use))
        return true;
      if (Value next = follow(use);
          next && isa<FloatType>(getElementTypeOrSelf(next)))
        reached.insert(next);
    }
  }
  return false;
}

/// Returns the shapes of the arguments, with `getExtent(i)` for the i-th `?`.
static SmallVector<Shape> getShapes(FunctionOpInterface function,
                                    function_ref<int64_t(size_t)> getExtent) {
  SmallVector<Shape> shapes;
  size_t index = 0;
  for (Type type : function.getArgumentTypes())
    for (int64_t &extent : shapes.emplace_back(getDeclaredShape(type)))
      if (ShapedType::isDynamic(extent))
        extent = getExtent(index++);
  return shapes;
}

static SmallVector<Shape> getDefaultShapes(FunctionOpInterface function) {
  SmallVector<Shape> least = getShapes(function, [](size_t) { return 1; });
  for (int64_t extent = kDefaultExtent;; extent /= 2) {
    SmallVector<Shape> shapes =
        getShapes(function, [&](size_t) { return extent; });
    if (llvm::all_of_zip(shapes, least, [](const Shape &a, const Shape &b) {
          return a == b || getNumElements(a) <= kMaxDefaultElements;
        }))
      return shapes;
  }
}

static Expected<SmallVector<Shape>> getShapes(FunctionOpInterface function,
                                              ArrayRef<int64_t> extents) {
  if (extents.empty())
    return getDefaultShapes(function);
  if (llvm::any_of(extents, [](int64_t extent) { return extent < 0; }))
    return createStringError("extents must not be negative");
  size_t needed = 0;
  SmallVector<Shape> shapes = getShapes(function, [&](size_t index) {
    ++needed;
    return extents[std::min(index, extents.size() - 1)];
  });
  if (extents.size() != needed && (extents.size() > 1 || needed == 0))
    return createStringError(
        formatv("'{0}' has {1} dynamic extents, but {2} were given",
                function.getName(), needed, extents.size()));
  return shapes;
}

Expected<SmallVector<HostTensor>>
norm::getRandomArguments(FunctionOpInterface function,
                         ArrayRef<int64_t> extents, uint64_t seed,
                         int64_t maxElements) {
  Expected<SmallVector<Shape>> shapes = getShapes(function, extents);
  if (!shapes)
    return shapes.takeError();
  for (auto [argument, shape] : llvm::zip(function.getArguments(), *shapes))
    if (Error error = checkSize(shape, maxElements))
      return createStringError(describe(argument) + ": " +
                               toString(std::move(error)));

  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> positive(0.25, 1);

  SmallVector<HostTensor> tensors;
  for (auto [argument, shape] : llvm::zip(function.getArguments(), *shapes)) {
    NumberType type = getNumberType(argument);
    bool isPositive = mustBePositive(argument);
    HostTensor &tensor = tensors.emplace_back(type, shape);
    for (int64_t index = 0, end = tensor.size(); index < end; ++index)
      tensor.set(index, !type.isFloat()
                            ? Real(engine() % (type.isBool() ? 2 : 8))
                        : isPositive ? positive(engine)
                                     : normal(engine));
  }
  return tensors;
}
