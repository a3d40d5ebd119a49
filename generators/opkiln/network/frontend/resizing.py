"""Resizing as tables of taps, for what the `resize` kernel does not take."""

from collections.abc import Mapping

import numpy as np

from ..ir.graph import F32, I8, U8, Array, Value
from ..ops.builder import builder_of
from ..ops.images import Resize


def by_kernel(
    x: Value, sizes: Mapping[int, int], interpolation: str, coordinates: str
) -> Value | None:
    """`sizes` has the axes that change."""
    to, first = builder_of(x), min(sizes)
    is_typed = x.dtype.kind == "f" or (x.dtype in (I8, U8) and interpolation != "linear")
    if (
        x.is_constant
        or not is_typed
        or max(sizes) > first + 1
        or max(*sizes.values(), *x.dims) > 1 << 24
    ):
        return None
    if first == x.rank - 1:
        result = by_kernel(
            to.unsqueeze(x, first), {first: 1, first + 1: sizes[first]}, interpolation, coordinates
        )
        return result and to.squeeze(result, first)
    size = tuple(sizes.get(axis, x.dims[axis]) for axis in (first, first + 1))
    return to.add(Resize(first, size, interpolation, coordinates), x)


def by_taps(x: Value, axis: int, places: Array, weights: Array | None = None) -> Value:
    """Both are (outputs, taps), or without weights `places` is (outputs)."""
    to = builder_of(x)
    taken = to.gather(x, np.clip(places, 0, x.dims[axis] - 1), axis)
    if weights is None:
        return taken
    spread = weights.reshape(*weights.shape, *[1] * (x.rank - 1 - axis))
    floats = taken if x.dtype.kind == "f" else to.cast(taken, F32)
    return to.reduce("sum", floats * spread, [axis + 1], keeps=False)
