"""Rules that merge what follows a convolution, or precedes it, into that layer."""

import math
from dataclasses import replace

import numpy as np

from ...expression import Arg, parts_of
from ..ir.graph import F32, I8, Array, Node, Value
from ..limits import LONGEST
from ..ops.builder import Builder
from ..ops.convolution import Activation, Convolution
from ..ops.elementwise import Map, function_of
from ..ops.images import Window
from ..ops.reductions import Normalize
from ..ops.views import Pad
from .rewrite import Rule, is_used_once


def open_convolution(value: Value, result: Value) -> Convolution | None:
    """The one that computes `value`, if more can still be added to its float sums."""
    op = value.op
    is_open = isinstance(op, Convolution) and is_used_once(value) and not op.has_activation
    is_like = value.dims == result.dims and value.dtype == result.dtype == F32
    return op if is_open and is_like and isinstance(op, Convolution) else None


def take_padding(to: Builder, node: Node) -> Value | None:
    op, given = node.op, node.inputs[0]
    if not isinstance(op, Convolution) or op.kind in ("linear", "conv_transpose"):
        return None
    if not isinstance(given.op, Pad) or given.op.sides[:2] != ((0, 0), (0, 0)):
        return None
    (top, bottom), (left, right) = given.op.sides[2:]
    padding = tuple(map(sum, zip((top, left, bottom, right), op.window.padding, strict=True)))
    if (
        given.operands[1].scalar != (op.source.zero_point if op.source else 0)
        or max(padding) > LONGEST
    ):
        return None
    window = replace(op.window, padding=padding)
    return to.add(replace(op, window=window), given.operands[0], *node.inputs[1:])


def channel_values(constant: Value, result: Value, axis: int) -> Array | None:
    """One for each channel, if it varies along no other axis."""
    own = (1,) * (result.rank - constant.rank) + constant.dims
    if constant.array is None or constant.size != own[axis]:
        return None
    return np.broadcast_to(constant.array.ravel().astype(float), (result.dims[axis],))


def fold_channel_constants(to: Builder, node: Node) -> Value | None:
    """Batch normalisation, biases and scales."""
    function, given = function_of(node.output), node.inputs[0]
    op = open_convolution(given, node.output) if function in ("add", "sub", "mul", "div") else None
    if not op or (values := channel_values(node.inputs[1], given, op.channel_axis)) is None:
        return None
    stage = op.last
    if function in ("add", "sub"):
        bias = (0 if stage.bias is None else stage.bias) + (
            values if function == "add" else -values
        )
        return to.add(op.with_last(replace(stage, bias=bias)), *given.operands)
    if stage.coded or op.source or len(given.operands) > 1:
        return None
    with np.errstate(all="ignore"):
        factors = values if function == "mul" else 1 / values
        # Beyond this range a product of weights and inputs might leave that of floats.
        if not np.all((factors == 0) | ((abs(factors) > 2.0**-60) & (abs(factors) < 2.0**60))):
            return None
        weights = stage.filter * factors.astype(F32).reshape(-1, 1, 1, 1)
    scaled = replace(
        stage, filter=weights, bias=None if stage.bias is None else stage.bias * factors
    )
    return to.add(op.with_last(scaled), *given.operands)


def fold_into_normalization(to: Builder, node: Node) -> Value | None:
    function, given = function_of(node.output), node.inputs[0]
    if function not in ("add", "mul") or not isinstance(given.op, Normalize) or given.op.groups:
        return None
    (x, scale, bias), other = given.operands, node.inputs[1]
    own = (1,) * (x.rank - other.rank) + other.dims
    is_per_element = given.dims == node.output.dims and math.prod(own[: given.op.axis]) == 1
    if (
        not is_used_once(given)
        or not is_per_element
        or not all(y.is_constant for y in (scale, bias, other))
    ):
        return None
    other = to.reshape(other, own[given.op.axis :])
    return to.add(
        given.op,
        x,
        *((scale, bias + other) if function == "add" else (scale * other, bias * other)),
    )


