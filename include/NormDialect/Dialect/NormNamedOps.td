//===- NormNamedOps.td - Normalization layers by name ---------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMNAMEDOPS_TD
#define NORMDIALECT_DIALECT_NORMNAMEDOPS_TD

include "NormDialect/Dialect/NormBase.td"
include "NormDialect/Dialect/NormInterfaces.td"
include "NormDialect/Dialect/NormTypes.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Norm_NamedOpBase<string mnemonic, list<Trait> traits>
    : Norm_Op<mnemonic, traits # [
        Norm_NamedOpInterface,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasVerifier = 1;

  string scaleFormat = "(`scale` `(` $scale^ `)`)?";
  string affineFormat = scaleFormat # "(`bias` `(` $bias^ `)`)?";
  string typesFormat = "attr-dict `:` functional-type(operands, results)";
}

class Norm_NamedOp<string mnemonic, list<Trait> traits = []>
    : Norm_NamedOpBase<mnemonic, traits # [Pure]>;

// An optional communicator, and then an optional scale. Their types tell them
// apart, so that an op needs no segment sizes for them.
def Norm_CommAndScale : Variadic<AnyTypeOf<[Norm_CommType, Norm_Tensor]>>;

// A builder that takes `results`, then `args` with a `scale` in place of
// `comm_and_scale`, and then an optional `comm`.
class Norm_ScaleBuilder<dag results, dag args, bit wrapsAttributes> {
  defvar indices = !range(!size(args));
  defvar types = !foreach(i, indices, !cond(
      !not(!initialized(!getdagarg<Attr>(args, i))) : "::mlir::Value",
      wrapsAttributes : !getdagarg<Attr>(args, i).returnType,
      true : !getdagarg<Attr>(args, i).storageType));
  defvar names = !foreach(i, indices, !getdagname(args, i));
  defvar forwarded = !foreach(i, !range(!size(results)), !getdagname(results, i))
      # !foreach(name, names, !subst("comm_and_scale",
            "::mlir::norm::detail::getPresent({comm, scale})", name));

  OpBuilder builder = OpBuilder<
      !con(results,
           !dag(ins, types,
                !foreach(name, names, !subst("comm_and_scale", "scale", name))),
           (ins CArg<"::mlir::Value", "{}">:$comm)),
      "build($_builder, $_state, " # !interleave(forwarded, ", ") # ");">;
}

def Norm_Sharded : NativeOpTrait<"Sharded"> {
  let cppNamespace = "::mlir::norm";
}

// An op whose groups may be spread over ranks. It is a collective if it has a
// communicator, and pure otherwise.
class Norm_ShardedOp<string mnemonic, list<Trait> traits = []>
    : Norm_NamedOpBase<mnemonic, traits # [
        Norm_Sharded, MemoryEffectsOpInterface, ConditionallySpeculatable]> {
  let scaleFormat = " `` custom<CommAndScale>($comm_and_scale) ";

  defvar eachType = !dag(
      ins, !listsplat("::mlir::Type", !size(results)),
      !foreach(i, !range(!size(results)), !getdagname(results, i)));
  defvar allTypes = (ins "::mlir::TypeRange":$resultTypes);
  let builders = [
    Norm_ScaleBuilder<eachType, arguments, false>.builder,
    Norm_ScaleBuilder<eachType, arguments, true>.builder,
    Norm_ScaleBuilder<allTypes, arguments, false>.builder,
    Norm_ScaleBuilder<allTypes, arguments, true>.builder
  ];
}

