"""Tries each limit of docs/limits.md from both sides: `limits.py DIRECTORY`.

A program at a limit must compile. Where that would take long it has another
fault, which is then found in place of the limit.
"""

import re
import resource
import subprocess
import sys
from pathlib import Path

T = "tensor<4x8xf32>"
MAP = "affine_map<(m, n) -> (m, n)>"
# Its error comes after the limits are checked, and before any work is done.
LATER = "--target=sm_0", "unknown target"
directory = Path(sys.argv[1])
directory.mkdir(exist_ok=True)
source = directory / "f.mlir"


def function(arguments, body, result, type=T, name="@f"):
    head = f"func.func {name}({arguments}) -> {type} {{"
    return "\n".join([head, *body, f"return {result} : {type}", "}\n"])


def norm(shape):
    type, kept = (
        f"tensor<{'x'.join([*map(str, s), 'f32'])}>" for s in (shape, shape[1:])
    )
    op = "%y:2 = norm.rms_norm %x axes = [0] epsilon = 1.0"
    return function(
        f"%x: {type}", [op, f": ({type}) -> ({type}, {kept})"], "%y#0", type
    )


def generic(inputs, ops):
    def repeat(text):
        return ", ".join(text.replace("#", str(i)) for i in range(inputs))

    body = [
        f"%y = norm.generic domain = [4, 8] ins({repeat('%x')})",
        f"input_maps = [{repeat(MAP)}] result_maps = [{MAP}] {{",
        f"^bb0({repeat('%a#: f32')}):",
        "%v1 = norm.sum %a0 over [1] : f32",
        *(
            f"%v{i + 1} = arith.addf %v{i}, %a{i % inputs} : f32"
            for i in range(1, ops - 1)
        ),
        f"norm.yield %v{ops - 1} : f32 }} : ({repeat(T)}) -> {T}",
    ]
    return function(f"%x: {T}", body, "%y")


def windows(count):
    pattern = r"arith.addf %\w+, %a0"
    return re.sub(
        pattern,
        r"norm.window_sum %a0 along [1] before 1 after 0",
        generic(1, count + 2),
    )


def signature(values):
    return function(", ".join(f"%x{i}: {T}" for i in range(values - 1)), [], "%x0")


def constant(bytes):
    type = f"tensor<{bytes}xi8>"
    return function(
        "", [f"%c = arith.constant sparse<[[0]], [1]> : {type}"], "%c", type
    )


def views(count):
    def type(i):
        return f"tensor<{count - i + 4}x8xf32>"

    body = [
        f"%v{i + 1} = tensor.extract_slice %v{i}[1, 0] [{count - i + 3}, 8] [1, 1]"
        f" : {type(i)} to {type(i + 1)}"
        for i in range(count)
    ]
    body.append(f"%y = arith.negf %v{count} : {T}")
    return function(f"%v0: {type(0)}", body, "%y")


def calls(depth, width=1):
    """Each of `depth` functions calls the next `width` times."""
    text = function(f"%v0: {T}", [], "%v0", name="private @f0")
    for level in range(1, depth + 1):
        body = [
            f"%v{i + 1} = call @f{level - 1}(%v{i}) : ({T}) -> {T}"
            for i in range(width)
        ]
        name = f"private @f{level}"
        if level == depth:
            name = "@f"
        text += function(f"%v0: {T}", body, f"%v{width}", name=name)
    return text


def inlined(ops):
    """Level n of a binary tree of calls has 6 * 2^n - 4 ops, and level 0 has 2."""
    whole, rest = divmod(ops - 2, 6 * 2**10 - 4 + 1)
    tree = calls(10, 2).replace("@f(", "private @tree(")
    body = [f"%v{i + 1} = call @tree(%v{i}) : ({T}) -> {T}" for i in range(whole)]
    body += [f"%c{i} = arith.constant 0" for i in range(rest)]
    return tree + function(f"%v0: {T}", body, f"%v{whole}")


def brackets(depth):
    """Those in strings and comments do not count."""
    inner = f'"{"(" * 300}\\"{"[" * 300}\\\\" // {"{" * 300}\n'
    nested = "[" * (depth - 1) + inner + "]" * (depth - 1)
    return f"module attributes {{a.b = {nested}}} {{\n{norm([4, 8])}}}"


def run(*command, error=None, **options):
    done = subprocess.run(command, capture_output=True, timeout=120, **options)
    said = done.stderr.decode(errors="replace")
    assert done.returncode == bool(error) and (error or "") in said, (
        command,
        said[:2000],
    )


def compile(target, error=None):
    emit = "object" if target.endswith("cpu") else "ptx"
    run(
        "norm-compile",
        source,
        target,
        f"--emit={emit}",
        "-o",
        directory / "f.o",
        error=error,
    )


