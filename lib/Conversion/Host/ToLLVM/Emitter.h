//===- Emitter.h - C data and calls in the LLVM dialect -------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_EMITTER_H
#define NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_EMITTER_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::norm {

/// Builds values whose types follow from their contents. Wherever it takes a
/// list, pass a braced one, which C++ evaluates in order.
class Emitter {
public:
  explicit Emitter(ModuleOp module);

  Value i32(int64_t number);
  Value i64(int64_t number);
  Value null();
  /// Returns the address of a null-terminated constant.
  Value string(StringRef text);
  Value addressOf(StringRef symbol);

  /// Returns a C struct.
  Value record(ArrayRef<Value> fields);
  /// Returns a C array, which is empty and of bytes if `elements` is empty.
  Value array(ArrayRef<Value> elements);

  /// Stores `value` in the current function's frame and returns its address.
  Value onStack(Value value);
  Value loadElement(Type type, Value array, int64_t index);

  /// Calls a function of the runtime. `result` may be null.
  Value call(StringRef callee, Type result, ArrayRef<Value> arguments);
  /// Returns the address of a variable that is defined elsewhere.
  Value addressOfExternal(StringRef symbol);

  /// Defines an internal variable with the value that `initializer` builds.
  void defineGlobal(StringRef symbol, bool isConstant,
                    function_ref<Value()> initializer);
  /// Returns the address of a constant array of `count` elements, or null for
  /// none.
  Value table(size_t count, function_ref<Value(size_t)> getElement);

  /// Declares a function at the end of the module. `result` may be null.
  LLVM::LLVMFuncOp declareFunction(StringRef symbol, Type result,
                                   ArrayRef<Type> parameters,
                                   LLVM::Linkage linkage);
  /// Defines a function that returns what `body` does.
  void defineFunction(StringRef symbol, Type result, ArrayRef<Type> parameters,
                      LLVM::Linkage linkage,
                      function_ref<Value(ArrayRef<Value>)> body);

  ImplicitLocOpBuilder builder;
  const Type pointerType;
  /// The type of a NormStatus.
  const Type statusType;

private:
  Value aggregate(Type type, ArrayRef<Value> elements);
  std::string getFreshName(StringRef stem);

  ModuleOp module;
  llvm::StringMap<std::string> strings;
  llvm::StringMap<LLVM::LLVMFuncOp> callees;
  unsigned numNames = 0;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_HOST_TOLLVM_EMITTER_H
