"""Prints a case on each side of each size at which the kind of schedule changes.

    thresholds.py CHIP ELEMENTS

It finds those sizes by asking the compiler, so it follows the heuristics.
"""

import itertools
import math
import re
import subprocess
import sys

chip, most_elements = sys.argv[1], int(sys.argv[2])


def tensor(shape, type):
    return f"tensor<{''.join(f'{extent}x' for extent in shape)}{type}>"


def function(arguments, op, results):
    """Its first argument and result are the data, and the others are f32."""

    def types(shapes):
        return [tensor(s, "f16" if s == arguments[0] else "f32") for s in shapes]

    ins, outs = types(arguments), ", ".join(types(results))
    declared = ", ".join(f"%a{i}: {type}" for i, type in enumerate(ins))
    returned = ", ".join(f"%r#{i}" for i in range(len(results)))
    return f"""func.func @at_{"x".join(map(str, arguments[0]))}({declared}) -> ({outs})
    attributes {{test.schedules = []}} {{
  %r:{len(results)} = norm.{op} : ({", ".join(ins)}) -> ({outs})
  return {returned} : {outs}
}}
"""


def layer(*x):
    return function(
        [x], "layer_norm %a0 axes = [1] epsilon = 1.0e-5", [x, x[:1], x[:1]]
    )


def layer_gradient(*x):
    op = "layer_norm_grad %a0, %a1 mean(%a2) rstd(%a3) axes = [1]"
    return function([x, x, x[:1], x[:1]], op, [x, x[1:], x[1:]])


def group(*x):
    op = "group_norm %a0 groups = 8 channel_axis = 2 epsilon = 1.0e-5"
    return function([x], op, [x, (x[0], 8), (x[0], 8)])


def batch(*x):
    return function(
        [x], "batch_norm %a0 axes = [0] epsilon = 1.0e-5", [x, x[1:], x[1:]]
    )


# The extent that is None varies.
FAMILIES = [
    (layer, 3, None),
    (layer, 300, None),
    (layer, None, 768),
    (layer_gradient, 3, None),
    (layer_gradient, None, 256),
    (group, 2, None, 64),
    (group, None, 49, 64),
    (batch, None, 64),
]


def choose(programs):
    """Returns the kinds of schedule of each program."""
    passes = ["fuse", f"split-sums=chip={chip}", f"select-schedule=chip={chip} remarks"]
    source = "// -----\n".join(programs)
    command = ["norm-opt", "--split-input-file", *(f"--norm-{p}" for p in passes)]
    done = subprocess.run(
        command, input=source, text=True, capture_output=True, check=True
    )
    remarks = re.findall(r"<stdin>:(\d+).*remark: schedule '(\w+)'", done.stderr)
    length = programs[0].count("\n") + 1
    kinds = [[] for _ in programs]
    for line, kind in remarks:
        kinds[int(line) // length].append(kind)
    assert all(kinds), done.stderr
    return kinds


def find_thresholds(write, sizes):
    """Yields each pair of consecutive sizes with different kinds."""
    chosen = zip(sizes, choose([*map(write, sizes)]), strict=True)
    for (low, before), (high, after) in itertools.pairwise(chosen):
        if before != after and high == low + 1:
            yield low, high
        elif before != after:
            between = range(low, high, math.ceil((high - low) / 32))
            yield next(find_thresholds(write, [*between, high]))


def print_cases(make, *shape):
    def write(size):
        return make(*(extent or size for extent in shape))

    largest = most_elements // math.prod(filter(None, shape))
    sizes = [2**power for power in range(largest.bit_length())]
    for size in sorted({*itertools.chain(*find_thresholds(write, sizes))}):
        print(write(size), end="// -----\n")


for family in FAMILIES:
    print_cases(*family)
