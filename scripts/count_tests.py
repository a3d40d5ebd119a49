"""Adds up a Meson test log into one line: `N passed, N failed, N skipped`.

A test program that ends with such a line counts with those numbers. Any other counts as one test.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

TOTALS = re.compile(
    r"^(?P<passed>\d+) passed, (?P<failed>\d+) failed, (?P<skipped>\d+) skipped\s*\Z", re.MULTILINE
)
OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def count(result: str, output: str) -> Counter[str]:
    outcome = OUTCOMES.get(result, "failed")
    own_line = TOTALS.search(output)
    if own_line is None:
        return Counter([outcome])
    counts = Counter({name: int(number) for name, number in own_line.groupdict().items()})
    if outcome == "failed":
        # A sanitizer can fail a program after all of its cases have passed.
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main(log: Path) -> int:
    if not log.exists():
        print("no test was run", file=sys.stderr)
        return 1
    totals: Counter[str] = Counter()
    for line in log.read_text(encoding="utf-8").splitlines():
        test = json.loads(line)
        totals += count(test["result"], test["stdout"] or "")
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 0 if totals["passed"] > 0 and totals["failed"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