def check(write, limit, error, is_slow=False):
    source.write_text(write(limit))
    if is_slow:
        compile(*LATER)
    else:
        compile("--target=cpu")
        compile("--target=sm_80")
    source.write_text(write(limit + 1))
    compile("--target=cpu", error)
    run("norm-run", source, "--target=cpu", error=error)


def check_programs():
    check(lambda n: norm([2] + [1] * (n - 1)), 64, "has 65 axes, but the limit is 64")
    check(lambda n: norm([n]), 2**59 - 1, "must have fewer than 2^61 bytes")
    check(lambda n: norm([0, n]), 2**59 - 1, "must have fewer than 2^61 bytes")
    run("norm-opt", source, "--norm-to-nvvm", error="fewer than 2^61 bytes")
    check(
        lambda n: generic(1, n), 1024, "has 1025 ops in its body, but the limit is 1024"
    )
    check(lambda n: generic(n - 1, 130), 128, "has 129 operands and results")
    check(windows, 16, "has 17 window sums", is_slow=True)
    check(signature, 4096, "'f' has 4097 arguments and results", is_slow=True)
    check(constant, 2000 << 20, "have 2097152001 bytes, but the limit", is_slow=True)
    check(brackets, 256, "line 1 of " + f"{source} nests brackets deeper")
    run("norm-opt", source, error="nests brackets deeper")
    source.write_text("// \r" + brackets(100000).replace("\n", "\r"))
    run("norm-opt", source, error="nests brackets deeper")
    check(calls, 256, "a chain of 257 calls")
    check(inlined, 2**20, "this has 1048577 ops, but the limit", is_slow=True)
    check(views, 256, "a chain of 257 slices")
    run("norm-opt", source, "--norm-to-gpu", error="a chain of 257 slices")

    # Callers first, and far enough to overflow the stack or the memory.
    first_to_last = reversed(calls(20000).split("func.func")[1:])
    source.write_text("".join("func.func" + text for text in first_to_last))
    compile("--target=cpu", "a chain of 257 calls")
    source.write_text(calls(100, 2))
    compile("--target=cpu", "ops, but the limit is 1048576")


def restrict(bytes=2**32):
    resource.setrlimit(resource.RLIMIT_DATA, (bytes, bytes))


def refuse_at_once(*command, error):
    """Leaves too little memory to make or read the data."""
    run(*command, error=error, preexec_fn=lambda: restrict(2**30))


def write_holes(path, elements):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({elements},)}}"
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header.encode())
        file.truncate(file.tell() + 4 * elements)


def check_references():
    check = "norm-run", source, "--target=cpu", "--check"
    error = "has 268451840 elements, but the limit for --check is 268435456"
    source.write_text(norm([16385, 16384]))
    refuse_at_once(*check, error=error)
    large = "%large = tensor.empty() : tensor<16385x16384xf32>"
    source.write_text(function("%x: tensor<268435456xf32>, %y: " + T, [large], "%y"))
    refuse_at_once(*check, error=error)

    # The first argument is within the limit.
    source.write_text(
        function("%a: tensor<?xf32>, %b: tensor<?xf32>", [], "%a", "tensor<?xf32>")
    )
    error = "shape 268435457 has more elements than the limit of 268435456"
    refuse_at_once(*check, f"--extents={2**28},{2**28 + 1}", error=error)
    files = directory / "a.npy", directory / "b.npy"
    write_holes(files[0], 2**28)
    write_holes(files[1], 2**28 + 1)
    refuse_at_once(*check, *(f"--input={file}" for file in files), error=error)
    for file in files:
        file.unlink()


def check_files():
    """The large files are holes, which take no room."""
    with source.open("wb") as file:
        file.write(b"ML\xefR\xff")
        file.truncate(2**32 - 1)
        compile("--target=cpu", "bytecode version")
        file.truncate(2**32 + 1)
        compile("--target=cpu", "has 4294967297 bytes, but the limit is 4294967296")
        # A file of whole pages has no room for a null, which tempts a copy.
        file.truncate(2**32 + 2**16)
        refuse_at_once("norm-opt", source, error="but the limit is 4294967296")

    source.write_text(norm(["?"]))
    for elements, error in (2**32, "but there are 0"), (2**32 + 1, "than the limit"):
        header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({elements},)}}"
        contents = b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header.encode()
        run("norm-run", source, "--input=/dev/stdin", input=contents, error=error)
    run("norm-run", source, f"--extents={2**32 + 1}", error="than the limit")

    error = "norm-run: error: out of memory"
    run("norm-run", source, f"--extents={2**32}", error=error, preexec_fn=restrict)


check_programs()
check_files()
check_references()
source.unlink()
