//===- NormSyncOps.td - Normalization across ranks ------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSYNCOPS_TD
#define NORMDIALECT_DIALECT_NORMSYNCOPS_TD

include "NormDialect/Dialect/NormGradOps.td"
include "NormDialect/Dialect/NormTypes.td"

def Norm_SyncBatchNormOp
    : Norm_NamedOpBase<"sync_batch_norm", [
        Norm_Collective, AttrSizedOperandSegments]> {
  let summary = "Batch normalization over the batches of all ranks";
  let description = [{
    Is `norm.batch_norm`, with its constraints, except that the statistics and
    their count `n` are taken over the inputs of all the ranks of `comm`. The
    ranks may differ in their extents along `axes`, and any of them may be
    empty. They must agree in the other extents, and in the compute type.

    Every rank gets the same bits of `mean` and `rstd`.

    ```mlir
    %y, %mean, %rstd = norm.sync_batch_norm %x across(%comm) scale(%g) bias(%b)
        axes = [0, 2, 3] epsilon = 1.0e-5
        : (tensor<?x64x7x7xf16>, !norm.comm, tensor<64xf32>, tensor<64xf32>)
        -> (tensor<?x64x7x7xf16>, tensor<64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins
      Norm_Tensor:$input, Norm_CommType:$comm, Optional<Norm_Tensor>:$scale,
      Optional<Norm_Tensor>:$bias, Optional<Norm_Tensor>:$running_mean,
      Optional<Norm_Tensor>:$running_variance,
      Optional<AnyTypeOf<[Norm_Float, 0DTensorOf<[F16, BF16, F32, F64]>]>>:
          $dynamic_momentum,
      DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
      OptionalAttr<F64Attr>:$momentum, UnitAttr:$unbiased);
  let results = Norm_BatchNormOp.results;
  let extraClassDeclaration = Norm_BatchNormOp.extraClassDeclaration;
  let assemblyFormat = "$input `across` `(` $comm `)`" # affineFormat # [{
    (`running` `(` $running_mean^ `,` $running_variance `)`)?
    `axes` `=` $axes `epsilon` `=` $epsilon
    `` custom<Momentum>($dynamic_momentum, $momentum) (`unbiased` $unbiased^)?
  }] # typesFormat;
}

def Norm_SyncBatchNormGradOp
    : Norm_NamedOpBase<"sync_batch_norm_grad", [Norm_Collective]> {
  let summary = "Gradients of batch normalization over all ranks";
  let description = [{
    Applies the formulas of `norm.batch_norm_grad` to the saved statistics of
    `norm.sync_batch_norm`. The two averages in `grad_input` are taken over all
    the ranks of `comm`. `grad_scale` and `grad_bias` sum this rank's elements
    alone, since data-parallel training adds them up with the other parameters'
    gradients.

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `grad_output` and `grad_input` have the input's shape.
    3. `scale`, `grad_scale` and `grad_bias` have the input's extents along the
       other axes.
    4. `mean` and `rstd` have those extents too.

    ```mlir
    %dx, %dg, %db = norm.sync_batch_norm_grad %dy, %x across(%comm)
        mean(%m) rstd(%r) scale(%g) axes = [0, 2, 3]
        : (tensor<?x64x7x7xf16>, tensor<?x64x7x7xf16>, !norm.comm,
           tensor<64xf32>, tensor<64xf32>, tensor<64xf32>)
        -> (tensor<?x64x7x7xf16>, tensor<64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_CommType:$comm, Norm_Statistic:$mean,
                       Norm_Statistic:$rstd, Optional<Norm_Tensor>:$scale,
                       DenseI64ArrayAttr:$axes);
  let results = Norm_BatchNormGradOp.results;
  let assemblyFormat = [{
    $grad_output `,` $input `across` `(` $comm `)`
    `mean` `(` $mean `)` `rstd` `(` $rstd `)`
  }] # scaleFormat # "`axes` `=` $axes " # typesFormat;
}

#endif // NORMDIALECT_DIALECT_NORMSYNCOPS_TD
