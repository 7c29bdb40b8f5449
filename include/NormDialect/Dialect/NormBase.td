//===- NormBase.td - The norm dialect -------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMBASE_TD
#define NORMDIALECT_DIALECT_NORMBASE_TD

include "mlir/IR/OpBase.td"

def Norm_Dialect : Dialect {
  let name = "norm";
  let cppNamespace = "::mlir::norm";
  let summary = "Normalization layers and their fused form";
  let description = [{
    The dialect has two levels. *Named ops* such as `norm.layer_norm` are what
    a front end writes. `norm.generic` is the *structured* form that every named
    op generalizes to, that fusion grows, and that the lowerings read.

    Named ops have value semantics on ranked tensors of `f16`, `bf16`, `f32` or
    `f64`. Any extent may be dynamic or zero, and the element types of the
    input, the parameters and the output may all differ. An op computes in its
    *compute type*, which is `f64` if any operand is `f64` and `f32` otherwise,
    and rounds once, at its result. A momentum does not count as an operand
    there. A result that nothing uses is never stored.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;

  let extraClassDeclaration = [{
    /// On a named or structured op: the GPU schedule to use for it.
    static constexpr ::llvm::StringLiteral kScheduleAttrName = "norm.schedule";
    /// On a function argument: the index of a result that may overwrite it.
    static constexpr ::llvm::StringLiteral kInplaceAttrName = "norm.inplace";
    /// On a function argument: its strides in elements, if it is not dense.
    static constexpr ::llvm::StringLiteral kStridesAttrName = "norm.strides";
    /// On a function argument: its alignment in bytes, if below the default.
    static constexpr ::llvm::StringLiteral kAlignmentAttrName =
        "norm.alignment";
    static constexpr int64_t kDefaultAlignment = 16;

  private:
    void registerSchedules();

  public:
  }];
}

class Norm_Op<string mnemonic, list<Trait> traits = []>
    : Op<Norm_Dialect, mnemonic, traits>;

def Norm_Float : AnyTypeOf<[F16, BF16, F32, F64]>;
def Norm_ComputeFloat : AnyTypeOf<[F32, F64]>;
def Norm_Tensor : RankedTensorOf<[F16, BF16, F32, F64]>;

// An i64 attribute that C++ reads as signed.
def Norm_Int : TypedSignlessIntegerAttrBase<I64, "int64_t",
                                            "64-bit signless integer attribute"> {
  let convertFromStorage = "$_self.getInt()";
}

#endif // NORMDIALECT_DIALECT_NORMBASE_TD
