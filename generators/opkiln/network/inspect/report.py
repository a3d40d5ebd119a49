"""`opkiln report`: one page that stands alone. It has no script, and every name is escaped."""

import math
from html import escape
from pathlib import Path
from string import Template

import numpy as np

from ...output import write_results
from ...refusal import Refusal
from ..ir.graph import times
from ..runner import CompiledModel, StoredModel, read_array
from .layers import Layer, LayerTable, read_layers
from .timing import layer_seconds, rate_text

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 1200, 300, 70, 10, 36
MOST_NAMED = 6  # Nodes of a layer.


def bytes_text(count: float) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 3)
    return f"{count / 1000**power:.4g} {['B', 'kB', 'MB', 'GB'][power]}" if count else "0"


def round_steps(end: int, most: int) -> range:
    """At most about so many multiples of 1, 2 or 5 times a power of ten."""
    steps = (each * 10**power for power in range(12) for each in (1, 2, 5))
    return range(0, end + 1, next(step for step in steps if step * most >= end))


def arena_picture(table: LayerTable) -> str:
    if not table.blocks:
        return "<p>This model keeps no tensor in its arena.</p>"
    count, top = len(table.layers), max(each.offset + each.bytes for each in table.blocks)
    steps = [each.step for each in table.layers]

    def x(layers: float) -> float:
        return round(LEFT + layers * (WIDTH - LEFT - 10) / count, 2)

    def y(offset: float) -> float:
        return round(HEIGHT - BOTTOM - offset * (HEIGHT - BOTTOM - TOP) / top, 2)

    parts = [
        f'<line x1="{LEFT}" x2="{x(count)}" y1="{y(at)}" y2="{y(at)}"/>'
        f'<text x="{LEFT - 8}" y="{y(at) + 4}" text-anchor="end">{bytes_text(at)}</text>'
        for at in round_steps(top, 6)
    ]
    parts += [
        f'<text x="{x(at - 0.5)}" y="{y(0) + 16}" text-anchor="middle">{at}</text>'
        for at in round_steps(count, 20)[1:]
    ]
    parts.append(f'<text x="{x(count / 2)}" y="{HEIGHT - 3}" text-anchor="middle">layer</text>')
    for each in table.blocks:
        first, end = np.searchsorted(steps, [each.first, each.last + 1]).tolist()
        title = f"{bytes_text(each.bytes)} at offset {each.offset}, layers {first + 1} to {end}"
        upper, lower = y(each.offset + each.bytes), y(each.offset)
        parts.append(
            f'<a href="#layer{first + 1}"><rect x="{x(first)}" y="{upper}" '
            f'width="{x(end) - x(first):.2f}" height="{max(lower - upper, 0.5):.2f}">'
            f"<title>{title}</title></rect></a>"
        )
    label = 'role="img" aria-label="The tensors in the arena, layer by layer"'
    return "\n".join([f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" {label}>', *parts, "</svg>"])


def table_rows(layers: list[Layer], seconds: list[float]) -> str:
    titles = ["Layer", "Nodes", "Kernel", "Output", "Weights", "Tensors"]
    titles += ["ms", "Share", "Rate"] * bool(seconds)
    rows = ["".join(f"<th>{each}</th>" for each in titles).join(["<tr>", "</tr>\n"])]
    for i, layer in enumerate(layers):
        more = len(layer.nodes) - MOST_NAMED
        nodes = ", ".join(layer.nodes[:MOST_NAMED]) + f" and {more} more" * (more > 0)
        kernel = layer.kernel + f" ({layer.turns} turns)" * (layer.turns > 1)
        sizes = map(bytes_text, (layer.weight_bytes, layer.tensor_bytes))
        texts = [str(i + 1), nodes, kernel, layer.output, *sizes]
        cells = "".join(f"<td>{escape(each)}</td>" for each in texts)
        if seconds:
            own = seconds[i]
            cells += f'<td>{1e3 * own:.3f}</td><td class="share" '
            cells += f'style="--share: {own / max(seconds):.0%}">{own / sum(seconds):.1%}</td>'
            cells += f"<td>{rate_text(layer, own)}</td>"
        rows.append(f'<tr id="layer{i + 1}">{cells}</tr>\n')
    return "".join(rows)


def write_report(folder: Path, name: str | None, inputs: list[Path], output: Path) -> None:
    stored, seconds = StoredModel(folder, name), []
    table = read_layers(folder, stored.name, stored.header)
    try:
        model = CompiledModel(folder, name)
    except Refusal as refusal:
        if inputs:
            raise
        method = f"There are no times, because the model cannot run here: {refusal}"
    else:
        ports = [] if inputs else stored.inputs
        arrays = [*map(read_array, inputs), *(np.zeros(x["shape"], x["dtype"]) for x in ports)]
        seconds = layer_seconds(model, table.layers, arrays)
        method = f"Times are medians on one thread, with {'the given' if inputs else 'zeros as'} "
        method += "inputs. A rate counts a product and its sum as two operations."
    facts = [
        (side, f"{x['name']}: {times(x['shape'])} of {x['dtype']}")
        for side, ports in (("Input", stored.inputs), ("Output", stored.outputs))
        for x in ports
    ]
    facts += [("Time", f"{1e3 * sum(seconds):.3f} ms in {len(seconds)} layers")] * bool(seconds)
    facts += [
        ("Products", f"{sum(each.products * each.turns for each in table.layers):,}"),
        ("Weights", bytes_text(stored.file.stat().st_size)),
        ("Tensors", bytes_text(max((x.offset + x.bytes for x in table.blocks), default=0))),
    ]
    page = Template(Path(__file__).with_name("report.html.in").read_text("utf-8")).substitute(
        name=escape(stored.name),
        facts="".join(f"<dt>{key}</dt><dd>{escape(value)}</dd>\n" for key, value in facts),
        arena=arena_picture(table),
        method=escape(method),
        rows=table_rows(table.layers, seconds),
    )
    write_results([(output, page.encode(errors="replace"))])
