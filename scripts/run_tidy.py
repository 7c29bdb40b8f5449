"""Runs clang-tidy on batches of sources, each pasted into one translation unit.

Most of a source's time goes into MLIR's headers, which a batch reads once. The
text is pasted rather than included, because some checks see only the main file.
A batch is only a filter: a source that it objects to is checked again, alone in
the end, so a clash between two sources costs time but is never reported.
"""

import argparse
import bisect
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from pathlib import Path

# Larger batches save little more, and cost more when they are repeated.
BATCH_SOURCES = 24

# What starts a line and would clash if two sources of a batch defined it.
LOCAL_NAME = re.compile(
    r"^(?:(?:static|constexpr)\b[^;=({]*?(\w+)\s*[;=({[]"
    r"|(?:struct|class|enum class|enum|#define) (\w+)|using (\w+) =|int (main)\b)",
    re.MULTILINE,
)
FUNCTION = re.compile(r"^\w[^(=\n]*?(\w+)\(", re.MULTILINE)
INCLUDE = re.compile(r'^#include "(.*)"', re.MULTILINE)
# Sources that open different namespaces make each other's names ambiguous.
OPENED_NAMESPACE = re.compile(r"^using namespace ([\w:]+)", re.MULTILINE)
DIAGNOSTIC = re.compile(r"^(\S+?):(\d+):\d+: (?:error|warning): .*$", re.MULTILINE)
ALL_ERRORS = ["-ferror-limit=0", "-fno-spell-checking"]
COMPILE_ERROR = "[clang-diagnostic-error]"


@dataclass
class Batch:
    namespaces: set[str]
    sources: list[Path] = field(default_factory=list)
    local: set[str] = field(default_factory=set)
    included: set[str] = field(default_factory=set)


def find_names(pattern: re.Pattern[str], text: str) -> set[str]:
    return {"".join(match) for match in pattern.findall(text)}


@cache
def find_included_names(file: Path) -> set[str]:
    """Returns what the project's private headers declare for `file`."""
    names: set[str] = set()
    for name in INCLUDE.findall(file.read_text()):
        for header in (file.parent / name, Path("lib", name), Path("test", name)):
            if header.is_file():
                text = header.read_text()
                names |= find_names(LOCAL_NAME, text) | find_names(FUNCTION, text)
                names |= find_included_names(header)
    return names


def make_batches(sources: list[Path], size: int) -> list[list[Path]]:
    """Puts each source into the first batch that it seems not to clash with."""
    batches: list[Batch] = []
    for source in sources:
        text = source.read_text()
        included = find_included_names(source)
        local = find_names(LOCAL_NAME, text) - included
        namespaces = set(OPENED_NAMESPACE.findall(text))
        for batch in batches:
            if (
                len(batch.sources) < size
                and source.suffix == batch.sources[0].suffix == ".cpp"
                and namespaces == batch.namespaces
                and local.isdisjoint(batch.local | batch.included)
                and included.isdisjoint(batch.local)
            ):
                break
        else:
            batch = Batch(namespaces)
            batches.append(batch)
        batch.sources.append(source)
        batch.local |= local
        batch.included |= included
    return sorted((batch.sources for batch in batches), key=len, reverse=True)


def read_flags(database: Path) -> list[str]:
    """Returns every include path and definition that some source is built with."""
    flags: dict[str, None] = {}
    for entry in json.loads(database.read_text()):
        command = entry["command"].replace("-isystem ", "-isystem")
        for flag in shlex.split(command):
            if flag.startswith(("-I", "-isystem", "-D")):
                flags[flag] = None
    return list(flags)


@dataclass
class Tidy:
    program: str
    flags: list[str]

    def run(self, file: Path, sources: list[Path]) -> str:
        """Returns the findings in `file`, which holds `sources`."""
        directories = dict.fromkeys(f"-iquote{source.parent}" for source in sources)
        standard = "-std=c++17" if file.suffix == ".cpp" else "-std=gnu17"
        command = [self.program, "--quiet", "--config-file=.clang-tidy", str(file)]
        result = subprocess.run(
            [*command, "--", standard, *ALL_ERRORS, *directories, *self.flags],
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode == 0:
            return ""
        return result.stdout or f"{file}: clang-tidy failed\n{result.stderr}"

    def check(self, sources: list[Path]) -> str:
        if len(sources) == 1:
            return self.run(sources[0], sources)

        texts = [source.read_text() + "\n" for source in sources]
        with tempfile.TemporaryDirectory() as directory:
            pasted = Path(directory, "batch.cpp")
            pasted.write_text("".join(texts))
            findings = self.run(pasted, sources)
        if not findings:
            return ""

        ends = list(accumulate(text.count("\n") for text in texts))
        places = DIAGNOSTIC.findall(findings)
        named = {
            sources[bisect.bisect_left(ends, int(line))]
            for file, line in places
            if file == str(pasted)
        }
        suspects = [source for source in sources if source in named]
        others = [source for source in sources if source not in named]
        if COMPILE_ERROR not in findings and places:
            if all(file == str(pasted) for file, _ in places):
                return "".join(self.check([source]) for source in suspects)
            if not suspects:
                # A header is the same in any translation unit.
                return findings
        # After a compile error some checks are off, so the others run again too.
        if not suspects or not others:
            half = len(sources) // 2
            suspects, others = sources[:half], sources[half:]
        return self.check(suspects) + self.check(others)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tidy", required=True, help="the clang-tidy to run")
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("--batch", type=int, default=BATCH_SOURCES, help="its size")
    parser.add_argument("--database", type=Path, help="a compile_commands.json")
    parser.add_argument("--flag", action="append", default=[], help="for the compiler")
    parser.add_argument("sources", nargs="+", type=Path)
    options = parser.parse_args()

    flags = read_flags(options.database) if options.database else []
    tidy = Tidy(options.tidy, flags + options.flag)
    batches = make_batches(options.sources, options.batch)
    print(f"clang-tidy: {len(options.sources)} sources in {len(batches)} batches")
    failed = False
    with ThreadPoolExecutor(options.jobs) as pool:
        for findings in pool.map(tidy.check, batches):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
