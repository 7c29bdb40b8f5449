"""The measurements of docs/raising.md."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
import transformers
from torch_mlir.compiler_utils import TorchMlirCompilerError

from bench.models import zoo
from bench.models.zoo import Function, Model

from . import recipes
from .export import DIALECTS, export, producer, to_text
from .tools import Run, run

# The largest difference from PyTorch, as a share of the largest output. Both
# sides compute in f32, and sum in different orders.
TOLERANCE = 1e-4
SENTENCE = "Every layer of this model ends in a normalization."
SCALING_REPEATS = 5


def _export_once(path: Path, model: Model, dialect: str, batch: int | None) -> Path:
    if not path.exists():
        path.write_text(to_text(export(model, dialect, batch), weights=False))
    return path


def count(names: list[str], directory: Path) -> bool:
    """Prints found / present for each model, and returns whether all agree."""
    print(f"{producer()}, transformers {version('transformers')}\n")
    print("| Model | linalg | linalg, dynamic | TOSA | TOSA, dynamic |")
    print("|---|---|---|---|---|")
    passed = True
    for name in names:
        model = recipes.build(name)
        present = recipes.count_norms(model)
        cells = []
        for dialect in DIALECTS:
            for batch in (1, None):
                path = directory / f"{name}-{dialect}-{batch or 'dynamic'}.mlir"
                try:
                    _export_once(path, model, dialect, batch)
                except TorchMlirCompilerError:
                    cells.append("no export")
                    continue
                passes = ["--norm-raise=statistics", "--norm-fuse"]
                found = run("norm-opt", path, *passes, "-o", "/dev/null").raised()
                cells.append(f"{found} / {present}")
                passed &= found == present
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return passed


def _trained_models() -> Iterator[tuple[str, Model]]:
    name = "google-bert/bert-base-uncased"
    module = transformers.BertModel.from_pretrained(
        name, add_pooling_layer=False, attn_implementation="eager"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(SENTENCE, return_tensors="pt").input_ids
    yield name, Model(zoo.first_output(module).eval(), lambda _: (tokens,))

    name = "microsoft/resnet-50"
    module = transformers.ResNetForImageClassification.from_pretrained(name)
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    yield name, Model(zoo.first_output(module).eval(), lambda _: (image,))


def verify(dialects: list[str], directory: Path) -> bool:
    """Compares whole models, raised, fused and compiled, with PyTorch."""
    program, source, result = (directory / n for n in ("f.mlir", "x.npy", "y.npy"))
    passed = True
    for name, model in _trained_models():
        (data,) = model.inputs(1)
        np.save(source, data.numpy())
        with torch.no_grad():
            expected = model.module(data).numpy()
        for dialect in dialects:
            program.write_text(to_text(export(model, dialect, 1), weights=True))
            files = [f"--input={source}", f"--output={result}"]
            log = run("norm-run", program, "--target=cpu", "--remarks", *files).output
            program.unlink()
            error = np.abs(np.load(result) - expected).max()
            largest = np.abs(expected).max()
            raised = len(re.findall("remark: raised norm", log))
            print(
                f"{name} in {dialect}: raised {raised}; outputs up to {largest:.3g}, "
                f"largest difference {error:.2g}",
                flush=True,
            )
            passed &= (
                raised == recipes.count_norms(model) and error <= TOLERANCE * largest
            )
    return passed


def _repeat(program: Path, times: int) -> Path:
    """Chains a function whose result is like its first argument."""
    text = program.read_text()
    signature = re.search(r"@main\(%arg0: (\S+), %arg1: (\S+)\)", text)
    assert signature
    state, mask = signature.groups()
    chain = f"func.func @chain(%x0: {state}, %mask: {mask}) -> {state} {{\n"
    for i in range(times):
        chain += f"%x{i + 1} = call @main(%x{i}, %mask)"
        chain += f" : ({state}, {mask}) -> {state}\n"
    chain += f"return %x{times} : {state}\n}}\nfunc.func private @main"
    path = program.with_stem(f"{program.stem}-x{times}")
    path.write_text(text.replace("func.func @main", chain))
    run("norm-opt", path, "--inline=default-pipeline=''", "-o", f"{path}.tmp")
    return Path(f"{path}.tmp").rename(path)


def _measure(program: Path) -> Run:
    """Returns the passes' time, less that to read and write, and the peak memory."""

    def fastest(*passes: str) -> Run:
        options = ["--mlir-disable-threading", *passes, "-o", "/dev/null"]
        runs = [run("norm-opt", program, *options) for _ in range(SCALING_REPEATS)]
        return min(runs, key=lambda each: each.seconds)

    cost = fastest("--norm-raise=statistics", "--norm-fuse")
    cost.seconds -= fastest().seconds
    return cost


def scale(directory: Path) -> bool:
    """Times raising and fusion of a Llama, and of ten of them in a row."""
    stack = Function(
        recipes.build("llama").module.module,
        lambda model, x, mask: model(inputs_embeds=x, attention_mask=mask)[0],
    )
    model = Model(
        stack,
        lambda batch: (
            torch.randn(batch, zoo.TOKENS, zoo.WIDTH, dtype=torch.bfloat16),
            torch.ones(batch, zoo.TOKENS, dtype=torch.int64),
        ),
    )
    passed = True
    for dialect in DIALECTS:
        program = _export_once(directory / f"stack-{dialect}.mlir", model, dialect, 1)
        small, large = (_measure(_repeat(program, times)) for times in (1, 10))
        for layers, cost in ((32, small), (320, large)):
            print(
                f"{layers} layers in {dialect}: raised {cost.raised()}, "
                f"{cost.seconds:.3f} s, {cost.megabytes:.0f} MB",
                flush=True,
            )
        passed &= small.seconds < 2 and large.seconds <= 12 * small.seconds
        passed &= large.megabytes <= 12 * small.megabytes
    return passed
