"""Checks what can be checked of a command without running it."""

import functools
import re
import shlex
import subprocess
from pathlib import Path

from pages import Mismatch

ROOT = Path(__file__).resolve().parents[3]
TOOLS = {"norm-compile", "norm-opt", "norm-run", "norm-test"}
# A word that starts with one of these names something in the repository.
DIRECTORIES = (
    "bench/",
    "docs/",
    "examples/",
    "lib/",
    "requirements/",
    "scripts/",
    "test/",
)


@functools.cache
def read_flags(tool, option="--help-hidden"):
    subcommands = [[]]
    if tool == "norm-test":
        overview = subprocess.check_output([tool, "--help"], text=True)
        subcommands += ([name] for name in re.findall(r"^  (\w+) +- ", overview, re.M))
    helps = (
        subprocess.check_output([tool, *s, option], text=True) for s in subcommands
    )
    return set(re.findall(r"^ +(--?[\w-]+)", "".join(helps), re.M))


def read_script_flags(target):
    """Without importing it, since it may need PyTorch or a GPU."""
    if target.endswith(".py"):
        sources = [ROOT / target]
    else:
        path = ROOT / target.replace(".", "/")
        if not (path / "__main__.py").exists() and not path.with_suffix(".py").exists():
            raise Mismatch(f"there is no module {target}")
        sources = (ROOT / target.split(".")[0]).rglob("*.py")
    text = "".join(source.read_text() for source in sources)
    return set(re.findall(r'"(--[\w-]+)"', text))


def check_make(words):
    makefile = (ROOT / "Makefile").read_text()
    for word in words:
        name, is_variable, _ = word.partition("=")
        if not re.search(
            rf"^{name} \?=" if is_variable else rf"^{name}:", makefile, re.M
        ):
            raise Mismatch(f"the Makefile has no {name}")


def check_command(words):
    for word in words:
        if word.startswith(DIRECTORIES) and not any(ROOT.glob(word.rstrip("/"))):
            raise Mismatch(f"{word} does not exist")
    while words and re.match(r"\w+=", words[0]):
        words = words[1:]
    program, *words = words or [""]
    program = Path(program).name
    if program == "make":
        check_make(words)
    if program in TOOLS:
        known = read_flags(program)
    elif re.fullmatch(r"python[\d.]*|torchrun", program) and words:
        start = words.index("-m") + 1 if "-m" in words[:2] else 0
        if words[start] in ("pip", "venv", "-c"):
            return
        known, words = read_script_flags(words[start]), words[start + 1 :]
    else:
        return
    for word in words:
        flag = word.partition("=")[0]
        if re.match(r"--[a-z]", flag) and flag not in known:
            raise Mismatch(f"{program} has no option {flag}")


def check_commands(text):
    """Checks the paths, the options of our programs, and the targets of make."""
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;")
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if set(word) <= set("|&;"):
                check_command(words)
                words = []
            else:
                words.append(word)
