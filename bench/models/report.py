"""The table and the chart of a race."""

from pathlib import Path
from statistics import geometric_mean

from race import Outcome

WIN, LOSS = "#7fb2d9", "#e8917a"


def by_threads(outcomes: list[Outcome]) -> dict[int, dict[str, Outcome]]:
    counts = sorted({each.threads for each in outcomes})
    return {count: {x.model: x for x in outcomes if x.threads == count} for count in counts}


def table(outcomes: list[Outcome]) -> str:
    """The fewest threads get all the columns, and each other number its speed-up."""
    races = by_threads(outcomes)
    first, *more = races.values()
    titles = ["Model", "Code, KB", "ms", "Best peer", "Its ms", "Speed-up"]
    rows = [titles + [f"With {count} threads" for count in list(races)[1:]]]
    rows.append(["---"] * len(rows[0]))
    for name, own in first.items():
        ours, theirs = (f"{own.milliseconds[x]:.3g}" for x in ("opkiln", own.best_peer))
        rows.append([name, f"{own.code_bytes / 1000:.0f}", ours, own.best_peer, theirs])
        rows[-1] += [f"{each[name].speed_up:.2f}" for each in (first, *more)]
    means = [geometric_mean(x.speed_up for x in each.values()) for each in races.values()]
    rows.append(["Geometric mean", "", "", "", "", *(f"**{mean:.2f}**" for mean in means)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def draw(outcomes: list[Outcome], title: str, file: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    threads, models = next(iter(by_threads(outcomes).items()))
    ranked = sorted(models.values(), key=lambda each: each.speed_up)
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(ranked)), layout="constrained")
    axes = figure.add_subplot()
    bars = axes.barh(
        [each.model for each in ranked],
        [each.speed_up - 1 for each in ranked],
        left=1,
        color=[WIN if each.speed_up >= 1 else LOSS for each in ranked],
    )
    axes.bar_label(bars, [each.best_peer for each in ranked], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.2, y=0.01)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel(f"The best peer's time over opkiln's, on {threads} thread(s)")
    axes.set_title(title, fontsize=10)
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "opkiln"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
