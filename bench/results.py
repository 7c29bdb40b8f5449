"""Reads back the TSV file of a run."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.peers import NAMES as PEERS
from bench.workloads import InputError

TORCH_COMPILE = ("inductor", "inductor_tuned")


@dataclass(frozen=True)
class Row:
    """One workload, on the compiler's own schedule."""

    id: str
    target: float
    # In microseconds, for "ours", "floor" and each peer. What failed is absent.
    times: dict[str, float]

    def least(self, names: Sequence[str]) -> float | None:
        return min((self.times[n] for n in names if n in self.times), default=None)

    def ratio(self, above: Sequence[str], below: Sequence[str]) -> float | None:
        """Divides the least time of `above` by that of `below`."""
        dividend, divisor = self.least(above), self.least(below)
        return dividend / divisor if dividend and divisor else None


def _parse(cells: dict[str, str]) -> Row:
    names = [name for name in ("ours", "floor", *PEERS) if cells[name] != "-"]
    times = {name: float(cells[name]) for name in names}
    return Row(cells["id"], float(cells["target"]), times)


def load(path: Path) -> list[Row]:
    with path.open() as file:
        reader = csv.DictReader(file, delimiter="\t", restval="")
        try:
            rows = [_parse(cells) for cells in reader if cells["schedule"] == "default"]
        except KeyError as error:
            raise InputError(f"{path} has no column {error}") from None
        except ValueError as error:
            raise InputError(f"{path}:{reader.line_num}: {error}") from None
    if not rows:
        raise InputError(f"{path} has no results")
    return rows
