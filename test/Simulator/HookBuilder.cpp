//===- HookBuilder.cpp - Calls of hooks -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Simulator/HookBuilder.h"
#include "Simulator/Hooks.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::sim;

Value HookBuilder::call(StringRef hook, ValueRange arguments, Type result) {
  std::string name = (kHookPrefix + hook).str();
  LLVM::LLVMFuncOp &callee = declarations[name];
  if (!callee) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        *this, name,
        LLVM::LLVMFunctionType::get(
            result ? result : LLVM::LLVMVoidType::get(getContext()),
            llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(*this, callee, arguments).getResult();
}

Value HookBuilder::where() {
  LLVM::GlobalOp &global = locations[getLoc()];
  if (!global) {
    std::string text = "an unknown location";
    if (auto file = getLoc()->findInstanceOf<FileLineColLoc>())
      text = (file.getFilename().getValue() + ":" + Twine(file.getLine()) +
              ":" + Twine(file.getColumn()))
                 .str();
    text.push_back('\0');
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    global = LLVM::GlobalOp::create(
        *this, LLVM::LLVMArrayType::get(getI8Type(), text.size()),
        /*isConstant=*/true, LLVM::Linkage::Private,
        "simulate.where." + std::to_string(locations.size()),
        getStringAttr(text));
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value HookBuilder::castTo(Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value HookBuilder::toBits(Value value) {
  value = lower(value);
  Type integer = getIntegerType(value.getType().getIntOrFloatBitWidth());
  value = createOrFold<LLVM::BitcastOp>(integer, value);
  if (integer == getI64Type())
    return value;
  return LLVM::ZExtOp::create(*this, getI64Type(), value);
}

Value HookBuilder::fromBits(Value bits, Type type) {
  Type lowered = converter.convertType(type);
  Type integer = getIntegerType(lowered.getIntOrFloatBitWidth());
  if (integer != getI64Type())
    bits = LLVM::TruncOp::create(*this, integer, bits);
  return castTo(type, createOrFold<LLVM::BitcastOp>(lowered, bits));
}

Value HookBuilder::getBase(Value memref) {
  return MemRefDescriptor(lower(memref)).allocatedPtr(*this, getLoc());
}

Value HookBuilder::getAddress(Value memref, ValueRange indices) {
  Value descriptor = lower(memref);
  SmallVector<Value> lowered =
      llvm::map_to_vector(indices, [&](Value index) { return lower(index); });
  return LLVM::getStridedElementPtr(*this, getLoc(), converter,
                                    cast<MemRefType>(memref.getType()),
                                    descriptor, lowered);
}

Value HookBuilder::toMemRef(Value pointer, MemRefType type) {
  MemRefType known = type;
  if (!type.hasStaticShape())
    known = MemRefType::get(0, type.getElementType());
  return castTo(type, MemRefDescriptor::fromStaticShape(
                          *this, getLoc(), converter, known, pointer));
}
