"""The medians of several runs of `./dev bench --json`, by workload and by family."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

Entry = dict[str, Any]


class Conditions(NamedTuple):
    isa: str
    threads: int

    def __str__(self) -> str:
        return self.isa if self.threads == 1 else f"{self.isa}, {self.threads} threads"


@dataclass
class Workload:
    """One row of the list in one dtype and direction. Each layout has an entry per run."""

    id: str
    dtype: str
    family: str
    layouts: dict[str, list[Entry]]

    def ratio(self, above: str, below: str, layout: str) -> float | None:
        # Only times of one run are divided: they were interleaved, and so met the same noise.
        entries = self.layouts.get(layout, [])
        ratios = [each[above] / each[below] for each in entries if each[above] and each[below]]
        return median(ratios) if ratios else None

    def time(self, layout: str) -> float:
        return float(median(each["ours_us"] for each in self.layouts[layout]))

    @property
    def best_layout(self) -> str:
        return min(self.layouts, key=self.time)

    @property
    def is_convolution(self) -> bool:
        return len(self.layouts) > 1

    def speed_up(self, layout: str | None = None) -> float | None:
        if layout and not self.is_convolution:
            return None
        return self.ratio("peer_us", "ours_us", layout or self.best_layout)

    def share_of_roofline(self) -> float | None:
        return self.ratio("roofline_us", "ours_us", self.best_layout)


Figure = Callable[[Workload], float | None]
Families = dict[str, list[Workload]]


def figures(workloads: Iterable[Workload], figure: Figure) -> list[float]:
    return [value for value in map(figure, workloads) if value is not None]


def mean(workloads: Iterable[Workload], figure: Figure) -> float | None:
    values = figures(workloads, figure)
    return geometric_mean(values) if values else None


def read_runs(files: Iterable[Path]) -> dict[Conditions, Families]:
    """In the order in which conditions and families first appear."""
    workloads: dict[tuple[object, ...], Workload] = {}
    found: dict[Conditions, Families] = defaultdict(lambda: defaultdict(list))
    for file in files:
        try:
            for entry in json.loads(file.read_bytes()):
                held = Conditions(entry["isa"], entry["threads"])
                key = (held, entry["id"], entry["dtype"], entry["direction"], entry["family"])
                if key not in workloads:
                    workloads[key] = Workload(entry["id"], entry["dtype"], entry["family"], {})
                    found[held][entry["family"]].append(workloads[key])
                workloads[key].layouts.setdefault(entry["layout"], []).append(entry)
        except (OSError, ValueError, KeyError, TypeError) as fault:
            raise SystemExit(f"{file} is no result of ./dev bench --json: {fault!r}") from None
    if not found:
        raise SystemExit("the files hold no results")
    return found
