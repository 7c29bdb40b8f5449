"""Exports models from PyTorch, ONNX and Flax, and checks what is raised in them."""

import argparse
import sys
from pathlib import Path

from . import checks, minilm, recipes
from .excerpts import write_excerpts
from .export import DIALECTS, export, to_text
from .tools import ROOT


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m models", description=__doc__)
    parser.add_argument(
        "--directory",
        type=Path,
        default=ROOT / "build" / "models",
        help="where exports are kept for the next run",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    one = commands.add_parser("export", help="print a model with random weights")
    one.add_argument("model", choices=recipes.MODELS)
    one.add_argument("--dialect", choices=DIALECTS, default="linalg")
    one.add_argument("--batch", type=int, help="dynamic by default")
    count = commands.add_parser("count", help="print the norms found and present")
    count.add_argument("--model", action="append", choices=recipes.MODELS)
    verify = commands.add_parser("verify", help="run trained BERT and ResNet-50")
    verify.add_argument("--dialect", action="append", choices=DIALECTS)
    commands.add_parser("onnx", help="run trained MiniLM from ONNX")
    commands.add_parser("flax", help="run trained MiniLM and its gradients from Flax")
    commands.add_parser("scale", help="time a Llama of 32 layers and of 320")
    commands.add_parser("excerpts", help="rewrite test/Raise/Exported")
    return parser.parse_args()


def main() -> bool:
    options = parse_arguments()
    if options.command == "export":
        module = export(recipes.build(options.model), options.dialect, options.batch)
        print(to_text(module, weights=True))
        return True
    if options.command == "excerpts":
        write_excerpts(ROOT / "test" / "Raise" / "Exported")
        return True
    options.directory.mkdir(parents=True, exist_ok=True)
    if options.command == "count":
        return checks.count(options.model or list(recipes.MODELS), options.directory)
    if options.command == "verify":
        return checks.verify(options.dialect or list(DIALECTS), options.directory)
    if options.command == "onnx":
        return minilm.from_onnx(options.directory)
    if options.command == "flax":
        return minilm.from_flax(options.directory)
    return checks.scale(options.directory)


if __name__ == "__main__":
    sys.exit(0 if main() else "a check failed")
