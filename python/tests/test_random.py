"""Random programs and calls against eager. `--seeds=FIRST:END` chooses them."""

import contextlib
import copy
import random
import re

import norm_dialect
import pytest
import torch
from harness import compare, duplicate, perturb, run
from programs import SIZES, Program, lay_out
from torch import nn

DTYPES = (*[torch.float64] * 3, *[torch.float32] * 3, torch.bfloat16, torch.float16)
# One seed in this many goes through Inductor's code generation.
INDUCTOR_SHARE = 8
CALLS = 10


def runs_in_eager(model, batches, train):
    twin = copy.deepcopy(model)
    try:
        run(twin, twin, batches, train, contextlib.nullcontext)
    except (RuntimeError, ValueError, IndexError):
        return False
    return True


def write_program(source, train):
    """Returns one that eager can run, which in-place operators often prevent."""
    while True:
        program = Program(source, source.choice(DTYPES))
        if runs_in_eager(program, 2 * [program.inputs], train):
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


def tame(model, x):
    """On the CPU, eager's BatchNorm has a wrong gradient for some strided inputs."""
    if "BatchNorm" in repr(model) and x.is_cpu and 1 in x.shape:
        return x.clone(memory_format=torch.contiguous_format)
    return x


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
    inputs = [tame(program, x) for x in program.inputs]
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


# Each layer with the axis that has its width of 4, and the ranks that it takes.
LAYERS = (
    (nn.LayerNorm(4), -1, (1, 2, 3, 4)),
    (nn.RMSNorm(4), -1, (2, 3)),
    (nn.GroupNorm(2, 4), 1, (2, 3, 4)),
    (nn.InstanceNorm2d(4, affine=True), -3, (3, 4)),
    (nn.BatchNorm1d(4), 1, (2, 3)),
    (nn.BatchNorm2d(4), 1, (4,)),
    (nn.LocalResponseNorm(3), 1, (3, 4)),
)


def test_patched_layer_through_many_calls(seed, traces):
    """A trace must serve no call that it does not fit."""
    source = random.Random(seed)
    torch.manual_seed(seed)
    layer, axis, ranks = source.choice(LAYERS)
    after = source.choice((nn.Identity(), nn.SiLU()))
    model = perturb(nn.Sequential(copy.deepcopy(layer), after)).double()
    train, sizes = source.random() < 0.5, source.choices(SIZES, k=4)
    for _ in range(CALLS):
        sizes[source.randrange(4)] = source.choice((0, *SIZES))
        shape = sizes[: source.choice(ranks)]
        shape[axis] = 4
        x = tame(model, lay_out(source, shape, torch.float64))
        x = x.contiguous() if source.random() < 0.5 else x
        norm_dialect.unpatch(model).train(source.random() < 0.8)
        print(layer, f"{model.training=} {train=}", x.shape, x.stride())
        if runs_in_eager(model, [[x]], train):
            compare(model, lambda x: norm_dialect.patch(model)(x), [[[x]]], train)
