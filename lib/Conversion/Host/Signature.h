//===- Signature.h - How a function on tensors looks from C ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_SIGNATURE_H
#define NORMDIALECT_LIB_CONVERSION_HOST_SIGNATURE_H

#include "Dialect/Host/HostOps.h"
#include "Dialect/Norm/Domain.h"
#include "NormDialect/Runtime.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::norm {

struct ElementType {
  NormType code;
  int64_t bytes;
  /// The C type of a scalar. Floats that C lacks are passed as their bits.
  StringRef cName;
};

/// Returns nothing if the C ABI does not have `type`.
std::optional<ElementType> getABIElementType(Type type);

/// An argument or a result.
struct Parameter {
  std::string name;
  Type type;
  ElementType element;
  /// Empty if the buffer is dense.
  ArrayRef<int64_t> strides;
  int64_t alignment;
  /// The result that may overwrite this argument.
  std::optional<int64_t> inplace;

  bool isTensor() const { return isa<RankedTensorType>(type); }
  bool isComm() const;
  /// Returns a tensor's shape, and no extents for anything else.
  ArrayRef<int64_t> getShape() const;
  /// Returns the shape in the signature table, where a communicator has one.
  ArrayRef<int64_t> getPackedShape() const;
};

struct Signature {
  explicit Signature(host::EntryOp entry);

  /// Returns the number of `?`s in the arguments.
  int64_t getNumExtents() const;
  int64_t getNumComms() const;
  int64_t getNumResultAxes() const;

  SmallVector<Parameter> arguments, results;
};

/// What is exported beside a function, under its symbol and one of these.
constexpr StringLiteral kWorkspaceBytesSuffix = "_workspace_bytes";
constexpr StringLiteral kResultShapesSuffix = "_result_shapes";
constexpr StringLiteral kPrepareSuffix = "_prepare";
constexpr StringLiteral kSignatureSuffix = "_signature";

/// The start of every symbol of the runtime, and of every generated symbol that
/// is not exported. No user's function keeps such a name.
constexpr StringLiteral kPrivatePrefix = "normrt_";

/// Returns `name` with `_` for each character that C does not allow.
std::string replaceNonIdentifierChars(StringRef name);

/// Returns true if a header for C and C++ cannot declare `name`.
bool isReservedInC(StringRef name);

/// An entry and the function that it runs.
struct Entry {
  host::EntryOp op;
  func::FuncOp function;
};

SmallVector<Entry> getEntries(ModuleOp module);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_HOST_SIGNATURE_H
