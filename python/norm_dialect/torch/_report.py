"""What the backend took, what it left and why."""

from __future__ import annotations

import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from . import _layout

_NAMES = {
    "_to_copy": "cast",
    "apply": "recomputation",
    "convert_element_type": "cast",
    "mask": "dropout_mask",
    "native_dropout": "dropout",
}
_TORCH = f"{Path(torch.__file__).parent}/"
_log = logging.getLogger("norm_dialect")
# Python's filters would repeat a warning, since PyTorch resets them as it compiles.
_warned_devices: set[torch.device] = set()


class DeclinedError(Exception):
    """A norm stays with PyTorch. The message completes "because ..."."""


@dataclass(frozen=True)
class Taken:
    norm: str
    """The operator's name, such as "layer_norm" or "layer_norm_grad"."""
    where: str
    input: str
    """The input's type and shape, with `?` for a dynamic size."""
    neighbours: tuple[str, ...]
    """The operators that run in the same call."""
    source: str
    """The MLIR function."""
    remarks: tuple[str, ...]
    """The compiler's account of what it fused, and of the kernels it chose."""

    def __str__(self) -> str:
        counts = Counter(self.neighbours).items()
        names = [name if count == 1 else f"{count} {name}" for name, count in counts]
        neighbours = f", with {', '.join(names)}" if names else ""
        return f"{self.where}: {self.norm} on {self.input}{neighbours}"


@dataclass(frozen=True)
class Left:
    norm: str
    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.norm}, because {self.reason}"


@dataclass(frozen=True)
class Break:
    """A place where Dynamo ends a graph. Nothing fuses across it."""

    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


def _summarize(title: str, entries: Sequence[Taken | Left | Break]) -> list[str]:
    """Gives one line to entries that differ only in the numbers of their paths."""
    groups: dict[str, list[list[str]]] = {}
    for entry in entries:
        parts = entry.where.split(".")
        blank = ".".join("*" if part.isdigit() else part for part in parts)
        groups.setdefault(str(replace(entry, where=blank)), []).append(parts)
    lines = [f"{title}: {len(entries)}"]
    for line, paths in groups.items():
        columns = zip(*paths, strict=True)
        where = ".".join("*" if len({*parts}) > 1 else parts[0] for parts in columns)
        count = f" ({len(paths)} times)" if len(paths) > 1 else ""
        lines.append(f"  {where}{count}: {line.partition(': ')[2]}")
    return lines


@dataclass(repr=False)
class Report:
    taken: list[Taken] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    fallback: str = "Inductor"
    """What runs the norms that are left."""
    layers: list[Taken] = field(default_factory=list)
    """The linear layers that have a call of their own."""

    def add(self, entry: Taken | Left) -> None:
        if isinstance(entry, Taken):
            _log.info("took %s", entry)
            self.taken.append(entry)
        else:
            _log.info("left %s", entry)
            self.left.append(entry)

    def __str__(self) -> str:
        lines = _summarize("Taken", self.taken)
        lines += _summarize("Linear layers", self.layers) if self.layers else []
        lines += _summarize(f"Left to {self.fallback}", self.left)
        lines += _summarize("Graph breaks", self.breaks) if self.breaks else []
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Report: {len(self.taken)} taken, {len(self.left)} left>"


def locate(node: torch.fx.Node) -> str:
    """Returns the path of the module that `node` came from, or else its line."""
    if modules := node.meta.get("nn_module_stack") or node.meta.get(
        "fwd_nn_module_stack"
    ):
        path = list(modules.values())[-1][0]
        path = re.sub(r"(\._modules)?\['?([^]']*)'?\]", r".\2", path)
        return re.sub(r"^[LG]\.\w+\.?", "", path) or "model"
    frames = re.findall(r'File "(.*)", line (\d+)', node.stack_trace or "")
    lines = [f"{Path(f).name}:{n}" for f, n in frames if not f.startswith(_TORCH)]
    return lines[-1] if lines else node.name


def describe_tensor(tensor: torch.Tensor) -> str:
    sizes = (_layout.static(size) for size in tensor.shape)
    shape = ", ".join("?" if size is None else str(size) for size in sizes)
    return f"{str(tensor.dtype).removeprefix('torch.')}[{shape}]"


def get_name(node: torch.fx.Node) -> str:
    """Names the operator that `node` is, or that PyTorch decomposed into it."""
    target = node.target
    if getattr(target, "namespace", None) != "norm":
        target = node.meta.get("original_aten") or target
    name = getattr(target, "overloadpacket", target).__name__
    return _NAMES.get(name, name)


def list_operators(nodes: Iterable[torch.fx.Node]) -> tuple[str, ...]:
    """Names each of the model's operators once, however many nodes it became."""
    found: dict[tuple[str, object], None] = {}
    for node in sorted(nodes):
        sources = [source.name for source in node.meta.get("from_node", ())]
        is_piece = node.meta.get("original_aten") not in (None, node.target)
        key = (node.meta.get("seq_nr"), *sources) if is_piece else node
        found[get_name(node), key] = None
    return tuple(name for name, _ in found)


def warn_of_refusal(what: str, device: torch.device, error: Exception) -> None:
    """Warns of the first on each device."""
    if device not in _warned_devices:
        _warned_devices.add(device)
        warnings.warn(
            f"norm_dialect cannot compile {what} for {device}, and leaves that to "
            "Inductor or eager PyTorch. norm_dialect.explain lists any others. The "
            f"compiler says: {error}",
            RuntimeWarning,
            stacklevel=1,
        )
