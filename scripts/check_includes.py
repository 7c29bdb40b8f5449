"""Finds the sources that compile only thanks to the precompiled header.

Compiling them all without it would take as long as the build. So a source is a
suspect if it uses a name which that header declares and which none of its own
includes mentions, and only the suspects are compiled.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'^# *include ["<](.*?)[">]', re.MULTILINE)
COMMENT_OR_STRING = re.compile(r'//.*|"(?:[^"\\\n]|\\.)*"')
WORD = re.compile(r"[A-Za-z_]\w+")
# A type, or a call that is neither a member's nor the standard library's.
USED = re.compile(r"(?<!std::)(?<!->)(?<![.\w])([A-Z]\w+|\w{4,}(?=[(<]))")
# A type, or a function that starts a line.
DECLARED = re.compile(
    r"\b(?:class|struct|enum|using) (\w+)|^(?:\w[^(=\n]*?[ *&])?(\w+)\(", re.MULTILINE
)
# The flags that use the precompiled header, or that write a file.
DROPPED = re.compile(
    r" -Xclang -include(-pch)? -Xclang \S+| -include \S+| -o \S+| -c\b"
)

PRIVATE = Path(__file__).resolve().parent.parent / "lib"

Directories = tuple[Path, ...]


@cache
def read_includes(file: Path, directories: Directories) -> list[Path]:
    """Leaves out the system's headers."""
    found = []
    for name in INCLUDE.findall(file.read_text()):
        places = (directory / name for directory in (file.parent, *directories))
        found += [place for place in places if place.is_file()][:1]
    return found


def find_headers(source: Path, directories: Directories) -> set[Path]:
    headers: set[Path] = set()
    pending = [source]
    while pending:
        new = set(read_includes(pending.pop(), directories)) - headers
        headers |= new
        pending += new
    return headers


@cache
def read_code(file: Path) -> str:
    return COMMENT_OR_STRING.sub("", file.read_text())


@cache
def read_words(file: Path) -> set[str]:
    return set(WORD.findall(read_code(file)))


@cache
def read_declared(file: Path) -> set[str]:
    return {"".join(names) for names in DECLARED.findall(read_code(file))}


def is_suspect(source: Path, directories: Directories, offered: set[str]) -> bool:
    headers = find_headers(source, directories)
    private = {header for header in headers if header.is_relative_to(PRIVATE)}
    names = offered.intersection(USED.findall(read_code(source)))
    for header in private:
        # What it says of a type may lack an include too. The rest are its members.
        words = read_words(header) & offered
        types = {word for word in words if word[0].isupper()}
        names = (names - words) | types
    for file in source, *private:
        names -= read_declared(file)
    for header in headers - private:
        names -= names & read_words(header)
    return bool(names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="a compile_commands.json")
    database = json.loads(parser.parse_args().database.read_text())
    entries = [e for e in database if "cmake_pch" in e["command"]]
    entries = [e for e in entries if "cmake_pch" not in e["file"]]
    commands = "\n".join(entry["command"] for entry in entries)
    paths = re.findall(r" -(?:I|isystem )(\S+)", commands)
    directories = tuple(map(Path, dict.fromkeys(paths)))

    offered: set[str] = set()
    for precompiled in set(re.findall(r"(\S+cmake_pch\.hxx)\b", commands)):
        for header in find_headers(Path(precompiled), directories):
            offered |= read_declared(header)
    suspects = [e for e in entries if is_suspect(Path(e["file"]), directories, offered)]
    print(
        f"includes: {len(suspects)} suspects among {len(entries)} sources", flush=True
    )

    failed = False
    for entry in suspects:
        command = [*shlex.split(DROPPED.sub("", entry["command"])), "-fsyntax-only"]
        failed |= subprocess.call(command, cwd=entry["directory"]) != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
