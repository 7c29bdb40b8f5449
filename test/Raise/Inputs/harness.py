"""Checks what --norm-raise makes of the cases that a script registers.

    SCRIPT linalg|tosa|mixed|stablehlo [--fused] [--dynamic] [--run] [--print]

`stablehlo` is linalg in the style of StableHLO's converter. `--fused` applies
upstream's elementwise fusion first. `--run` also compares the raised program with
the interpretation of the written one.
"""

import itertools
import re
import subprocess
import sys
from collections import Counter

from tensors import Function, Tensor

EPS = 1e-3
B = "B" if "--dynamic" in sys.argv else 3
CASES = {}
# Fusion takes elementwise neighbours in, so they may stay as well.
MORE = " ..."
NO_GRADIENT = "no gradient"
ANYTHING = "anything"


def becomes(expected, **choices):
    """Registers a case for each choice. A choice is a parameter of the case."""

    def register(case):
        for values in itertools.product(*map(enumerate, choices.values())):
            name = "_".join([case.__name__, *(str(i) for i, _ in values)])
            options = dict(zip(choices, (value for _, value in values), strict=True))
            CASES[name] = expected, lambda f, options=options: case(f, **options)

    return register


def stays(reason, **choices):
    return becomes("remark: " + reason, **choices)


def run(command, text):
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    if done.returncode:
        lines = [line[:200] for line in (done.stdout + done.stderr).splitlines()]
        sys.exit("\n".join([f"{command[0]} failed:", *lines[-60:]]))
    return done


def summarize(function):
    """Returns the norm ops of a function, and whether others compute too."""
    norms = re.findall(r"= norm\.(.*?) : \(", function)
    text = "; ".join(re.sub(r"\([^)]*\)| %\S+?(?= )", "", op) for op in norms)
    others = re.search(r"linalg\.|tosa\.(?!reshape|const_shape|shape)", function)
    return text, bool(others)


def find_failures(text):
    raised = run(["norm-opt", "--norm-raise"], text)
    starts = [
        (number, line.split("@")[1].split("(")[0])
        for number, line in enumerate(text.splitlines(), 1)
        if "func.func" in line
    ]
    remarks = {}
    for line, reason in re.findall(r":(\d+):\d+: remark: .*?: (.*)", raised.stderr):
        name = max(start for start in starts if start[0] <= int(line))[1]
        remarks[name] = "remark: " + reason
    for function in raised.stdout.split("func.func @")[1:]:
        name = function.split("(")[0]
        expected, remark = CASES[name][0], remarks.get(name, "")
        norms, has_others = summarize(function)
        if expected.startswith("remark"):
            passed = not norms and remark.startswith(expected)
        elif expected in (NO_GRADIENT, ANYTHING):
            passed = expected == ANYTHING or "_grad" not in norms
        else:
            passed = (
                norms == expected.removesuffix(MORE)
                and not remark
                and not re.search(r'"reduction"|reduce_sum|sqrt', function)
                and (expected.endswith(MORE) or not has_others)
            )
        if not passed:
            yield f"{name}: expected '{expected}', got '{remark}'\n{function}"


def call_all(functions):
    """Returns a function that calls the others, so that they compile once."""
    main = Function("all", "linalg")
    returned = []
    for function, results in functions:
        operands = [main.input(*x.shape, element=x.element) for x in function.arguments]
        name = f"%{function.name}"
        main.lines.append(
            f"  {name}:{len(results)} = call @{function.name}"
            f"({', '.join(x.name for x in operands)})"
            f" : ({', '.join(x.type for x in operands)})"
            f" -> ({', '.join(y.type for y in results)})"
        )
        returned += [
            Tensor(main, f"{name}#{i}", y.shape, y.element)
            for i, y in enumerate(results)
        ]
    return main.text(returned)


def build(dialect):
    for name, (_, case) in CASES.items():
        function = Function(name, dialect)
        results = case(function)
        yield function, results if isinstance(results, tuple) else (results,)


def main():
    functions = list(build(sys.argv[1]))
    text = "".join(function.text(results) for function, results in functions)
    if "--fused" in sys.argv:
        text = run(["mlir-opt", "--linalg-fuse-elementwise-ops"], text).stdout
    if "--print" in sys.argv:
        print(text)
        return
    if failures := list(find_failures(text)):
        sys.exit("\n".join(failures))
    norms = [f for f in functions if not CASES[f[0].name][0].startswith("remark")]
    counts = Counter(CASES[function.name][0] for function, _ in norms)
    left = len(functions) - len(norms) + counts[NO_GRADIENT]
    print(f"raised {len(functions) - left - counts[ANYTHING]}, left {left}")
    if "--run" in sys.argv:
        text = run(["norm-opt"], text).stdout.rstrip().removesuffix("}")
        command = ["norm-run", "-", "--entry=all", "--target=cpu", "--check"]
        extents = ["--extents=3"] if "?" in text else []
        checked = run(command + extents, text + call_all(norms) + "}")
        print(checked.stdout.splitlines()[-1])
