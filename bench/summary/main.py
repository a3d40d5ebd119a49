"""Prints each family's figures and its target, from runs of ./dev bench --json."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from runs import Conditions, Families, Workload, figures, mean, read_runs
from targets import TARGETS

Cell = str | float | None


def print_table(titles: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    def text(cell: Cell) -> str:
        return cell if isinstance(cell, str) else "" if cell is None else f"{cell:.2f}"

    print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for row in rows:
        print(f"| {' | '.join(map(text, row))} |")
    print()


def worst(workloads: list[Workload]) -> float | None:
    return min(figures(workloads, Workload.speed_up), default=None)


def family_row(name: str, workloads: list[Workload]) -> list[Cell]:
    speed_up = mean(workloads, Workload.speed_up)
    misses = speed_up is not None and round(speed_up, 2) < TARGETS.get(name, 0)
    return [
        name,
        f"**{speed_up:.2f}**" if misses else speed_up,
        f"{TARGETS[name]:g}" if name in TARGETS else None,
        worst(workloads),
        mean(workloads, Workload.share_of_roofline),
        mean(workloads, lambda each: each.speed_up("nchw44")),
        mean(workloads, lambda each: each.speed_up("nhwcd4")),
        mean(workloads, lambda each: each.ratio("peer_nchw_us", "ours_us", "nchw")),
    ]


def print_families(families: Families) -> None:
    titles = ["Family", "Speed-up", "Target", "Worst", "Roofline", "NCHW44", "NHWCD4", "NCHW"]
    others = sorted(name for name in families if name not in TARGETS and "f16" not in name)
    for names in ([name for name in TARGETS if name in families], others):
        print_table(titles, (family_row(name, families[name]) for name in names))


def print_conditions(runs: dict[Conditions, Families]) -> None:
    print_table(
        ["Family", *map(str, runs)],
        (
            [name, *(mean(each.get(name, []), Workload.speed_up) for each in runs.values())]
            for name in TARGETS
        ),
    )


def print_halves(families: Families) -> None:
    floats = {
        each.id: each for family in families.values() for each in family if each.dtype == "f32"
    }

    def over_f32(half: Workload) -> float | None:
        # Both race the peer's f32, which takes out the noise between their races.
        of_f32 = floats[half.id].speed_up() if half.id in floats else None
        of_half = half.speed_up()
        return of_f32 / of_half if of_f32 and of_half else None

    halves = sorted(name for name in families if "f16" in name)
    print_table(
        ["Halves", "Time over f32"], ([name, mean(families[name], over_f32)] for name in halves)
    )


def print_overheads(families: Families) -> None:
    workloads = [each for family in families.values() for each in family]
    entries = [each.layouts[each.best_layout] for each in workloads]
    over_fixed = figures(workloads, lambda each: each.ratio("ours_us", "fixed_us", "nchw16c"))
    slowest_plan = max(min(run["plan_us"] for run in runs) for runs in entries)
    print(f"Run-time window over fixed, at worst: {max(over_fixed, default=1):.2f}")
    print(f"Slowest plan: {slowest_plan:.2f} us")
    print(f"Largest workspace: {max(runs[0]['workspace_bytes'] for runs in entries)} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev summary", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN.json")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw a chart")
    chosen = parser.parse_args()
    if chosen.chart and chosen.chart.suffix != ".svg":
        parser.error("--chart must end in .svg")
    runs = read_runs(chosen.runs)
    held, families = next(iter(runs.items()))
    print_families(families)
    if len(runs) > 1:
        print_conditions(runs)
    print_halves(families)
    print_overheads(families)
    if chosen.chart:
        from chart import draw  # Only this needs Matplotlib.

        draw(families, held, chosen.chart)


if __name__ == "__main__":
    main()
