//===- NormGradOps.td - The ops of a backward function --------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMGRADOPS_TD
#define NORMDIALECT_DIALECT_NORMGRADOPS_TD

include "NormDialect/Dialect/NormNamedOps.td"

// A saved `mean` or `rstd`. It has the forward op's compute type, which need not
// be that of the op that reads it.
def Norm_Statistic : RankedTensorOf<[F32, F64]>;

class Norm_Gradient {
  string dataFormat = "$grad_output `,` $input ";
  string savedFormat = "`mean` `(` $mean `)` `rstd` `(` $rstd `)`";
  dag results = (outs Norm_Tensor:$grad_input, Norm_Tensor:$grad_scale,
                      Norm_Tensor:$grad_bias);
}

class Norm_GradOp<string mnemonic, list<Trait> traits = []>
    : Norm_NamedOp<mnemonic, traits>, Norm_Gradient;
class Norm_ShardedGradOp<string mnemonic>
    : Norm_ShardedOp<mnemonic>, Norm_Gradient;

def Norm_ApplyOp : Norm_NamedOp<"apply", [AttrSizedOperandSegments]> {
  let summary = "Normalization with saved statistics";
  let description = [{
    ```
    output = (input - mean) * rstd * scale + bias
    ```

    This repeats the output of a forward op from its statistics, so that a
    backward function can recompute the input of an activation instead of
    loading it. Without `mean` it repeats `norm.rms_norm`.

    One form names the reduced `axes`, and the `parameter_axes` that `scale` and
    `bias` span. The other has the `groups` and `channel_axis` of
    `norm.group_norm`, and its constraints.

    Constraints:

    1. The op has either `axes`, or both `groups` and `channel_axis`.
    2. `axes` is not empty. It and `parameter_axes` increase strictly and lie
       within the input's rank.
    3. `parameter_axes` needs `axes`. With `axes`, a `scale` or a `bias` needs
       `parameter_axes`, and has the input's extents along them.
    4. `output` has the input's shape.
    5. `mean` and `rstd` have the input's extents along the axes not in `axes`.

    ```mlir
    %y = norm.apply %x mean(%m) rstd(%r) scale(%g) bias(%b)
        axes = [1] parameter_axes = [1]
        : (tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>, tensor<768xbf16>,
           tensor<768xbf16>) -> tensor<?x768xbf16>
    ```
  }];
  let arguments = (ins
      Norm_Tensor:$input, Optional<Norm_Statistic>:$mean, Norm_Statistic:$rstd,
      Optional<Norm_Tensor>:$scale, Optional<Norm_Tensor>:$bias,
      OptionalAttr<DenseI64ArrayAttr>:$axes,
      OptionalAttr<DenseI64ArrayAttr>:$parameter_axes,
      OptionalAttr<Norm_Int>:$groups, OptionalAttr<Norm_Int>:$channel_axis);
  let results = (outs Norm_Tensor:$output);
  let assemblyFormat = "$input (`mean` `(` $mean^ `)`)? `rstd` `(` $rstd `)`"
      # affineFormat # [{
    (`axes` `=` $axes^)? (`parameter_axes` `=` $parameter_axes^)?
    (`groups` `=` $groups^)? (`channel_axis` `=` $channel_axis^)?
  }] # typesFormat;
}

