"""The usual layers, as primitives. Each takes its own kernel where there is one for its case."""

import math
from dataclasses import replace

import numpy as np

from ...refusal import Refusal
from ..ir.graph import F32, I8, I16, I32, U8, Array, Dims, Value, times
from ..limits import LONGEST
from .builder import axis_in, builder_of, neutral
from .convolution import Convolution, Stage
from .elementwise import FlipSign, broadcast_dims
from .images import Pool, Window
from .matrices import MatMul
from .reductions import Normalize, Softmax
from .views import Windows

MOST_PHASES = 1024  # Of a transposed convolution's kernel.


def stage_of(weights: Value) -> Stage:
    assert weights.array is not None
    if weights.dtype.kind != "f":
        return Stage(weights.array)
    return Stage(weights.array.astype(F32, copy=False), coded=weights.coded)


def has_kernel(x: Value, weights: Value) -> bool:
    is_typed = x.dtype.kind == "f" or x.dtype == I8
    return is_typed and weights.is_constant and not x.is_constant and 0 not in weights.dims


def matmul(left: Value, right: Value) -> Value:
    """As NumPy's. Factors of 8 and 16 bits give 32."""
    to = builder_of(left)
    if left.dtype != right.dtype or not left.rank or not right.rank:
        raise Refusal(
            f"it cannot multiply {times(left.dims)} of {left.dtype} "
            f"by {times(right.dims)} of {right.dtype}"
        )
    if right.rank == 1:
        return to.squeeze(matmul(left, to.unsqueeze(right, 1)), -1)
    if left.dims[-1] != right.dims[-2]:
        raise Refusal(f"it cannot multiply {times(left.dims)} by {times(right.dims)}")
    if has_kernel(left, right) and math.prod(right.dims[:-2]) == 1:
        rows = to.transpose(to.reshape(right, right.dims[-2:]), (1, 0))
        stage = stage_of(to.unsqueeze(rows, 2, 3))
        return to.with_rank(
            to.add(Convolution("linear", (stage,)), left), right.rank - (left.rank == 1)
        )
    if left.rank == 1:
        return to.squeeze(matmul(to.unsqueeze(left, 0), right), -2)
    if left.dims[-1] and (left.dtype.kind == "f" or left.dtype.itemsize <= 2):
        return to.add(MatMul(), left, right)
    return to.reduce("sum", to.unsqueeze(left, -1) * to.unsqueeze(right, -3), [-2], keeps=False)


def check_window(window: Window, x: Value) -> None:
    rank, sizes = x.rank - 2, [*window.size, *window.stride, *window.dilation]
    if (
        rank < 1
        or [rank] * 3 != list(map(len, (window.size, window.stride, window.dilation)))
        or len(window.padding) != 2 * rank
    ):
        raise Refusal(f"its window does not have the {rank} spatial axes of {times(x.dims)}")
    if min(sizes) < 1 or max(*sizes, *map(abs, window.padding)) > LONGEST:
        raise Refusal(f"a window, stride, dilation or padding is not in the range up to {LONGEST}")


def as_image(x: Value) -> Value:
    """A row of samples is an image of one row."""
    return x if x.rank == 4 else builder_of(x).unsqueeze(x, 2)


def over_image(window: Window) -> Window:
    if len(window.size) == 2:
        return window
    before, after = window.padding
    return Window(
        (1, *window.size), (1, *window.stride), (0, before, 0, after), (1, *window.dilation)
    )


def windows_of(x: Value, window: Window, padding: Value | float) -> Value:
    outputs = window.outputs(x.dims[2:])
    if min(outputs) < 1:
        raise Refusal(f"its window is larger than its padded input of {times(x.dims[2:])}")
    to = builder_of(x)
    padded = to.pad(x, window.sides(), padding)
    return to.add(Windows(outputs, window.size, window.stride, window.dilation), padded)


def check_filter(x: Value, weights: Value, groups: int) -> None:
    fits = weights.rank == x.rank and groups > 0 and weights.dims[1] * groups == x.dims[1]
    if not fits or weights.dims[0] % groups or weights.dtype != x.dtype:
        raise Refusal(
            f"a filter of {times(weights.dims)} in {groups} group(s) does not fit an input of "
            f"{times(x.dims)}"
        )


