//===- NormStructuredOps.td - norm.generic and the ops of its body --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSTRUCTUREDOPS_TD
#define NORMDIALECT_DIALECT_NORMSTRUCTUREDOPS_TD

include "NormDialect/Dialect/NormBase.td"
include "NormDialect/Dialect/NormInterfaces.td"
include "NormDialect/Dialect/NormTypes.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Norm_GenericOp : Norm_Op<"generic", [
    RecursiveMemoryEffects, RecursivelySpeculatable, IsolatedFromAbove,
    AttrSizedOperandSegments,
    SingleBlockImplicitTerminator<"YieldOp">,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "A normalization together with its fused neighbours";
  let description = [{
    Evaluates a scalar body at every point of a rectangular `domain`. Each input
    is read, and each result is written, at the position that its map gives. A
    scalar or a communicator has a map without results.

    The body holds pure scalar ops of any dialect, and the ops that look along
    dimensions of the domain: the *statistics* `norm.moments`,
    `norm.scaled_moments`, `norm.scaled_squares`, `norm.sum`, `norm.max` and
    `norm.min`; and `norm.dot`, `norm.window_sum`, `norm.take`, `norm.count` and
    `norm.index`. Each value of the body *varies along* a set of dimensions: an
    argument along those of its map, a reduction along those of its operands
    less the reduced ones, and any other value along those of its operands.

    With a `norm.all_reduce` in its body the op is a collective. It then has
    side effects, and may have no results.

    Constraints:

    1. There is one map per input and per result, from the domain's dimensions
       to the value's axes.
    2. Each result of a map is a dimension that the map uses once, or 0 for an
       axis of extent 1.
    3. An axis has the extent of its dimension. Where either is dynamic, a
       mismatch is undefined behaviour; compiled functions check it at the call.
    4. The body takes one scalar per input and yields one per result, of their
       element types.
    5. A result's map has every dimension that its value varies along.
    6. The body has only scalar values, and no side effects other than one
       `norm.all_reduce`.

    ```mlir
    %y = norm.generic domain = [%rows, 768] ins(%x)
        input_maps = [affine_map<(m, n) -> (m, n)>]
        result_maps = [affine_map<(m, n) -> (m, n)>] {
    ^bb0(%element: f32):
      %mean, %variance = norm.moments %element over [1] : f32
      %centred = arith.subf %element, %mean : f32
      norm.yield %centred : f32
    } : (tensor<?x768xf32>) -> tensor<?x768xf32>
    ```
  }];
  let arguments = (ins
      Variadic<Index>:$dynamic_extents,
      Variadic<AnyTypeOf<[AnyRankedTensor, AnyFloat, AnySignlessInteger,
                          Index, Norm_CommType]>>:$inputs,
      DenseI64ArrayAttr:$static_extents, AffineMapArrayAttr:$input_maps,
      AffineMapArrayAttr:$result_maps);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `domain` `=` custom<DynamicIndexList>($dynamic_extents, $static_extents)
    `ins` `(` $inputs `)` `input_maps` `=` $input_maps
    `result_maps` `=` $result_maps attr-dict-with-keyword $region
    `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let hasCanonicalizeMethod = 1;

  let extraClassDeclaration = [{
    unsigned getNumDims() { return getStaticExtents().size(); }

    /// Returns the extent of each dimension of the domain.
    ::llvm::SmallVector<::mlir::OpFoldResult> getExtents();

    ::mlir::AffineMap getInputMap(unsigned index);
    ::mlir::AffineMap getResultMap(unsigned index);

    /// Returns the value of the body that each result holds.
    ::mlir::OperandRange getYieldedValues();

    /// Returns the collective of the body, or null.
    ::mlir::norm::AllReduceOp getAllReduce();
  }];
}

def Norm_YieldOp : Norm_Op<"yield", [Pure, Terminator, HasParent<"GenericOp">]> {
  let summary = "Gives one element of each result of a `norm.generic`";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* Yields nothing. */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

class Norm_DomainOp<string mnemonic, list<Trait> traits = []>
    : Norm_Op<mnemonic,
              traits # [Pure, HasParent<"GenericOp">, Norm_DomainOpInterface]>;

def Norm_MomentsOp
    : Norm_DomainOp<"moments", [AllTypesMatch<["value", "mean", "variance"]>]> {
  let summary = "Mean and biased variance along dimensions of the domain";
  let description = [{
    Both are 0 over no elements. A lowering must use a stable algorithm, and the
    mean of equal values must be that value exactly.
  }];
  let arguments = (ins Norm_ComputeFloat:$value, DenseI64ArrayAttr:$dims);
  let results = (outs Norm_ComputeFloat:$mean, Norm_ComputeFloat:$variance);
  let assemblyFormat = "$value `over` $dims attr-dict `:` type($value)";
}

def Norm_ScaledMomentsOp : Norm_DomainOp<"scaled_moments", [
    AllTypesMatch<["value", "mean", "variance", "factor"]>]> {
  let summary = "Moments at a scale where the variance fits its type";
  let description = [{
    Gives the `norm.moments` of `value * factor`. The lowering chooses `factor`
    for each group. It is a power of two that keeps the variance of finite
    values from overflowing, and from underflowing where `epsilon` would not hide
    that. So a norm is right over the whole range of its type:

    ```
    (value * factor - mean) / sqrt(variance + epsilon * factor * factor)
    ```

    The factor of equal values is 1. It is above 1 only if `epsilon` is below
    2^-100, or 2^-996 in `f64`.
  }];
  let arguments = (ins Norm_ComputeFloat:$value, DenseI64ArrayAttr:$dims,
                       F64Attr:$epsilon);
  let results = (outs Norm_ComputeFloat:$mean, Norm_ComputeFloat:$variance,
                      Norm_ComputeFloat:$factor);
  let assemblyFormat = [{
    $value `over` $dims `epsilon` `=` $epsilon attr-dict `:` type($value)
  }];
}

def Norm_ScaledSquaresOp : Norm_DomainOp<"scaled_squares", [
    AllTypesMatch<["value", "sum", "factor"]>]> {
  let summary = "A sum of squares at a scale where it fits its type";
  let description = [{
    Gives the `norm.sum` of the squares of `value * factor`, with a factor that
    is chosen as for `norm.scaled_moments`.
  }];
  let arguments = (ins Norm_ComputeFloat:$value, DenseI64ArrayAttr:$dims,
                       F64Attr:$epsilon);
  let results = (outs Norm_ComputeFloat:$sum, Norm_ComputeFloat:$factor);
  let assemblyFormat = [{
    $value `over` $dims `epsilon` `=` $epsilon attr-dict `:` type($value)
  }];
}

def Norm_SumOp : Norm_DomainOp<"sum", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Sum along dimensions of the domain";
  let description = [{
    The order of the additions is the lowering's choice, and is the same in
    every run.
  }];
  let arguments = (ins Norm_ComputeFloat:$value, DenseI64ArrayAttr:$dims);
  let results = (outs Norm_ComputeFloat:$result);
  let assemblyFormat = "$value `over` $dims attr-dict `:` type($value)";
}

class Norm_ExtremumOp<string mnemonic, string which, string identity>
    : Norm_DomainOp<mnemonic, [AllTypesMatch<["value", "result"]>]> {
  let summary = "The " # which # " value along dimensions of the domain";
  let description = "It is NaN if any value is, and " # identity #
                    " over no elements.";
  let arguments = (ins Norm_ComputeFloat:$value, DenseI64ArrayAttr:$dims);
  let results = (outs Norm_ComputeFloat:$result);
  let assemblyFormat = "$value `over` $dims attr-dict `:` type($value)";
}

def Norm_MaxOp : Norm_ExtremumOp<"max", "greatest", "minus infinity">;
def Norm_MinOp : Norm_ExtremumOp<"min", "least", "infinity">;

def Norm_DotOp : Norm_DomainOp<"dot", [AllTypesMatch<["lhs", "rhs"]>]> {
  let summary = "The accumulator of a matrix product";
  let description = [{
    Sums `lhs * rhs` along `dims` in the result's type, which is `f64` for `f64`
    operands and `f32` otherwise. Both operands are arguments of the body whose
    maps have all of `dims`. Transposes and batches are in those maps.
  }];
  let arguments = (ins Norm_Float:$lhs, Norm_Float:$rhs,
                       DenseI64ArrayAttr:$dims);
  let results = (outs Norm_ComputeFloat:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `over` $dims attr-dict `:` type($lhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Norm_WindowSumOp
    : Norm_DomainOp<"window_sum", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Sum over the neighbours along one dimension";
  let description = [{
    Sums `value` from `before` positions back to `after` positions ahead,
    clipped at the ends. Several `dims` count as one, in row-major order. Each
    window is summed afresh, so a large or non-finite value affects no other.
  }];
  let arguments = (ins Norm_ComputeFloat:$value, DenseI64ArrayAttr:$dims,
                       ConfinedAttr<Norm_Int, [IntNonNegative]>:$before,
                       ConfinedAttr<Norm_Int, [IntNonNegative]>:$after);
  let results = (outs Norm_ComputeFloat:$result);
  let assemblyFormat = [{
    $value `along` $dims `before` $before `after` $after attr-dict
    `:` type($value)
  }];
}

def Norm_TakeOp : Norm_DomainOp<"take", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A value at one position along dimensions of the domain";
  let description = [{
    Gives what `value` is at the row-major `position` along `dims`, with the
    other dimensions as they are. The result varies along those others, and
    along whatever `position` varies along. A position outside `dims` is
    undefined behaviour; compiled functions report it.

    With a constant position it is a slice. With a dimension that only a table
    has, it is a gather.

    ```mlir
    %position = arith.constant 1 : i64
    %second = norm.take %element at %position along [2] : f32
    ```
  }];
  let arguments = (ins AnyTypeOf<[AnyFloat, AnySignlessInteger, Index]>:$value,
                       I64:$position, DenseI64ArrayAttr:$dims);
  let results = (outs AnyTypeOf<[AnyFloat, AnySignlessInteger, Index]>:$result);
  let assemblyFormat = [{
    $value `at` $position `along` $dims attr-dict `:` type($value)
  }];
}

def Norm_AllReduceOp : Norm_Op<"all_reduce", [
    Norm_Collective, HasParent<"GenericOp">, Norm_DomainOpInterface]> {
  let summary = "Extends statistics to the elements of all ranks";
  let description = [{
    Gives the number of elements that `statistics` would cover on all the ranks
    of `comm` together, and then what each of them would be over those elements.
    The op is one collective each time that its `norm.generic` runs, even on an
    empty domain. Its results vary along `dims`, and the ranks pair their
    statistics by row-major position along those.

    Counts are exchanged and added exactly, and the ranks are merged in order,
    so all of them get the same bits.

    Constraints:

    1. `statistics` are all the results of one statistic after another. There
       is at least one.
    2. They are all taken over the same dimensions.
    3. `dims` has none of those, and all that the statistics vary along.
    4. `comm` is an argument of the body.

    ```mlir
    %m, %v = norm.moments %element over [0, 2, 3] : f32
    %n, %mean, %variance = norm.all_reduce %m, %v across(%comm) per [1] : f32
    ```
  }];
  let arguments = (ins Variadic<Norm_ComputeFloat>:$statistics,
                       Norm_CommType:$comm, DenseI64ArrayAttr:$dims);
  let results = (outs Norm_ComputeFloat:$count,
                      Variadic<Norm_ComputeFloat>:$merged);
  let assemblyFormat = [{
    $statistics `across` `(` $comm `)` `per` $dims attr-dict `:` type($count)
    `` custom<OneTypeEach>(ref($statistics), ref(type($count)),
                           type($statistics), type($merged))
  }];
  let hasVerifier = 1;

  let extraClassDeclaration = [{
    /// Returns the dimensions that the statistics are taken over.
    ::llvm::ArrayRef<int64_t> getReducedDims();
  }];
}

def Norm_CountOp : Norm_DomainOp<"count"> {
  let summary = "The number of points along dimensions of the domain";
  let arguments = (ins DenseI64ArrayAttr:$dims);
  let results = (outs Norm_ComputeFloat:$result);
  let assemblyFormat = "$dims attr-dict `:` type($result)";
}

def Norm_IndexOp : Norm_DomainOp<"index"> {
  let summary = "The row-major position along dimensions of the domain";
  let arguments = (ins DenseI64ArrayAttr:$dims);
  let results = (outs Index:$result);
  let assemblyFormat = "$dims attr-dict";
}

#endif // NORMDIALECT_DIALECT_NORMSTRUCTUREDOPS_TD
