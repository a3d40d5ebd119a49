"""The time of a whole run, and of each layer in it."""

import statistics
import time
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from ...bindings.interface import ffi
from ...refusal import Refusal, quoted
from ..ir.graph import Array
from ..runner import CompiledModel
from .layers import Layer

SECONDS, LEAST_RUNS = 2, 3


def runs_for_a_while() -> Iterator[None]:
    end, count = time.perf_counter() + SECONDS, 0
    while (count := count + 1) <= LEAST_RUNS or time.perf_counter() < end:
        yield


def bench(model: CompiledModel, inputs: list[Array]) -> str:
    run, seconds = model.bound_to(*inputs), []
    for _ in runs_for_a_while():
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return (
        f"{1e3 * statistics.median(seconds):.3f} ms, the median of {len(seconds)} runs on one "
        f"thread; the fastest took {1e3 * min(seconds):.3f} ms"
    )


def layer_seconds(model: CompiledModel, layers: list[Layer], inputs: list[Array]) -> list[float]:
    """The median of each, over all its turns. They run in their order, so caches are as in use."""
    order: list[int] = []
    for _, step in groupby(range(len(layers)), lambda i: layers[i].step):
        numbers = list(step)
        order += numbers * layers[numbers[0]].turns
    moments: list[float] = []
    note = ffi.callback("void(void)", lambda: moments.append(time.perf_counter()))
    for _ in range(200):
        note()
    own_cost = min(end - start for start, end in pairwise(moments))
    run, runs = model.bound_to(*inputs, trace=note), list[Array]()
    for _ in runs_for_a_while():
        moments.clear()
        run()
        if len(moments) != len(order) + 1:
            raise Refusal("the library has other layers than its folder lists; compile it again")
        runs.append(np.bincount(np.array(order, int), np.diff(moments) - own_cost, len(layers)))
    return [max(float(each), 1e-8) for each in np.median(runs, axis=0)]


def rate_text(layer: Layer, seconds: float) -> str:
    if layer.products:
        return f"{2e-9 * layer.products * layer.turns / seconds:.1f} GOP/s"
    return f"{1e-9 * (layer.tensor_bytes + layer.weight_bytes) * layer.turns / seconds:.1f} GB/s"


def profile_text(layers: list[Layer], seconds: list[float]) -> str:
    total, rows = sum(seconds), [["layer", "ms", "share", "rate", "output", "kernel", "node"]]
    for number, (layer, own) in enumerate(zip(layers, seconds, strict=True), start=1):
        kernel = layer.kernel + f" ({layer.turns} turns)" * (layer.turns > 1)
        more = f" and {len(layer.nodes) - 1} more" * (len(layer.nodes) > 1)
        figures = [str(number), f"{1e3 * own:.3f}", f"{own / total:.1%}", rate_text(layer, own)]
        rows.append([*figures, layer.output, kernel, "".join(map(quoted, layer.nodes[:1])) + more])
    rows.append(["all", f"{1e3 * total:.3f}", *[""] * 5])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = [
        [(x.rjust if i < 4 else x.ljust)(widths[i]) for i, x in enumerate(row)] for row in rows
    ]
    return "\n".join("  ".join(row).rstrip() for row in aligned)
