"""Races the GPU kernels against cuDNN, cuBLAS and a copy, and prints a table.

Each row runs in a process of its own, so that a fault on the device costs only that row.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from workload import Workload, read_workloads

HERE = Path(__file__).resolve().parent
Record = dict[str, Any]


def run_row(library: Path, workloads: Path, name: str, seconds: int) -> tuple[list[Record], str]:
    """What the row printed, and why it ended."""
    command = [sys.executable, str(HERE / "race.py"), str(library), str(workloads), name]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as row:
        try:
            output, errors = row.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            row.kill()
            output, errors = row.communicate()[0], f"it took more than {seconds} s"
    records = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return records, (errors.strip() or f"it ended with status {row.returncode}").splitlines()[-1]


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

    everything: list[Record] = []
    sound = True
    print(f"{'':46}{'ours, us':>9} {'':18}{'peer, us':>9} {'':21} ratio target", flush=True)
    for name in dict.fromkeys(work.name for work in workloads):
        records, ending = run_row(options.library, options.workloads, name, options.row_seconds)
        everything += records
        by_label = {record.get("label"): record for record in records}
        for work in (each for each in workloads if each.name == name):
            record = by_label.get(work.label)
            line, ran = describe(work, record) if record else (f"FAILED: {ending}", False)
            print(f"{work.label:46}{line}", flush=True)
            sound = sound and ran
    print(next((record["machine"] for record in everything if "machine" in record), "No GPU"))
    if options.json:
        options.json.write_text(json.dumps(everything, indent=1) + "\n", encoding="utf-8")
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
