"""Checks that two modules give the same bits on the CPU, on random inputs.

Usage: same.py BEFORE AFTER [--reordered]. Both are as norm-opt prints them. With
--reordered, their sums run in different orders, and the results, which must be f16 or
f32, may differ by a few roundings in f32, and by the one to f16.
"""

import re
import struct
import subprocess
import sys
from pathlib import Path

before, after = map(Path, sys.argv[1:3])
is_reordered = sys.argv[3:] == ["--reordered"]


def run(module, name, count):
    outputs = [Path(f"{module}.{name}.{index}.npy") for index in range(count)]
    command = ["norm-run", module, "--target=cpu", f"--entry={name}"]
    subprocess.run(command + [f"--output={path}" for path in outputs], check=True)
    return [path.read_bytes() for path in outputs]


def agree(lhs, rhs):
    start = lhs.index(b"\n", 10) + 1
    if not is_reordered or lhs[:start] != rhs[:start]:
        return lhs == rhs
    code, ulp = ("<e", 2**-10) if b"'<f2'" in lhs[:start] else ("<f", 0)
    lhs, rhs = (
        [value for (value,) in struct.iter_unpack(code, npy[start:])]
        for npy in (lhs, rhs)
    )
    bound = 2**-17 * max(map(abs, lhs))
    return all(
        abs(a - b) <= bound + ulp * abs(a) for a, b in zip(lhs, rhs, strict=True)
    )


functions = re.findall(r"func.func @(\w+).*? return ([^:]*)", before.read_text(), re.S)
assert functions
for name, returned in functions:
    count = returned.count("%")
    assert all(map(agree, run(before, name, count), run(after, name, count))), name
