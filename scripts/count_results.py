"""Prints the totals of the reports of lit (--output) and pytest (--junitxml)."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = {
    "PASS": "passed",
    "XFAIL": "passed",
    "UNSUPPORTED": "skipped",
    "EXCLUDED": "skipped",
    "SKIPPED": "skipped",
}


def read(report: Path) -> Iterator[str]:
    if not report.exists():
        yield "failed"
    elif report.suffix == ".xml":
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                yield "failed"
            else:
                yield "skipped" if "skipped" in tags else "passed"
    else:
        for test in json.loads(report.read_text())["tests"]:
            yield OUTCOMES.get(test["code"], "failed")


def main() -> None:
    totals = Counter(outcome for name in sys.argv[1:] for outcome in read(Path(name)))
    print(", ".join(f"{totals[key]} {key}" for key in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main()
