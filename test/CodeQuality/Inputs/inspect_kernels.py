"""Compiles benchmark workloads, and fails on kernels that would be slow.

Every kernel must assemble without spills, a stack frame or unresolved symbols.
It must access each large tensor 16 bytes at a time: always if the tensor's rows
are aligned, and otherwise at least between their ends. The assembler must not
serialize the tensor cores' products, or ignore a change of the register count.
"""

import argparse
import math
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bench import programs, workloads
from bench.products.forms import Layer

VECTOR_BYTES = 16
INSTRUCTION = re.compile(r"^\s*(?:@!?%\w+\s+)?([a-z][\w.:]*)\s+([^;]*);", re.MULTILINE)
ADDRESS_REGISTER = re.compile(r"%rd\d+")


def run(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{process.stderr}")
    return process.stdout + process.stderr


def split_kernels(text, start):
    """Maps each name that the pattern `start` captures to the text after it."""
    parts = re.split(start, text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def find_large_parameters(gpu_function, elements):
    """A kernel's parameter is a pointer, which it casts to its true size."""
    cast = rf"reinterpret_cast %arg(\d+) to offset: \S+ sizes: \[{elements}\]"
    return {int(number) for number in re.findall(cast, gpu_function)}


def find_access_widths(ptx):
    """Maps (parameter, "ld" or "st") to the bytes of each global access."""
    instructions = INSTRUCTION.findall(ptx)
    # The parameters that each register may be derived from.
    origins = defaultdict(set)

    def origins_of(text):
        return set().union(*(origins[name] for name in ADDRESS_REGISTER.findall(text)))

    changed = True
    while changed:
        changed = False
        for opcode, operands in instructions:
            target, _, sources = operands.partition(",")
            if opcode.startswith("ld.param"):
                found = {int(n) for n in re.findall(r"_param_(\d+)", sources)}
            elif opcode.startswith(("ld.", "st.")):
                continue
            else:
                found = origins_of(sources)
            changed |= not found <= origins[target]
            origins[target] |= found

    widths = defaultdict(list)
    for opcode, operands in instructions:
        kind, *qualifiers = opcode.split(".")
        if kind not in ("ld", "st") or "param" in qualifiers:
            continue
        lanes = re.search(r"\.v(\d)\.", opcode)
        width = int(qualifiers[-1].lstrip("bfsu")) // 8 * int(lanes[1] if lanes else 1)
        for parameter in origins_of(re.search(r"\[.*\]", operands)[0]):
            widths[parameter, kind].append(width)
    return widths


def has_aligned_rows(workload):
    row = workload.data_shape[workload.channel_axis + 1 :] or (workload.channels,)
    return math.prod(row) * workloads.ELEMENT_BYTES[workload.dtype] % VECTOR_BYTES == 0


def check_accesses(workload, gpu_ir, ptx):
    functions = split_kernels(gpu_ir, r"gpu\.func @(\w+)")
    kinds_seen = set()
    for name, code in split_kernels(ptx, r"\.entry (\w+)").items():
        if "cp.async.bulk.tensor.2d.shared" in code:
            kinds_seen.add("ld")
        if "cp.async.bulk.tensor.2d.global" in code:
            kinds_seen.add("st")
        large = find_large_parameters(functions[name], math.prod(workload.data_shape))
        for (parameter, kind), widths in sorted(find_access_widths(code).items()):
            if parameter not in large:
                continue
            kinds_seen.add(kind)
            width = min(widths) if has_aligned_rows(workload) else max(widths)
            if width < VECTOR_BYTES:
                yield f"{name}: {width}-byte {kind} of parameter {parameter}"
    for kind in sorted({"ld", "st"} - kinds_seen):
        yield f"{workload.id}: found no {kind} of a large tensor"


def check_assembly(ptx, report):
    yield from re.findall(r".*\bC75\d\d\b.*", report)
    kernels = split_kernels(report, r"Function properties for (\w+)")
    for name in re.findall(r"\.entry (\w+)", ptx):
        for what in ("stack frame", "spill stores", "spill loads"):
            if count := int(re.search(rf"(\d+) bytes {what}", kernels[name])[1]):
                yield f"{name}: {count} bytes {what}"


def assemble(source, text, chip):
    """Returns the PTX, and what the assembler says."""
    source.write_text(text)
    path = source.with_suffix(".ptx")
    run("norm-compile", source, f"--target={chip}", "--emit=ptx", "-o", path)
    # ptxas itself refuses an unresolved symbol.
    report = run("ptxas", "-v", f"-arch={chip}", path, "-o", f"{path}.cubin")
    return path.read_text(), report


def inspect_layer(name, options, directory):
    form, shape = name.split(":")
    text = Layer(form, *map(int, shape.split("x"))).to_mlir()
    ptx, report = assemble(directory / "layer.mlir", text, options.chip)
    yield from check_assembly(ptx, report)
    if ptx.count(".entry") != 1 or "wgmma" not in ptx:
        yield f"{name}: it is not one kernel"


def inspect(workload, options, directory):
    source = directory / f"{workload.id}.mlir"
    text = programs.to_mlir(workload, options.schedule)
    ptx, report = assemble(source, text, options.chip)
    yield from check_assembly(ptx, report)
    if workload.id not in options.allow_narrow:
        gpu_ir = run("norm-opt", f"--norm-to-gpu=chip={options.chip}", source)
        yield from check_accesses(workload, gpu_ir, ptx)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ID_OR_FAMILY")
    parser.add_argument("--chip", default="sm_90a")
    parser.add_argument("--schedule")
    parser.add_argument("--allow-narrow", action="append", default=[], metavar="ID")
    parser.add_argument("--layers", nargs="+", metavar="FORM:MxKxN", help="instead")
    options = parser.parse_args()

    failed = False
    chosen = {w.id: w for w in workloads.select(workloads.load(), options.names)}
    with tempfile.TemporaryDirectory() as directory:
        for name in options.layers or chosen:
            check, what = (
                (inspect_layer, name) if options.layers else (inspect, chosen[name])
            )
            problems = list(check(what, options, Path(directory)))
            print("\n".join(problems) or f"{name}: good")
            failed |= bool(problems)
    sys.exit(failed)


if __name__ == "__main__":
    main()
