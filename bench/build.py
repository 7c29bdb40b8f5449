"""Compiles the workloads and the copy kernel, in the background."""

import itertools
import os
import shutil
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from bench import library, programs
from bench.variants import Variant
from bench.workloads import InputError, Workload

ROOT = Path(__file__).resolve().parent.parent
COMPILE_SECONDS = 120


class CompileError(Exception):
    pass


def find_tool(name: str, *directories: Path) -> str:
    path = os.pathsep.join([*map(str, directories), os.environ["PATH"]])
    if found := shutil.which(name, path=path):
        return found
    places = "".join(f"in {directory} or " for directory in directories)
    raise InputError(f"{name} is not {places}on PATH")


def find_compiler(name: str = "norm-compile") -> str:
    """Looks in the bundle and in the build directory first."""
    return find_tool(name, ROOT / "bin", ROOT / "build/bin")


def local_chip() -> str:
    """Returns the target for the first GPU."""
    query = subprocess.run(
        [find_compiler(), "--print-target"], capture_output=True, text=True
    )
    if query.returncode:
        raise InputError(
            f"{query.stderr.partition('error: ')[2].strip()}; try --target=cpu"
        )
    return query.stdout.strip()


def _run(command: list[str], output: Path) -> Path:
    try:
        # The measuring process must not have to wait for a core.
        process = subprocess.run(
            ["nice", *command, "-o", str(output)],
            capture_output=True,
            text=True,
            timeout=COMPILE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"not compiled in {COMPILE_SECONDS} s") from None
    if process.returncode:
        errors = [line for line in process.stderr.splitlines() if "error: " in line]
        if errors:
            raise CompileError(errors[0].partition("error: ")[2])
        status = f"{Path(command[0]).name} ended with code {process.returncode}"
        raise CompileError(f"{status}\n{process.stderr}".strip())
    return output


class Builder:
    def __init__(self, compiler: str, target: str, directory: Path) -> None:
        self._compiler = compiler
        self._target = target
        self._directory = directory
        self._sources: dict[str, Path] = {}
        self._numbers = itertools.count()
        self._pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

    def copy_kernel(self) -> Future[Path]:
        home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
        command = [
            find_tool("nvcc", home / "bin"),
            *("-shared", "-Xcompiler=-fPIC", "-arch=native"),
            str(Path(__file__).with_name("copy.cu")),
        ]
        return self._pool.submit(_run, command, self._directory / "libcopy.so")

    def workload(self, workload: Workload, variant: Variant | None) -> Future[Path]:
        variant = variant or Variant()
        forced = {variant.backward: variant.schedule}
        text = programs.to_mlir(
            workload, forced.get(False), library.FUNCTION, forced.get(True)
        )
        settings = f":{variant.settings}" if variant.settings else ""
        return self.program(text, f"--target={self._target}{settings}", *variant.flags)

    def program(self, text: str, *flags: str) -> Future[Path]:
        # A library names its source, so equal texts share a file.
        if not (source := self._sources.get(text)):
            source = self._sources[text] = (
                self._directory / f"workload{len(self._sources)}.mlir"
            )
            source.write_text(text)
        output = self._directory / f"workload{next(self._numbers)}.so"
        return self._pool.submit(_run, [self._compiler, str(source), *flags], output)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
