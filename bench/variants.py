"""Schedules to time beside the compiler's own choice."""

import itertools
import re
from collections.abc import Iterable

from bench import workloads
from bench.workloads import InputError, Workload


def _expand(schedule: str) -> list[str]:
    """Returns every combination of the alternatives written as {a,b}."""
    parts = re.split(r"\{([^{}]*)\}", schedule)
    choices = [
        [choice.strip() for choice in part.split(",")] if index % 2 else [part]
        for index, part in enumerate(parts)
    ]
    return ["".join(combination) for combination in itertools.product(*choices)]


def parse(lines: Iterable[str], known: list[Workload]) -> dict[str, list[str]]:
    """Maps ids to schedules, given lines of `ID_OR_FAMILY[,...] #norm.name<...>`."""
    variants: dict[str, list[str]] = {}
    for line in map(str.strip, lines):
        if not line or line.startswith("#"):
            continue
        match = re.fullmatch(r"([^\s=]+)[\s=]+(#.*)", line)
        if not match:
            raise InputError(f"expected 'ID #norm.schedule<...>', got '{line}'")
        for workload in workloads.select(known, match[1].split(",")):
            variants.setdefault(workload.id, []).extend(_expand(match[2]))
    return {name: list(dict.fromkeys(found)) for name, found in variants.items()}
