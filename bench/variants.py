"""Schedules to time beside the compiler's own choice."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from bench import workloads
from bench.workloads import InputError, Workload


@dataclass(frozen=True, order=True)
class Variant:
    schedule: str = ""
    backward: bool = False  # which of a workload's functions it is forced on
    settings: str = ""  # of the chip, in place of a schedule
    flags: tuple[str, ...] = ()  # of the compiler, likewise

    def __str__(self) -> str:
        text = self.schedule + self.settings + " ".join(self.flags)
        return "bwd " * self.backward + text


def expand(schedule: str) -> list[str]:
    """Returns every combination of the alternatives written as {a,b}."""
    parts = re.split(r"\{([^{}]*)\}", schedule)
    choices = [
        [choice.strip() for choice in part.split(",")] if index % 2 else [part]
        for index, part in enumerate(parts)
    ]
    return ["".join(combination) for combination in itertools.product(*choices)]


def parse(lines: Iterable[str], known: list[Workload]) -> dict[str, list[Variant]]:
    """Maps ids to variants, given `ID_OR_FAMILY[,...] [bwd] #norm.name<...>`."""
    variants: dict[str, list[Variant]] = {}
    for line in map(str.strip, lines):
        if not line or line.startswith("#"):
            continue
        match = re.fullmatch(r"([^\s=]+)[\s=]+(bwd\s+)?(#.*)", line)
        if not match:
            raise InputError(f"expected 'ID [bwd] #norm.schedule<...>', got '{line}'")
        backward = bool(match[2])
        selected = workloads.select(known, match[1].split(","))
        selected = [w for w in selected if not (backward and w.forward_only)]
        if not selected:
            raise InputError(f"'{match[1]}' has no backward function")
        for workload in selected:
            variants.setdefault(workload.id, []).extend(
                Variant(schedule, backward) for schedule in expand(match[3])
            )
    return {name: list(dict.fromkeys(found)) for name, found in variants.items()}
