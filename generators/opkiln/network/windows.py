"""Translating the nodes that have a window or weights."""

import math
from dataclasses import replace

import numpy as np

from ..refusal import Refusal, quoted
from .builder import Builder
from .graph import Array, Constant, Stage, Tensor, Window, four_axes

LONGEST = 65535  # Window, stride, dilation or padding.


def pair(values: list[int], missing: int) -> tuple[int, int]:
    """A row of samples is an image of one row."""
    return (values[0], values[1]) if len(values) == 2 else (missing, values[0])


def read_window(at: Builder, size: list[int]) -> Window:
    """Its padding gives exactly the outputs that ONNX infers."""
    axes = len(at.dims()) - 2
    if axes not in (1, 2):
        raise Refusal(f"it has {axes} spatial axes, but only 1 and 2 are supported")
    window = Window(
        pair(size, 1),
        pair(at.attribute("strides", [1] * axes), 1),
        dilation=pair(at.attribute("dilations", [1] * axes), 1),
    )
    mode = at.attribute("auto_pad", "NOTSET")
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise Refusal(f"auto_pad is {quoted(mode)}")
    pads = at.attribute("pads", [0] * 2 * axes) if mode == "NOTSET" else [0] * 2 * axes
    before, after = list(pair(pads[:axes], 0)), list(pair(pads[axes:], 0))
    counts = bool(at.attribute("count_include_pad", 0)) and (any(pads) or "SAME" in mode)
    inputs, outputs = four_axes(at.dims())[2:], four_axes(at.output_dims)[2:]
    for axis in (0, 1):
        reach = (outputs[axis] - 1) * window.stride[axis] + window.reach(axis)
        needed = max(reach - inputs[axis], 0)
        if "SAME" in mode:
            before[axis] = (needed + (mode == "SAME_LOWER")) // 2
            after[axis] = needed - before[axis]
        elif needed > before[axis] + after[axis]:
            if not at.attribute("ceil_mode"):
                raise Refusal("its window is larger than its padded input")
            if counts:
                raise Refusal("ceil_mode with count_include_pad and padding is not supported")
        after[axis] = max(needed - before[axis], 0) if at.attribute("ceil_mode") else after[axis]
    padding = (before[0], before[1], after[0], after[1])
    sizes = [*window.size, *window.stride, *window.dilation]
    if min(sizes) < 1 or min(padding) < 0 or max(*sizes, *padding) > LONGEST:
        raise Refusal(f"a window, stride, dilation or padding is not in the range up to {LONGEST}")
    return replace(window, padding=padding, counts_padding=counts)


def rearranged(constant: Constant, transposed: bool) -> Constant:
    """As OIHW."""

    def each(array: Array | None) -> Array | None:
        if array is None:
            return None
        return (array.T if transposed else array).reshape(
            four_axes(array.shape[:: 1 - 2 * transposed])
        )

    values = each(constant.values)
    assert values is not None
    return Constant(values, each(constant.codes), each(constant.scales), each(constant.zero_points))


def conv(at: Builder) -> Tensor:
    source, weights = at.floats(), rearranged(at.constant(1, "filter"), False)
    window = read_window(at, at.dims(1)[2:])
    outputs, inputs = weights.values.shape[:2]
    groups = at.attribute("group", 1)
    bias = at.constant(2, "bias").values if at.has_input(2) else None
    if inputs * groups != source.shape[1] or outputs % groups:
        raise Refusal(
            f"a filter of {quoted(at.dims(1))} in {groups} group(s) does not fit an input of "
            f"{source.shape[1]} channels"
        )
    if at.attribute("kernel_shape", at.dims(1)[2:]) != at.dims(1)[2:]:
        raise Refusal(f"kernel_shape does not fit a filter of {quoted(at.dims(1))}")
    if bias is not None and bias.shape != (outputs,):
        raise Refusal(f"its bias has {bias.size} values, but there are {outputs} outputs")
    op = "depthwise" if inputs == 1 and groups > 1 else "conv2d"
    if op == "conv2d" and window.size == (1, 1):
        op, window = "conv1x1", replace(window, dilation=(1, 1))
    shape = four_axes(at.output_dims)
    return at.add(op, source, shape=shape, window=window, stage=Stage(weights, bias))


