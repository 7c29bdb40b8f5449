//===- Emitter.cpp - C data and calls in the LLVM dialect -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/ToLLVM/Emitter.h"
#include "Conversion/Host/Signature.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::norm;

Emitter::Emitter(ModuleOp module)
    : builder(module.getLoc(), module.getContext()),
      pointerType(LLVM::LLVMPointerType::get(module.getContext())),
      statusType(builder.getI32Type()), module(module) {}

std::string Emitter::getFreshName(StringRef stem) {
  return (kPrivatePrefix + stem + Twine(numNames++)).str();
}

Value Emitter::i32(int64_t number) {
  return LLVM::ConstantOp::create(builder, builder.getI32IntegerAttr(number));
}

Value Emitter::i64(int64_t number) {
  return LLVM::ConstantOp::create(builder, builder.getI64IntegerAttr(number));
}

Value Emitter::null() { return LLVM::ZeroOp::create(builder, pointerType); }

Value Emitter::addressOf(StringRef symbol) {
  return LLVM::AddressOfOp::create(builder, pointerType, symbol);
}

Value Emitter::string(StringRef text) {
  std::string &symbol = strings[text];
  if (symbol.empty()) {
    symbol = getFreshName("text");
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(module.getBody());
    LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI8Type(), text.size() + 1),
        /*isConstant=*/true, LLVM::Linkage::Private, symbol,
        builder.getStringAttr(text.str() + '\0'));
  }
  return addressOf(symbol);
}

Value Emitter::aggregate(Type type, ArrayRef<Value> elements) {
  Value result = LLVM::ZeroOp::create(builder, type);
  for (auto [index, element] : llvm::enumerate(elements))
    result = LLVM::InsertValueOp::create(builder, result, element,
                                         ArrayRef<int64_t>(index));
  return result;
}

Value Emitter::record(ArrayRef<Value> fields) {
  auto types = llvm::to_vector(ValueRange(fields).getTypes());
  return aggregate(
      LLVM::LLVMStructType::getLiteral(builder.getContext(), types), fields);
}

Value Emitter::array(ArrayRef<Value> elements) {
  Type type = elements.empty() ? builder.getI8Type() : elements[0].getType();
  return aggregate(LLVM::LLVMArrayType::get(type, elements.size()), elements);
}

Value Emitter::onStack(Value value) {
  Value address;
  {
    // Anywhere but in the entry block, a loop would grow the stack.
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&builder.getBlock()->getParent()->front());
    address =
        LLVM::AllocaOp::create(builder, pointerType, value.getType(), i64(1));
  }
  LLVM::StoreOp::create(builder, value, address);
  return address;
}

Value Emitter::loadElement(Type type, Value array, int64_t index) {
  Value address =
      LLVM::GEPOp::create(builder, pointerType, type, array,
                          ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)});
  return LLVM::LoadOp::create(builder, type, address);
}

Value Emitter::call(StringRef callee, Type result, ArrayRef<Value> arguments) {
  LLVM::LLVMFuncOp &function = callees[callee];
  if (!function)
    function = declareFunction(
        callee, result, llvm::to_vector(ValueRange(arguments).getTypes()),
        LLVM::Linkage::External);
  return LLVM::CallOp::create(builder, function, arguments).getResult();
}

Value Emitter::addressOfExternal(StringRef symbol) {
  if (!module.lookupSymbol(symbol)) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(module.getBody());
    LLVM::GlobalOp::create(builder, builder.getI8Type(), /*isConstant=*/true,
                           LLVM::Linkage::External, symbol, Attribute());
  }
  return addressOf(symbol);
}

void Emitter::defineGlobal(StringRef symbol, bool isConstant,
                           function_ref<Value()> initializer) {
  OpBuilder::InsertionGuard guard(builder);
  Region region;
  builder.createBlock(&region);
  Value value = initializer();
  LLVM::ReturnOp::create(builder, value);
  builder.setInsertionPointToEnd(module.getBody());
  LLVM::GlobalOp::create(builder, value.getType(), isConstant,
                         LLVM::Linkage::Internal, symbol, Attribute())
      .getInitializerRegion()
      .takeBody(region);
}

Value Emitter::table(size_t count, function_ref<Value(size_t)> getElement) {
  if (count == 0)
    return null();
  std::string symbol = getFreshName("table");
  defineGlobal(symbol, /*isConstant=*/true, [&] {
    return array(llvm::map_to_vector(llvm::seq(count), getElement));
  });
  return addressOf(symbol);
}

LLVM::LLVMFuncOp Emitter::declareFunction(StringRef symbol, Type result,
                                          ArrayRef<Type> parameters,
                                          LLVM::Linkage linkage) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(module.getBody());
  if (!result)
    result = LLVM::LLVMVoidType::get(builder.getContext());
  return LLVM::LLVMFuncOp::create(
      builder, symbol, LLVM::LLVMFunctionType::get(result, parameters),
      linkage);
}

void Emitter::defineFunction(StringRef symbol, Type result,
                             ArrayRef<Type> parameters, LLVM::Linkage linkage,
                             function_ref<Value(ArrayRef<Value>)> body) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = declareFunction(symbol, result, parameters, linkage)
                     .addEntryBlock(builder);
  builder.setInsertionPointToStart(block);
  Value value = body(llvm::to_vector_of<Value>(block->getArguments()));
  LLVM::ReturnOp::create(builder, value ? ValueRange(value) : ValueRange());
}
