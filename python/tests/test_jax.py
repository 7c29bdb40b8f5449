"""StableHLO from JAX, compared with JAX's own results."""

import pickle
import re
import sys

import norm_dialect
import numpy as np
import pytest

jax = pytest.importorskip("jax")
linen = pytest.importorskip("flax.linen")
nnx = pytest.importorskip("flax.nnx")
jnp = jax.numpy

SHAPE = (4, 5, 6, 32)
LINEN = {
    "layer": ("layer_norm", linen.LayerNorm, {}),
    "two_pass": ("layer_norm", linen.LayerNorm, {"use_fast_variance": False}),
    "rms": ("rms_norm", linen.RMSNorm, {}),
    "group": ("group_norm", linen.GroupNorm, {"num_groups": 4}),
    "instance": ("group_norm", linen.InstanceNorm, {}),
    "batch": ("batch_norm", linen.BatchNorm, {"use_running_average": False}),
}
NNX = {
    "layer": ("layer_norm", nnx.LayerNorm, {}),
    "rms": ("rms_norm", nnx.RMSNorm, {}),
    "group": ("group_norm", nnx.GroupNorm, {"num_groups": 4}),
    "instance": ("group_norm", nnx.InstanceNorm, {}),
    "batch": ("batch_norm", nnx.BatchNorm, {}),
}


def draw(*shape, seed=0, dtype=np.float32):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), dtype)


def vary(tree):
    """Parameters start as zeros and ones, which would hide a mistake."""
    return jax.tree.map(lambda x: x + 0.3 * abs(draw(*x.shape, seed=1)), tree)


def raised(compiled):
    return sorted(re.findall(r"raised norm\.(\w+)", "\n".join(compiled.remarks)))


def check(function, *arguments, tolerance=2e-5):
    """Returns the compiled function, once it has given JAX's results."""
    compiled = norm_dialect.compile(jax.export.export(jax.jit(function))(*arguments))

    def compare(actual, expected):
        assert actual.dtype == expected.dtype
        actual, expected = np.float64(actual), np.float64(expected)
        limit = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=limit)

    jax.tree.map(compare, compiled(*arguments), jax.jit(function)(*arguments))
    return compiled


def with_gradients(function):
    """`function` returns an output and a state. Both are results too."""

    def step(parameters, x, dy):
        y, pull, state = jax.vjp(function, parameters, x, has_aux=True)
        return y, state, pull(dy)

    return step


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("name", LINEN)
def test_linen(name, dtype):
    op, kind, options = LINEN[name]
    layer = kind(dtype=dtype, **options)
    x, dy = draw(*SHAPE, dtype=dtype), draw(*SHAPE, seed=2, dtype=dtype)
    variables = vary(layer.init(jax.random.key(0), x))

    def apply(parameters, x):
        return layer.apply(variables | {"params": parameters}, x, mutable="batch_stats")

    tolerance = 2e-5 if dtype == jnp.float32 else 2**-6
    step = check(with_gradients(apply), variables["params"], x, dy, tolerance=tolerance)
    assert raised(step) == [op, f"{op}_grad"]


@pytest.mark.parametrize("name", NNX)
def test_nnx(name):
    op, kind, options = NNX[name]
    layer = kind(SHAPE[-1], rngs=nnx.Rngs(0), **options)
    graph, parameters, rest = nnx.split(layer, nnx.Param, ...)

    def apply(parameters, x):
        own = nnx.merge(graph, parameters, rest, copy=True)
        return own(x), nnx.state(own, nnx.BatchStat)

    x, dy = draw(*SHAPE), draw(*SHAPE, seed=2)
    step = check(with_gradients(apply), vary(parameters), x, dy)
    assert raised(step) == [op, f"{op}_grad"]


def test_frozen_batch_norm():
    layer, x = linen.BatchNorm(use_running_average=True), draw(*SHAPE)
    variables = vary(layer.init(jax.random.key(0), x))
    assert raised(check(layer.apply, variables, x)) == ["batch_norm_inference"]


def centre(x):
    return x - x.mean(-1, keepdims=True)


def variance(x, **options):
    return jnp.var(x, -1, keepdims=True, **options)


def mean_square(x):
    return jnp.mean(x**2, -1, keepdims=True)


