"""The nodes that have a window or multiply matrices."""

import math
from dataclasses import replace

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import I32, I64, Dims, Value, times
from ...ops import layers
from ...ops.builder import builder_of
from ...ops.elementwise import broadcast_dims
from ...ops.images import Window
from .node import OnnxNode, translates


def spread_padding(totals: list[int], mode: str) -> Dims:
    """An odd one out goes to the end with SAME_UPPER, and else to the start."""
    before = [total // 2 if mode == "SAME_UPPER" else total - total // 2 for total in totals]
    return (*before, *(total - first for total, first in zip(totals, before, strict=True)))


def stated_window(at: OnnxNode, x: Value, size: Dims) -> tuple[Window, str]:
    mode, ones = at.get("auto_pad", "NOTSET") or "NOTSET", [1] * len(size)
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise Refusal(f"auto_pad is {quoted(mode)}")
    if tuple(at.get("kernel_shape", size)) != size:
        raise Refusal(f"kernel_shape does not fit a filter of {times(size)}")
    padding = at.get("pads") if mode == "NOTSET" else None
    parts = (at.get("strides") or ones, padding or [0] * 2 * len(size), at.get("dilations") or ones)
    window = Window(size, *map(tuple, parts))
    layers.check_window(window, x)
    return window, mode


def read_window(at: OnnxNode, x: Value, size: Dims) -> Window:
    window, mode = stated_window(at, x, size)
    if "SAME" not in mode:
        return window
    axes = enumerate(zip(x.dims[2:], window.stride, strict=True))
    totals = [max((n - 1) // step * step + window.reach(i) - n, 0) for i, (n, step) in axes]
    return replace(window, padding=spread_padding(totals, mode))


def convolve(at: OnnxNode, x: Value, weights: Value) -> Value:
    return layers.convolve(x, weights, read_window(at, x, weights.dims[2:]), at.get("group", 1))


@translates("Conv")
def conv(at: OnnxNode) -> Value:
    return layers.with_bias(convolve(at, at[0], at[1]), at.optional(2))


@translates("ConvTranspose")
def conv_transpose(at: OnnxNode) -> Value:
    to, x, groups, (inputs, each, *size) = at.to, at[0], at.get("group", 1), at[1].dims
    window, mode = stated_window(at, x, tuple(size))
    more = tuple(at.get("output_padding") or [0] * len(size))
    axes = list(enumerate(zip(x.dims[2:], window.stride, strict=True)))
    wanted = at.get("output_shape") or [n * step for _, (n, step) in axes] * ("SAME" in mode)
    if wanted:
        totals = [
            (n - 1) * step + more[i] + window.reach(i) - wanted[i - len(size)]
            for i, (n, step) in axes
        ]
        # An output that is larger than the windows reach grows at its end.
        more = tuple(a - min(total, 0) for a, total in zip(more, totals, strict=True))
        window = replace(window, padding=spread_padding([max(total, 0) for total in totals], mode))
    grouped = to.move_axis(to.reshape(at[1], (groups, inputs // groups, each, *size)), 2, 1)
    weights = to.reshape(grouped, (groups * each, inputs // groups, *size))
    return layers.with_bias(
        layers.convolve_transposed(x, weights, window, more, groups), at.optional(2)
    )


def pool_windows(at: OnnxNode, x: Value) -> tuple[Window, Window]:
    """As it is stated, and with the padding that `ceil_mode` adds."""
    stated = read_window(at, x, tuple(at.get("kernel_shape")))
    before, after = map(list, zip(*stated.sides(), strict=True))
    is_rounded_up = at.get("ceil_mode") and at.get("auto_pad", "NOTSET") == "NOTSET"
    for i, size in enumerate(x.dims[2:] if is_rounded_up else ()):
        step, reach = stated.stride[i], stated.reach(i)
        last = -((reach - size - before[i] - after[i]) // step) * step
        # No window starts in the padding at the end.
        last -= step * (last >= size + before[i])
        after[i] = max(last + reach - size - before[i], 0)
    return stated, replace(stated, padding=(*before, *after))


def pool(at: OnnxNode, kind: str, x: Value) -> Value:
    """`kind` may also be sum."""
    stated, window = pool_windows(at, x)
    if kind == "sum":
        return layers.reduce_windows(kind, x, window)
    counted = (
        tuple(map(min, stated.padding, window.padding)) if at.get("count_include_pad") else None
    )
    return layers.pool(kind, x, window, counted)


def places_of_maxima(at: OnnxNode, maxima: Value) -> Value:
    to, x, (_, window) = at.to, at[0], pool_windows(at, at[0])
    sides, pixels = x.dims[2:], math.prod(x.dims[2:])
    to.count_constant(pixels)
    numbers = to.constant(np.arange(pixels).reshape(1, 1, *sides), I32)
    taps, inner = layers.windows_of(x, window, 0), range(x.rank, x.rank + len(sides))
    is_chosen = to.apply("equal", taps, to.unsqueeze(maxima, *inner))
    if x.dtype.kind == "f":
        is_chosen = to.apply("bit_or", is_chosen, to.apply("is_nan", taps))
    chosen = to.apply("where", is_chosen, layers.windows_of(numbers, window, pixels), pixels)
    first = to.reduce("min", chosen, inner, keeps=False)
    if at.get("storage_order"):
        first = to.gather(to.constant(np.arange(pixels).reshape(sides[::-1]).T.ravel()), first)
    planes = np.arange(math.prod(x.dims[:2])).reshape(*x.dims[:2], *[1] * len(sides))
    return to.cast(first, I64) + planes * pixels


@translates("MaxPool")
def max_pool(at: OnnxNode) -> Value | tuple[Value, ...]:
    maxima = pool(at, "max", at[0])
    return (maxima, places_of_maxima(at, maxima)) if at.wants(1) else maxima


@translates("AveragePool", "Not `ceil_mode` together with `count_include_pad` and `dilations`")
def average_pool(at: OnnxNode) -> Value:
    stated, window = pool_windows(at, at[0])
    is_past_padding = any(a < b for a, b in zip(stated.padding, window.padding, strict=True))
    if is_past_padding and at.get("count_include_pad") and max(window.dilation) > 1:
        raise Refusal(
            "ceil_mode together with count_include_pad and dilations has no agreed result: "
            "ONNX's reference counts the taps past the padding, and ONNX Runtime does not"
        )
    return pool(at, "average", at[0])


@translates("GlobalMaxPool GlobalAveragePool")
def global_pool(at: OnnxNode) -> Value:
    return at.to.reduce("max" if "Max" in at.op else "mean", at[0], range(2, at[0].rank))


@translates("LpPool GlobalLpPool")
def lp_pool(at: OnnxNode) -> Value:
    to, p = at.to, at.get("p", 2)
    powers = at[0] * at[0] if p == 2 else to.apply("pow", to.apply("abs", at[0]), p)
    sums = (
        pool(at, "sum", powers)
        if at.op == "LpPool"
        else to.reduce("sum", powers, range(2, powers.rank))
    )
    return to.apply("sqrt", sums) if p == 2 else to.apply("pow", sums, 1 / p)


@translates("MatMul")
def matmul(at: OnnxNode) -> Value:
    return layers.matmul(at[0], at[1])


def general_product(at: OnnxNode, left: Value, right: Value, added: Value | None) -> Value:
    to = builder_of(left)
    if right.rank != 2:
        raise Refusal(f"its second factor is {times(right.dims)}, but must be a matrix")
    left = to.move_axis(left, -1, -2) if at.get("transA") and left.rank > 1 else left
    product = layers.matmul(left, to.transpose(right, (1, 0)) if at.get("transB") else right)
    if at.get("alpha", 1) != 1:
        product *= at.get("alpha")
    if not added or at.get("beta", 1) == 0:
        return product
    if broadcast_dims(added.dims, product.dims) != product.dims:
        raise Refusal(f"its addend of {times(added.dims)} does not fit its result")
    return product + added * float(at.get("beta", 1))


@translates("Gemm")
def gemm(at: OnnxNode) -> Value:
    return general_product(at, at[0], at[1], at.optional(2))