def convolve(x: Value, weights: Value, window: Window, groups: int = 1) -> Value:
    """The filter is (outputs, inputs of a group, taps...). The window's size is the filter's."""
    to, spatial = builder_of(x), x.rank - 2
    check_window(window, x)
    check_filter(x, weights, groups)
    if has_kernel(x, weights) and spatial <= 2 and min(window.padding) >= 0:
        flat = over_image(window)
        kind = "depthwise" if weights.dims[1] == 1 and groups > 1 else "conv2d"
        if kind == "conv2d" and flat.size == (1, 1):
            kind, flat = "conv1x1", replace(flat, dilation=(1, 1))
        result = to.add(Convolution(kind, (stage_of(as_image(weights)),), flat), as_image(x))
        return result if spatial == 2 else to.squeeze(result, 2)
    taps = windows_of(x, window, 0)
    outputs = taps.dims[2 : 2 + spatial]
    order = (0, 1, *range(2 + spatial, taps.rank), *range(2, 2 + spatial))
    terms = math.prod(weights.dims[1:])
    columns = to.reshape(to.transpose(taps, order), (x.dims[0], groups, terms, math.prod(outputs)))
    rows = to.reshape(weights, (groups, weights.dims[0] // groups, terms))
    return to.reshape(matmul(rows, columns), (x.dims[0], weights.dims[0], *outputs))


def convolve_transposed(
    x: Value, weights: Value, window: Window, output_padding: Dims, groups: int = 1
) -> Value:
    """The filter is as `convolve` takes it. The window's padding is cut off the result."""
    to, spatial = builder_of(x), x.rank - 2
    check_window(window, x)
    check_filter(x, weights, groups)
    is_usual = min(window.padding) >= 0 and math.prod(window.stride) <= MOST_PHASES
    is_usual &= all(0 <= a < b for a, b in zip(output_padding, window.stride, strict=True))
    if has_kernel(x, weights) and spatial <= 2 and is_usual:
        stages, more = (stage_of(as_image(weights)),), (0, *output_padding)[-2:]
        result = to.add(
            Convolution("conv_transpose", stages, over_image(window), more), as_image(x)
        )
        return result if spatial == 2 else to.squeeze(result, 2)
    before, after = [], []
    for i, (stride, (first, last)) in enumerate(zip(window.stride, window.sides(), strict=True)):
        axis, dims = 2 + i, x.dims
        spread = to.pad(to.unsqueeze(x, axis + 1), [(0, stride - 1)] + [(0, 0)] * (spatial - 1 - i))
        x = to.reshape(spread, (*dims[:axis], dims[axis] * stride, *dims[axis + 1 :]))
        weights = to.slice(weights, axis, range(weights.dims[axis] - 1, -1, -1))
        before.append(window.reach(i) - 1 - first)
        after.append(window.reach(i) - stride - last + output_padding[i])
    return convolve(
        x, weights, Window(window.size, (1,) * spatial, (*before, *after), window.dilation), groups
    )


def per_channel(values: Value, like: Value) -> Value:
    """To broadcast along axis 1."""
    return builder_of(like).reshape(values, (values.size, *[1] * (like.rank - 2)))


def with_bias(x: Value, bias: Value | None) -> Value:
    if bias and bias.dims != x.dims[1:2]:
        raise Refusal(f"its bias has {bias.size} values, but there are {x.dims[1]} outputs")
    return x + per_channel(bias, x) if bias else x


def counts_of(window: Window, inputs: Dims, counted: Dims | None = None) -> Array:
    """The elements in each window. `counted` is the part of its padding that counts."""
    counted, rank = counted or (0,) * len(window.padding), len(inputs)
    total = np.ones((), int)
    for i, outputs in enumerate(window.outputs(inputs)):
        starts = np.arange(outputs) * window.stride[i] - window.padding[i]
        low = np.maximum(-((starts + counted[i]) // window.dilation[i]), 0)
        high = np.minimum(
            -((starts - inputs[i] - counted[rank + i]) // window.dilation[i]), window.size[i]
        )
        total = np.multiply.outer(total, np.maximum(high - low, 0))
    return total


def reduce_windows(kind: str, x: Value, window: Window) -> Value:
    taps = windows_of(x, window, neutral(kind, x.dtype))
    return builder_of(x).reduce(kind, taps, range(x.rank, taps.rank), keeps=False)


def pool(kind: str, x: Value, window: Window, counted: Dims | None = None) -> Value:
    """`kind` is max or average, and `counted` as for `counts_of`."""
    to = builder_of(x)
    check_window(window, x)
    counts = bool(counted and any(counted))
    is_usual = x.rank <= 4 and not x.is_constant and set(window.dilation) == {1}
    is_usual &= x.dtype.kind == "f" or (kind == "max" and x.dtype in (I8, U8))
    is_usual &= all(
        0 <= side < window.size[i] for i, sides in enumerate(window.sides()) for side in sides
    )
    if (
        is_usual
        and min(window.outputs(x.dims[2:])) > 0
        and (not counts or counted == window.padding)
    ):
        result = to.add(Pool(kind, over_image(window), counts), as_image(x))
        return result if x.rank == 4 else to.squeeze(result, 2)
    if kind == "max":
        return reduce_windows(kind, x, window)
    return reduce_windows("sum", x, window) / counts_of(window, x.dims[2:], counted)


def pad_with_edges(x: Value, axis: int, sides: tuple[int, int], mode: str) -> Value:
    """`mode` is one of NumPy's. Each side is mostly one slice."""
    to, size = builder_of(x), x.dims[axis]
    to.count_constant(size + sum(sides))
    places = np.pad(np.arange(size), sides, mode)  # type: ignore[call-overload]
    before, after = places[: sides[0]], places[sides[0] + size :]
    return to.concat([to.gather(x, before, axis), x, to.gather(x, after, axis)], axis)


def floats_only(x: Value) -> Value:
    if x.dtype.kind != "f":
        raise Refusal(f"it reads {x.dtype}, but takes only floats")
    return x


def softmax(x: Value, axis: int) -> Value:
    return builder_of(x).add(Softmax(axis_in(axis, x.rank)), floats_only(x))


def log_softmax(x: Value, axis: int) -> Value:
    to = builder_of(x)
    below = x - to.reduce("max", x, [axis])
    return below - to.apply("log", to.reduce("sum", to.apply("exp", below), [axis]))


def normalize_layer(x: Value, axis: int, epsilon: float, keeps_mean: bool = False) -> Value:
    """With a scale of 1 and no bias. Those that follow it are folded in later."""
    to, axis = builder_of(x), axis_in(axis, x.rank)
    scale, bias = (to.constant(np.full(x.dims[axis:], each, x.dtype)) for each in (1, 0))
    return to.add(
        Normalize(check_epsilon(epsilon), axis, keeps_mean=keeps_mean), floats_only(x), scale, bias
    )


def normalize_groups(x: Value, groups: int, epsilon: float, scale: Value, bias: Value) -> Value:
    if x.rank < 2 or groups < 1 or x.dims[1] % groups or {scale.dims, bias.dims} != {x.dims[1:2]}:
        raise Refusal(
            f"{groups} group(s) and a scale of {times(scale.dims)} do not fit {times(x.dims)}"
        )
    return builder_of(x).add(
        Normalize(check_epsilon(epsilon), groups=groups), floats_only(x), scale, bias
    )


def check_epsilon(epsilon: float) -> float:
    if not 0 <= epsilon < math.inf:
        raise Refusal(f"its epsilon is {epsilon}")
    return abs(epsilon)


def signed(codes: Value, zero: Value) -> tuple[Value, Value]:
    """The same numbers as signed codes, with their zero point in 32 bits."""
    to = builder_of(codes)
    if codes.dtype not in (I8, U8):
        raise Refusal(f"its codes are {codes.dtype}, but must have 8 bits")
    wide = to.cast(zero, I32)
    return (codes, wide) if codes.dtype == I8 else (to.add(FlipSign(), codes), wide - 128)


def is_zero(value: Value) -> bool:
    return value.array is not None and not value.array.any()


def multiply_codes(left: Value, left_zero: Value, right: Value, right_zero: Value) -> Value:
    """(left - left_zero) @ (right - right_zero) in 32 bits. The zero points are taken out after."""
    to = builder_of(left)
    broadcast_dims(left.dims, left_zero.dims)
    if not right.is_constant or right.rank != 2 or left.rank < 2:
        return matmul(
            *(
                to.cast(x, I16) - to.cast(z, I16)
                for x, z in ((left, left_zero), (right, right_zero))
            )
        )
    (left, left_zero), (right, right_zero) = signed(left, left_zero), signed(right, right_zero)
    sums = matmul(left, right)
    if not is_zero(left_zero):
        sums -= left_zero * to.reduce("sum", to.cast(right, I32) - right_zero, [0], keeps=False)
    if not is_zero(right_zero):
        sums -= to.reduce("sum", to.cast(left, I32), [-1]) * right_zero
    return sums


def convolve_codes(
    x: Value, zero: Value, weights: Value, weights_zero: Value, window: Window, groups: int
) -> Value:
    """The same for a convolution. `weights_zero` is one number, or one for each output."""
    to = builder_of(x)
    weights_zero = to.reshape(weights_zero, (weights_zero.size, *[1] * (x.rank - 1)))
    if not weights.is_constant or x.rank > 4:
        centred = (
            to.cast(a, I16) - to.cast(z, I16) for a, z in ((x, zero), (weights, weights_zero))
        )
        return convolve(next(centred), next(centred), window, groups)
    (x, zero), (weights, weights_zero) = signed(x, zero), signed(weights, weights_zero)
    if not is_zero(zero):
        x = to.pad(x, window.sides(), to.cast(zero, I8))
        window = replace(window, padding=(0,) * len(window.padding))
    sums = convolve(x, weights, window, groups)
    if not is_zero(zero):
        totals = to.reduce("sum", to.cast(weights, I32) - weights_zero, range(1, x.rank))
        sums -= zero * per_channel(totals, sums)
    if is_zero(weights_zero):
        return sums
    inputs = convolve(x, to.constant(np.ones((groups, *weights.dims[1:]), I8)), window, groups)
    each = (x.dims[0], groups, weights.dims[0] // groups, *sums.dims[2:])
    spread = (
        inputs if groups == 1 else to.reshape(to.expand(to.unsqueeze(inputs, 2), each), sums.dims)
    )
    return sums - spread * per_channel(weights_zero, sums)
