"""Runs the project's tools."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

ROOT = Path(__file__).parent.parent


@dataclass
class Run:
    output: str
    seconds: float
    """Of processor time, which other load on the machine leaves alone."""
    megabytes: float

    def statistic(self, name: str) -> int:
        return sum(map(int, re.findall(rf"\(S\) (\d+) {name}$", self.output, re.M)))

    def raised(self) -> int:
        return self.statistic(r"(?:\w+-norm[\w-]*|lrn)")


def run(tool: str, *arguments: str | Path) -> Run:
    with TemporaryFile("w+") as log:
        command = [ROOT / "build" / "bin" / tool, *arguments]
        child = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode:
        raise SystemExit(f"{tool} failed:\n{output[-2000:]}")
    return Run(output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
