//===- CaseFile.cpp - Files of test cases ---------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CaseFile.h"
#include "Compiler/Compiler.h"
#include "Random.h"
#include "Runner/Arguments.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::test;

static SmallVector<StringRef> splitTuple(StringRef tuple) {
  SmallVector<StringRef> values;
  tuple.split(values, ',');
  return values;
}

/// Returns each of `cases` with each tuple of the `loop` of a FOR line.
static std::vector<CaseText> expand(ArrayRef<CaseText> cases, StringRef loop) {
  auto [names, tuples] = loop.split(" = ");
  std::vector<CaseText> expanded;
  for (const CaseText &text : cases) {
    for (StringRef tuple : llvm::split(tuples, ' ')) {
      CaseText &copy = expanded.emplace_back(text);
      for (auto [name, value] :
           llvm::zip(splitTuple(names), splitTuple(tuple))) {
        copy.name += (" " + name + "=" + value).str();
        // A value is free of commas and spaces, so a list uses semicolons.
        std::string replacement = llvm::join(llvm::split(value, ';'), ", ");
        std::string variable = ("${" + name + "}").str();
        copy.source =
            llvm::join(llvm::split(copy.source, variable), replacement);
      }
    }
  }
  return expanded;
}

llvm::Expected<std::vector<CaseText>>
test::readCases(ArrayRef<std::string> paths, StringRef filter) {
  std::vector<CaseText> all;
  for (const std::string &path : paths) {
    auto file = llvm::MemoryBuffer::getFile(path);
    if (!file)
      return llvm::createFileError(path, file.getError());
    for (StringRef source : llvm::split((*file)->getBuffer(), "// -----\n")) {
      StringRef name = source.split("func.func @").second.split('(').first;
      std::vector<CaseText> cases = {{name.str(), source.str()}};
      for (StringRef line : llvm::split(source, '\n'))
        if (line.consume_front("// FOR: "))
          cases = expand(cases, line);
      for (CaseText &text : cases)
        if (!name.empty() && StringRef(text.name).contains(filter))
          all.push_back(std::move(text));
    }
  }
  if (all.empty())
    return llvm::createStringError("there are no cases");
  return all;
}

static double getNumber(DictionaryAttr data, StringRef name, double ifAbsent) {
  auto number = data.getAs<FloatAttr>(name);
  return number ? number.getValueAsDouble() : ifAbsent;
}

static bool matches(ArrayRef<int64_t> pattern, int64_t index,
                    ArrayRef<int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    if (pattern[axis] != -1 && pattern[axis] != index % shape[axis])
      return false;
  return true;
}

static FailureOr<HostTensor>
createArgument(BlockArgument argument, DictionaryAttr data, Random &random) {
  for (NamedAttribute entry : data)
    if (!llvm::is_contained({"shape", "mean", "deviation", "spread", "positive",
                             "values", "outlier", "at"},
                            entry.getName().strref()))
      return emitError(argument.getLoc()) << "unknown key " << entry.getName();
  auto extents = data.getAs<DenseI64ArrayAttr>("shape");
  ArrayRef<int64_t> shape =
      extents ? extents.asArrayRef() : getDeclaredShape(argument.getType());
  if (ShapedType::isDynamicShape(shape) ||
      !conformsTo(shape, argument.getType()))
    return emitError(argument.getLoc(), "needs a shape that fits its type");

  HostTensor tensor =
      generate(NumberType::get(argument.getType()).value_or(kF32), shape,
               {getNumber(data, "mean", 0), getNumber(data, "deviation", 1),
                getNumber(data, "spread", 1), data.contains("positive")},
               random);
  auto values = data.getAs<DenseF64ArrayAttr>("values");
  auto at = data.getAs<DenseI64ArrayAttr>("at");
  double outlier = getNumber(data, "outlier", 0);
  for (int64_t index = 0, end = tensor.size(); index < end; ++index) {
    if (values)
      tensor.set(index, values[index % values.size()]);
    if (at && matches(at, index, shape))
      tensor.set(index, outlier);
  }
  return tensor;
}

OwningOpRef<ModuleOp> test::parseSource(const CaseText &text,
                                        MLIRContext &context) {
  return parseModule(text.source, text.name, context);
}

FailureOr<Case> test::parseCase(const CaseText &text, MLIRContext &context,
                                uint64_t seed) {
  Case result = {parseSource(text, context), {}};
  if (!result.module)
    return failure();

  FunctionOpInterface function;
  if (llvm::Error error = findEntry(*result.module, "").moveInto(function))
    return result.module->emitError(toString(std::move(error)));
  Random random(seed);
  for (BlockArgument argument : function.getArguments()) {
    auto data = function.getArgAttrOfType<DictionaryAttr>(
        argument.getArgNumber(), "test.data");
    FailureOr<HostTensor> tensor = createArgument(
        argument, data ? data : DictionaryAttr::get(&context), random);
    if (failed(tensor))
      return failure();
    result.arguments.push_back(std::move(*tensor));
  }
  return result;
}
