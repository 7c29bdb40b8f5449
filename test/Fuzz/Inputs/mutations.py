"""Small changes to the text of a program, most of which leave it valid."""

import re

ALTERNATIVES = [
    ["arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.maximumf"],
    ["tosa.add", "tosa.sub", "tosa.maximum", "tosa.pow"],
    ["math.sqrt", "math.rsqrt", "math.absf", "arith.negf"],
    ["tosa.rsqrt", "tosa.reciprocal", "tosa.abs"],
    ['"parallel"', '"reduction"'],
    ["%in0", "%in1", "%out"],
    ["true", "false"],
    ["norm.layer_norm", "norm.batch_norm"],
    ["norm.layer_norm_grad", "norm.batch_norm_grad"],
]
# The values to draw for each parameter of a schedule, and which kind has which.
PARAMETERS = {
    "lanes": [1, 2, 4, 8, 16],
    "vectors": [1, 2, 3, 8, 32],
    "threads": [1, 2, 5, 8, 32, 64, 1024],
    "rows": [1, 1, 2, 7, 32],
    "blocks": [1, 1, 2, 3, 16],
    "parts": [1, 2, 5, 2048],
    "units": [1, 2, 5],
    **dict.fromkeys(["kept", "stashed", "cached"], (0, 1, 3)),
}
SCHEDULES = {
    "row": "blocks preload reverse",
    "slab": "blocks preload",
    "stream": "blocks columns evict",
    "split": "parts columns evict remerge",
    "sweep": "parts preload compensate",
    "grid": "parts units kept stashed cached columns evict remerge",
    "pointwise": "columns",
}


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
    typed += re.findall(r"(%\w+): (tensor<\S+>|!\w+)", text)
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


def swap_integer(rng, text):
    """Changes an axis, a window, a count of groups or a schedule's parameter."""
    pattern = r"(?:(?<=[a-z] = )|(?<== \[)|(?<=\d, ))\d+\b(?!\.)"
    # Upstream's verifier does not compare an `output_shape` with its type.
    pattern += r"(?!.* into )"
    numbers = [0, 1, 1, 2, 2, 3, 4, 8, 64, 2**31, 2**63 - 1]
    return replace_one(rng, text, pattern, list(map(str, numbers)))


def make_dynamic(rng, text):
    extent = rng.choice(re.findall(r"[<x](\d+)x", text) or ["1"])
    return re.sub(rf"(?<=[<x]){extent}(?=x)", "?", text)


def force_schedule(rng, text):
    kind, own = rng.choice(list(SCHEDULES.items()))
    parameters = ", ".join(
        f"{name} = {rng.choice(PARAMETERS.get(name, ['true', 'false']))}"
        for name in f"lanes vectors threads rows {own}".split()
    )
    if rng.random() < 0.1:
        kind, parameters = "product", "rows = 64, columns = 256, stages = 3, slots = 2"
    attribute = f" {{norm.schedule = #norm.{kind}<{parameters}>}} : ("
    return replace_one(rng, text, r"(?<=[\w\])])\s+: \((?=!|tensor)", [attribute])


def annotate_argument(rng, text):
    strides = ", ".join(
        rng.choices(["0", "1", "3", "1024", str(2**40)], k=rng.randint(1, 3))
    )
    attribute = rng.choice(
        [
            f"norm.inplace = {rng.randrange(3)}",
            f"norm.alignment = {rng.choice([1, 2, 4, 8])}",
            f"norm.strides = array<i64: {strides}>",
        ]
    )
    arguments = list(re.finditer(r"%\w+: (tensor<\S+>|!\w+)(?=[,)])", text))
    if not arguments:
        return text
    end = rng.choice(arguments).end()
    return f"{text[:end]} {{{attribute}}}{text[end:]}"


def repeat_op(rng, text):
    """Gives the operands of an op one more user, which nothing reads."""
    ops = list(re.finditer(r"^ *%\w+(?=(:\d)? = .* : .*[^{]$)", text, re.M))
    if not ops:
        return text
    op = rng.choice(ops)
    line = text[op.end() : text.index("\n", op.end()) + 1]
    return f"{text[: op.start()]}%again{line}{text[op.start() :]}"


MUTATIONS = [swap_word, swap_dimension, swap_operand, swap_number, swap_integer] * 2
MUTATIONS += [swap_extent, make_dynamic, force_schedule, annotate_argument] * 2
MUTATIONS += [swap_type, make_unreachable, repeat_op]


def mutate(rng, text):
    for mutation in rng.sample(MUTATIONS, rng.randint(1, 3)):
        text = mutation(rng, text)
    return text
