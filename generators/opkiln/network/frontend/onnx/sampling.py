"""GridSample, as one gather for each neighbour of a point."""

import functools
import itertools
import math
import operator

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import F32, I32, Value, times
from ...ops.builder import builder_of
from .node import OnnxNode, translates

Tap = tuple[Value, Value | None]  # A place along an axis, and its weight.
FARTHEST = 2.0**24  # Beyond it, floats have gaps between whole numbers.


def reflected(place: Value, low: float, high: float) -> Value:
    apply, span = builder_of(place).apply, high - low
    if not span:
        return place * 0
    return high - apply("abs", apply("fmod", apply("abs", place - low), 2 * span) - span)


def cubic_weight(distance: Value, is_near: bool, a: float = -0.75) -> Value:
    if is_near:
        return (distance * (a + 2) - (a + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * a


def taps_along(at: OnnxNode, coordinate: Value, size: int) -> list[Tap]:
    to, padding = at.to, at.get("padding_mode", "zeros")
    mode = at.get("mode", "linear").removeprefix("bi")
    if mode not in ("nearest", "linear", "cubic") or padding not in (
        "zeros",
        "border",
        "reflection",
    ):
        raise Refusal(f"its mode is {quoted(mode)} and its padding_mode {quoted(padding)}")
    low, high = (0, size - 1) if at.get("align_corners") else (-0.5, size - 0.5)
    place = (coordinate + 1) * ((high - low) / 2) + low
    place = to.apply("clamp", place, -FARTHEST, FARTHEST)
    taps: list[Tap]
    if mode == "nearest":
        inside = reflected(place, low, high) if padding == "reflection" else place
        taps = [(to.apply("round", inside), None)]
    else:
        first = to.apply("floor", place)
        part = place - first
        taps = [(first, 1 - part), (first + 1, part)]
        if mode == "cubic":
            distances = enumerate([part + 1, part, 1 - part, 2 - part], start=-1)
            taps = [(first + i, cubic_weight(each, i in (0, 1))) for i, each in distances]
        if padding == "reflection":
            taps = [(reflected(each, low, high), weight) for each, weight in taps]
    # With zeros, the image has a frame of them.
    margin = int(padding == "zeros")
    return [
        (to.apply("clamp", to.cast(each, I32) + margin, 0, size - 1 + 2 * margin), weight)
        for each, weight in taps
    ]


@translates("GridSample")
def grid_sample(at: OnnxNode) -> Value:
    to, x, grid, (batch, channels, *sides) = at.to, at[0], at[1], at[0].dims
    if (grid.rank, grid.dims[0], grid.dims[-1]) != (x.rank, batch, len(sides)) or len(sides) > 3:
        raise Refusal(f"a grid of {times(grid.dims)} does not fit an input of {times(x.dims)}")
    axes = [
        taps_along(at, to.cast(to.gather(grid, np.array([-1 - i]), -1), F32), size)
        for i, size in enumerate(sides)
    ]
    # With the channels last, a gather moves whole pixels.
    pixels = to.cast(to.move_axis(x, 1, -1), F32)
    if at.get("padding_mode", "zeros") == "zeros":
        pixels = to.pad(pixels, [(1, 1)] * len(sides) + [(0, 0)])
    table = to.reshape(pixels, (math.prod(pixels.dims[:-1]), channels))
    terms = []
    for taps in itertools.product(*axes):
        flat = to.constant(np.arange(batch).reshape(-1, *[1] * (x.rank - 1)), I32)
        for size, (place, _) in zip(pixels.dims[1:], taps, strict=False):
            flat = flat * size + place
        weights = [weight for _, weight in taps if weight]
        terms.append(
            functools.reduce(operator.mul, [*weights, to.gather(table, to.squeeze(flat, -1))])
        )
    return to.move_axis(to.cast(functools.reduce(operator.add, terms), x.dtype), -1, 1)