@pytest.mark.parametrize(
    ("op", "norm"),
    [
        ("layer_norm", lambda x: centre(x) / jnp.sqrt(variance(x) + 1e-5)),
        ("layer_norm", lambda x: centre(x) / x.std(-1, keepdims=True)),
        ("layer_norm", jax.nn.standardize),
        ("rms_norm", lambda x: x * (mean_square(x) + 1e-6) ** -0.5),
        ("l2_norm", lambda x: x / jnp.linalg.norm(x, axis=-1, keepdims=True)),
    ],
)
def test_written_out(op, norm):
    def loss(w, x, residual):
        total = x + residual
        return jnp.sum(jax.nn.silu(norm(total) * (1 + w)) * total)

    operands = draw(32), draw(6, 32, seed=1), draw(6, 32, seed=2)
    step = check(jax.value_and_grad(loss, (0, 1)), *operands)
    assert raised(step) == [op, f"{op}_grad"]


@pytest.mark.parametrize(
    ("reason", "norm"),
    [
        ("unbiased", lambda x: centre(x) / jnp.sqrt(variance(x, ddof=1) + 1e-5)),
        ("adds epsilon to the root", lambda x: x / (jnp.sqrt(mean_square(x)) + 0.1)),
        ("numerator is not", lambda x: x / jnp.sqrt(variance(x) + 1e-5)),
        ("a step that no norm has", lambda x: x / jnp.sqrt(jnp.log1p(mean_square(x)))),
    ],
)
def test_look_alike(reason, norm):
    compiled = check(norm, draw(6, 32))
    assert not raised(compiled)
    assert any(reason in remark and __file__ in remark for remark in compiled.remarks)


class Block(linen.Module):
    @linen.compact
    def __call__(self, tokens):
        x = linen.Embed(50, 32)(tokens)
        attend = linen.MultiHeadDotProductAttention(4)
        x += attend(linen.LayerNorm()(x), mask=linen.make_causal_mask(tokens))
        front, back = jnp.split(linen.Dense(128)(linen.RMSNorm()(x)), 2, -1)
        x += linen.Dense(32)(jnp.concatenate([linen.gelu(front), back], -1))
        return jnp.pad(x, ((0, 0), (1, 0), (0, 0)))


def test_transformer_block():
    tokens = jnp.arange(14).reshape(2, 7) * 3
    variables = vary(Block().init(jax.random.key(0), tokens))
    block = check(Block().apply, variables, tokens, tolerance=1e-4)
    assert raised(block) == ["layer_norm", "rms_norm"]


def test_text_takes_and_gives_arrays():
    x = draw(6, 32)
    text = jax.jit(jax.nn.standardize).lower(x).as_text()
    y = norm_dialect.compile(text)(np.asarray(x))
    np.testing.assert_allclose(y, jax.nn.standardize(x), atol=1e-5)


def test_export_is_called_as_in_jax():
    def function(pair, unused, *, factor):
        return {"sum": (pair[0] + pair[1]) * factor}

    arguments = (draw(3), draw(3, seed=1)), draw(2)
    export = jax.export.export(jax.jit(function), platforms=["cpu", "cuda"])
    compiled = norm_dialect.compile(export(*arguments, factor=2.0))
    result = pickle.loads(pickle.dumps(compiled))(*arguments, factor=3.0)
    np.testing.assert_allclose(result["sum"], function(*arguments, factor=3.0)["sum"])
    with pytest.raises(ValueError):
        compiled(arguments[0], factor=3.0)


def test_errors_name_the_cause(monkeypatch):
    def refuse(function, argument):
        with pytest.raises(norm_dialect.CompileError) as error:
            norm_dialect.compile(jax.export.export(jax.jit(function))(argument))
        return str(error.value)

    message = refuse(lambda x: jnp.sort(x).at[2].set(1.0), draw(5))
    assert "stablehlo.scatter, stablehlo.sort" in message
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 8"), np.float32)
    assert "dynamic shapes" in refuse(jnp.tanh, batch)
    with pytest.raises(norm_dialect.CompileError, match="error"):
        norm_dialect.compile("%0 = stablehlo.add %missing")

    monkeypatch.setitem(sys.modules, "jaxlib.mlir", None)
    with pytest.raises(ImportError, match=r"norm-dialect\[jax\]"):
        norm_dialect.compile("%0 = stablehlo.constant dense<1.0> : tensor<f32>")
