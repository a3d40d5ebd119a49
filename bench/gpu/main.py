"""Races the GPU kernels against cuDNN, cuBLAS and a copy, and prints a table.

Each row runs in a process of its own, so that a fault on the device costs only that row. Each
result is written as it comes, so that a time limit costs only the rest.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from workload import Workload, read_workloads

HERE = Path(__file__).resolve().parent
Record = dict[str, Any]


def run_row(command: list[str], seconds: int, keep: Callable[[Record], None]) -> str:
    """Gives each record to `keep` as the row prints it, and then says why the row ended."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as row,
    ):
        late = threading.Event()

        def stop() -> None:
            late.set()
            row.kill()

        limit = threading.Timer(seconds, stop)
        limit.daemon = True
        limit.start()
        for line in row.stdout or []:
            if line.startswith("{") and line.endswith("\n"):
                keep(json.loads(line))
        status = row.wait()
        limit.cancel()
        if late.is_set():
            return f"it took more than {seconds} s"
        errors.seek(0)
        return (errors.read().strip() or f"it ended with status {status}").splitlines()[-1]


def describe(work: Workload, record: Record) -> tuple[str, bool]:
    """A line of the table, and whether the race was sound. A missed target is no failure."""
    best = {}
    for side in ("ours", "peers"):
        times = {name: t for name, t in record[side].items() if not isinstance(t, str)}
        faults = [f"{name}: {t}" for name, t in record[side].items() if isinstance(t, str)]
        if not times or (faults and side == "ours"):
            return f"FAILED {side}, {faults[0]}", False
        best[side] = min((time, name) for name, time in times.items())
    (ours, layout), (theirs, peer) = best["ours"], best["peers"]
    ratio = theirs / ours
    verdict = (
        f"{work.target:4.2f} {'met' if ratio >= work.target else 'MISSED'}" if work.target else ""
    )
    return f"{ours:9.1f} {layout:18}{theirs:9.1f} {peer:21}{ratio:6.2f} {verdict}", True


class Report:
    """The table and the JSON file, both of which are whole after every record."""

    def __init__(self, workloads: list[Workload], file: TextIO) -> None:
        self.missing = {work.label: work for work in workloads}
        self.file = file
        self.records: list[Record] = []
        self.sound = True
        self.save()
        print(f"{'':46}{'ours, us':>9} {'':18}{'peer, us':>9} {'':21} ratio target", flush=True)

    def save(self) -> None:
        # The text only grows, so the file is never emptied first.
        self.file.seek(0)
        self.file.write(json.dumps(self.records, indent=1) + "\n")
        self.file.flush()

    def keep(self, record: Record) -> None:
        self.records.append(record)
        self.save()
        if work := self.missing.get(record.get("label", "")):
            self.show(work, *describe(work, record))

    def end_row(self, name: str, ending: str) -> None:
        for work in [each for each in self.missing.values() if each.name == name]:
            self.show(work, f"FAILED: {ending}", False)

    def show(self, work: Workload, line: str, ran: bool) -> None:
        del self.missing[work.label]
        self.sound = self.sound and ran
        print(f"{work.label:46}{line}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libopkiln-gpu-bench.so")
    parser.add_argument("--workloads", type=Path, default=HERE.parent / "workloads.csv")
    parser.add_argument("--json", type=Path, help="where to write every candidate's time")
    parser.add_argument("--row-seconds", type=int, default=90, help="the limit for one row")
    options = parser.parse_args()
    try:
        workloads = read_workloads(options.workloads)
    except (OSError, KeyError, TypeError, ValueError) as fault:
        parser.error(f"cannot read {options.workloads}: {fault!r}")
    if not workloads:
        parser.error(f"{options.workloads} has no row of the suite gpu")

    race = [sys.executable, str(HERE / "race.py"), str(options.library), str(options.workloads)]
    with Path(options.json or os.devnull).open("w", encoding="utf-8") as file:
        report = Report(workloads, file)
        for name in dict.fromkeys(work.name for work in workloads):
            report.end_row(name, run_row([*race, name], options.row_seconds, report.keep))
    print(next((each["machine"] for each in report.records if "machine" in each), "No GPU"))
    return 0 if report.sound else 1


if __name__ == "__main__":
    sys.exit(main())
