"""Reads a table of chains. It needs no PyTorch."""

import csv
from dataclasses import dataclass
from pathlib import Path

from bench.workloads import InputError

DEFAULT_FILE = Path(__file__).with_name("chains.tsv")


@dataclass(frozen=True)
class Chain:
    id: str
    form: str
    shape: tuple[int, ...]
    trains: bool
    target: float

    @property
    def family(self) -> str:
        return self.id.partition("_")[0]


def _parse(row: dict[str, str]) -> Chain:
    shape = tuple(map(int, row["shape"].split("x")))
    trains = {"fwd": False, "fwd+bwd": True}[row["pass"]]
    return Chain(row["id"], row["form"], shape, trains, float(row["target"]))


def load(path: Path, names: list[str]) -> list[Chain]:
    """Returns those with one of `names` as their id or family, or all."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file, delimiter="\t", restval="")
        try:
            chains = [*map(_parse, reader)]
        except (KeyError, ValueError) as error:
            raise InputError(f"{path}:{reader.line_num}: bad row: {error!r}") from None
    for name in names:
        if not any(name in (chain.id, chain.family) for chain in chains):
            raise InputError(f"{path} has no chain or family '{name}'")
    return [c for c in chains if not names or c.id in names or c.family in names]