def take_residual(to: Builder, node: Node) -> Value | None:
    if function_of(node.output) != "add" or node.inputs[0] is node.inputs[1]:
        return None
    for given, other in node.inputs, node.inputs[::-1]:
        op = open_convolution(given, node.output)
        if op and len(given.operands) == 1 and other.dims == given.dims and not other.is_constant:
            return to.add(op, *given.operands, other)
    return None


def activation_of(value: Value) -> Activation | None:
    function, bounds = function_of(value), [each.scalar for each in value.operands[1:]]
    if function in ("hard_swish", "sigmoid", "silu", "hard_sigmoid"):
        return Activation(function)
    whole: dict[str, list[float | None]] = {
        "relu": [0, math.inf],
        "max": [*bounds, math.inf],
        "min": [-math.inf, *bounds],
        "clamp": bounds,
    }
    low, high = whole.get(function or "", [None, None])
    return (
        Activation("clamp", low, high)
        if low is not None and high is not None and low <= high
        else None
    )


def take_activation(to: Builder, node: Node) -> Value | None:
    op = open_convolution(node.inputs[0], node.output)
    if not op or not (activation := activation_of(node.output)):
        return None
    return to.add(op.with_last(replace(op.last, activation=activation)), *node.inputs[0].operands)


def take_expression(to: Builder, node: Node) -> Value | None:
    """Any function of the sums alone."""
    op = open_convolution(node.inputs[0], node.output) if len(node.inputs) == 1 else None
    if not op or not isinstance(node.op, Map) or Arg(0) not in parts_of(node.op.expression):
        return None
    return to.add(replace(op, epilogue=node.op.expression), *node.inputs[0].operands)


def fuse_blocks(least: int, is_firmware: bool) -> Rule:
    """Where a tensor between the stages has at least `least` elements for each image.

    Firmware takes its int8 layers in pipelines instead.
    """

    def inner(value: Value, kind: str, last: Convolution) -> Convolution | None:
        op = value.op
        if not isinstance(op, Convolution) or op.kind != kind or len(value.operands) > 1:
            return None
        is_alike = (
            value.dtype == value.operands[0].dtype
            and op.last.filter.dtype == last.last.filter.dtype
        )
        return (
            op
            if is_alike and is_used_once(value) and not op.epilogue and op.rounding == last.rounding
            else None
        )

    def is_pointwise(op: Convolution, given: Value) -> bool:
        return (
            op.kind == "conv1x1"
            and op.window == Window()
            and op.last.filter.shape[1] == given.dims[1]
        )

    def fuse_block(to: Builder, node: Node) -> Value | None:
        project, filtered = node.op, node.inputs[0]
        if not isinstance(project, Convolution) or not is_pointwise(project, filtered):
            return None
        if is_firmware and filtered.dtype == I8:
            return None
        middle = (
            inner(filtered, "depthwise", project) if filtered.dtype == node.output.dtype else None
        )
        if not middle or max(middle.window.padding[::2]) >= middle.window.reach(0):
            return None
        source, first, stages = filtered.operands[0], middle, [middle.last, project.last]
        if source.dims[1] != filtered.dims[1] or middle.last.output != project.source:
            return None
        widest, expand = filtered, inner(source, "conv1x1", project)
        if (
            expand
            and is_pointwise(expand, source.operands[0])
            and expand.last.output == middle.source
        ):
            widest, source, first, stages = (
                source,
                source.operands[0],
                expand,
                [expand.last, *stages],
            )
        if math.prod(widest.dims[1:]) < least:
            return None
        kind = "separable" if len(stages) == 2 else "inverted_residual"
        fused = replace(
            project, kind=kind, stages=tuple(stages), window=middle.window, source=first.source
        )
        return to.add(fused, source, *node.inputs[1:])

    return fuse_block


RULES = (
    take_padding,
    fold_channel_constants,
    fold_into_normalization,
    take_residual,
    take_activation,
)
