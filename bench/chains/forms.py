"""Each chain as its users write it in PyTorch, as a function of its `shape`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Shape = tuple[int, ...]
EPSILON = 1e-6
GROUPS = 32


@dataclass(frozen=True)
class Input:
    shape: Shape
    dtype: torch.dtype = torch.bfloat16
    channels_last: bool = False
    has_gradient: bool = True
    dynamic: Shape = ()
    deviation: float = 1


@dataclass(frozen=True)
class Form:
    run: Callable[..., Any]
    inputs: list[Input]
    forward_bytes: int
    """Each large input read once, and each large output written once."""
    backward_bytes: int = 0
    matmuls: tuple[Shape, ...] = ()
    """M, K and N of each. They are the floor, in place of a copy."""


def _rms(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, EPSILON)


def _channels_last(x: Tensor) -> Tensor:
    layout = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
    return x.contiguous(memory_format=layout)


def quantized(
    dtype: torch.dtype, by_powers: bool, tokens: int, blocks: int, block: int
) -> Form:
    """A residual and RMSNorm, then one scale for each block of a row."""
    top = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).max
    width = blocks * block

    def run(x: Tensor, residual: Tensor, weight: Tensor) -> Any:
        total = x + residual
        y = _rms(total, weight).float().unflatten(-1, (blocks, block))
        scale = y.abs().amax(-1, keepdim=True).clamp(min=1e-10) / top
        if by_powers:
            scale = scale.log2().ceil().exp2()
        q = (y / scale).clamp(-top, top)
        q = q if dtype.is_floating_point else q.round()
        return q.to(dtype).flatten(-2), scale.squeeze(-1), total

    rows = Input((tokens, width))
    return Form(run, [rows, rows, Input((width,))], 7 * tokens * width)


def rope_halves(tokens: int, queries: int, keys: int, head: int) -> Form:
    """RMSNorm of each head of Q and K in a packed projection, turned by halves."""

    def turn(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        front, back = x[..., : head // 2], x[..., head // 2 :]
        return x * cos + torch.cat((-back, front), -1) * sin

    def run(qkv: Tensor, of_q: Tensor, of_k: Tensor, cos: Tensor, sin: Tensor) -> Any:
        q, k, _ = qkv.unflatten(-1, (-1, head)).split((queries, keys, keys), 1)
        return turn(_rms(q, of_q), cos, sin), turn(_rms(k, of_k), cos, sin)

    packed, weight = Input((tokens, (queries + 2 * keys) * head)), Input((head,))
    angles = Input((tokens, 1, head), has_gradient=False)
    unit, heads = 2 * tokens * head, queries + keys
    inputs = [packed, weight, weight, angles, angles]
    return Form(run, inputs, unit * (2 * heads + 2), unit * (3 * heads + keys + 2))


def rope_pairs(is_across: bool, tokens: int, heads: int, head: int) -> Form:
    """RMSNorm of each head, or across all, with adjacent pairs turned in f32."""

    def run(x: Tensor, weight: Tensor, cos: Tensor, sin: Tensor) -> Any:
        y = _rms(x if is_across else x.unflatten(-1, (heads, head)), weight)
        y = y.unflatten(-1, (heads, head)) if is_across else y
        even, odd = y.unflatten(-1, (-1, 2)).unbind(-1)
        turned = torch.stack((-odd, even), -1).flatten(-2)
        return (y.float() * cos + turned.float() * sin).to(x.dtype)

    angles = Input((tokens, 1, head), torch.float32, has_gradient=False)
    weight = Input((heads * head if is_across else head,))
    inputs = [Input((tokens, heads * head)), weight, angles, angles]
    unit = tokens * head
    return Form(run, inputs, unit * (4 * heads + 8), unit * (6 * heads + 8))


def sandwich(tokens: int, width: int) -> Form:
    """A written-out norm after one sublayer, the residual, and one before the next."""

    def norm(x: Tensor, weight: Tensor) -> Tensor:
        wide = x.float()
        y = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + EPSILON)
        return (y * (1 + weight.float())).type_as(x)

    def run(x: Tensor, residual: Tensor, after: Tensor, before: Tensor) -> Any:
        total = residual + norm(x, after)
        return norm(total, before), total

    rows, weight, count = Input((tokens, width)), Input((width,)), tokens * width
    return Form(run, [rows, rows, weight, weight], 8 * count, 12 * count)


def gated(tokens: int, groups: int, group: int) -> Form:
    """RMSNorm of each group of a row, times a SiLU."""

    def run(x: Tensor, gate: Tensor, weight: Tensor) -> Any:
        y = _rms(x.unflatten(-1, (groups, group)), weight)
        return y.flatten(-2) * functional.silu(gate)

    rows, count = Input((tokens, groups * group)), tokens * groups * group
    return Form(run, [rows, rows, Input((group,))], 6 * count, 10 * count)


def ada_ln(batch: int, tokens: int, width: int) -> Form:
    """A gated residual, LayerNorm, and a scale and a shift for each sample."""

    def run(x: Tensor, update: Tensor, modulation: Tensor) -> Any:
        gate, scale, shift = modulation[:, None].chunk(3, -1)
        total = x + gate * update
        y = functional.layer_norm(total, (width,), eps=EPSILON)
        return y * (1 + scale) + shift, total

    rows, count = Input((batch, tokens, width)), batch * tokens * width
    return Form(run, [rows, rows, Input((batch, 3 * width))], 8 * count, 12 * count)


def dropout(tokens: int, width: int) -> Form:
    """Dropout, a residual and LayerNorm."""

    def run(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> Any:
        total = functional.dropout(x, 0.1) + residual
        return functional.layer_norm(total, (width,), weight, bias)

    rows, vector, count = Input((tokens, width)), Input((width,)), tokens * width
    return Form(run, [rows, rows, vector, vector], 8 * count, 8 * count)


def _on_images(run: Callable[..., Any], x: Input, *others: Input) -> Form:
    count = math.prod(x.shape)
    return Form(run, [x, *others], 4 * count, 6 * count)


def channel_rms(is_last: bool, *shape: int) -> Form:
    """RMSNorm over the channels of a video, spelled with `normalize`, and SiLU."""

    def run(x: Tensor, weight: Tensor) -> Any:
        return functional.silu(
            functional.normalize(x, dim=1) * shape[1] ** 0.5 * weight
        )

    x = Input(shape, channels_last=is_last)
    return _on_images(run, x, Input((shape[1], 1, 1, 1)))


def channel_ln(*shape: int) -> Form:
    """A written-out LayerNorm over the channels of an image."""

    def run(x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        centred = x - x.mean(1, keepdim=True)
        y = centred / torch.sqrt(centred.pow(2).mean(1, keepdim=True) + EPSILON)
        return weight[:, None, None] * y + bias[:, None, None]

    return _on_images(run, Input(shape), *2 * [Input(shape[1:2])])


def cat_group(batch: int, channels: int, skipped: int, *sides: int) -> Form:
    """A skip connection, GroupNorm and SiLU."""

    def run(x: Tensor, skip: Tensor, weight: Tensor, bias: Tensor) -> Any:
        y = functional.group_norm(torch.cat((x, skip), 1), GROUPS, weight, bias)
        return _channels_last(functional.silu(y))

    images = [
        Input((batch, c, *sides), channels_last=True) for c in (channels, skipped)
    ]
    count = sum(math.prod(image.shape) for image in images)
    inputs = [*images, *2 * [Input((channels + skipped,))]]
    return Form(run, inputs, 4 * count, 6 * count)


def group(is_dynamic: bool, *shape: int) -> Form:
    """GroupNorm and SiLU. An image of a dynamic size is channels-last."""

    def run(x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        y = functional.silu(functional.group_norm(x, GROUPS, weight, bias))
        return _channels_last(y) if is_dynamic else y.contiguous()

    x = Input(shape, channels_last=is_dynamic, dynamic=(2, 3) if is_dynamic else ())
    return _on_images(run, x, *2 * [Input(shape[1:2])])


def instance(*shape: int) -> Form:
    """InstanceNorm and LeakyReLU, channels-last."""

    def run(x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        y = functional.instance_norm(x, weight=weight, bias=bias)
        return _channels_last(functional.leaky_relu(y))

    return _on_images(run, Input(shape, channels_last=True), *2 * [Input(shape[1:2])])


def _weight(outputs: int, inputs: int) -> Input:
    return Input((outputs, inputs), deviation=inputs**-0.5)


def _around_matmuls(
    run: Callable[..., Any], inputs: list[Input], *sizes: Shape
) -> Form:
    moved = sum(2 * (m * k + k * n + m * n) for m, k, n in sizes)
    return Form(run, inputs, moved, matmuls=sizes)


def decoder(tokens: int, width: int, hidden: int, attention: int, qkv: int) -> Form:
    """All that lies between two attentions, with RMSNorm and SwiGLU."""

    def run(a: Tensor, residual: Tensor, *parameters: Tensor) -> Any:
        out, first, gate, up, down, second, packed = parameters
        h = residual + functional.linear(a, out)
        y = _rms(h, first)
        y = functional.silu(functional.linear(y, gate)) * functional.linear(y, up)
        h = h + functional.linear(y, down)
        return functional.linear(_rms(h, second), packed), h

    row, wide = Input((width,)), _weight(hidden, width)
    inputs = [Input((tokens, attention)), Input((tokens, width))]
    inputs += _weight(width, attention), row, wide, wide, _weight(width, hidden)
    inputs += row, _weight(qkv, width)
    sizes = (attention, width), (width, 2 * hidden), (hidden, width), (width, qkv)
    return _around_matmuls(run, inputs, *((tokens, *size) for size in sizes))


def _norm_linear(x: Tensor, scale: Tensor, shift: Tensor, *layer: Tensor) -> Tensor:
    return functional.linear(
        functional.layer_norm(x, scale.shape, scale, shift), *layer
    )


def _layer(outputs: int, inputs: int) -> list[Input]:
    return [_weight(outputs, inputs), Input((outputs,))]


def encoder(tokens: int, width: int, hidden: int) -> Form:
    """The same with LayerNorm, biases and GELU, as in ViT and Whisper."""

    def run(a: Tensor, residual: Tensor, *p: Tensor) -> Any:
        h = residual + functional.linear(a, *p[:2])
        h = h + functional.linear(functional.gelu(_norm_linear(h, *p[2:6])), *p[6:8])
        return _norm_linear(h, *p[8:]), h

    norm = 2 * [Input((width,))]
    inputs = 2 * [Input((tokens, width))] + _layer(width, width)
    inputs += norm + _layer(hidden, width) + _layer(width, hidden)
    inputs += norm + _layer(3 * width, width)
    sizes = (width, width), (width, hidden), (hidden, width), (width, 3 * width)
    return _around_matmuls(run, inputs, *((tokens, *size) for size in sizes))


def widening(tokens: int, width: int, hidden: int) -> Form:
    """The first half of ConvNeXt's or Swin's MLP."""
    inputs = [Input((tokens, width)), *2 * [Input((width,))], *_layer(hidden, width)]
    return _around_matmuls(
        lambda *tensors: functional.gelu(_norm_linear(*tensors)),
        inputs,
        (tokens, width, hidden),
    )


FORMS: dict[str, Callable[..., Form]] = {
    "fp8": partial(quantized, torch.float8_e4m3fn, False),
    "mxfp8": partial(quantized, torch.float8_e4m3fn, True),
    "int8": partial(quantized, torch.int8, False),
    "rope_halves": rope_halves,
    "rope_pairs": partial(rope_pairs, False),
    "rope_pairs_across": partial(rope_pairs, True),
    "sandwich": sandwich,
    "gated": gated,
    "ada_ln": ada_ln,
    "dropout": dropout,
    "channel_rms": partial(channel_rms, False),
    "channel_rms_last": partial(channel_rms, True),
    "channel_ln": channel_ln,
    "cat_group": cat_group,
    "group": partial(group, False),
    "group_dynamic": partial(group, True),
    "instance": instance,
    "decoder": decoder,
    "encoder": encoder,
    "widening": widening,
}
