//===- Signature.cpp - How a function on tensors looks from C -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/Signature.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::norm;

std::optional<ElementType> norm::getABIElementType(Type type) {
  if (type.isF16())
    return ElementType{NORM_F16, 2, "uint16_t"};
  if (type.isBF16())
    return ElementType{NORM_BF16, 2, "uint16_t"};
  if (type.isF32())
    return ElementType{NORM_F32, 4, "float"};
  if (type.isF64())
    return ElementType{NORM_F64, 8, "double"};
  if (isa<Float8E4M3FNType>(type))
    return ElementType{NORM_F8E4M3FN, 1, "uint8_t"};
  if (isa<Float8E5M2Type>(type))
    return ElementType{NORM_F8E5M2, 1, "uint8_t"};
  if (isa<Float8E8M0FNUType>(type))
    return ElementType{NORM_F8E8M0FNU, 1, "uint8_t"};
  if (type.isSignlessInteger(1))
    return ElementType{NORM_I1, 1, "uint8_t"};
  if (type.isSignlessInteger(8))
    return ElementType{NORM_I8, 1, "int8_t"};
  if (type.isSignlessInteger(16))
    return ElementType{NORM_I16, 2, "int16_t"};
  if (type.isSignlessInteger(32))
    return ElementType{NORM_I32, 4, "int32_t"};
  if (type.isSignlessInteger(64) || type.isIndex())
    return ElementType{NORM_I64, 8, "int64_t"};
  return std::nullopt;
}

ArrayRef<int64_t> Parameter::getShape() const {
  return isTensor() ? cast<RankedTensorType>(type).getShape()
                    : ArrayRef<int64_t>();
}

bool Parameter::isComm() const { return isa<CommType>(type); }

ArrayRef<int64_t> Parameter::getPackedShape() const {
  return isComm() ? ArrayRef(ShapedType::kDynamic) : getShape();
}

static Parameter getParameter(const Twine &name, Type type) {
  ElementType element =
      isa<CommType>(type)
          ? ElementType{NORM_I64, sizeof(int64_t), "const NormComm *"}
          : *getABIElementType(getElementTypeOrSelf(type));
  int64_t alignment =
      isa<TensorType>(type) ? NormDialect::kDefaultAlignment : element.bytes;
  return {name.str(), type, element, {}, alignment, std::nullopt};
}

Signature::Signature(host::EntryOp entry) {
  for (auto [name, type, attrs] :
       llvm::zip_equal(entry.getArgumentNames().getAsValueRange<StringAttr>(),
                       entry.getSignature().getInputs(),
                       entry.getArgumentAttrs().getAsRange<DictionaryAttr>())) {
    Parameter &argument = arguments.emplace_back(getParameter(name, type));
    if (auto strides =
            attrs.getAs<DenseI64ArrayAttr>(NormDialect::kStridesAttrName))
      argument.strides = strides;
    if (auto bytes = attrs.getAs<IntegerAttr>(NormDialect::kAlignmentAttrName))
      argument.alignment = bytes.getValue().getZExtValue();
    if (auto index = attrs.getAs<IntegerAttr>(NormDialect::kInplaceAttrName))
      argument.inplace = index.getValue().getZExtValue();
  }
  for (auto [index, type] : llvm::enumerate(entry.getSignature().getResults()))
    results.push_back(getParameter("result" + Twine(index), type));
}

int64_t Signature::getNumExtents() const {
  int64_t count = 0;
  for (const Parameter &argument : arguments)
    count += llvm::count_if(argument.getShape(), ShapedType::isDynamic);
  return count;
}

int64_t Signature::getNumComms() const {
  return llvm::count_if(arguments, std::mem_fn(&Parameter::isComm));
}

int64_t Signature::getNumResultAxes() const {
  int64_t count = 0;
  for (const Parameter &result : results)
    count += result.getShape().size();
  return count;
}

std::string norm::replaceNonIdentifierChars(StringRef name) {
  std::string identifier = name.str();
  for (char &c : identifier)
    if (!llvm::isAlnum(c))
      c = '_';
  return identifier;
}

bool norm::isReservedInC(StringRef name) {
  // The keywords of both languages, the macros that are in scope in a generated
  // header, and the names that it declares.
  static constexpr StringLiteral kWords =
      "alignas alignof and and_eq asm assert auto bitand bitor bool break case "
      "catch char class co_await co_return co_yield compl complex concept "
      "const const_cast consteval constexpr constinit continue decltype "
      "default delete do double dynamic_cast else enum errno explicit export "
      "extern false float for friend goto if inline int linux long main "
      "mutable namespace new noexcept not not_eq nullptr offsetof operator or "
      "or_eq private protected public register reinterpret_cast requires "
      "restrict return short signed sizeof static static_assert static_cast "
      "std struct switch template this thread_local throw true try typedef "
      "typeid typename typeof typeof_unqual union unix unreachable unsigned "
      "using virtual void volatile while xor xor_eq NULL NormCall NormFunction "
      "NormKind NormLibrary NormStatus NormType NormValue norm_last_error "
      "norm_library NormComm NormMemory NormNcclId norm_comm_abort "
      "norm_comm_all_gather norm_comm_check norm_comm_close "
      "norm_comm_num_ranks norm_comm_wait norm_nccl_borrow norm_nccl_create "
      "norm_nccl_unique_id norm_get_num_threads norm_set_num_threads "
      "NormCallFlags norm_check norm_comm_exchange";
  return name.empty() || llvm::isDigit(name.front()) || name.front() == '_' ||
         name.starts_with("NORM_") || name.starts_with(kPrivatePrefix) ||
         (name.ends_with("_t") && name.size() > StringRef("int_t").size()) ||
         name.ends_with("_MAX") || name.ends_with("_MIN") ||
         llvm::is_contained(llvm::split(kWords, ' '), name);
}

SmallVector<Entry> norm::getEntries(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<Entry> entries;
  for (auto entry : module.getOps<host::EntryOp>())
    if (auto function = symbols.lookup<func::FuncOp>(entry.getRun()))
      entries.push_back({entry, function});
  return entries;
}