def Norm_LayerNormGradOp : Norm_ShardedGradOp<"layer_norm_grad"> {
  let summary = "Gradients of layer normalization";
  let description = [{
    Takes the gradient of the output of `norm.layer_norm`, and that op's input,
    statistics and scale. With `average` taken over `axes`, and `sum` over the
    other axes:

    ```
    h          = (input - mean) * rstd
    w          = grad_output * scale
    grad_input = rstd * (w - average(w) - h * average(w * h))
    grad_scale = sum(grad_output * h)
    grad_bias  = sum(grad_output)
    ```

    An absent `scale` counts as 1. A gradient that nothing uses is not computed,
    and a sum over no elements is 0.

    With `across(%comm)` in front of `scale`, the averages are taken over all
    ranks, as the statistics of `norm.layer_norm` are. `grad_scale` and
    `grad_bias` sum this rank's elements alone.

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `grad_output` and `grad_input` have the input's shape.
    3. `scale`, `grad_scale` and `grad_bias` have the input's extents along
       `axes`.
    4. `mean` and `rstd` have the input's extents along the other axes.

    ```mlir
    %dx, %dg, %db = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g)
        axes = [1]
        : (tensor<?x768xbf16>, tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>,
           tensor<768xbf16>)
        -> (tensor<?x768xbf16>, tensor<768xbf16>, tensor<768xbf16>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_Statistic:$mean, Norm_Statistic:$rstd,
                       Norm_CommAndScale:$comm_and_scale,
                       DenseI64ArrayAttr:$axes);
  let assemblyFormat = dataFormat # savedFormat # scaleFormat
      # "`axes` `=` $axes " # typesFormat;
}

def Norm_RMSNormGradOp : Norm_ShardedGradOp<"rms_norm_grad"> {
  let summary = "Gradients of root-mean-square normalization";
  let description = [{
    ```
    h          = input * rstd
    w          = grad_output * scale
    grad_input = rstd * (w - h * average(w * h))
    grad_scale = sum(grad_output * h)
    ```

    The notation, `across` and the constraints are those of
    `norm.layer_norm_grad`.

    ```mlir
    %dx, %dg = norm.rms_norm_grad %dy, %x rstd(%r) scale(%g) axes = [1]
        : (tensor<?x4096xbf16>, tensor<?x4096xbf16>, tensor<?xf32>,
           tensor<4096xbf16>) -> (tensor<?x4096xbf16>, tensor<4096xbf16>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_Statistic:$rstd, Norm_CommAndScale:$comm_and_scale,
                       DenseI64ArrayAttr:$axes);
  let results = (outs Norm_Tensor:$grad_input, Norm_Tensor:$grad_scale);
  let assemblyFormat = dataFormat # "`rstd` `(` $rstd `)`" # scaleFormat
      # "`axes` `=` $axes " # typesFormat;
}

def Norm_L2NormGradOp : Norm_ShardedGradOp<"l2_norm_grad"> {
  let summary = "Gradients of normalization to unit length";
  let description = [{
    ```
    h          = input * rnorm
    w          = grad_output * scale
    grad_input = rnorm * (w - h * sum(w * h))
    grad_scale = sum(grad_output * h)
    ```

    A group whose `rnorm` has reached a finite `1 / floor`, rounded to the type
    of `rnorm`, was divided by a constant. Its `grad_input` is `rnorm * w`.

    The notation, `across` and constraints 1 to 4 are those of
    `norm.layer_norm_grad`, and:

    5. `floor` is as for `norm.l2_norm`.

    ```mlir
    %dx, %dg = norm.l2_norm_grad %dy, %x rnorm(%r) axes = [1] floor = 1.0e-12
        : (tensor<?x128xbf16>, tensor<?x128xbf16>, tensor<?xf32>)
        -> (tensor<?x128xbf16>, tensor<128xbf16>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_Statistic:$rnorm, Norm_CommAndScale:$comm_and_scale,
                       DenseI64ArrayAttr:$axes, F64Attr:$floor);
  let results = (outs Norm_Tensor:$grad_input, Norm_Tensor:$grad_scale);
  let assemblyFormat = dataFormat # "`rnorm` `(` $rnorm `)`" # scaleFormat
      # "`axes` `=` $axes `floor` `=` $floor " # typesFormat;
}

def Norm_GroupNormGradOp : Norm_ShardedGradOp<"group_norm_grad"> {
  let summary = "Gradients of group and instance normalization";
  let description = [{
    Applies the formulas of `norm.layer_norm_grad`, with `average` taken over a
    group of one sample, and `sum` over all axes but `channel_axis`. `across` is
    as in that op.

    Constraints:

    1. `channel_axis` is an axis of the input other than 0.
    2. `grad_output` and `grad_input` have the input's shape.
    3. `scale`, `grad_scale` and `grad_bias` have one element per channel.
    4. `mean` and `rstd` are samples by groups.
    5. `groups` is positive and divides the number of channels.

    ```mlir
    %dx, %dg, %db = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g)
        groups = 32 channel_axis = 3
        : (tensor<2x64x64x320xf16>, tensor<2x64x64x320xf16>, tensor<2x32xf32>,
           tensor<2x32xf32>, tensor<320xf32>)
        -> (tensor<2x64x64x320xf16>, tensor<320xf32>, tensor<320xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_Statistic:$mean, Norm_Statistic:$rstd,
                       Norm_CommAndScale:$comm_and_scale, Norm_Int:$groups,
                       Norm_Int:$channel_axis);
  let assemblyFormat = dataFormat # savedFormat # scaleFormat
      # "`groups` `=` $groups `channel_axis` `=` $channel_axis " # typesFormat;
}

def Norm_BatchNormGradOp
    : Norm_GradOp<"batch_norm_grad", [AttrSizedOperandSegments]> {
  let summary = "Gradients of batch normalization in training mode";
  let description = [{
    Applies the formulas of `norm.layer_norm_grad`, with both `average` and
    `sum` taken over `axes`. Given `epsilon` instead of `mean` and `rstd`, it
    recomputes them as `norm.batch_norm` does, in one more pass over the input.

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `grad_output` and `grad_input` have the input's shape.
    3. `scale`, `grad_scale` and `grad_bias` have the input's extents along the
       other axes.
    4. `mean` and `rstd` have those extents too.
    5. The op has either both `mean` and `rstd`, or `epsilon`.
    6. `epsilon` is finite and not negative.

    ```mlir
    %dx, %dg, %db = norm.batch_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g)
        axes = [0, 2, 3]
        : (tensor<8x64x7x7xf16>, tensor<8x64x7x7xf16>, tensor<64xf32>,
           tensor<64xf32>, tensor<64xf32>)
        -> (tensor<8x64x7x7xf16>, tensor<64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins
      Norm_Tensor:$grad_output, Norm_Tensor:$input,
      Optional<Norm_Statistic>:$mean, Optional<Norm_Statistic>:$rstd,
      Optional<Norm_Tensor>:$scale, DenseI64ArrayAttr:$axes,
      OptionalAttr<F64Attr>:$epsilon);
  let assemblyFormat = dataFormat
      # "(`mean` `(` $mean^ `)`)? (`rstd` `(` $rstd^ `)`)?" # scaleFormat
      # "`axes` `=` $axes (`epsilon` `=` $epsilon^)? " # typesFormat;
}

def Norm_BatchNormInferenceGradOp : Norm_GradOp<"batch_norm_inference_grad"> {
  let summary = "Gradients of batch normalization with given statistics";
  let description = [{
    The statistics are constants here, as in a frozen layer. With `sum` taken
    over `axes`:

    ```
    rstd       = 1 / sqrt(variance + epsilon)
    grad_input = grad_output * rstd * scale
    grad_scale = sum(grad_output * (input - mean) * rstd)
    grad_bias  = sum(grad_output)
    ```

    Constraints:

    1. `axes` is not empty, increases strictly and lies within the input's rank.
    2. `grad_output` and `grad_input` have the input's shape.
    3. `scale`, `grad_scale` and `grad_bias` have the input's extents along the
       other axes.
    4. `mean` and `variance` have those extents too.
    5. `epsilon` is finite and not negative.

    ```mlir
    %dx, %dg, %db = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%v)
        axes = [0, 1, 2] epsilon = 1.0e-5
        : (tensor<8x7x7x64xf16>, tensor<8x7x7x64xf16>, tensor<64xf32>,
           tensor<64xf32>)
        -> (tensor<8x7x7x64xf16>, tensor<64xf32>, tensor<64xf32>)
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_Tensor:$mean, Norm_Tensor:$variance,
                       Optional<Norm_Tensor>:$scale, DenseI64ArrayAttr:$axes,
                       F64Attr:$epsilon);
  let assemblyFormat = dataFormat
      # "`mean` `(` $mean `)` `variance` `(` $variance `)`" # scaleFormat
      # "`axes` `=` $axes `epsilon` `=` $epsilon " # typesFormat;
}

def Norm_LRNGradOp : Norm_GradOp<"lrn_grad"> {
  let summary = "Gradient of local response normalization";
  let description = [{
    Recomputes the `base` of `norm.lrn`. The sum runs over the positions whose
    windows hold position `i`:

    ```
    t          = grad_output * input * base^(-beta - 1)
    grad_input = grad_output * base^-beta
               - 2 * alpha * beta * input * sum(t[i - window[1] ... i + window[0]])
    ```

    Constraints:

    1. `axis` is an axis of the input.
    2. `window` has two entries, neither negative.
    3. `alpha`, `beta` and `k` are finite.
    4. `grad_output` and `grad_input` have the input's shape.

    ```mlir
    %dx = norm.lrn_grad %dy, %x axis = 1 window = [2, 2]
        alpha = 2.0e-5 beta = 0.75 k = 1.0
        : (tensor<8x96x55x55xf32>, tensor<8x96x55x55xf32>)
        -> tensor<8x96x55x55xf32>
    ```
  }];
  let arguments = (ins Norm_Tensor:$grad_output, Norm_Tensor:$input,
                       Norm_Int:$axis, DenseI64ArrayAttr:$window,
                       F64Attr:$alpha, F64Attr:$beta, F64Attr:$k);
  let results = (outs Norm_Tensor:$grad_input);
  let assemblyFormat = dataFormat # [{
    `axis` `=` $axis `window` `=` $window
    `alpha` `=` $alpha `beta` `=` $beta `k` `=` $k
  }] # typesFormat;
}

#endif // NORMDIALECT_DIALECT_NORMGRADOPS_TD
