//===- ShapeChecker.h - Run-time checks of what ops require ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_SHAPECHECKER_H
#define NORMDIALECT_LIB_CONVERSION_HOST_SHAPECHECKER_H

#include "Conversion/Host/Signature.h"
#include "Dialect/Norm/Domain.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"

namespace mlir::norm {

/// A number, and what a message calls it.
struct Quantity {
  OpFoldResult value;
  std::string name;
};

/// Gives each tensor's extents as index arithmetic on those of the arguments,
/// and checks each op against them.
class ShapeChecker {
public:
  explicit ShapeChecker(Entry entry);

  /// The passes in HostPasses.td say what each of these is for.
  void checkSource();
  void checkLowered();
  void checkBodies();

private:
  using Predicate = arith::CmpIPredicate;
  /// An OpFoldResult as the key of a map.
  using Number = llvm::PointerUnion<Attribute, Value>;

  static bool isRankedTensor(Value value) {
    return isa<RankedTensorType>(value.getType());
  }
  static int64_t getRank(Value tensor) {
    return cast<RankedTensorType>(tensor.getType()).getRank();
  }

  void nameExtents();
  void visit(Operation *op);

  void inferResults(Operation *op);
  std::optional<Extents> infer(OpResult result);
  Extents getExtents(Value tensor);
  void resolve(tensor::DimOp dim);
  OpFoldResult lookUp(OpFoldResult number) const;
  Quantity getAxis(Value tensor, int64_t axis);
  Quantity getQuantity(OpFoldResult value, const Twine &otherwise);

  void simplify(tensor::ReshapeOp op);

  void check(Operation *op);
  void checkSameShapes(Operation *op);
  void checkGeneric(GenericOp op);
  void checkIndexingMaps(IndexingMapOpInterface op);
  void checkExpand(tensor::ExpandShapeOp op);
  void checkReshape(tensor::ReshapeOp op);
  void checkSlice(OffsetSizeAndStrideOpInterface op, Value whole);
  void checkInsertSlice(tensor::InsertSliceOp op);
  void checkPad(tensor::PadOp op);
  void checkConcat(tensor::ConcatOp op);
  void checkElement(Value tensor, ValueRange indices);
  void checkDivisors(Operation *op);
  void learn(host::RequireOp op);

  // Defined in CheckTosa.cpp.
  void visitTosa(Operation *op);
  Extents broadcastOperands(Operation *op);
  std::optional<Extents> reshape(Value source, Value shape);

  void require(Value condition, const Twine &message, OpFoldResult first,
               OpFoldResult second);
  void requireEqual(Quantity lhs, Quantity rhs);
  void requireMultiple(const Quantity &quantity, int64_t divisor);
  void requireNonNegative(OpFoldResult number, const Twine &name);
  /// Checks that `position` is within `axis`, unless `unused` holds.
  void requireWithin(Value position, const Quantity &axis, Value unused);

  Value get(OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), value);
  }
  Value get(int64_t number) { return get(builder.getIndexAttr(number)); }
  template <typename OpTy, typename... Args>
  Value fold(Args... args) {
    return builder.createOrFold<OpTy>(args...);
  }
  Value compare(Predicate predicate, Value lhs, Value rhs) {
    return fold<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value isZero(Value value) { return compare(Predicate::eq, value, get(0)); }
  Value multiply(ArrayRef<OpFoldResult> factors);

  func::FuncOp function;
  Signature signature;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Extents> extents;
  /// What is known of the results of `tensor.dim`.
  DenseMap<Value, Value> dims;
  /// The names of the arguments' dynamic extents.
  DenseMap<Number, std::string> names;
  /// The pairs that a check outside any control flow has compared.
  DenseSet<std::pair<Number, Number>> knownEqual;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_CONVERSION_HOST_SHAPECHECKER_H
