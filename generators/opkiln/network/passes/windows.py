"""Rules that give a dense convolution fewer products to compute."""

import math
from dataclasses import replace

import numpy as np

from ..ir.graph import F32, Node, Value
from ..ops.builder import Builder
from ..ops.convolution import Convolution
from ..ops.images import Window
from .rewrite import Rule

# Costs count products. A weight comes from memory in the time of so many.
WEIGHT_COST = 8
# Of transforming one place of a tile, for each input and each output channel.
INPUT_COST, OUTPUT_COST = 7, 5
LEAST_GAIN = 1.1
WIDEST_VECTOR = 16
MOST_WINOGRAD_INPUTS = {True: 4096, False: 896}  # The library's limits, for floats and for codes.
MOST_PHASES = 16  # Each is a copy of its own.
MOST_ADDED_BYTES = 256 << 20  # Transformed weights are larger.


def taps_on_input(window: Window, axis: int, inputs: int, outputs: int) -> range:
    before, step = window.padding[axis], window.dilation[axis]
    first = -(((outputs - 1) * window.stride[axis] - before) // step)
    return range(max(first, 0), min((inputs - 1 + before) // step + 1, window.size[axis]))


def drop_taps_on_padding(to: Builder, node: Node) -> Value | None:
    """Where a dilation is larger than the image, some taps never reach it."""
    op, given = node.op, node.inputs[0]
    if not isinstance(op, Convolution) or op.kind not in ("conv2d", "depthwise") or op.last.coded:
        return None
    window = op.window
    rows, columns = kept = [
        taps_on_input(window, i, given.dims[2 + i], node.output.dims[2 + i]) for i in (0, 1)
    ]
    before = [window.padding[i] - x.start * window.dilation[i] for i, x in enumerate(kept)]
    after = [
        window.padding[2 + i] - (window.size[i] - x.stop) * window.dilation[i]
        for i, x in enumerate(kept)
    ]
    size = (len(rows), len(columns))
    if size == window.size or 0 in size or min(*before, *after) < 0:
        return None
    taps = op.last.filter[:, :, rows.start : rows.stop, columns.start : columns.stop]
    dilation = tuple(step if n > 1 else 1 for step, n in zip(window.dilation, size, strict=True))
    trimmed = replace(
        op.with_last(replace(op.last, filter=taps)),
        kind="conv1x1" if op.kind == "conv2d" and size == (1, 1) else op.kind,
        window=Window(size, window.stride, (*before, *after), dilation),
    )
    return to.add(trimmed, *node.inputs)


def cost_of(tile: int, result: Value, inputs: int, outputs: int) -> float:
    """Of one group of a 3x3 convolution. The tile 0 stands for the direct method."""
    images, _, height, width = result.dims
    if not tile:
        return 9 * inputs * outputs * (images * height * width + WEIGHT_COST)
    tiles = -(-height // tile) * -(-width // tile)
    transforms = INPUT_COST * (inputs + -inputs % WIDEST_VECTOR) + OUTPUT_COST * outputs
    each_place = inputs * outputs * (tiles + WEIGHT_COST) + tiles * transforms
    return LEAST_GAIN * images * (tile + 2) ** 2 * each_place


def transposed_as_phases(uses_winograd: bool) -> Rule:
    """Each place modulo the stride gets output channels of its own, which are then interleaved.

    That fills the vectors where a transposed convolution has few outputs, reads its input once, and
    makes a window of 4x4 with a stride of 2 into one of 3x3.
    """

    def convolve_phases(to: Builder, node: Node) -> Value | None:
        op, given, result = node.op, node.inputs[0], node.output
        if not isinstance(op, Convolution) or op.kind != "conv_transpose" or len(node.inputs) > 1:
            return None
        window, (outputs, inputs, _, _) = op.window, op.last.filter.shape
        if given.dtype != F32 or inputs != given.dims[1] or window.dilation != (1, 1):
            return None
        down, across = window.stride
        if result.dims[2:] != (given.dims[2] * down, given.dims[3] * across):
            return None
        if window == Window(window.stride, window.stride) and down * across <= MOST_PHASES:
            phased, taps = Window(), op.last.filter
        elif uses_winograd and window == Window((4, 4), (2, 2), (1, 1, 1, 1)):
            direct = cost_of(0, given, inputs, 4 * outputs) * 4 / 9
            if inputs < WIDEST_VECTOR or cost_of(4, given, inputs, 4 * outputs) > direct:
                return None
            phased = Window((3, 3), padding=window.padding)
            taps = np.pad(op.last.filter, [(0, 0), (0, 0), (1, 1), (1, 1)])
        else:
            return None
        parts = [taps[:, :, y::down, x::across] for y in range(down) for x in range(across)]
        stage = replace(
            op.last,
            filter=np.concatenate(parts)[:, :, ::-1, ::-1],
            bias=None if op.last.bias is None else np.tile(op.last.bias, len(parts)),
            coded=None,
        )
        kind = "conv1x1" if phased.size == (1, 1) else "conv2d"
        joined = to.add(replace(op, kind=kind, stages=(stage,), window=phased), given)
        starts = range(0, joined.dims[1], outputs)
        phases = [to.unsqueeze(to.slice(joined, 1, range(c, c + outputs)), 3, 5) for c in starts]
        rows = [to.concat(phases[y * across : (y + 1) * across], 5) for y in range(down)]
        return to.reshape(to.concat(rows, 3), result.dims)

    return convolve_phases


def use_winograd() -> Rule:
    added_bytes = 0

    def choose_tile(to: Builder, node: Node) -> Value | None:
        nonlocal added_bytes
        op, given = node.op, node.inputs[0]
        if not isinstance(op, Convolution) or op.kind != "conv2d" or op.winograd:
            return None
        is_float, (outputs, inputs, _, _) = given.dtype == F32, op.last.filter.shape
        if op.window != Window((3, 3), padding=op.window.padding):
            return None
        if not WIDEST_VECTOR <= inputs <= MOST_WINOGRAD_INPUTS[is_float]:
            return None
        each_group = outputs * inputs // given.dims[1]
        tiles = (0, 2, 4) if is_float else (0, 2)
        tile = min(tiles, key=lambda each: cost_of(each, node.output, inputs, each_group))
        more = math.prod((4, outputs, inputs, (tile + 2) ** 2 - 9))
        if not tile or added_bytes + more > MOST_ADDED_BYTES:
            return None
        added_bytes += more
        return to.add(replace(op, winograd=tile), *node.inputs)

    return choose_tile
