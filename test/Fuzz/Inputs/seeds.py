"""Writes a valid .npy file of each kind into a directory, for the fuzzer to mutate."""

import itertools
import sys
from pathlib import Path

import numpy as np

directory = Path(sys.argv[1])
directory.mkdir(parents=True, exist_ok=True)
kinds = itertools.product(
    ["<f2", ">f4", "<f8", "V2", "?", "i1", ">u2", "<i4", "<u8"],
    [(), (0, 3), (2, 1, 3)],
    "CF",
)
for index, (dtype, shape, order) in enumerate(kinds):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = bytes(position % 2 for position in range(size))
    array = np.frombuffer(data, dtype).reshape(shape).copy(order)
    with (directory / f"seed{index}").open("wb") as file:
        np.lib.format.write_array(file, array, (index % 3 + 1, 0))
