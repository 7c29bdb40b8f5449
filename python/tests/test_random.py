"""Random programs against eager. `--seeds=FIRST:END` chooses them."""

import contextlib
import copy
import random
import re

import norm_dialect
import pytest
import torch
from harness import compare, duplicate, run
from programs import Program

DTYPES = (*[torch.float64] * 3, *[torch.float32] * 3, torch.bfloat16, torch.float16)
# One seed in this many goes through Inductor's code generation.
INDUCTOR_SHARE = 8


def write_program(source, train):
    """Returns one that eager can run, which in-place operators often prevent."""
    while True:
        program = Program(source, source.choice(DTYPES))
        twin = copy.deepcopy(program)
        with contextlib.suppress(RuntimeError):
            run(twin, twin, 2 * [program.inputs], train, contextlib.nullcontext)
            return program


def test_program(harness, seed):
    source = random.Random(seed)
    torch.manual_seed(seed)
    harness.inductor |= seed % INDUCTOR_SHARE == 0
    train, dynamic = source.random() < 0.7, source.random() < 0.2
    budget = source.choice((1, 1, 1, 0.6, 0.2, 0))
    options = {"norm.fuse": source.random() < 0.9, "norm.greedy": source.random() < 0.7}
    options["norm.dense"] = source.random() < 0.5
    program = write_program(source, train)
    other = tuple(duplicate(x).normal_() for x in program.inputs)
    steps = [[program.inputs, other][: source.randint(1, 2)], [other]]
    layouts = [(x.dtype, x.shape, x.stride()) for x in program.inputs]
    print(program.text, program.layers, *layouts, sep="\n")
    print(f"{train=} {dynamic=} {budget=} {options=}")

    def check(compile_model):
        torch.compiler.reset()
        model = copy.deepcopy(program)
        with torch._functorch.config.patch(activation_memory_budget=budget):
            compare(model, compile_model(model), steps, train)

    try:
        check(lambda model: harness.compile(model, options, dynamic=dynamic))
    except Exception as ours:
        try:
            check(lambda model: torch.compile(model, dynamic=dynamic))
        except Exception as theirs:
            if summarize(ours) == summarize(theirs):
                pytest.skip(f"plain Inductor fails alike: {summarize(theirs)}")
        raise


def overwrites_input(program, inputs):
    """Whether a layer's input changes after the call, which `patch` forbids."""
    seen = []
    for layer in program.layers:
        layer.register_forward_hook(
            lambda _, xs, y: seen.append((xs[0], xs[0]._version))
        )
    with torch.no_grad():
        program(*map(duplicate, inputs))
    return any(x._version != version for x, version in seen)


def test_patched_program(seed):
    source = random.Random(-seed)
    torch.manual_seed(seed)
    train = source.random() < 0.7
    program = write_program(source, train)
    print(program.text, program.layers, f"{train=}", sep="\n")
    # Eager's BatchNorm on the CPU has a wrong gradient for one strided sample.
    inputs = [x.contiguous() if len(x) == 1 else x for x in program.inputs]
    try:
        compare(
            program, lambda *xs: norm_dialect.patch(program)(*xs), [[inputs]], train
        )
    except RuntimeError as error:
        if "modified by an inplace" in str(error) and overwrites_input(program, inputs):
            pytest.skip("it overwrites a layer's input, of which eager saves a copy")
        raise


def summarize(error):
    """Returns what failed, without the numbers."""
    return re.sub(r"-?\d[\d.e+-]*|\[.*\]", "#", str(error).strip().splitlines()[0])
