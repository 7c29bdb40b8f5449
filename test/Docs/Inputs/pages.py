"""Reads the samples of a Markdown page, and compares them with real text."""

import re
import shlex
from dataclasses import dataclass

FENCE = re.compile(
    r"^(?:<!-- test: (?P<marker>[^\n]*) -->\n)?(?P<indent> *)```(?P<language>\w*)\n"
    r"(?P<text>.*?)^ *```$",
    re.M | re.S,
)
MARKS = {"after", "before", "by", "file", "from", "needs", "output", "prose", "within"}


class Mismatch(Exception):
    """The page says something that is not so."""


@dataclass
class Sample:
    line: int
    language: str
    text: str
    marks: dict


def read_samples(text):
    for found in FENCE.finditer(text):
        marks = dict(
            word.partition("=")[::2] for word in shlex.split(found["marker"] or "")
        )
        line = text.count("\n", 0, found.start("text"))
        yield Sample(line, found["language"], found["text"], marks)


def read_prose(text):
    """Returns the page without its samples, and with its lines where they were."""
    return FENCE.sub(lambda found: "\n" * found[0].count("\n"), text)


def read_anchors(text):
    titles = re.findall(r"^#+ (.*)", read_prose(text), re.M)
    return {
        re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles
    }


def require_excerpt(sample, whole):
    """`...` stands for any text. Spaces, comments and the names of values are free."""

    def squeeze(text):
        text = re.sub(r"(^|\s)//.*", "", text)
        return re.sub(r"\s+", "", re.sub(r"%(\w+)", r"%\1`", text))

    rest = squeeze(whole)
    for part in re.sub(r"(^|\s)//.*", "", sample).split("..."):
        pattern, names = "", set()
        for index, piece in enumerate(re.split(r"%(\w+)`", squeeze(part))):
            if index % 2 == 0:
                pattern += re.escape(piece)
            else:
                known = piece in names
                pattern += f"(?P=v{piece})" if known else rf"(?P<v{piece}>%\w+`)"
                names.add(piece)
        found = re.search(pattern, rest)
        if not found:
            raise Mismatch(f"this is not there:\n{part.strip()}\nin:\n{whole[:6000]}")
        rest = rest[found.end() :]


def split_types(text):
    return re.findall(r"[!\w.]+(?:<[^>]*>)?", text)


def complete_body(fragment):
    """Puts ops on scalars into a norm.generic."""
    (last,) = re.findall(r"^(%\w+)", fragment, re.M)[-1:]
    x, dims = "tensor<2x3x4x5xf32>", "(a, b, c, d)"
    each, none = f"affine_map<{dims} -> {dims}>", f"affine_map<{dims} -> ()>"
    return f"""func.func @sample(%x: {x}, %ranks: !norm.comm) {{
      %y = norm.generic domain = [2, 3, 4, 5] ins(%x, %ranks)
          input_maps = [{each}, {none}] result_maps = [{each}] {{
      ^bb0(%element: f32, %comm: !norm.comm):
        {fragment} norm.yield {last} : f32
      }} : ({x}, !norm.comm) -> {x}
      return
    }}"""


def complete(fragment):
    """Makes a function of ops. Their own types tell those of its arguments."""
    if "func.func" in fragment:
        return fragment
    if "tensor<" not in fragment:
        return complete_body(fragment)

    types, defined = {}, set()
    outer = re.sub(r"\{\n\^bb0.*?\n\}", "", fragment, flags=re.S)
    for statement in re.split(r"\n(?=%)", outer):
        results, op = statement.split(" = ", 1)
        for extents in re.findall(r"domain = \[.*?\]", op):
            types |= dict.fromkeys(re.findall(r"%\w+", extents), "index")
            op = op.replace(extents, "")
        lists = re.findall(r"\((%[^:()]*) : ([^()]*)\)", op)
        for values, listed in lists or [re.split(r"\s: ", op)[-2:]]:
            operands = split_types(listed.split("->")[0])
            for index, value in enumerate(re.findall(r"%\w+", values)):
                if value not in defined:
                    types[value] = operands[min(index, len(operands) - 1)]
        defined.update(re.findall(r"%\w+", results))
    returned = ", ".join(split_types(re.split(r"\s: |->", op)[-1]))
    arguments = ", ".join(f"{value}: {type}" for value, type in types.items())
    return (
        f"func.func @sample({arguments}) -> ({returned}) {{\n"
        f"{fragment} return {results} : {returned}\n}}"
    )