def product(at: Builder, transposed: bool, scale: float = 1) -> Tensor:
    matrix = at.constant(1, "second factor")
    if matrix.values.ndim != 2:
        raise Refusal(f"its second factor has {matrix.values.ndim} dimensions, but must have 2")
    weights = rearranged(matrix if scale == 1 else Constant(matrix.values * scale), transposed)
    outputs, inputs = weights.values.shape[:2]
    if at.dims()[-1] != inputs:
        raise Refusal(f"its rows have {at.dims()[-1]} values, but its weights take {inputs}")
    rows = math.prod(at.dims()[:-1])
    source = at.reshape(at.floats(), [rows, inputs])
    return at.add("fully_connected", source, shape=(rows, outputs, 1, 1), stage=Stage(weights))


def matmul(at: Builder) -> Tensor:
    return at.reshape(product(at, transposed=True), at.output_dims)


def gemm(at: Builder) -> Tensor:
    if at.attribute("transA", 0):
        raise Refusal("transA is not supported")
    result = product(at, not at.attribute("transB", 0), at.attribute("alpha", 1.0))
    if not at.has_input(2):
        return result
    added = np.atleast_2d(at.constant(2, "addend").values * np.float32(at.attribute("beta", 1.0)))
    shape = four_axes(added.shape)
    if any(has not in (1, whole) for has, whole in zip(shape, result.shape, strict=True)):
        raise Refusal(f"its addend of {quoted(at.dims(2))} does not fit its result")
    return at.add("add", result, Tensor(shape, constant=Constant(added.reshape(shape))))


def pool(at: Builder) -> Tensor:
    window = read_window(at, at.attribute("kernel_shape"))
    if window.dilation != (1, 1):
        raise Refusal("pooling with a dilation is not supported")
    if any(side >= window.size[axis % 2] for axis, side in enumerate(window.padding)):
        raise Refusal("a window lies wholly in the padding")
    op, source = (
        ("max_pool", at.tensor()) if at.node.op == "MaxPool" else ("average_pool", at.floats())
    )
    return at.add(op, source, shape=four_axes(at.output_dims), window=window)


def reduce(at: Builder) -> Tensor:
    """Any run of adjacent axes is an image."""
    dims = at.dims()
    axes = range(2, len(dims)) if at.node.op.startswith("Global") else at.setting(1, "axes", [])
    if not axes and at.attribute("noop_with_empty_axes", 0):
        return at.floats()
    chosen = sorted({axis % len(dims) for axis in axes or range(len(dims))})
    first, end = chosen[0], chosen[-1] + 1
    if len(chosen) != end - first:
        raise Refusal(f"the axes {chosen} are not adjacent")
    source = at.floats()
    if (first, end) != (2, len(dims)) or len(dims) > 4:
        shape = (math.prod(dims[:first]), math.prod(dims[end:]), 1, math.prod(dims[first:end]))
        source = at.add("view", source, shape=shape, viewed=("nchw", "nhwc"))
    op = "global_max_pool" if "Max" in at.node.op else "global_average_pool"
    return at.reshape(at.add(op, source, shape=(*source.shape[:2], 1, 1)), at.output_dims)


def pad(at: Builder) -> Tensor:
    """As a depthwise identity, which a convolution after it takes over."""
    source, rank = at.floats(), len(at.dims())
    sides = at.setting(1, "pads")
    if not any(sides):
        return source
    is_zeros = at.attribute("mode", "constant") == "constant" and not np.any(
        at.setting(2, "value", 0)
    )
    if not is_zeros or rank != 4 or at.has_input(3) or any(sides[:2] + sides[4:6]):
        raise Refusal("only zeros around the pixels of an image are supported")
    if min(sides) < 0 or max(sides) > LONGEST:
        raise Refusal(f"its padding is not from 0 to {LONGEST}")
    ones = Constant(np.ones((source.shape[1], 1, 1, 1), np.float32))
    window = Window(padding=(sides[2], sides[3], sides[6], sides[7]))
    shape = four_axes(at.output_dims)
    return at.add("depthwise", source, shape=shape, window=window, stage=Stage(ones))
