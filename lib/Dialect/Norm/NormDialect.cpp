//===- NormDialect.cpp - The dialect and its generated definitions --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Norm/Precision.h"
#include "Dialect/Norm/RarePath.h"
#include "NormDialect/Dialect/NormOps.h"
#include "NormDialect/Dialect/NormSchedules.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

void NormDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "NormDialect/Dialect/NormOps.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "NormDialect/Dialect/NormTypes.cpp.inc"
      >();
  registerSchedules();
}

//===----------------------------------------------------------------------===//
// Attributes on ops and function arguments
//===----------------------------------------------------------------------===//

LogicalResult NormDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attr) {
  if (attr.getName() == kAllowTF32AttrName ||
      attr.getName() == kBatchInvariantAttrName) {
    if (!isa<UnitAttr>(attr.getValue()))
      return op->emitError() << attr.getName() << " takes no value";
    if (!isa<FunctionOpInterface, ModuleOp>(op) &&
        !(isa<GenericOp>(op) && attr.getName() == kBatchInvariantAttrName))
      return op->emitError()
             << attr.getName() << " belongs on a function or a module";
    return success();
  }
  // Conversions pass this one on to whatever replaces its select.
  if (attr.getName() == kUnlikelyAttrName) {
    if (!isa<UnitAttr>(attr.getValue()))
      return op->emitError() << attr.getName() << " takes no value";
    return success();
  }
  if (attr.getName() != kScheduleAttrName)
    return op->emitError() << "unknown op attribute " << attr.getName();
  if (!isSchedule(attr.getValue()))
    return op->emitError() << attr.getName() << " must be a schedule, but is "
                           << attr.getValue();
  if (!isa<NamedOpInterface, GenericOp>(op))
    return op->emitError() << attr.getName()
                           << " belongs on a named op or a norm.generic";
  return success();
}

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyInplace(FunctionOpInterface function,
                                   unsigned argIndex, RankedTensorType type,
                                   Attribute value, ErrorEmitter error) {
  auto index = dyn_cast<IntegerAttr>(value);
  if (!index || index.getValue().uge(function.getNumResults()))
    return error() << "must be a result's index, below "
                   << function.getNumResults() << ", but is " << value;
  Type resultType = function.getResultTypes()[index.getValue().getZExtValue()];
  if (resultType != type)
    return error() << "names a result of type " << resultType
                   << ", but the argument has type " << type;
  if (function.getArgAttr(argIndex, NormDialect::kStridesAttrName) ||
      function.getArgAttr(argIndex, NormDialect::kAlignmentAttrName))
    return error() << "needs the layout of a result: dense and "
                   << NormDialect::kDefaultAlignment << "-byte aligned";
  for (unsigned other : llvm::seq(argIndex))
    if (auto taken = function.getArgAttrOfType<IntegerAttr>(
            other, NormDialect::kInplaceAttrName);
        taken && APInt::isSameValue(taken.getValue(), index.getValue()))
      return error() << "names the same result as argument " << other;
  return success();
}

static LogicalResult verifyStrides(RankedTensorType type, Attribute value,
                                   ErrorEmitter error) {
  auto strides = dyn_cast<DenseI64ArrayAttr>(value);
  if (!strides || strides.size() != type.getRank())
    return error() << "must be an array<i64> of " << type.getRank()
                   << " strides, but is " << value;
  if (llvm::any_of(strides.asArrayRef(), [](int64_t s) { return s < 1; }))
    return error() << "must be positive, but is " << value;
  return success();
}

static LogicalResult verifyAlignment(RankedTensorType type, Attribute value,
                                     ErrorEmitter error) {
  int64_t least = type.getElementType().isIntOrFloat()
                      ? llvm::divideCeil(type.getElementTypeBitWidth(), 8)
                      : sizeof(int64_t);
  auto bytes = dyn_cast<IntegerAttr>(value);
  if (!bytes || !bytes.getValue().isPowerOf2() || bytes.getValue().ult(least) ||
      bytes.getValue().ugt(NormDialect::kDefaultAlignment))
    return error() << "must be a power of two from " << least << " to "
                   << NormDialect::kDefaultAlignment << ", but is " << value;
  return success();
}

