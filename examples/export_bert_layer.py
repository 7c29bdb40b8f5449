"""Exports an output block of BERT: dense layer, residual and LayerNorm.

Writes the block as MLIR, its trained weights and the activations that reach it
on real text as .npy files, and PyTorch's result as expected.npy. Then it prints
the norm-run command for those files, or with --norm-run runs that command and
compares the result with PyTorch's.

Needs `pip install torch transformers`, and downloads the model on first use.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

TEXTS = [
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, "
    "and watched the fishing boats find their way back into the harbour.",
    "Normalizing each token's features keeps the activations of a deep network "
    "at a steady scale, although a few channels still grow very large.",
    "Is the 9:40 train to Lyon running today?",
]

PROGRAM = Template("""\
// The output block of layer $layer of $model.

!tokens = tensor<?x${width}x$type>
!row = tensor<${width}x$type>

func.func @bert_output(%hidden: tensor<?x${depth}x$type>,
                       %weight: tensor<${width}x${depth}x$type>,
                       %bias: !row, %residual: !tokens,
                       %gamma: !row, %beta: !row) -> !tokens {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %hidden, %c0 : tensor<?x${depth}x$type>
  %empty = tensor.empty(%count) : !tokens
  %biases = linalg.broadcast ins(%bias : !row) outs(%empty : !tokens)
      dimensions = [0]
  %dense = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%hidden, %weight : tensor<?x${depth}x$type>,
                             tensor<${width}x${depth}x$type>)
      outs(%biases : !tokens) -> !tokens
  %sum = arith.addf %dense, %residual : !tokens
  %y, %mean, %rstd = norm.layer_norm %sum scale(%gamma) bias(%beta)
      axes = [1] epsilon = $epsilon
      : (!tokens, !row, !row) -> (!tokens, tensor<?xf32>, tensor<?xf32>)
  return %y : !tokens
}
""")


def capture_inputs(model: Any, block: Any, name: str) -> list[torch.Tensor]:
    """Returns the hidden states and the residual that reach `block`."""
    tokens = AutoTokenizer.from_pretrained(name)(
        TEXTS, padding=True, return_tensors="pt"
    )
    captured: list[torch.Tensor] = []
    with block.register_forward_pre_hook(lambda _, inputs: captured.extend(inputs)):
        model(**tokens)
    return [tensor[tokens["attention_mask"].bool()] for tensor in captured]


def export(options: argparse.Namespace) -> list[str]:
    """Writes the files, and returns norm-run's arguments."""
    model = AutoModel.from_pretrained(options.model).eval()
    if not 0 <= options.layer < len(model.encoder.layer):
        sys.exit(f"error: {options.model} has no layer {options.layer}")
    block = model.encoder.layer[options.layer].output
    dtype = TYPES[options.type]
    hidden, residual = (
        tensor.to(dtype) for tensor in capture_inputs(model, block, options.model)
    )
    block.to(dtype)
    arguments = {
        "hidden": hidden,
        "weight": block.dense.weight,
        "bias": block.dense.bias,
        "residual": residual,
        "gamma": block.LayerNorm.weight,
        "beta": block.LayerNorm.bias,
    }

    directory: Path = options.directory
    directory.mkdir(parents=True, exist_ok=True)
    # NumPy has no bf16. Every type here fits in f32, which norm-run converts.
    for name, tensor in {**arguments, "expected": block(hidden, residual)}.items():
        np.save(directory / f"{name}.npy", tensor.detach().float().numpy())
    program = directory / "bert_output.mlir"
    program.write_text(
        PROGRAM.substitute(
            layer=options.layer,
            model=options.model,
            type=options.type,
            width=block.dense.out_features,
            depth=block.dense.in_features,
            epsilon=f"{block.LayerNorm.eps:.6e}",
        )
    )
    inputs = [f"--input={directory / name}.npy" for name in arguments]
    return [str(program), *inputs, f"--output={directory / 'y.npy'}", "--check"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the files go")
    parser.add_argument("--model", default="google-bert/bert-base-uncased")
    parser.add_argument("--layer", type=int, default=5)
    parser.add_argument("--type", choices=TYPES, default="f32")
    parser.add_argument("--norm-run", metavar="PATH", help="run the block with this")
    options = parser.parse_args()
    with torch.no_grad():
        command = [options.norm_run or "norm-run", *export(options)]
    print(shlex.join(command), flush=True)
    if not options.norm_run:
        return

    if status := subprocess.run(command, check=False).returncode:
        sys.exit(status)
    expected = np.load(options.directory / "expected.npy")
    difference = np.abs(np.load(options.directory / "y.npy") - expected).max()
    print(
        f"largest difference from PyTorch: {difference:.3g}, "
        f"in values up to {np.abs(expected).max():.3g}"
    )


if __name__ == "__main__":
    main()
