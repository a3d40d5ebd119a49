"""Each family's speed-up as a bar, and its workloads as dots."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from runs import Conditions, Families, Workload, figures, mean
from targets import TARGETS

WIN, LOSS = "#7fb2d9", "#e8917a"


def draw(families: Families, held: Conditions, file: Path) -> None:
    names = [name for name in TARGETS if mean(families.get(name, []), Workload.speed_up)]
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(names)), layout="constrained")
    axes = figure.add_subplot()
    for row, name in enumerate(names):
        ratios = figures(families[name], Workload.speed_up)
        middle = mean(families[name], Workload.speed_up) or 1
        axes.barh(row, middle - 1, left=1, color=WIN if middle >= 1 else LOSS)
        axes.plot(ratios, [row] * len(ratios), ".", color="#444444", markersize=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xlabel("Bar: geometric mean. Dots: workloads. Left of 1x is a loss.")
    axes.set_title(f"Speed-up over the faster of oneDNN and OpenCV ({held})")
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "opkiln"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
