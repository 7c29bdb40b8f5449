"""`norm_dialect.compile` and the cache. Only one of these imports PyTorch."""

import copy
import os
import pickle
import platform
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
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


def test_read_only_dlpack(rms):
    frozen = X.copy()
    frozen.flags.writeable = False
    y, _ = rms(Foreign(frozen), W)
    np.testing.assert_array_equal(np.from_dlpack(y), rms(X, W)[0])


def test_dlpack_without_versions(rms):
    old = Foreign(X)
    old.__dlpack__ = lambda stream: X.__dlpack__()
    np.testing.assert_array_equal(np.from_dlpack(rms(old, W)[0]), rms(X, W)[0])


def identity(type, attributes=""):
    return norm_dialect.compile(
        f"func.func @f(%x: {type} {attributes}) -> {type} {{ return %x : {type} }}"
    )


def test_values_that_pytorch_keeps_in_flags():
    torch = pytest.importorskip("torch")
    same = identity("tensor<?xf32>")
    for device in {"cpu", "cpu" if same.target == "cpu" else "cuda"}:
        for values in ([1 + 2j], [1 + 2j, 3 - 4j]):
            negated = torch.tensor(values, device=device).conj().imag
            assert same(negated).tolist() == [-value.imag for value in values]
        assert same(torch._efficientzerotensor(2, device=device)).tolist() == [0, 0]


def test_strides_that_share_addresses():
    same = identity("tensor<2x2xf32>", "{norm.strides = array<i64: 1, 1>}")
    assert same(np.float32([[1, 2], [2, 3]])).tolist() == [[1, 2], [2, 3]]
    with pytest.raises(ValueError, match="different elements at one address"):
        same(np.float32([[1, 2], [3, 4]]))


@pytest.mark.parametrize(
    ("type", "fitting", "too_large", "of_another_kind"),
    [
        (
            "i8",
            [-128, np.uint64(127), True],
            [300, np.int64(300), np.uint8(128)],
            [1.0],
        ),
        ("i64", [-(2**63)], [np.uint64(2**63)], [np.timedelta64(1, "ns")]),
        ("i1", [np.True_, 0], [2, np.int8(-1)], [0.5]),
        (
            "f16",
            [-np.inf, np.int8(3), ml_dtypes.bfloat16(1.5), np.longdouble(2)],
            [1e5, np.float64(-1e5), 10**400],
            [np.complex64(1j), np.str_("1"), np.datetime64(1, "ns")],
        ),
        ("bf16", [2.0**127], [1e39], [1j]),
    ],
)
def test_scalar_keeps_its_value(type, fitting, too_large, of_another_kind):
    splat = norm_dialect.compile(f"""
        func.func @splat(%n: {type}) -> tensor<1x{type}> {{
          %all = tensor.splat %n : tensor<1x{type}>
          return %all : tensor<1x{type}>
        }}""")
    assert [splat(number).item() for number in fitting] == fitting
    for numbers, error in (too_large, OverflowError), (of_another_kind, TypeError):
        for number in numbers:
            with pytest.raises(error, match=r"argument 0 \(n\)"):
                splat(number)


def test_pickle_and_copy():
    unfused = norm_dialect.compile(SCALED + SOURCE, entry="rms", fuse=False)
    for other in pickle.loads(pickle.dumps(unfused)), copy.deepcopy(unfused):
        check(other)
        assert (other.target, other.remarks) == (unfused.target, unfused.remarks)


def test_batch_invariant():
    source = """
!x = tensor<BATCHx300xf32>
!w = tensor<300x300xf32>
func.func @f(%x: !x, %w: !w) -> !x {
  %p = linalg.matmul ins(%x, %w : !x, !w) outs(%x : !x) -> !x
  %y, %r = norm.rms_norm %p axes = [1] epsilon = 1.0e-6
      : (!x) -> (!x, tensor<BATCHxf32>)
  return %y : !x
}"""
    w = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)

    def last_sample(batch, rows, invariant):
        text = source.replace("BATCH", batch)
        function = norm_dialect.compile(text, "cpu", batch_invariant=invariant)
        return pickle.loads(pickle.dumps(function))(w[-rows:], w)[-1].tobytes()

    assert last_sample("1", 1, True) == last_sample("?", 7, True)
    assert last_sample("1", 1, False) != last_sample("?", 7, False)


def test_byte_order_mark():
    check(norm_dialect.compile("\ufeff" + SOURCE))


def test_every_schedule_can_be_named():
    function = norm_dialect.compile(SCALED, "sm_90a", schedule="pointwise")
    assert "schedule 'pointwise'" in " ".join(function.remarks)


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
        ((np.ma.masked_less(X, 0), W), TypeError, "it has masked elements"),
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


def test_old_ptxas_is_passed_over(tmp_path, monkeypatch):
    if not _toolkit.find_every_ptxas():
        pytest.skip("there is no ptxas")
    old = tmp_path / "bin" / "ptxas"
    old.parent.mkdir()
    old.write_text("#!/bin/sh\necho Unsupported .version; exit 255")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    assert "ptxas" not in " ".join(norm_dialect.compile(SOURCE, "sm_80").remarks)


def test_chip_that_llvm_does_not_know():
    assert "for sm_103" in " ".join(norm_dialect.compile(SOURCE, "sm_107").remarks)


def test_wheel_loads_on_ubuntu_22_04():
    if tuple(map(int, platform.libc_ver()[1].split("."))) > (2, 36):
        pytest.skip("a newer C library brings newer symbols")
    tags = distribution("norm-dialect").read_text("WHEEL")
    assert min(map(int, re.findall(r"manylinux_2_(\d+)", tags))) <= 35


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
    norm_dialect.compile(SOURCE, "cpu", batch_invariant=True)
    norm_dialect.compile(SOURCE.replace("1.0e-6", "1.0e-5"), "cpu")
    monkeypatch.setattr(_native, "fingerprint", lambda: "another build")
    norm_dialect.compile(SOURCE, "cpu")
    assert len(list(cache.iterdir())) == 6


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


@pytest.mark.parametrize("mode", [0o777, 0o770, 0o1777])
def test_cache_that_others_can_write(cache, monkeypatch, mode):
    norm_dialect.compile(SOURCE)
    cache.chmod(mode)
    compiles = []
    compile = _native.compile
    monkeypatch.setattr(
        _native, "compile", lambda *a: compiles.append(a) or compile(*a)
    )
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        check(norm_dialect.compile(SOURCE))
        check(norm_dialect.compile(SOURCE, fuse=False))
    assert len(compiles) == 2 and len(list(cache.iterdir())) == 1
    assert len(warned) == 1 and "other users can write" in str(warned[0].message)


def test_entry_that_others_can_write_is_replaced(cache):
    norm_dialect.compile(SOURCE)
    (entry,) = cache.iterdir()
    entry.chmod(0o666)
    norm_dialect.compile(SOURCE)
    assert entry.stat().st_mode & 0o022 == 0


def test_cache_in_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NORM_CACHE_DIR", "~/kernels")
    norm_dialect.compile(SOURCE)
    assert [path.name for path in tmp_path.iterdir()] == ["kernels"]
