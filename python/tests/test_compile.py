"""`norm_dialect.compile` and the cache. These do not import PyTorch."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import norm_dialect
import numpy as np
import pytest
from norm_dialect import _native, _toolkit

SOURCE = """
func.func @rms(%x: tensor<?x8xf32>, %w: tensor<8xf32>) -> (tensor<?x8xf32>, tensor<?xf32>) {
  %y, %r = norm.rms_norm %x scale(%w) axes = [1] epsilon = 1.0e-6
      : (tensor<?x8xf32>, tensor<8xf32>) -> (tensor<?x8xf32>, tensor<?xf32>)
  return %y, %r : tensor<?x8xf32>, tensor<?xf32>
}
"""  # noqa: E501

SCALED = """
func.func @scaled(%x: tensor<2x4xbf16> {norm.strides = array<i64: 8, 1>}, %f: bf16)
    -> tensor<2x4xbf16> {
  %all = tensor.splat %f : tensor<2x4xbf16>
  %y = arith.mulf %x, %all : tensor<2x4xbf16>
  return %y : tensor<2x4xbf16>
}
"""

X = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)
W = np.linspace(1, 2, 8, dtype=np.float32)


def check(function, x=X):
    y, rstd = function(x, W)
    wanted = 1 / np.sqrt((x.astype(float) ** 2).mean(1) + 1e-6)
    np.testing.assert_allclose(rstd, wanted, rtol=1e-6)
    np.testing.assert_allclose(y, x * wanted[:, None] * W, rtol=1e-5)


class Foreign:
    """An array that has nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.fixture(scope="module")
def rms():
    return norm_dialect.compile(SOURCE)


def test_layouts(rms):
    misaligned = np.concatenate([[1], X.ravel()], dtype=np.float32)[1:].reshape(5, 8)
    for x in (X, X[:0], X[::-2], np.asfortranarray(X), misaligned):
        check(rms, x)


def test_dlpack(rms):
    y, _ = rms(Foreign(X[:, ::-1]), Foreign(W))
    np.testing.assert_array_equal(np.from_dlpack(y), rms(X[:, ::-1], W)[0])


def test_scalars_and_declared_strides():
    scaled = norm_dialect.compile(SOURCE + SCALED, entry="scaled")
    whole = np.arange(16).astype(ml_dtypes.bfloat16).reshape(2, 8)
    for x in (whole[:, :4], whole[:, :4].copy()):
        assert scaled(x, 0.5).tolist() == [[0, 0.5, 1, 1.5], [4, 4.5, 5, 5.5]]
    with pytest.raises(TypeError, match="must be a number"):
        scaled(x, "half")


def test_threads(rms):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: check(rms, X * index), range(1, 40)))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X,), TypeError, "rms takes 2 arguments, but got 1"),
        ((X.astype(float), W), TypeError, r"0 \(x\): it must be float32\[\?, 8\]"),
        ((X, W[:4]), ValueError, r"1 \(w\).*but is float32\[4\]"),
        ((X[0], W), ValueError, r"but is float32\[8\]"),
        ((X.tolist(), W), TypeError, "it is a list"),
    ],
)
def test_bad_call(rms, arguments, error, message):
    with pytest.raises(error, match=message):
        rms(*arguments)


def test_extents_that_disagree():
    add = norm_dialect.compile("""
        func.func @add(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
          %sum = arith.addf %a, %b : tensor<?xf32>
          return %sum : tensor<?xf32>
        }""")
    with pytest.raises(ValueError, match="must equal"):
        add(W, W[:4])


def test_bad_module():
    with pytest.raises(norm_dialect.CompileError, match=r"^3:\d+: .*epsilon"):
        norm_dialect.compile(SOURCE.replace("1.0e-6", "-1.0"))
    with pytest.raises(norm_dialect.CompileError, match="unknown target 'tpu'"):
        norm_dialect.compile(SOURCE, "tpu")
    with pytest.raises(ValueError, match="public functions: rms, scaled"):
        norm_dialect.compile(SOURCE + SCALED)


def test_gpu_needs_no_toolkit_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CUDA_HOME", raising=False)
    if not _toolkit.find_libdevice():
        pytest.skip("neither NVIDIA's packages nor Triton are installed")
    source = SOURCE.replace(
        "return %y", "%e = math.erf %y : tensor<?x8xf32>\nreturn %e"
    )
    remarks = " ".join(norm_dialect.compile(source, "sm_90a").remarks)
    assert "math.erf" in remarks and "ptxas" not in remarks


def test_no_llvm_symbol_is_exported():
    for library in Path(_native.__file__).parent.glob("*.so"):
        listing = subprocess.check_output(["nm", "-DC", "--defined-only", library])
        assert b"PyInit" in listing or b"normpy::compile" in listing
        assert b"llvm" not in listing.lower() and b"mlir" not in listing.lower()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NORM_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_cache_is_used(cache, monkeypatch):
    remarks = norm_dialect.compile(SOURCE).remarks
    monkeypatch.setattr(_native, "compile", None)
    check(function := norm_dialect.compile(SOURCE))
    assert function.remarks == remarks


def test_cache_keys(cache, monkeypatch):
    norm_dialect.compile(SOURCE, "cpu")
    norm_dialect.compile(SOURCE, "sm_80")
    norm_dialect.compile(SOURCE, "cpu", fuse=False)
    norm_dialect.compile(SOURCE.replace("1.0e-6", "1.0e-5"), "cpu")
    monkeypatch.setattr(_native, "fingerprint", lambda: "another build")
    norm_dialect.compile(SOURCE, "cpu")
    assert len(list(cache.iterdir())) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[:-9],
        lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:],
    ],
)
def test_damaged_entry_is_rebuilt(cache, damage):
    norm_dialect.compile(SOURCE)
    (entry,) = cache.iterdir()
    intact = entry.read_bytes()
    entry.write_bytes(damage(intact))
    check(norm_dialect.compile(SOURCE))
    assert entry.read_bytes() == intact


def test_processes_race_for_an_entry(cache):
    script = (
        f"import norm_dialect, numpy as np; f = norm_dialect.compile({SOURCE!r}); "
        "assert f(np.full((1, 8), 2, 'f'), np.ones(8, 'f'))[1].round(3) == 0.5"
    )
    racers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]
    assert [racer.wait() for racer in racers] == [0] * 4
    # This one only loads, and has compiled nothing before.
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(list(cache.iterdir())) == 1


def test_cache_that_cannot_be_written(cache, monkeypatch):
    (cache / "file").touch()
    monkeypatch.setenv("NORM_CACHE_DIR", str(cache / "file" / "below"))
    with pytest.warns(UserWarning, match="cannot cache kernels"):
        check(norm_dialect.compile(SOURCE))
