"""Mutates valid IR, and checks that no pass crashes, hangs or breaks it.

    mutate.py COUNT [SEED] [--run] [--dynamic]

With `--run`, each mutant in which a norm is raised is also compiled, and
compared with its own interpretation.
"""

import random
import re
import subprocess
import sys
from pathlib import Path

import spellings

PIPELINES = [
    "--norm-raise --norm-fold-batch-norm --norm-fuse --norm-to-linalg",
    "--norm-fuse=whole-functions",
    "--norm-to-nvvm",
    "--norm-to-nvvm=whole-functions",
]
ALTERNATIVES = [
    ["arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.maximumf"],
    ["tosa.add", "tosa.sub", "tosa.maximum", "tosa.pow"],
    ["math.sqrt", "math.rsqrt", "math.absf", "arith.negf"],
    ["tosa.rsqrt", "tosa.reciprocal", "tosa.abs"],
    ['"parallel"', '"reduction"'],
    ["%in0", "%in1", "%out"],
]
SEPARATOR = "\n// -----\n"
BATCH = 100
SECONDS_PER_BATCH = 300


def replace_one(rng, text, pattern, replacements):
    if not (found := list(re.finditer(pattern, text))):
        return text
    match = rng.choice(found)
    return text[: match.start()] + rng.choice(replacements) + text[match.end() :]


def swap_word(rng, text):
    words = rng.choice(ALTERNATIVES)
    pattern = r"(?<![\w%.])(" + "|".join(map(re.escape, words)) + r")(?![\w.:])"
    return replace_one(rng, text, pattern, words)


def swap_dimension(rng, text):
    pattern = r"\b(d\d|0)(?=(, \w+)*\)>)"
    return replace_one(rng, text, pattern, ["d0", "d1", "d2", "0"])


def swap_operand(rng, text):
    """Takes another value of the same type, as far as the text tells."""
    typed = re.findall(r"(%\w+) = .*(tensor<\S+>)$", text, re.M)
    typed += re.findall(r"(%\w+): (tensor<\S+>)", text)
    if not typed:
        return text
    name, type = rng.choice(typed)
    others = [other for other, other_type in typed if other_type == type]
    return replace_one(rng, text, name + r"\b(?! =|:)", others)


def swap_number(rng, text):
    numbers = ["0.0", "1.0", "-1.0", "2.0", "0.5", "12.0", "1.0e30"]
    return replace_one(rng, text, r"-?\d+\.\d+(e[+-]\d+)?", numbers)


def swap_extent(rng, text):
    """Changes one extent everywhere, so that most ops stay valid."""
    extent = rng.choice(re.findall(r"[<x](\d+)x", text) or ["1"])
    # Upstream's parser allocates a type for each element of a `from_elements`.
    huge = [] if "from_elements" in text else [str(2**31), str(2**62)]
    new = rng.choice(["0", "1", "2", "6", "12", *huge])
    return re.sub(rf"(?<=[<x\[ ]){extent}(?=[x,\]])", new, text)


def swap_type(rng, text):
    return text.replace("f32", rng.choice(["f16", "bf16", "f64", "f8E5M2", "f128"]))


def make_unreachable(rng, text):
    """Lifts the rule that definitions come first, and so allows cycles."""
    head = re.search(r"func\.func .*?\{\n", text, re.S)
    loop = "  cf.br ^forever\n^forever:\n  cf.br ^forever\n^unreachable:\n"
    return swap_operand(rng, text[: head.end()] + loop + text[head.end() :])


MUTATIONS = [swap_word, swap_dimension, swap_operand, swap_number] * 3
MUTATIONS += [swap_extent, swap_extent, swap_type, make_unreachable]


def read_seeds():
    seeds = [
        function.text(results)
        for dialect in ("linalg", "tosa", "mixed")
        for function, results in spellings.build(dialect)
    ]
    here = Path(__file__).parent
    files = [*here.glob("../Exported/*"), *here.glob("../../../examples/*.mlir")]
    return seeds + [re.sub("//.*", "", path.read_text()) for path in sorted(files)] * 4


def norm_opt(pipeline, mutants):
    """Returns what is wrong, or None. A diagnostic is not."""
    command = ["norm-opt", "--split-input-file", "--mlir-disable-threading"]
    try:
        done = subprocess.run(
            command + pipeline.split(),
            input=SEPARATOR.join(mutants),
            text=True,
            capture_output=True,
            timeout=SECONDS_PER_BATCH,
        )
    except subprocess.TimeoutExpired:
        return "it hangs"
    if done.returncode not in (0, 1):
        return done.stderr[-3000:]
    # The mutants are valid, so an error of a verifier is about our output.
    broken = re.search(r"error: ('\S+' op|operand #).*", done.stderr)
    return broken and broken[0]


def keep_valid(mutants, pipeline="", marker="module"):
    command = ["norm-opt", "--split-input-file", *pipeline.split()]
    text = SEPARATOR.join(mutants)
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    outputs = done.stdout.split("// -----\n")
    return [m for m, output in zip(mutants, outputs, strict=True) if marker in output]


def find_wrong_results(mutants):
    small = [mutant for mutant in mutants if not re.search(r"\d{3}x", mutant)]
    for mutant in keep_valid(small, "--norm-raise", "= norm."):
        command = ["norm-run", "-", "--target=cpu", "--check"]
        command += ["--extents=3"] * ("<?x" in mutant or "x?x" in mutant)
        done = subprocess.run(command, input=mutant, text=True, capture_output=True)
        if "FAILED" in done.stdout or done.returncode not in (0, 1):
            yield f"{done.stdout}{done.stderr[-3000:]}\n{mutant}"


def find_failures(mutants):
    for pipeline in PIPELINES:
        if norm_opt(pipeline, mutants):
            for mutant in mutants:
                if problem := norm_opt(pipeline, [mutant]):
                    yield f"{pipeline}: {problem}\n{mutant}"
    if "--run" in sys.argv:
        yield from find_wrong_results(mutants)


def main():
    count, seed, *_ = [*map(int, filter(str.isdigit, sys.argv[1:])), 0]
    rng, seeds = random.Random(seed), read_seeds()
    valid = failures = 0
    while valid < count:
        mutants = []
        for text in rng.choices(seeds, k=BATCH):
            for mutation in rng.sample(MUTATIONS, rng.randint(1, 3)):
                text = mutation(rng, text)
            mutants.append(text)
        mutants = keep_valid(mutants)[: count - valid]
        valid += len(mutants)
        for failure in find_failures(mutants):
            failures += 1
            print(f"==== {failure}", flush=True)
    print(f"{valid} mutants, {failures} failures")
    return failures != 0


if __name__ == "__main__":
    sys.exit(main())
