"""Prints the totals of a report that lit wrote with --output."""

import json
import sys
from collections import Counter
from pathlib import Path

OUTCOMES = {
    "PASS": "passed",
    "XFAIL": "passed",
    "UNSUPPORTED": "skipped",
    "EXCLUDED": "skipped",
    "SKIPPED": "skipped",
}


def main() -> None:
    tests = json.loads(Path(sys.argv[1]).read_text())["tests"]
    totals = Counter(OUTCOMES.get(test["code"], "failed") for test in tests)
    print(", ".join(f"{totals[key]} {key}" for key in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main()
