"""MiniLM, a trained BERT of 13 norms, by way of ONNX and of Flax."""

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnx
import onnxruntime
import transformers
from flax import linen
from huggingface_hub import hf_hub_download
from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

from .checks import SENTENCE, TOLERANCE
from .tools import run

NAME = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_NAME = "Xenova/all-MiniLM-L6-v2"
NORMS = 13


def _tokenize() -> dict[str, Any]:
    """Returns two sentences, of which one is padded."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    return dict(
        tokenizer([SENTENCE, "A short one."], padding=True, return_tensors="np")
    )


def _check(
    program: Path, inputs: Sequence[Any], expected: Sequence[Any], gradients: int = 0
) -> bool:
    """Compiles for sm_90a, and runs on a GPU if there is one."""
    files = []
    for index, array in enumerate(inputs):
        np.save(path := program.with_suffix(f".x{index}.npy"), array)
        files.append(f"--input={path}")
    outputs = [program.with_suffix(f".y{i}.npy") for i in range(len(expected))]
    run("norm-compile", program, "--target=sm_90a", "--emit=object", "-o", "/dev/null")
    files += [f"--output={path}" for path in outputs]
    log = run("norm-run", program, "--remarks", *files).output
    raised = re.findall(r"remark: raised norm\.(\w+)", log)
    largest = max(np.abs(array).max() for array in expected)
    pairs = zip(outputs, expected, strict=True)
    error = max(np.abs(np.load(path) - array).max() for path, array in pairs)
    print(
        f"{program.stem}: raised {raised.count('layer_norm')} norms and "
        f"{raised.count('layer_norm_grad')} gradients; outputs up to {largest:.3g}, "
        f"largest difference {error:.2g}",
        flush=True,
    )
    wanted = ["layer_norm"] * NORMS + ["layer_norm_grad"] * gradients
    return sorted(raised) == wanted and error <= TOLERANCE * largest


def from_onnx(directory: Path) -> bool:
    """Compares the model, with its dynamic batch and length, with ONNX Runtime."""
    model = hf_hub_download(ONNX_NAME, "onnx/model.onnx")
    tools = Path(sys.executable).parent
    imported, program = directory / "minilm.torch", directory / "minilm-onnx.mlir"
    subprocess.run(
        [tools / "torch-mlir-import-onnx", model, "--opset-version=17", "-o", imported],
        check=True,
    )
    passes = [
        "--torch-onnx-to-torch-backend-pipeline",
        "--torch-backend-to-linalg-on-tensors-backend-pipeline",
    ]
    subprocess.run(
        [tools / "torch-mlir-opt", imported, *passes, "-o", program], check=True
    )
    imported.unlink()
    tokens = _tokenize()
    inputs = [tokens[each.name] for each in onnx.load(model).graph.input]
    return _check(
        program, inputs, onnxruntime.InferenceSession(model).run(None, tokens)
    )


def _encode(layers: dict[str, Any], tables: dict[str, Any], ids: Any, mask: Any) -> Any:
    """BERT in Flax's layers, on weights with PyTorch's names."""

    def dense(name: str, x: Any) -> Any:
        weights = {"kernel": layers[f"{name}.weight"], "bias": layers[f"{name}.bias"]}
        return linen.Dense(len(weights["bias"])).apply({"params": weights}, x)

    def norm(name: str, x: Any) -> Any:
        name += ".LayerNorm"
        weights = {"scale": layers[f"{name}.weight"], "bias": layers[f"{name}.bias"]}
        return linen.LayerNorm(epsilon=1e-12).apply({"params": weights}, x)

    word, position, kind = (
        tables[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    x = norm("embeddings", word[ids] + position[: ids.shape[1]] + kind[0])
    for layer in (f"encoder.layer.{index}" for index in range(NORMS // 2)):
        heads = (
            dense(f"{layer}.attention.self.{name}", x).reshape(*ids.shape, 12, -1)
            for name in ("query", "key", "value")
        )
        mixed = linen.dot_product_attention(*heads, mask=mask[:, None, None] > 0)
        x += dense(f"{layer}.attention.output.dense", mixed.reshape(x.shape))
        x = norm(f"{layer}.attention.output", x)
        wide = linen.gelu(dense(f"{layer}.intermediate.dense", x), approximate=False)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    return x


def _convert(text: str) -> str:
    stablehlo.register_stablehlo_passes()
    passes = "func.func(chlo-legalize-to-stablehlo),stablehlo-legalize-to-linalg"
    with make_ir_context():
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(f"builtin.module({passes})").run(module.operation)
        return str(module)


def from_flax(directory: Path) -> bool:
    """Compares the model, and then its gradients, with JAX."""
    model = transformers.BertModel.from_pretrained(NAME, add_pooling_layer=False)
    weights = {name: each.numpy() for name, each in model.state_dict().items()}
    tables = {name: each for name, each in weights.items() if "_embeddings" in name}
    layers = {
        name: each.T.copy() for name, each in weights.items() if name not in tables
    }
    tokens = _tokenize()
    ids, mask = (
        tokens[name].astype(np.int32) for name in ("input_ids", "attention_mask")
    )
    arguments = layers, tables, ids, mask

    def loss(*operands: Any) -> Any:
        return jax.numpy.tanh(_encode(*operands)).sum()

    passed = True
    for name, function, gradients in (
        ("flax", _encode, 0),
        # Nothing needs the gradient of the first norm's input.
        ("flax-training", jax.value_and_grad(loss), NORMS - 1),
    ):
        jitted = jax.jit(function, keep_unused=True)
        program = directory / f"minilm-{name}.mlir"
        program.write_text(_convert(jitted.lower(*arguments).as_text()))
        expected = jax.tree.leaves(jitted(*arguments))
        passed &= _check(program, jax.tree.leaves(arguments), expected, gradients)
    return passed
