"""Runs the samples of the manual, and checks its links and its lists of options.

docs/testing.md says how a page marks its samples.
"""

import argparse
import ast
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pages
from commands import ROOT, TOOLS, check_commands, read_flags
from pages import Mismatch

NEEDS = {"gpu", "mpi", "network", "ptxas", "root", "slow", "torch"}
# TableGen writes these, and cannot mark a formula.
GENERATED = {"ops.md", "passes.md"}


class Reader:
    """Follows one page from top to bottom, in a copy of a built clone."""

    def __init__(self, page, options):
        self.page, self.features, self.output = page, set(options.features), None
        self.directory = options.scratch / page.stem
        shutil.rmtree(self.directory, ignore_errors=True)
        (self.directory / "build").mkdir(parents=True)
        for name in (
            "bench",
            "examples",
            "include",
            "models",
            "runtime",
            "scripts",
            "test",
        ):
            (self.directory / name).symlink_to(ROOT / name)
        for name in "bin", "lib":
            (self.directory / "build" / name).symlink_to(options.build / name)

    def run(self, script, input=""):
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=self.directory,
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode != 0:
            raise Mismatch(f"this failed:\n{script}\n{input}\n{done.stdout[-6000:]}")
        return done.stdout

    def check_text(self, sample, text):
        """Checks a sample that is not the output of a command."""
        marks = sample.marks
        if "from" in marks:
            pages.require_excerpt(text, (ROOT / marks["from"]).read_text())
        elif sample.language == "sh":
            self.output = self.run(text)
        elif sample.language == "mlir":
            lower = "--norm-to-gpu" if "norm.schedule" in text else ""
            self.run(f"norm-opt {lower}", pages.complete(text))
        elif sample.language == "python":
            # python/tests/test_docs.py runs these, since they need the wheel.
            ast.parse("" if text.startswith(">>>") else text)
        elif not marks.keys() & {"file", "prose"} and self.page.name not in GENERATED:
            raise Mismatch("nothing checks this sample; see docs/testing.md")

    def check(self, sample):
        """Returns whether the sample could run here."""
        marks, text = sample.marks, sample.text
        needs = set(filter(None, marks.get("needs", "").split(",")))
        if unknown := (marks.keys() - pages.MARKS) | (needs - NEEDS):
            raise Mismatch(f"unknown marks: {', '.join(sorted(unknown))}")
        if "by" in marks and not (ROOT / marks["by"]).exists():
            raise Mismatch(f"{marks['by']} does not exist")
        if sample.language == "sh":
            self.output = None
            check_commands(text)
            if "pip install" in text and "network" not in needs:
                raise Mismatch("this sample needs the network, and must say so")
        if not needs <= self.features or "by" in marks:
            return False

        if "before" in marks:
            self.run(marks["before"])
        if "within" in marks:
            frame = (Path(__file__).parent / marks["within"]).read_text()
            text = frame.replace("SAMPLE\n", text)
        if "file" in marks:
            (self.directory / marks["file"]).write_text(text)
        if "output" not in marks:
            self.check_text(sample, text)
        elif marks["output"]:
            pages.require_excerpt(text, self.run(marks["output"]))
        elif self.output is not None:
            pages.require_excerpt(text, self.output)
        else:
            return False
        if "after" in marks:
            self.run(marks["after"])
        return True


def check_link(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        raise Mismatch(f"the link {link} leads nowhere")
    if anchor and anchor not in pages.read_anchors(target.read_text()):
        raise Mismatch(f"{target.name} has no heading for #{anchor}")


def check_span(span):
    if re.match(
        rf"(make|python3?|{'|'.join(TOOLS)}) |(bench|examples|lib|test)/", span
    ):
        check_commands(span.replace("\\|", ",").replace("[", "").replace("]", ""))


def check_options():
    """Each option of these tools is in their reference."""
    text = (ROOT / "docs/tools.md").read_text()
    for tool in "norm-run", "norm-compile":
        section = text.split(f"\n## {tool}\n")[1].split("\n## ")[0]
        for flag in read_flags(tool, "--help") - {"--help", "--help-list", "--version"}:
            if not re.search(rf"`{flag}\b", section):
                raise Mismatch(f"{flag} of {tool} is not described")


def list_checks(page, options):
    """Yields the line, the function and its arguments."""
    text, reader = page.read_text(), Reader(page, options)
    for sample in pages.read_samples(text):
        yield sample.line, reader.check, sample
    for line, prose in enumerate(pages.read_prose(text).splitlines(), start=1):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            yield line, check_link, page, link
        for span in prose.split("`")[1:-1:2]:
            yield line, check_span, span
    if page.name == "tools.md":
        yield 1, check_options


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default, all")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--scratch", type=Path, default=ROOT / "build/samples")
    parser.add_argument("--features", nargs="*", default=[], choices=sorted(NEEDS))
    options = parser.parse_args()
    options.build = options.build.resolve()
    path = [options.build / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, path))

    failures = 0
    for page in options.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        start, outcomes = time.monotonic(), []
        for line, check, *arguments in list_checks(page, options):
            try:
                outcomes.append(check(*arguments))
            except (Mismatch, SyntaxError) as mismatch:
                failures += 1
                print(f"{page}:{line}: error: {mismatch}")
        passed, skipped = outcomes.count(True), outcomes.count(False)
        seconds = time.monotonic() - start
        print(
            f"{page.name}: {passed} samples passed, {skipped} not run, {seconds:.0f} s"
        )
    return failures != 0


if __name__ == "__main__":
    sys.exit(main())
