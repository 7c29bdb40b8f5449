//===- Gathers.cpp - Gathers that are reshapes ----------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Graph.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::norm;

/// The tables of a GroupNorm have one entry per sample and channel.
static constexpr int64_t kMaxTableSize = 1 << 22;
static constexpr unsigned kMaxTableOps = 128;

namespace {
/// The elements of a tensor in row-major order. One alone stands for all.
using Table = std::vector<int32_t>;

/// Evaluates integer ops on constants. A scalar in the body of an elementwise
/// `linalg.generic` is the table of its values.
class TableEvaluator {
public:
  FailureOr<Table> evaluate(Value value);

private:
  FailureOr<Table> compute(Operation *op);
  FailureOr<Table> map(Operation *op, unsigned arity,
                       function_ref<int64_t(ArrayRef<int64_t>)> function);
  FailureOr<Table> interleave(tosa::ConcatOp op);
  FailureOr<Table> sumRows(tosa::ReduceSumOp op);

  DenseMap<Value, Table> tables;
  unsigned steps = 0;
};
} // namespace

static int64_t getCyclic(const Table &table, size_t index) {
  return table[index % table.size()];
}

/// Returns the number of elements of `type`, or 0 if it makes no table.
static int64_t getTableSize(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  int64_t size = 1;
  for (int64_t extent : tensor ? tensor.getShape() : ArrayRef<int64_t>())
    if (extent <= 0 || extent > kMaxTableSize ||
        (size *= extent) > kMaxTableSize)
      return 0;
  return tensor || !isa<ShapedType>(type) ? size : 0;
}

/// Returns true if `operand` has one element for each point of `op`, in order.
static bool readsInOrder(linalg::GenericOp op, OpOperand *operand) {
  AffineMap map = op.getMatchingIndexingMap(operand);
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  return op.getShape(operand) == ArrayRef(extents) &&
         llvm::all_of(llvm::enumerate(map.getResults()), [&](auto entry) {
           return extents[entry.index()] == 1 ||
                  entry.value() ==
                      getAffineDimExpr(entry.index(), op.getContext());
         });
}

static FailureOr<Table> readConstant(Attribute attr) {
  SmallVector<int64_t> numbers;
  if (auto splat = dyn_cast<SplatElementsAttr>(attr))
    attr = splat.getSplatValue<Attribute>();
  if (auto number = dyn_cast<IntegerAttr>(attr)) {
    numbers.push_back(number.getValue().getSExtValue());
  } else if (auto dense = dyn_cast<DenseIntElementsAttr>(attr)) {
    for (const APInt &number : dense)
      numbers.push_back(number.getSExtValue());
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(attr);
             resource && resource.getElementType().isInteger(64) &&
             resource.getData().size() ==
                 resource.getNumElements() * sizeof(int64_t)) {
    numbers.resize(resource.getNumElements());
    llvm::copy(resource.getData(), reinterpret_cast<char *>(numbers.data()));
  }
  if (numbers.empty() || !llvm::all_of(numbers, llvm::isInt<32>))
    return failure();
  return Table(numbers.begin(), numbers.end());
}

FailureOr<Table> TableEvaluator::evaluate(Value value) {
  if (auto found = tables.find(value); found != tables.end())
    return found->second;
  // No result leaves 32 bits, so none of these types wraps around.
  Type type = getElementTypeOrSelf(value);
  bool isCondition =
      isa_and_nonnull<arith::CmpIOp, tosa::GreaterOp>(value.getDefiningOp());
  if (++steps > kMaxTableOps || getTableSize(value.getType()) == 0 ||
      !(type.isIndex() || type.isSignlessInteger(64) ||
        type.isSignlessInteger(32) || isCondition))
    return failure();

  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    OpOperand *operand = op ? op.getMatchingOpOperand(argument) : nullptr;
    if (!operand || !readsInOrder(op, operand))
      return failure();
    return evaluate(operand->get());
  }
  FailureOr<Table> table = compute(value.getDefiningOp());
  if (succeeded(table))
    tables[value] = *table;
  return table;
}

FailureOr<Table>
TableEvaluator::map(Operation *op, unsigned arity,
                    function_ref<int64_t(ArrayRef<int64_t>)> function) {
  SmallVector<Table> operands;
  size_t size = 1;
  for (Value operand : op->getOperands().take_front(arity)) {
    // A table repeats, which is a broadcast along leading axes only.
    if (auto type = dyn_cast<RankedTensorType>(operand.getType())) {
      ArrayRef<int64_t> own =
          type.getShape().drop_while([](int64_t n) { return n == 1; });
      if (cast<ShapedType>(op->getResult(0).getType())
              .getShape()
              .take_back(own.size()) != own)
        return failure();
    }
    FailureOr<Table> table = evaluate(operand);
    if (failed(table))
      return failure();
    size = std::max(size, table->size());
    operands.push_back(std::move(*table));
  }
  Table result(size);
  SmallVector<int64_t> elements(arity);
  for (size_t index = 0; index < size; ++index) {
    for (auto [element, table] : llvm::zip_equal(elements, operands))
      element = getCyclic(table, index);
    int64_t number = function(elements);
    if (!llvm::isInt<32>(number))
      return failure();
    result[index] = static_cast<int32_t>(number);
  }
  return result;
}

