"""From MLIR text to loaded functions, by way of the cache."""

from __future__ import annotations

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from . import _cache, _native, _toolkit
from ._interrupt import interruptibly


class CompileError(Exception):
    """The compiler refused a module. The message has its diagnostics."""


@dataclass(frozen=True)
class Library:
    functions: list[_native.Function]
    remarks: list[str]


def _identify(tool: Path | None) -> tuple[str, int, int] | None:
    return (str(tool), tool.stat().st_size, tool.stat().st_mtime_ns) if tool else None


def build(
    source: str,
    target: str,
    schedule: str = "",
    fuse: bool = True,
    batch_invariant: bool = False,
) -> Library:
    """Compiles the public functions of a module, for "cpu" or a chip."""
    ptxas: list[Path] = []
    libdevice = None
    if target != "cpu":
        ptxas, libdevice = _toolkit.find_every_ptxas(), _toolkit.find_libdevice()
    request = (source, target, schedule, fuse)
    compiler = (_native.fingerprint(), *map(_identify, [*ptxas, libdevice]))
    key = hashlib.sha256(
        json.dumps([request, batch_invariant, compiler]).encode()
    ).hexdigest()

    if entry := _cache.read(key):
        header, _, code = entry.partition(b"\n")
        return Library(_native.load(code), json.loads(header))
    tools = list(map(str, ptxas)), str(libdevice or "")
    code, errors, remarks = interruptibly(
        lambda: _native.compile(*request, *tools, batch_invariant)
    )
    if not code:
        raise CompileError("\n".join(errors))
    library = Library(_native.load(code), remarks)
    _cache.write(key, json.dumps(remarks).encode() + b"\n" + code)
    return library


@functools.cache
def list_schedules(source: str, target: str) -> list[str]:
    """Returns the attribute that each of our kernels gets on a GPU."""
    schedules, errors = _native.list_schedules(source, target)
    if errors:
        raise CompileError(errors)
    return schedules


@functools.cache
def list_after_fusion(source: str) -> list[int]:
    """Returns the line of each op that is left once norms have taken theirs."""
    lines, errors = _native.list_after_fusion(source)
    if errors:
        raise CompileError(errors)
    return lines
