//===- Check.cpp - norm-run --check ---------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Check.h"
#include "Reference/Reference.h"
#include "Runner/Call.h"
#include "Support/Limits.h"
#include "Support/Tool.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static LogicalResult verifySizes(ValueRange values) {
  for (Value value : values) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (type && type.hasStaticShape() &&
        type.getNumElements() > limits::kCheckedElements)
      return emitError(value.getLoc())
             << type << " has " << type.getNumElements()
             << " elements, but the limit for --check is "
             << limits::kCheckedElements;
  }
  return success();
}

LogicalResult norm::verifyCheckableSizes(FunctionOpInterface function) {
  if (failed(verifySizes(function.getArguments())))
    return failure();
  SymbolTableCollection symbols;
  llvm::SetVector<Operation *> reached;
  reached.insert(function);
  for (size_t index = 0; index < reached.size(); ++index) {
    WalkResult result = reached[index]->walk([&](Operation *op) -> WalkResult {
      if (auto call = dyn_cast<CallOpInterface>(op))
        if (Operation *callee = call.resolveCallableInTable(&symbols))
          reached.insert(callee);
      return verifySizes(op->getResults());
    });
    if (result.wasInterrupted())
      return failure();
  }
  return success();
}

/// Counts the elements whose bound tells nothing, since it is infinite or wider
/// than every value of the result. Values may cancel to zero and still have a
/// telling bound, so one below 1 always counts as such.
static int64_t countUnbounded(const reference::Array &expected) {
  reference::Array dense = expected.reshape(expected.getShape());
  ArrayRef numbers(dense.data(), dense.size());
  Real largest = 1;
  for (const reference::Number &number : numbers)
    if (std::isfinite(number.value))
      largest = std::max(largest, std::abs(number.value));
  return llvm::count_if(numbers, [&](const reference::Number &number) {
    return number.error > largest;
  });
}

/// A result that could be anything must not pass for a right one.
static Error requireBounds(ArrayRef<reference::Array> expected) {
  for (auto [index, array] : llvm::enumerate(expected))
    if (int64_t count = countUnbounded(array); count > array.size() / 2)
      return createStringError(llvm::formatv(
          "result {0} cannot be checked: {1} of its {2} elements have no "
          "bound, or one that is wider than the values. They are "
          "uninitialized, or the rounding that the IR allows, as in a long sum "
          "in a half type, could change them entirely",
          index, count, array.size()));
  return Error::success();
}

Expected<SmallVector<HostTensor>>
norm::runChecked(Target &target, const NormFunction &function,
                 ArrayRef<HostTensor> arguments, FunctionOpInterface original) {
  // The reference goes first: it reports a result that is too large for it, and
  // where a read lies outside its tensor.
  FailureOr<SmallVector<reference::Array>> expected =
      reference::interpret(original, arguments);
  if (failed(expected))
    return reported();
  CallOptions options;
  options.guarded = true;
  Expected<SmallVector<HostTensor>> results =
      run(target, function, arguments, options);
  if (!results)
    return results;
  if (Error error = requireBounds(*expected))
    return error;
  if (!checkResults(*results, *expected, llvm::outs()))
    return createStringError("the results do not match the reference");
  llvm::outs() << "check passed\n";
  return results;
}