LogicalResult NormDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned argIndex,
                                                    NamedAttribute attr) {
  auto error = [&] {
    return op->emitError() << attr.getName() << " on argument " << argIndex
                           << " ";
  };
  if (!llvm::is_contained(
          {kInplaceAttrName, kStridesAttrName, kAlignmentAttrName},
          attr.getName().getValue()))
    return error() << "is not an attribute of this dialect";
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return error() << "belongs on a function";

  // The attributes outlive bufferization, which changes the signature.
  Type argType = function.getArgumentTypes()[argIndex];
  if (isa<MemRefType>(argType))
    return success();
  auto type = dyn_cast<RankedTensorType>(argType);
  if (!type)
    return error() << "needs a ranked tensor, but the type is " << argType;

  if (attr.getName() == kInplaceAttrName)
    return verifyInplace(function, argIndex, type, attr.getValue(), error);
  if (attr.getName() == kStridesAttrName)
    return verifyStrides(type, attr.getValue(), error);
  return verifyAlignment(type, attr.getValue(), error);
}

//===----------------------------------------------------------------------===//
// Generated definitions
//===----------------------------------------------------------------------===//

/// momentum ::= (`momentum` (`=` float | `(` ssa-use `)`))?
static ParseResult
parseMomentum(OpAsmParser &parser,
              std::optional<OpAsmParser::UnresolvedOperand> &operand,
              FloatAttr &constant) {
  if (failed(parser.parseOptionalKeyword("momentum")))
    return success();
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parser.parseOperand(operand.emplace()) ||
                   parser.parseRParen());
  return failure(
      parser.parseEqual() ||
      parser.parseAttribute(constant, parser.getBuilder().getF64Type()));
}

static void printMomentum(OpAsmPrinter &printer, Operation *, Value operand,
                          FloatAttr constant) {
  if (operand) {
    printer << " momentum(" << operand << ")";
  } else if (constant) {
    printer << " momentum = ";
    printer.printAttributeWithoutType(constant);
  }
}

/// comm-and-scale ::= (`across` `(` ssa-use `)`)? (`scale` `(` ssa-use `)`)?
static ParseResult
parseCommAndScale(OpAsmParser &parser,
                  SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands) {
  auto parseClause = [&] {
    return failure(parser.parseLParen() ||
                   parser.parseOperand(operands.emplace_back()) ||
                   parser.parseRParen());
  };
  // A tensor in the communicator's place would pass for the scale.
  SmallVector<Value> comm;
  if (succeeded(parser.parseOptionalKeyword("across")) &&
      (failed(parseClause()) ||
       parser.resolveOperand(operands.back(),
                             CommType::get(parser.getContext()), comm)))
    return failure();
  return succeeded(parser.parseOptionalKeyword("scale")) ? parseClause()
                                                         : success();
}

static void printCommAndScale(OpAsmPrinter &printer, Operation *,
                              ValueRange operands) {
  for (Value operand : operands)
    printer << (isa<CommType>(operand.getType()) ? " across(" : " scale(")
            << operand << ")";
}

/// Has no syntax. Each of `operands`, and a result for each, has `type`.
static ParseResult parseOneTypeEach(
    OpAsmParser &, ArrayRef<OpAsmParser::UnresolvedOperand> operands, Type type,
    SmallVectorImpl<Type> &operandTypes, SmallVectorImpl<Type> &resultTypes) {
  operandTypes.assign(operands.size(), type);
  resultTypes.assign(operands.size(), type);
  return success();
}

static void printOneTypeEach(OpAsmPrinter &, Operation *, ValueRange, Type,
                             TypeRange, TypeRange) {}

#define GET_TYPEDEF_CLASSES
#include "NormDialect/Dialect/NormTypes.cpp.inc"

#include "NormDialect/Dialect/NormDialect.cpp.inc"
#include "NormDialect/Dialect/NormInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "NormDialect/Dialect/NormOps.cpp.inc"
