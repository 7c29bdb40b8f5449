"""The rows of workloads.tsv, and the tensors that each one reads and writes."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

DEFAULT_FILE = Path(__file__).with_name("workloads.tsv")

ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8}
EPSILON = 1e-5
GROUPS = 32
MOMENTUM = 0.1
LRN_SIZE = 5
LRN_ALPHA = 1e-4  # PyTorch's, which it divides by the size
LRN_BETA = 0.75
LRN_K = 1.0

# Each op's possible numbers of extents.
RANKS = {
    "layer_norm": (2, 3, 4),
    "rms_norm": (2, 3, 4),
    "group_norm": (3, 4, 5),
    "batch_norm_train": (2, 3, 4, 5),
    "batch_norm_infer": (2, 3, 4, 5),
    "lrn": (3, 4, 5),
    "linear_layer_norm": (3,),
}
FUSED_STEPS = ("add", "add_after", "add_nc", "bias", "keep_sum", "relu", "silu")
DIFFERENTIATED = ("x", "offset", "addend", "scale", "bias")


class InputError(Exception):
    """A file or an argument asks for something that cannot be measured."""


class Dynamic(int):
    """An extent that our compiled functions learn only at the call."""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # in memory order
    dtype: str
    large: bool = False  # whether the floor counts it

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * ELEMENT_BYTES[self.dtype]


@dataclass(frozen=True)
class Function:
    """A compiled function. An output that has an input's name overwrites it."""

    suffix: str  # follows the workload's name
    inputs: list[Tensor]
    outputs: list[Tensor]

    @property
    def extents(self) -> list[int]:
        """What a call passes for the dynamic extents."""
        return [n for t in self.inputs for n in t.shape if isinstance(n, Dynamic)]

    @property
    def compulsory_bytes(self) -> int:
        return sum(t.bytes for t in self.inputs + self.outputs if t.large)


@dataclass(frozen=True)
class Workload:
    id: str
    family: str
    op: str
    shape: tuple[int, ...]  # N x C x ... in either layout, or M x K x N
    dtype: str
    channels_last: bool
    fused: tuple[str, ...]
    forward_only: bool
    target: float

    @property
    def shape_text(self) -> str:
        return "x".join(f"{'?' * isinstance(n, Dynamic)}{n}" for n in self.shape)

    def with_batch(self, batch: int) -> "Workload":
        """Replaces the first extent, which stays dynamic if it is."""
        first, *rest = self.shape
        return replace(self, shape=(type(first)(batch), *rest))

    @property
    def passes(self) -> str:
        return "fwd" if self.forward_only else "fwd+bwd"

    @property
    def has_matmul(self) -> bool:
        return self.op == "linear_layer_norm"

    @property
    def normalizes_rows(self) -> bool:
        return self.has_matmul or self.op in ("layer_norm", "rms_norm")

    @property
    def data_shape(self) -> tuple[int, ...]:
        """The shape in memory of what is normalized."""
        if self.has_matmul:
            return (self.shape[0], self.shape[2])
        if self.channels_last:
            return (self.shape[0], *self.shape[2:], self.shape[1])
        return self.shape

    @property
    def channel_axis(self) -> int:
        """The axis of `data_shape` that the parameters span."""
        last = self.channels_last or self.normalizes_rows
        return len(self.data_shape) - 1 if last else 1

    @property
    def channels(self) -> int:
        return self.data_shape[self.channel_axis]

    @property
    def has_activation(self) -> bool:
        return "relu" in self.fused or "silu" in self.fused

    @property
    def compute_type(self) -> str:
        return "f64" if self.dtype == "f64" else "f32"

    @property
    def inputs(self) -> list[Tensor]:
        """Those of the forward function."""
        if self.has_matmul:
            m, k, n = self.shape
            inputs = [
                Tensor("x", (m, k), self.dtype, large=True),
                Tensor("weight", (n, k), self.dtype, large=True),
            ]
        else:
            inputs = [self._data("x")]
        if "bias" in self.fused:
            inputs.append(self._parameter("offset"))
        if "add" in self.fused or "add_after" in self.fused:
            inputs.append(self._data("residual"))
        if "add_nc" in self.fused:
            shape = (self.shape[0], self.channels)
            inputs.append(Tensor("addend", shape, self.dtype))
        if self.op != "lrn":
            inputs.append(self._parameter("scale"))
        if self.op not in ("lrn", "rms_norm"):
            inputs.append(self._parameter("bias"))
        if self.op.startswith("batch_norm"):
            inputs += [self._parameter("mean"), self._parameter("variance")]
        return inputs

    @property
    def outputs(self) -> list[Tensor]:
        """Those of the forward function, less the saved statistics."""
        outputs = [self._data("y")]
        if "keep_sum" in self.fused:
            outputs.append(self._data("sum"))
        if self.op == "batch_norm_train":
            outputs += [self._parameter("mean"), self._parameter("variance")]
        return outputs

    @property
    def statistics(self) -> list[Tensor]:
        """What the norm computes per group, and a backward function reads."""
        if self.op in ("batch_norm_infer", "lrn"):
            return []
        shape = self.data_shape[:-1] if self.normalizes_rows else (self.channels,)
        if self.op == "group_norm":
            shape = (self.shape[0], GROUPS)
        names = ["rstd"] if self.op == "rms_norm" else ["mu", "rstd"]
        return [Tensor(n, shape, self.compute_type) for n in names]

    @property
    def gradients(self) -> dict[str, Tensor]:
        """The outputs of the backward function, by the input that each is for."""
        if self.forward_only:
            return {}
        return {
            t.name: replace(t, name=f"d{t.name}")
            for t in self.inputs
            if t.name in DIFFERENTIATED
        }

    @property
    def functions(self) -> list[Function]:
        """The forward function, and the backward one if there is one."""
        if self.forward_only:
            return [Function("", self.inputs, self.outputs)]
        unread = {"mean", "variance"} if self.op == "batch_norm_train" else set()
        if not self.has_activation:
            unread |= {"bias"} if "add" in self.fused else {"bias", "residual"}
        read = [t for t in self.inputs if t.name not in unread]
        return [
            Function("", self.inputs, self.outputs + self.statistics),
            Function(
                "_backward",
                [self._data("dy"), *read, *self.statistics],
                list(self.gradients.values()),
            ),
        ]

    def _data(self, name: str) -> Tensor:
        return Tensor(name, self.data_shape, self.dtype, large=True)

    def _parameter(self, name: str) -> Tensor:
        widened = self.op.startswith("batch_norm") and self.dtype != "f64"
        return Tensor(name, (self.channels,), "f32" if widened else self.dtype)


