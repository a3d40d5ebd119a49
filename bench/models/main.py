"""Races compiled models against the fastest runtimes, or shows the results of an earlier race."""

import argparse
import json
import os
import re
import sys
import tempfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from opkiln.output import write_results
from opkiln.refusal import Refusal
from race import Outcome, race
from report import draw, table

FORMAT = 1
PACKAGES = ["onnxruntime", "openvino", "ncnn", "MNN", "ai-edge-litert"]


def run_races(given: argparse.Namespace) -> dict[str, Any]:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    record: dict[str, Any] = {
        "version": FORMAT,
        "processor": given.processor or next(iter(processor), "unknown"),
        "isa": given.isa,
        "peers": {name: version(name) for name in PACKAGES},
        "races": [],
    }
    for model in given.files:
        with tempfile.TemporaryDirectory() as folder:
            outcomes = race(model, Path(folder), given.isa, given.threads, given.seconds)
        print(model.stem, *(f"{x.speed_up:.2f}" for x in outcomes), file=sys.stderr)
        record["races"] += map(asdict, outcomes)
        if given.json:  # After each model, so that a failure loses no earlier one.
            write_results([(given.json, json.dumps(record, indent=1).encode() + b"\n")])
    return record


def read_record(file: Path) -> dict[str, Any]:
    try:
        record = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as fault:
        raise Refusal(f"{file} is no result of ./dev bench-models --json: {fault}") from None
    if record.get("version") != FORMAT:
        raise Refusal(f"{file} is no result of ./dev bench-models --json in version {FORMAT}")
    return record


def thread_counts(text: str) -> list[int]:
    counts = sorted({int(each) for each in text.split(",")})
    if counts[0] < 1:
        raise ValueError(text)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-models", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="MODEL")
    parser.add_argument("--isa", required=True)
    parser.add_argument("--threads", type=thread_counts, default=[1])
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--processor")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--chart", type=Path)
    given = parser.parse_intermixed_args()
    if missing := [str(each) for each in given.files if not each.is_file()]:
        parser.error(f"there is no file {', '.join(missing)}")
    if len({each.stem for each in given.files}) < len(given.files):
        parser.error("two of the models have the same name")
    if given.chart and given.chart.suffix != ".svg":
        parser.error("--chart must end in .svg")
    # Some runtimes print to the standard output, which is for the table.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    is_earlier = [each.suffix for each in given.files] == [".json"]
    try:
        record = read_record(given.files[0]) if is_earlier else run_races(given)
    except (Refusal, OSError) as fault:
        sys.exit(f"bench-models: {fault}")
    outcomes = [Outcome(**each) for each in record["races"]]
    print(table(outcomes), end="", file=results, flush=True)
    if given.chart:
        draw(outcomes, f"{record['processor']}, {record['isa']}", given.chart)


if __name__ == "__main__":
    main()
