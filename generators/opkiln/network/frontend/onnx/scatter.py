"""The nodes that write elements to given places. With constant places, they are gathers."""

import math

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import I64, Array, Value, times
from ...ops.builder import axis_in, builder_of, neutral
from ...ops.images import Window
from .node import OnnxNode, translates

REDUCTIONS = {"add": "sum", "mean": "sum", "mul": "product", "max": "max", "min": "min"}


def combined(kind: str, terms: Value, targets: Array, size: int) -> Value:
    """Along the last axis, for each of `size` places, the terms that have it as their target."""
    to, order = builder_of(terms), np.argsort(targets, kind="stable")
    counts = np.bincount(targets, minlength=size)
    most = int(counts.max(initial=1))
    to.count_constant(most * size)
    sources = np.full((most, size), len(targets))
    turns = np.arange(len(targets)) - np.repeat(np.cumsum(counts) - counts, counts)
    sources[turns, targets[order]] = order
    padded = to.pad(terms, [(0, 1)], neutral(kind, terms.dtype))
    return to.reduce(kind, to.gather(padded, sources, -1), [-2], keeps=False)


def scatter_targets(at: OnnxNode) -> Array:
    """For each update, its place among the elements of the data."""
    x, given = at[0], at.constant(1, "indices")
    at.to.count_constant(x.size)
    numbers = np.arange(x.size).reshape(x.dims)
    if at.op != "ScatterND":
        places: list[Array] = list(np.indices(given.shape, sparse=True))
        places[axis_in(at.get("axis", 0), x.rank)] = given
        return numbers[tuple(places)]
    dims = (*given.shape[:-1], *x.dims[given.shape[-1] :])
    return np.broadcast_to(numbers[tuple(np.moveaxis(given, -1, 0))], dims)


@translates("Scatter ScatterElements ScatterND", "Constant indices")
def scatter(at: OnnxNode) -> Value:
    to, x, targets, reduction = at.to, at[0], scatter_targets(at), at.get("reduction", "none")
    if targets.shape != at[2].dims:
        raise Refusal(f"its updates are {times(at[2].dims)}, but must be {times(targets.shape)}")
    both = to.concat([to.reshape(each, [each.size]) for each in (x, at[2])], 0)
    places = np.concatenate([np.arange(x.size), targets.ravel()])
    if reduction == "none":
        sources = np.arange(x.size)
        sources[targets.ravel()] = np.arange(x.size, both.size)
        return to.gather(both, sources.reshape(x.dims))
    if reduction not in REDUCTIONS:
        raise Refusal(f"its reduction is {quoted(reduction)}")
    if reduction != "mean":
        return to.reshape(combined(REDUCTIONS[reduction], both, places, x.size), x.dims)
    counts = np.bincount(places)
    sums = combined("sum", both if x.dtype.kind == "f" else to.cast(both, I64), places, x.size)
    if x.dtype.kind != "f":  # It is rounded down.
        sums -= to.apply("mod", sums, counts)
    return to.reshape(to.cast(sums / counts, x.dtype), x.dims)


@translates("TensorScatter")
def update_cache(at: OnnxNode) -> Value:
    """Each place of the cache fetches the update that lands on it, if one does."""
    to, axis, batch = at.to, axis_in(at.get("axis", -2), at[0].rank), at[0].dims[0]
    past, update = (to.move_axis(each, axis, 1) for each in (at[0], at[1]))
    room, count = past.dims[1], update.dims[1]
    if not axis or count > room or update.dims != (batch, count, *past.dims[2:]):
        raise Refusal(f"an update of {times(at[1].dims)} does not fit {times(at[0].dims)}")
    start = to.reshape(at.optional(2) or to.full([batch], 0, I64), (batch, 1))
    steps = to.constant(np.arange(room), I64) - start
    if at.get("mode", "linear") == "circular":
        steps, first = to.apply("mod", steps, room), to.constant(0, I64)
    else:  # An update that leaves the cache makes the run fail, as any stray index does.
        first = to.apply(
            "where", (start >= 0) & (start <= room - count), to.constant(0, I64), count
        )
    is_new = (steps >= 0) & (steps < count)
    images = to.constant(np.arange(batch).reshape(batch, 1), I64)
    fetched = to.gather_points(update, [images, to.apply("where", is_new, steps, first)])
    chosen = to.reshape(is_new, (batch, room, *[1] * (past.rank - 2)))
    return to.move_axis(to.apply("where", chosen, fetched, past), 1, axis)


@translates("Col2Im")
def columns_to_image(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    image, block = tuple(at.integers(1, "image_shape")), tuple(at.integers(2, "block_shape"))
    ones = [1] * len(image)
    parts = (
        at.get("strides", ones),
        at.get("pads", [0, 0] * len(image)),
        at.get("dilations", ones),
    )
    window = Window(block, *map(tuple, parts))
    padded = [size + sum(sides) for size, sides in zip(image, window.sides(), strict=True)]
    outputs = window.outputs(image)
    if x.dims[2:] != (math.prod(outputs),):
        raise Refusal(f"its input of {times(x.dims)} does not have {times(outputs)} blocks")
    to.count_constant(math.prod((*block, *outputs)) + math.prod(padded))
    indices = np.indices((*block, *outputs), sparse=True)
    places = [
        indices[i] * window.dilation[i] + indices[len(image) + i] * window.stride[i]
        for i in range(len(image))
    ]
    targets = np.ravel_multi_index(places, padded).ravel()
    planes = (x.dims[0], x.dims[1] // math.prod(block))
    sums = combined("sum", to.reshape(x, (*planes, targets.size)), targets, math.prod(padded))
    return to.pad(to.reshape(sums, (*planes, *padded)), [(-a, -b) for a, b in window.sides()])
