"""What the backend took, what it left and why."""

from __future__ import annotations

import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch

_NAMES = {
    "_to_copy": "cast",
    "apply": "recomputation",
    "convert_element_type": "cast",
    "mask": "dropout",
    "native_dropout": "dropout",
}
_log = logging.getLogger("norm_dialect")
# Python's filters would repeat a warning, since PyTorch resets them as it compiles.
_warned_devices: set[torch.device] = set()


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


@dataclass(repr=False)
class Report:
    taken: list[Taken] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    fallback: str = "Inductor"
    """What runs the norms that are left."""

    def add(self, entry: Taken | Left) -> None:
        if isinstance(entry, Taken):
            _log.info("took %s", entry)
            self.taken.append(entry)
        else:
            _log.info("left %s", entry)
            self.left.append(entry)

    def __str__(self) -> str:
        lines = [f"Taken: {len(self.taken)}", *(f"  {entry}" for entry in self.taken)]
        lines.append(f"Left to {self.fallback}: {len(self.left)}")
        return "\n".join(lines + [f"  {entry}" for entry in self.left])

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
    frames = re.findall(r'File "(?:.*/)?(.*)", line (\d+)', node.stack_trace or "")
    return ":".join(frames[-1]) if frames else node.name


def get_name(node: torch.fx.Node) -> str:
    """Names the operator that `node` is, or that PyTorch decomposed into it."""
    target = node.meta.get("original_aten") or node.target
    name = getattr(target, "overloadpacket", target).__name__
    return _NAMES.get(name, name)


def list_operators(nodes: Iterable[torch.fx.Node]) -> tuple[str, ...]:
    """Names each of the model's operators once, however many nodes it became."""
    found = {}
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
            "Inductor. norm_dialect.explain lists any others. The compiler says: "
            f"{error}",
            RuntimeWarning,
            stacklevel=1,
        )
