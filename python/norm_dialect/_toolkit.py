"""Finds the parts of CUDA that the compiler and the runtime use."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import os
import shutil
from collections.abc import Iterator
from pathlib import Path


def _in_package(package: str, *paths: str) -> Iterator[Path]:
    spec = importlib.util.find_spec(package)
    for root in (spec and spec.submodule_search_locations) or ():
        yield from (Path(root, path) for path in paths)


def _on_path() -> Iterator[Path]:
    for directory in os.get_exec_path():
        if ptxas := shutil.which("ptxas", path=directory):
            yield Path(ptxas).resolve()


def _toolkits() -> Iterator[Path]:
    if home := os.environ.get("CUDA_HOME"):
        yield Path(home)
    yield from (ptxas.parent.parent for ptxas in _on_path())
    yield from _in_package("nvidia", "cu13", "cuda_nvcc")
    # PyTorch's builds for CUDA depend on Triton, which has both parts.
    yield from _in_package("triton", "backends/nvidia")


def _find(*paths: str) -> Iterator[Path]:
    candidates = (toolkit / path for toolkit in _toolkits() for path in paths)
    return filter(Path.is_file, candidates)


def find_every_ptxas() -> list[Path]:
    """The compiler takes the first that is new enough for the kernels."""
    return list(dict.fromkeys(ptxas.resolve() for ptxas in _find("bin/ptxas")))


def find_libdevice() -> Path | None:
    # The layouts of NVIDIA, Debian and Triton.
    directories = ("nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice", "lib")
    return next(_find(*(f"{place}/libdevice.10.bc" for place in directories)), None)


def load_cublaslt() -> None:
    """Loads NVIDIA's Python package of cuBLASLt, where the runtime cannot look."""
    copies = ("cu13/lib/libcublasLt.so.13", "cublas/lib/libcublasLt.so.12")
    for copy in copies:
        with contextlib.suppress(OSError):
            ctypes.CDLL(Path(copy).name, mode=os.RTLD_NOLOAD)
            return
    for path in _in_package("nvidia", *copies):
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(path))
            return
