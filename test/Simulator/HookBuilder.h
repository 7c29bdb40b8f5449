//===- HookBuilder.h - Calls of hooks -------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_TEST_SIMULATOR_HOOKBUILDER_H
#define NORMDIALECT_TEST_SIMULATOR_HOOKBUILDER_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::norm::sim {

/// Builds calls of hooks in one module.
class HookBuilder : public ImplicitLocOpBuilder {
public:
  explicit HookBuilder(ModuleOp module)
      : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
        module(module), converter(module.getContext()),
        pointerType(LLVM::LLVMPointerType::get(module.getContext())) {}

  void moveTo(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
  }

  Value call(StringRef hook, ValueRange arguments, Type result = {});

  template <typename Integer>
  Value constant(Integer value) {
    return LLVM::ConstantOp::create(*this, getI64Type(), int64_t(value));
  }

  /// Returns the current location as a C string.
  Value where();

  /// Converts between a builtin type and its form in the LLVM dialect.
  Value castTo(Type type, Value value);
  Value lower(Value value) {
    return castTo(converter.convertType(value.getType()), value);
  }

  /// These convert between a scalar and the low bits of an i64.
  Value toBits(Value value);
  Value fromBits(Value bits, Type type);

  Value getBase(Value memref);
  Value getAddress(Value memref, ValueRange indices = {});

  /// A dynamic extent gets a size of 0, since only the hooks know the real one.
  Value toMemRef(Value pointer, MemRefType type);

  ModuleOp module;
  LLVMTypeConverter converter;
  Type pointerType;

private:
  llvm::StringMap<LLVM::LLVMFuncOp> declarations;
  DenseMap<Location, LLVM::GlobalOp> locations;
};

/// Builds what `op` of PipelineOps.td does and takes over its uses. `site` is
/// unique to it. Fails for any other op.
LogicalResult lowerPipelineOp(HookBuilder &b, Operation *op, int64_t site);

} // namespace mlir::norm::sim

#endif // NORMDIALECT_TEST_SIMULATOR_HOOKBUILDER_H
