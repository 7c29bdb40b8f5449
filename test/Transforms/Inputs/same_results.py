"""Runs functions of two programs on the same random inputs, and compares.

same_results.py FIRST SECOND SCRATCH FUNCTION...
"""

import subprocess
import sys

import numpy as np

first, second, scratch, *functions = sys.argv[1:]
for function in functions:
    results = []
    for program in (first, second):
        options = ["--target=cpu", f"--entry={function}", f"--output={scratch}.npy"]
        subprocess.run(["norm-run", program, *options], check=True)
        results.append(np.load(f"{scratch}.npy"))
    assert np.isfinite(results[0]).all(), function
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-5, err_msg=function)