/// Takes a concatenation of columns.
FailureOr<Table> TableEvaluator::interleave(tosa::ConcatOp op) {
  auto type = cast<ShapedType>(op.getType());
  size_t columns = op.getInput1().size();
  if (op.getAxis() + 1 != type.getRank() ||
      type.getShape().back() != static_cast<int64_t>(columns))
    return failure();
  Table result(type.getNumElements());
  for (auto [column, input] : llvm::enumerate(op.getInput1())) {
    FailureOr<Table> table = evaluate(input);
    if (failed(table))
      return failure();
    for (size_t row = 0; row < result.size() / columns; ++row)
      result[row * columns + column] = (*table)[row % table->size()];
  }
  return result;
}

FailureOr<Table> TableEvaluator::sumRows(tosa::ReduceSumOp op) {
  FailureOr<Table> table = evaluate(op.getInput());
  auto type = cast<ShapedType>(op.getInput().getType());
  if (failed(table) || op.getAxis() + 1 != type.getRank())
    return failure();
  int64_t columns = type.getShape().back();
  Table result;
  for (int64_t first = 0; first < type.getNumElements(); first += columns) {
    int64_t sum = 0;
    for (int64_t column = 0; column < columns; ++column)
      sum += getCyclic(*table, first + column);
    if (!llvm::isInt<32>(sum))
      return failure();
    result.push_back(static_cast<int32_t>(sum));
  }
  return result;
}

FailureOr<Table> TableEvaluator::compute(Operation *op) {
  using Numbers = ArrayRef<int64_t>;
  if (Attribute attr; matchPattern(op, m_Constant(&attr)))
    return readConstant(attr);
  if (auto mul = dyn_cast<tosa::MulOp>(op);
      mul && !matchPattern(mul.getShift(), m_Zero()))
    return failure();
  if (auto test = dyn_cast<arith::CmpIOp>(op);
      test && test.getPredicate() != arith::CmpIPredicate::slt)
    return failure();
  return TypeSwitch<Operation *, FailureOr<Table>>(op)
      .Case<arith::IndexCastOp, tosa::CastOp, tosa::ReshapeOp>(
          [&](auto) { return evaluate(op->getOperand(0)); })
      .Case<arith::AddIOp, tosa::AddOp>([&](auto) {
        return map(op, 2, [](Numbers x) { return x[0] + x[1]; });
      })
      .Case<arith::MulIOp, tosa::MulOp>([&](auto) {
        return map(op, 2, [](Numbers x) { return x[0] * x[1]; });
      })
      .Case([&](arith::CmpIOp) {
        return map(op, 2, [](Numbers x) { return x[0] < x[1]; });
      })
      .Case([&](tosa::GreaterOp) {
        return map(op, 2, [](Numbers x) { return x[0] > x[1]; });
      })
      .Case<arith::SelectOp, tosa::SelectOp>([&](auto) {
        return map(op, 3, [](Numbers x) { return x[0] ? x[1] : x[2]; });
      })
      .Case([&](tosa::ConcatOp concat) { return interleave(concat); })
      .Case([&](tosa::ReduceSumOp sum) { return sumRows(sum); })
      .Default([](Operation *) { return failure(); });
}

/// Returns true if `indices`, one per axis of `shape`, count through it.
static bool countsThrough(ValueRange indices, ArrayRef<int64_t> shape) {
  TableEvaluator evaluator;
  int64_t size = computeProduct(shape), stride = size;
  for (auto [index, extent] : llvm::zip_equal(indices, shape)) {
    stride /= extent;
    FailureOr<Table> table = evaluator.evaluate(index);
    if (failed(table))
      return false;
    for (int64_t offset = 0; offset < size; ++offset)
      if (getCyclic(*table, offset) != offset / stride % extent)
        return false;
  }
  return true;
}

Value raising::getGatheredInOrder(OpResult result) {
  auto isAsLarge = [&](Value source) {
    int64_t size = getTableSize(source.getType());
    return size != 0 && size == getTableSize(result.getType());
  };
  if (auto gather = dyn_cast<tosa::GatherOp>(result.getOwner())) {
    Value source = gather.getValues();
    auto type = cast<ShapedType>(source.getType());
    return isAsLarge(source) && type.getDimSize(0) == 1 &&
                   countsThrough(gather.getIndices(), type.getDimSize(1))
               ? source
               : Value();
  }

  auto generic = dyn_cast<linalg::GenericOp>(result.getOwner());
  if (!generic || generic->getNumResults() != 1 ||
      generic.getNumReductionLoops() != 0 ||
      !generic.getIndexingMapMatchingResult(result).isIdentity())
    return {};
  auto extract = generic.getBody()
                     ->back()
                     .getOperand(0)
                     .getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract->getBlock() != generic.getBody())
    return {};
  TypedValue<RankedTensorType> source = extract.getTensor();
  return source.getParentBlock() != generic.getBody() && isAsLarge(source) &&
                 countsThrough(extract.getIndices(),
                               source.getType().getShape())
             ? source
             : Value();
}
