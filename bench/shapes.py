"""Prints a file of random workloads, drawn from the layers of real models."""

import argparse
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from bench.workloads import ELEMENT_BYTES

COLUMNS = ("id", "family", "op", "shape", "dtype", "layout", "fused", "pass", "target")
# Larger tensors show nothing new, and their f64 reference fills the GPU.
MAX_BYTES = 400 << 20
TARGET = 1.5

LAYER_NORM_WIDTHS = (
    312,
    384,
    512,
    768,
    1000,
    1024,
    1152,
    1280,
    1600,
    2048,
    5140,
    12288,
)
RMS_NORM_WIDTHS = (576, 896, 2048, 2304, 3072, 3584, 4096, 5120, 7168, 8192, 16384)
HEAD_WIDTHS = (64, 80, 96, 128, 256)
SEQUENCES = (1, 77, 128, 197, 257, 512, 577, 1024, 1500, 2048, 4096)
# A stage is its channels, and by how much it has shrunk the image.
SWIN_STAGES = ((96, 4), (192, 8), (384, 16), (768, 32), (128, 4), (352, 4))
RESNET_STAGES = ((64, 2), (64, 4), (256, 4), (128, 8), (512, 8), (1024, 16), (2048, 32))
MOBILE_STAGES = ((32, 2), (96, 2), (24, 4), (144, 4), (40, 8), (672, 16), (1152, 32))
UNET_STAGES = (
    (320, 8),
    (640, 8),
    (960, 8),
    (640, 16),
    (1920, 16),
    (1280, 32),
    (2560, 64),
)
VAE_STAGES = ((128, 1), (256, 2), (512, 4), (512, 8))
LRN_LAYERS = ((96, 55), (256, 27), (64, 56), (192, 56))
PHOTOS = ((224, 224), (256, 256), (299, 299), (384, 384), (600, 1000), (800, 1333))
PAINTINGS = ((256, 256), (512, 512), (512, 768), (1024, 1024), (832, 1216))


@dataclass(frozen=True)
class Layer:
    family: str
    op: str
    shape: tuple[int, ...]
    fused: str = "-"
    layout: str = "-"


def _batch(rng: random.Random, most: int) -> int:
    """Mostly a power of two; else what is left at the end of an epoch."""
    batch: int = 2 ** rng.randint(0, most.bit_length() - 1)
    return batch if rng.random() < 0.8 else rng.randint(1, batch)


def _image(
    rng: random.Random,
    stages: tuple[tuple[int, int], ...],
    sizes: tuple[tuple[int, int], ...],
    most: int,
) -> tuple[int, ...]:
    (channels, stride), size = rng.choice(stages), rng.choice(sizes)
    return (_batch(rng, most), channels, *(math.ceil(side / stride) for side in size))


def _layout(rng: random.Random) -> str:
    return rng.choice(("nchw", "nhwc"))


def _encoder(rng: random.Random) -> Layer:
    shape = (_batch(rng, 256) * rng.choice(SEQUENCES), rng.choice(LAYER_NORM_WIDTHS))
    return Layer("row", "layer_norm", shape, rng.choice(("-", "add", "add,keep_sum")))


def _decoder(rng: random.Random) -> Layer:
    tokens = _batch(rng, 64) * rng.choice(SEQUENCES)
    if rng.random() < 0.25:
        heads = rng.choice((8, 28, 32))
        return Layer("row", "rms_norm", (tokens * heads, rng.choice(HEAD_WIDTHS)))
    shape = (tokens, rng.choice(RMS_NORM_WIDTHS))
    return Layer("row", "rms_norm", shape, rng.choice(("-", "add,keep_sum")))


def _vision_transformer(rng: random.Random) -> Layer:
    batch, channels, height, width = _image(rng, SWIN_STAGES, PHOTOS, 256)
    return Layer("row", "layer_norm", (batch * height * width, channels))


def _diffusion(rng: random.Random) -> Layer:
    stages, most = rng.choice(((UNET_STAGES, 32), (VAE_STAGES, 4)))
    shape = _image(rng, stages, PAINTINGS, most)
    fused = rng.choice(("-", "silu", "add_nc,silu"))
    return Layer("group", "group_norm", shape, fused, _layout(rng))


def _convolutional(rng: random.Random) -> Layer:
    op = rng.choice(("batch_norm_train", "batch_norm_train", "batch_norm_infer"))
    stages, steps = rng.choice(
        ((RESNET_STAGES, ("relu", "add_after,relu")), (MOBILE_STAGES, ("-", "silu")))
    )
    shape = _image(rng, stages, PHOTOS, 256)
    return Layer("batch", op, shape, rng.choice(steps), _layout(rng))


def _response(rng: random.Random) -> Layer:
    channels, side = rng.choice(LRN_LAYERS)
    shape = (_batch(rng, 256), channels, side, side)
    return Layer("lrn", "lrn", shape, layout=_layout(rng))


MODELS: dict[Callable[[random.Random], Layer], int] = {
    _encoder: 4,
    _decoder: 4,
    _vision_transformer: 2,
    _diffusion: 4,
    _convolutional: 5,
    _response: 1,
}


def _all_dynamic(shape: str) -> str:
    """Marks every extent as dynamic, but for an image's channels."""
    extents = shape.removeprefix("?").split("x")
    is_image = len(extents) > 2
    return "x".join(
        extent if is_image and axis == 1 else f"?{extent}"
        for axis, extent in enumerate(extents)
    )


def draw(count: int, seed: int) -> list[tuple[str, ...]]:
    """Returns `count` different rows, with the fields of `COLUMNS`."""
    rng = random.Random(seed)
    rows: dict[tuple[str, ...], None] = {}
    while len(rows) < count:
        layer = rng.choices(list(MODELS), list(MODELS.values()))[0](rng)
        dtype = rng.choice(("f16", "bf16", "bf16", "f32"))
        shape = rng.choice(("", "", "?")) + "x".join(map(str, layer.shape))
        passes = rng.choice(("fwd", "fwd", "fwd+bwd"))
        if math.prod(layer.shape) * ELEMENT_BYTES[dtype] <= MAX_BYTES:
            rows[
                layer.family, layer.op, shape, dtype, layer.layout, layer.fused, passes
            ] = None
    return [(f"{row[0]}_{n}", *row, str(TARGET)) for n, row in enumerate(rows)]


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.shapes", description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="up to 5000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--all-dynamic", action="store_true", help="widths and image sizes too"
    )
    options = parser.parse_args()
    if not 1 <= options.count <= 5000:
        parser.error(f"--count must be from 1 to 5000, but is {options.count}")
    print(*COLUMNS, sep="\t")
    for name, family, op, shape, *rest in draw(options.count, options.seed):
        marked = _all_dynamic(shape) if options.all_dynamic else shape
        print(name, family, op, marked, *rest, sep="\t")


if __name__ == "__main__":
    main()
