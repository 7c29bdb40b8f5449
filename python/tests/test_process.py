"""What compiling and calling do to the process: signals, exit and a full disk."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import os, resource, signal, threading, time
import norm_dialect, numpy as np

# A shell starts its background jobs with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

T = "tensor<?x?xf32>"
PRODUCT = f'''
func.func @product(%a: {T}, %b: {T}, %c: {T}) -> {T} {{
  %y = linalg.matmul ins(%a, %b : {T}, {T}) outs(%c : {T}) -> {T}
  return %y : {T}
}}'''
NEGATE = f"func.func @f(%x: {T}) -> {T} {{ %y = arith.negf %x : {T} return %y : {T} }}"
"""


@pytest.fixture
def ptxas(tmp_path):
    """Gives the scripts a ptxas that runs a shell command."""

    def write(command):
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/ptxas").write_text(f"#!/bin/sh\n{command}")
        (tmp_path / "bin/ptxas").chmod(0o755)

    return write


@pytest.fixture
def run(tmp_path):
    def run(script):
        places = {"CUDA_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + script],
            env={**os.environ, **places, "NORM_CACHE_DIR": "", "NORM_NUM_THREADS": "2"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_ctrl_c_during_a_compile(ptxas, run):
    ptxas("kill -INT $PPID; while kill -0 $PPID; do sleep 0.1; done")
    assert "interrupted" in run("""
try:
    norm_dialect.compile(NEGATE, "sm_80")
except KeyboardInterrupt:
    print("interrupted", norm_dialect.compile(NEGATE, "cpu"))
""")


def test_ctrl_c_during_a_call(run):
    assert "interrupted" in run("""
product = norm_dialect.compile(PRODUCT, "cpu")
square = np.zeros((16384, 16384), "f")
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    product(square, square, square)
except KeyboardInterrupt:
    del product, square
    time.sleep(0.2)
    print("interrupted")
""")


@pytest.mark.parametrize("work", ["f(x)", "norm_dialect.compile(NEGATE, 'cpu')"])
def test_daemon_thread_at_exit(run, work):
    run(f"""
f, x = norm_dialect.compile(NEGATE, "cpu"), np.ones((1024, 1024), "f")
started = threading.Event()
def repeat():
    while True:
        {work}
        started.set()
threading.Thread(target=repeat, daemon=True).start()
started.wait()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
# The thread returns while the interpreter is destroying this.
import sys; sys.slow = Slow()
""")


def test_full_temporary_directory(ptxas, run, tmp_path):
    ptxas("exit 1")
    assert f"cannot write a temporary file in {tmp_path}" in run("""
resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
try:
    norm_dialect.compile(NEGATE, "sm_80")
except norm_dialect.CompileError as error:
    print(error)
""")