def Norm_LayerNormOp : Norm_ShardedOp<"layer_norm", [AttrSizedOperandSegments]> {
  let summary = "Layer normalization";
  let description = [{
    Normalizes over `axes`, separately at each position along the other axes:

    ```
    mean     = sum(input) / n
    variance = sum((input - mean)^2) / n
    rstd     = 1 / sqrt(variance + epsilon)
    output   = (input - mean) * rstd * scale + bias
    ```

    An empty group has mean 0 and variance 0. `variance` is an optional fourth
    result.

    With `across(%comm)` in front of `scale`, the op is a collective. Each rank
    holds a part of every group, which may be empty, with the matching part of
    `scale` and `bias`. The sums and `n` are those of all ranks, and every rank
    gets the same bits of the statistics. The ranks must agree in their extents
    along the other axes, and in the compute type.

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `epsilon` is finite and not negative.
    3. `scale` and `bias` have the input's extents along `axes`.
    4. `output` has the input's shape.
    5. The statistics have the input's extents along the other axes, and the
       compute type.

    ```mlir
    %y, %mean, %rstd = norm.layer_norm %x scale(%g) bias(%b)
        axes = [1] epsilon = 1.0e-5
        : (tensor<?x768xbf16>, tensor<768xbf16>, tensor<768xbf16>)
        -> (tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$input, Norm_CommAndScale:$comm_and_scale,
                       Optional<Norm_Tensor>:$bias, DenseI64ArrayAttr:$axes,
                       F64Attr:$epsilon);
  let results = (outs Norm_Tensor:$output, Norm_Tensor:$mean, Norm_Tensor:$rstd,
                      Optional<Norm_Tensor>:$variance);
  let assemblyFormat = "$input" # affineFormat
      # "`axes` `=` $axes `epsilon` `=` $epsilon " # typesFormat;
}

def Norm_RMSNormOp : Norm_ShardedOp<"rms_norm"> {
  let summary = "Root-mean-square normalization";
  let description = [{
    Normalizes over `axes` without centring:

    ```
    rstd   = 1 / sqrt(sum(input^2) / n + epsilon)
    output = input * rstd * scale
    ```

    An empty group has mean square 0. `across` and the constraints are those of
    `norm.layer_norm`.

    ```mlir
    %y, %rstd = norm.rms_norm %x scale(%g) axes = [1] epsilon = 1.0e-6
        : (tensor<?x4096xbf16>, tensor<4096xbf16>)
        -> (tensor<?x4096xbf16>, tensor<?xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$input, Norm_CommAndScale:$comm_and_scale,
                       DenseI64ArrayAttr:$axes, F64Attr:$epsilon);
  let results = (outs Norm_Tensor:$output, Norm_Tensor:$rstd);
  let assemblyFormat = "$input" # scaleFormat
      # "`axes` `=` $axes `epsilon` `=` $epsilon " # typesFormat;
}

def Norm_L2NormOp : Norm_ShardedOp<"l2_norm"> {
  let summary = "Normalization to unit length";
  let description = [{
    Divides by the Euclidean length over `axes`, or by `floor` if that is
    greater:

    ```
    rnorm  = 1 / max(sqrt(sum(input^2) + epsilon), floor)
    output = input * rnorm * scale
    ```

    `across` and constraints 1 to 5 are those of `norm.layer_norm`, and:

    6. `floor` is 0, or from 2^-126 to 2^126.

    ```mlir
    %y, %rnorm = norm.l2_norm %x axes = [1] epsilon = 0.0 floor = 1.0e-12
        : (tensor<?x96x64x64xbf16>)
        -> (tensor<?x96x64x64xbf16>, tensor<?x64x64xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$input, Norm_CommAndScale:$comm_and_scale,
                       DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
                       F64Attr:$floor);
  let results = (outs Norm_Tensor:$output, Norm_Tensor:$rnorm);
  let assemblyFormat = "$input" # scaleFormat # [{
    `axes` `=` $axes `epsilon` `=` $epsilon `floor` `=` $floor
  }] # typesFormat;
  let extraClassDeclaration = [{
    /// Such a floor and its reciprocal are normal in f32.
    static bool isValidFloor(double floor) {
      return floor == 0 || (floor >= 0x1p-126 && floor <= 0x1p126);
    }
  }];
}

def Norm_GroupNormOp : Norm_ShardedOp<"group_norm", [AttrSizedOperandSegments]> {
  let summary = "Group and instance normalization";
  let description = [{
    Splits `channel_axis` into `groups` runs of adjacent channels, and applies
    the formula of `norm.layer_norm` to each group of each sample. Samples lie
    along axis 0. One group per channel is instance normalization.

    With `across`, as in `norm.layer_norm`, each rank holds a part of every
    group of every sample, such as a tile of the image.

    Constraints:

    1. `channel_axis` is an axis of the input other than 0.
    2. `epsilon` is finite and not negative.
    3. `scale` and `bias` have one element per channel.
    4. `output` has the input's shape.
    5. The statistics are samples by groups, and have the compute type.
    6. `groups` is positive and divides the number of channels.

    ```mlir
    %y, %mean, %rstd = norm.group_norm %x scale(%g) bias(%b)
        groups = 32 channel_axis = 3 epsilon = 1.0e-5
        : (tensor<2x64x64x320xf16>, tensor<320xf32>, tensor<320xf32>)
        -> (tensor<2x64x64x320xf16>, tensor<2x32xf32>, tensor<2x32xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$input, Norm_CommAndScale:$comm_and_scale,
                       Optional<Norm_Tensor>:$bias, Norm_Int:$groups,
                       Norm_Int:$channel_axis, F64Attr:$epsilon);
  let results = (outs Norm_Tensor:$output, Norm_Tensor:$mean,
                      Norm_Tensor:$rstd);
  let assemblyFormat = "$input" # affineFormat # [{
    `groups` `=` $groups `channel_axis` `=` $channel_axis
    `epsilon` `=` $epsilon
  }] # typesFormat;
}

def Norm_BatchNormOp : Norm_NamedOp<"batch_norm", [AttrSizedOperandSegments]> {
  let summary = "Batch normalization in training mode";
  let description = [{
    Applies the formula of `norm.layer_norm` over `axes`, with `scale` and
    `bias` along the other axes. Spatial batch normalization reduces
    `[0, 2, 3]` in NCHW and `[0, 1, 2]` in NHWC; the per-activation form reduces
    `[0]`.

    With `running` statistics, two more results follow `rstd`:

    ```
    new = (1 - momentum) * old + momentum * batch
    ```

    `unbiased` multiplies the batch's variance by `n / (n - 1)` there, and only
    there; for `n = 1` the factor is 1. For `n = 0` the running statistics stay
    as they are. `momentum(%f)` takes the factor at run time, as a scalar or a
    tensor of rank 0, for cumulative averages. In `f64` it does not raise the
    compute type, unless `mean` and `rstd` are declared `f64`.

    The batch's biased `variance` is an optional last result.

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `epsilon` is finite and not negative.
    3. `scale`, `bias` and the running statistics, old and new, have the input's
       extents along the other axes.
    4. `output` has the input's shape.
    5. `mean`, `rstd` and `variance` have those extents too, and the compute
       type.
    6. `running`, `momentum` and the two new statistics come together or not at
       all, and `unbiased` needs them.
    7. A constant `momentum` lies in [0, 1].

    ```mlir
    %y, %mean, %rstd, %new_m, %new_v = norm.batch_norm %x scale(%g) bias(%b)
        running(%m, %v) axes = [0, 2, 3] epsilon = 1.0e-5 momentum = 0.1 unbiased
        : (tensor<8x64x7x7xf16>, tensor<64xf32>, tensor<64xf32>,
           tensor<64xf32>, tensor<64xf32>)
        -> (tensor<8x64x7x7xf16>, tensor<64xf32>, tensor<64xf32>,
            tensor<64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins
      Norm_Tensor:$input, Optional<Norm_Tensor>:$scale,
      Optional<Norm_Tensor>:$bias, Optional<Norm_Tensor>:$running_mean,
      Optional<Norm_Tensor>:$running_variance,
      Optional<AnyTypeOf<[Norm_Float, 0DTensorOf<[F16, BF16, F32, F64]>]>>:
          $dynamic_momentum,
      DenseI64ArrayAttr:$axes, F64Attr:$epsilon,
      OptionalAttr<F64Attr>:$momentum, UnitAttr:$unbiased);
  let results = (outs Norm_Tensor:$output, Norm_Tensor:$mean, Norm_Tensor:$rstd,
                      Variadic<Norm_Tensor>:$optional_statistics);
  let extraClassDeclaration = [{
    /// Each of these results is null if it is absent.
    ::mlir::Value getNewMean() {
      return getRunningMean() ? getOptionalStatistics()[0] : ::mlir::Value();
    }
    ::mlir::Value getNewVariance() {
      return getRunningMean() ? getOptionalStatistics()[1] : ::mlir::Value();
    }
    ::mlir::Value getVariance() {
      return getOptionalStatistics().size() % 2 ? getOptionalStatistics().back()
                                                : ::mlir::Value();
    }
  }];
  let assemblyFormat = "$input" # affineFormat # [{
    (`running` `(` $running_mean^ `,` $running_variance `)`)?
    `axes` `=` $axes `epsilon` `=` $epsilon
    `` custom<Momentum>($dynamic_momentum, $momentum) (`unbiased` $unbiased^)?
  }] # typesFormat;
}

def Norm_BatchNormInferenceOp
    : Norm_NamedOp<"batch_norm_inference", [AttrSizedOperandSegments]> {
  let summary = "Batch normalization with given statistics";
  let description = [{
    ```
    output = (input - mean) / sqrt(variance + epsilon) * scale + bias
    ```

    `axes` lists the axes that the statistics were reduced over.

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `epsilon` is finite and not negative.
    3. `mean`, `variance`, `scale` and `bias` have the input's extents along the
       other axes.
    4. `output` has the input's shape.

    ```mlir
    %y = norm.batch_norm_inference %x mean(%m) variance(%v)
        axes = [0, 1, 2] epsilon = 1.0e-5
        : (tensor<8x7x7x64xf16>, tensor<64xf32>, tensor<64xf32>)
        -> tensor<8x7x7x64xf16>
    ```
  }];
  let arguments = (ins Norm_Tensor:$input, Norm_Tensor:$mean,
                       Norm_Tensor:$variance, Optional<Norm_Tensor>:$scale,
                       Optional<Norm_Tensor>:$bias, DenseI64ArrayAttr:$axes,
                       F64Attr:$epsilon);
  let results = (outs Norm_Tensor:$output);
  let assemblyFormat = "$input `mean` `(` $mean `)` `variance` `(` $variance `)`"
      # affineFormat # "`axes` `=` $axes `epsilon` `=` $epsilon " # typesFormat;
}

def Norm_LRNOp : Norm_NamedOp<"lrn"> {
  let summary = "Local response normalization";
  let description = [{
    ```
    base   = k + alpha * sum(input[i - window[0] ... i + window[1]]^2)
    output = input * base^-beta
    ```

    The window runs along `axis` and is clipped at its ends. `alpha` weighs each
    square, so a caller whose convention averages divides it by the window's
    size.

    Constraints:

    1. `axis` is an axis of the input.
    2. `window` has two entries, neither negative.
    3. `alpha`, `beta` and `k` are finite.
    4. `output` has the input's shape.
    5. `base` has the input's shape and the compute type.

    ```mlir
    %y, %base = norm.lrn %x axis = 1 window = [2, 2]
        alpha = 2.0e-5 beta = 0.75 k = 1.0
        : (tensor<8x96x55x55xf32>)
        -> (tensor<8x96x55x55xf32>, tensor<8x96x55x55xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$input, Norm_Int:$axis,
                       DenseI64ArrayAttr:$window, F64Attr:$alpha, F64Attr:$beta,
                       F64Attr:$k);
  let results = (outs Norm_Tensor:$output, Norm_Tensor:$base);
  let assemblyFormat = [{
    $input `axis` `=` $axis `window` `=` $window
    `alpha` `=` $alpha `beta` `=` $beta `k` `=` $k
  }] # typesFormat;
}

#endif // NORMDIALECT_DIALECT_NORMNAMEDOPS_TD
