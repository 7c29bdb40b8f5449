"""Checks that two modules give the same bits on the CPU, on random inputs.

Usage: same.py BEFORE AFTER. Both are as norm-opt prints them.
"""

import re
import subprocess
import sys
from pathlib import Path

before, after = map(Path, sys.argv[1:])


def run(module, name, count):
    outputs = [Path(f"{module}.{name}.{index}.npy") for index in range(count)]
    command = ["norm-run", module, "--target=cpu", f"--entry={name}"]
    subprocess.run(command + [f"--output={path}" for path in outputs], check=True)
    return [path.read_bytes() for path in outputs]


functions = re.findall(r"func.func @(\w+).*? return ([^:]*)", before.read_text(), re.S)
assert functions
for name, returned in functions:
    count = returned.count("%")
    assert run(before, name, count) == run(after, name, count), name