def _one_of(what: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"{what} '{value}' is not one of {', '.join(choices)}")
    return value


def _parse(row: dict[str, str]) -> Workload:
    op = _one_of("op", row["op"], list(RANKS))
    shape = tuple(
        Dynamic(extent[1:]) if extent.startswith("?") else int(extent)
        for extent in row["shape"].split("x")
    )
    if len(shape) not in RANKS[op] or min(shape) < 1:
        raise ValueError(f"{op} cannot have the shape {row['shape']}")
    if op == "linear_layer_norm" and any(isinstance(n, Dynamic) for n in shape[1:]):
        raise ValueError(f"only the first extent of {op} can be dynamic")
    steps = [] if row["fused"] == "-" else row["fused"].split(",")
    layout = _one_of("layout", row["layout"], ("-", "nchw", "nhwc"))
    forward_only = _one_of("pass", row["pass"], ("fwd", "fwd+bwd")) == "fwd"
    if op == "linear_layer_norm" and not forward_only:
        raise ValueError(f"{op} has only the pass 'fwd'")
    return Workload(
        id=row["id"],
        family=row["family"],
        op=op,
        shape=shape,
        dtype=_one_of("dtype", row["dtype"], list(ELEMENT_BYTES)),
        channels_last=layout == "nhwc",
        fused=tuple(_one_of("fused step", step, FUSED_STEPS) for step in steps),
        forward_only=forward_only,
        target=float(row["target"]),
    )


def load(path: Path = DEFAULT_FILE) -> list[Workload]:
    workloads: dict[str, Workload] = {}
    with path.open() as file:
        reader = csv.DictReader(file, delimiter="\t", restval="")
        for row in reader:
            where = f"{path}:{reader.line_num}"
            try:
                workload = _parse(row)
            except KeyError as error:
                raise InputError(f"{path} has no column {error}") from None
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None
            if workloads.setdefault(workload.id, workload) is not workload:
                raise InputError(f"{where}: the id '{workload.id}' is taken")
    return list(workloads.values())


def select(workloads: list[Workload], names: Sequence[str]) -> list[Workload]:
    """Returns those whose id or family is among `names`; with no names, all."""
    for name in names:
        if not any(name in (w.id, w.family) for w in workloads):
            raise InputError(f"no workload has the id or family '{name}'")
    return [w for w in workloads if not names or w.id in names or w.family in names]
