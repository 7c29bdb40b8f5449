"""Runs the project's tools."""

import re
import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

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
    # A child's peak memory starts at its parent's, which has PyTorch loaded.
    # So a small process in between, this file, does the measuring.
    command = [sys.executable, "-I", __file__, ROOT / "build/bin" / tool, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{tool} failed:\n{done.stderr[-2000:]}")
    seconds, kilobytes = map(float, done.stdout.split())
    return Run(done.stderr, seconds, kilobytes / 1024)


if __name__ == "__main__":
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
    sys.exit(status != 0)
