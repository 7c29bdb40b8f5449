//===- Header.cpp - The C header of a compiled library --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/CodeGen.h"
#include "Conversion/Host/Signature.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::norm;

constexpr StringLiteral kRuntimeHeader =
#include "Compiler/RuntimeHeader.inc"
    ;
constexpr StringLiteral kCommHeader =
#include "Compiler/CommHeader.inc"
    ;

namespace {
/// Gives the parameters of one function distinct names that C accepts.
class Namer {
public:
  std::string claim(const Twine &wanted) {
    std::string name = replaceNonIdentifierChars(wanted.str());
    if (name.empty() || !llvm::isAlpha(name.front()) ||
        StringRef(name).starts_with_insensitive("norm"))
      name = "the_" + name;
    // A name without lower case, such as I or N, may be the caller's macro.
    if (llvm::none_of(name, llvm::isLower))
      name += "_";
    while (isReservedInC(name) || !taken.insert(name).second)
      name += "_";
    return name;
  }

private:
  llvm::StringSet<> taken = {"call", "bytes", "shapes"};
};
} // namespace

static void describe(raw_ostream &os, StringRef name, const Parameter &value) {
  os << "///   " << name << ": " << value.type;
  if (!value.strides.empty()) {
    os << ", strides ";
    llvm::interleave(value.strides, os, " and ");
  }
  if (value.isTensor() && value.alignment < 16)
    os << ", " << value.alignment << "-byte aligned";
  if (value.inplace)
    os << ", may also be given as result " << *value.inplace;
  os << "\n";
}

static void declare(raw_ostream &os, const Twine &name,
                    ArrayRef<std::string> parameters) {
  os << "NormStatus " << name << "(\n    " << llvm::join(parameters, ",\n    ")
     << ");\n";
}

static void declareEntry(raw_ostream &os, host::EntryOp entry) {
  Signature signature(entry);
  StringRef symbol = entry.getSymbol();
  Namer namer;
  std::string call = "const NormCall *call";
  SmallVector<std::string> parameters = {call}, comms, extents;

  os << "/// Runs " << FlatSymbolRefAttr::get(entry.getSourceNameAttr())
     << ".\n";
  for (const Parameter &argument : signature.arguments) {
    std::string name = namer.claim(argument.name);
    describe(os, name, argument);
    if (argument.isComm())
      parameters.push_back(comms.emplace_back("const NormComm *" + name));
    else if (argument.isTensor())
      parameters.push_back("const void *" + name);
    else
      parameters.push_back(argument.element.cName.str() + " " + name);
    for (auto [axis, size] : llvm::enumerate(argument.getShape()))
      if (ShapedType::isDynamic(size))
        extents.push_back("int64_t " +
                          namer.claim(name + "_dim" + Twine(axis)));
  }
  for (const Parameter &result : signature.results) {
    std::string name = namer.claim(result.name);
    describe(os, name, result);
    parameters.push_back("void *" + name);
  }
  llvm::append_range(parameters, extents);
  declare(os, symbol, parameters);

  parameters = {call};
  llvm::append_range(parameters, comms);
  llvm::append_range(parameters, extents);
  parameters.push_back("size_t *bytes");
  declare(os, symbol + kWorkspaceBytesSuffix, parameters);

  os << "/// `shapes` has room for " << signature.getNumResultAxes()
     << " extents.\n";
  extents.push_back("int64_t *shapes");
  declare(os, symbol + kResultShapesSuffix, extents);
  os << "NormStatus " << symbol << kPrepareSuffix << "(void);\n"
     << "const NormFunction *" << symbol << kSignatureSuffix << "(void);\n\n";
}

std::string norm::generateHeader(ModuleOp module, StringRef target) {
  auto entries = module.getOps<host::EntryOp>();
  std::string guard = "NORM_COMPILED_" + (*entries.begin()).getSymbol().str();
  std::string text;
  llvm::raw_string_ostream os(text);
  os << kHeaderBanner << " for " << target << ". Do not edit.\n\n"
     << kRuntimeHeader;
  if (llvm::any_of(entries, [](host::EntryOp entry) {
        return Signature(entry).getNumComms() > 0;
      }))
    os << "\n" << kCommHeader;
  os << "\n#ifndef " << guard << "\n#define " << guard
     << "\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n";
  for (host::EntryOp entry : entries)
    declareEntry(os, entry);
  os << "#ifdef __cplusplus\n} // extern \"C\"\n#endif\n\n#endif // " << guard
     << "\n";
  return text;
}
