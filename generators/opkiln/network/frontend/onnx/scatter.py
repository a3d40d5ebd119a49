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
