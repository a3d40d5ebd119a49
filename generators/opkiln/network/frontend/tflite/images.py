"""Pooling and resizing. The file has the channels last, and the graph's images have them first."""

from dataclasses import replace

import numpy as np

from ....refusal import Refusal
from ...ir.graph import I32, Array, Dims, Value, times
from ...ops import layers
from ...ops.builder import builder_of
from ...ops.images import Window
from .. import resizing
from .codes import clamped
from .fixed_point import rounding_shift, where
from .node import ANY, BYTES, INT8, REAL, TfliteNode, translates

SAME = 0  # Of the schema's Padding.
MOST_SUMMED = 1 << 23  # Codes, in 32 bits.


def channels_first(x: Value) -> Value:
    if x.rank != 4:
        raise Refusal(f"it takes four axes, not {times(x.dims)}")
    return builder_of(x).transpose(x, (0, 3, 1, 2))


def channels_last(x: Value) -> Value:
    return builder_of(x).transpose(x, (0, 2, 3, 1))


def read_window(at: TfliteNode, x: Value, size: Dims, sides: Dims | None = None) -> Window:
    """With the padding for an image of these sides, by default those of `x`."""
    stride = (at.get("StrideH"), at.get("StrideW"))
    dilation = tuple(at.operator.options.get(f"Dilation{axis}Factor", 1) for axis in "HW")
    window = Window(size, stride, dilation=dilation)
    layers.check_window(window, x)
    if at.get("Padding") != SAME:
        return window
    axes = enumerate(zip(sides or x.dims[2:], stride, strict=True))
    totals = [max((n - 1) // step * step + window.reach(i) - n, 0) for i, (n, step) in axes]
    return replace(window, padding=(*(n // 2 for n in totals), *(n - n // 2 for n in totals)))


def pooled_image(at: TfliteNode) -> tuple[Value, Window]:
    x = channels_first(at[0])
    return x, read_window(at, x, (at.get("FilterHeight"), at.get("FilterWidth")))


@translates("MAX_POOL_2D AVERAGE_POOL_2D")
def pool(at: TfliteNode) -> Value:
    kind = at.op.partition("_")[0].lower()
    return channels_last(at.activated(layers.pool(kind, *pooled_image(at))))


@translates("L2_POOL_2D")
def l2_pool(at: TfliteNode) -> Value:
    x, window = pooled_image(at)
    return channels_last(at.activated(at.to.apply("sqrt", layers.pool("average", x * x, window))))


@translates("MAX_POOL_2D", BYTES)
def max_pool_codes(at: TfliteNode) -> Value:
    largest = layers.pool("max", *pooled_image(at))
    is_bounded = at.get("FusedActivationFunction")
    return channels_last(clamped(at, at.to.cast(largest, I32)) if is_bounded else largest)


@translates("AVERAGE_POOL_2D", BYTES)
def average_pool_codes(at: TfliteNode) -> Value:
    """The mean of the codes themselves, with ties away from zero."""
    to, (x, window) = at.to, pooled_image(at)
    taps = to.cast(layers.windows_of(x, window, 0), I32)
    counts = layers.counts_of(window, x.dims[2:])
    if counts.max() > MOST_SUMMED:
        raise Refusal(f"its window has over {MOST_SUMMED} elements")
    counts = counts[:1, :1] if counts.min() == counts.max() else counts
    sums = to.reduce("sum", taps, (4, 5), keeps=False)
    return channels_last(clamped(at, (sums + where(sums > 0, 1, -1) * (counts // 2)) / counts))


def new_sizes(at: TfliteNode) -> dict[int, int]:
    """Of the height and the width, by their axes in the file."""
    sizes = at.integers(1, "size")
    if at[0].rank != 4 or len(sizes) != 2 or min(sizes) < 1:
        raise Refusal(f"it cannot resize {times(at[0].dims)} to {times(sizes[:4])}")
    at.to.count_constant(sum(sizes))
    return dict(enumerate(sizes, 1))


def spans(at: TfliteNode, inputs: int, outputs: int) -> tuple[int, int]:
    """Two lengths that cover each other."""
    corner = int(at.get("AlignCorners") and outputs > 1)
    return inputs - corner, outputs - corner


def nearest_places(at: TfliteNode, inputs: int, outputs: int) -> Array:
    """In f32, whose errors decide some ties."""
    before, after = map(np.float32, spans(at, inputs, outputs))
    centres = np.arange(outputs, dtype=np.float32) + np.float32(0.5 * at.get("HalfPixelCenters"))
    places = (centres * (before / after)).astype(float) + 0.5 * at.get("AlignCorners")
    return np.asarray(np.minimum(places, inputs - 1), int)


@translates("RESIZE_NEAREST_NEIGHBOR", ANY)
def resize_nearest(at: TfliteNode) -> Value:
    x, sizes = at[0], new_sizes(at)
    places = {axis: nearest_places(at, x.dims[axis], n) for axis, n in sizes.items()}
    is_floor = all(np.all(places[i] == np.arange(n) * x.dims[i] // n) for i, n in sizes.items())
    if is_floor and (result := resizing.by_kernel(x, sizes, "floor", "asymmetric")):
        return result
    for axis, chosen in places.items():
        x = resizing.by_taps(x, axis, chosen)
    return x


def check_coordinates(at: TfliteNode) -> None:
    if at.get("AlignCorners") and at.get("HalfPixelCenters"):
        raise Refusal("it has align_corners together with half_pixel_centers")


@translates("RESIZE_BILINEAR", REAL)
def resize_bilinear(at: TfliteNode) -> Value:
    check_coordinates(at)
    x, sizes, half = layers.floats_only(at[0]), new_sizes(at), 0.5 * at.get("HalfPixelCenters")
    mode = "half_pixel" if half else "align_corners" if at.get("AlignCorners") else "asymmetric"
    if result := resizing.by_kernel(x, sizes, "linear", mode):
        return result
    for axis, size in sizes.items():
        before, after = spans(at, x.dims[axis], size)
        lower, rest = np.divmod((np.arange(size) + half) * before / after - half, 1)
        places = np.stack([lower, lower + 1], 1).astype(int)
        x = resizing.by_taps(x, axis, places, np.stack([1 - rest, rest], 1))
    return x


@translates("RESIZE_BILINEAR", INT8)
def resize_bilinear_codes(at: TfliteNode) -> Value:
    """Coordinates have ten bits after the point."""
    check_coordinates(at)
    to, x, one = at.to, at[0], 1 << 10
    for axis, size in new_sizes(at).items():
        before, after = spans(at, x.dims[axis], size)
        step = (one * before + after // 2) // after
        first = step // 2 - one // 2 if at.get("HalfPixelCenters") else 0
        lower, rest = np.divmod(first + step * np.arange(size), one)
        rest = rest.reshape(-1, *[1] * (3 - axis))
        low, high = (to.cast(resizing.by_taps(x, axis, lower + i), I32) for i in (0, 1))
        x = low * (one - rest) + high * rest
    return to.cast(rounding_shift(x, 20), at[0].dtype)
