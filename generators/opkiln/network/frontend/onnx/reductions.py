"""The nodes that combine elements along axes, and the normalisations."""

import math

import numpy as np

from ....refusal import Refusal
from ...ir.graph import F32, I32, I64, Value
from ...ops import layers
from ...ops.builder import Builder, axis_in, builder_of, neutral
from ...ops.images import Window
from ...ops.matrices import Loop
from .node import OnnxNode, translates

KINDS = {"Sum": "sum", "Mean": "mean", "Prod": "product", "Max": "max", "Min": "min"}


@translates(
    " ".join(f"Reduce{x}" for x in [*KINDS, "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
)
def reduce(at: OnnxNode) -> Value:
    to, x, name = at.to, at[0], at.op.removeprefix("Reduce")
    axes = at.integers(1, "axes") or ([] if at.get("noop_with_empty_axes") else list(range(x.rank)))
    if name in KINDS:
        result = to.reduce(KINDS[name], x, axes)
    elif name in ("L1", "SumSquare"):
        result = to.reduce("sum", to.apply("abs", x) if name == "L1" else x * x, axes)
    else:
        real = x if x.dtype.kind == "f" else to.cast(x, F32)
        if name == "L2":
            result = to.apply("sqrt", to.reduce("sum", real * real, axes))
        elif name == "LogSum":
            result = to.apply("log", to.reduce("sum", real, axes))
        else:
            most = to.reduce("max", real, axes)
            origin = to.apply("where", to.apply("abs", most) < math.inf, most, 0)
            result = (
                to.apply("log", to.reduce("sum", to.apply("exp", real - origin), axes)) + origin
            )
        result = to.cast(result, x.dtype)
    return result if at.get("keepdims", 1) else to.squeeze(result, *axes)


@translates("ArgMax ArgMin")
def extreme_place(at: OnnxNode) -> Value:
    kind = f"{'last' if at.get('select_last_index') else 'first'}_{at.op[3:].lower()}"
    return at.to.reduce(kind, at[0], [at.get("axis", 0)], at.get("keepdims", 1))


def ranked_places(keys: Value, count: int, kind: str) -> Value:
    """Along the last axis. Each turn finds the best key of those that rank after the last one."""
    to, body, each = builder_of(keys), Builder(), (*keys.dims[:-1], 1)
    last, last_place = body.input(each, keys.dtype), body.input(each, I32)
    row, places = body.input(keys.dims, keys.dtype), body.constant(np.arange(keys.dims[-1]), I32)
    is_tied = body.apply("equal", row, last) & (places > last_place)
    is_left = body.apply("bit_or", row < last if kind == "max" else row > last, is_tied)
    best = body.reduce(kind, body.apply("where", is_left, row, neutral(kind, keys.dtype)), [-1])
    chosen = body.apply("where", body.apply("equal", row, best) & is_left, places, places.size)
    body.set_outputs([best, body.reduce("min", chosen, [-1])])
    first = to.full(each, neutral("min" if kind == "max" else "max", keys.dtype), keys.dtype)
    turns = to.expand(keys, (count, *keys.dims))
    _, found = to.add_node(Loop(body), first, to.full(each, -1, I32), turns)
    return to.move_axis(to.squeeze(found, -1), 0, -1)


@translates("TopK", "The time grows with K times the length")
def top_few(at: OnnxNode) -> tuple[Value, ...]:
    to, axis, (count,) = at.to, at.get("axis", -1), at.integers(1, "k")
    x = to.move_axis(at[0], axis, -1)
    if not 0 <= count <= x.dims[-1]:
        raise Refusal(f"it cannot take {count} of {x.dims[-1]} elements")
    keys = to.apply("where", to.apply("is_nan", x), math.inf, x) if x.dtype.kind == "f" else x
    places = ranked_places(keys, count, "max" if at.get("largest", 1) else "min")
    starts = np.arange(math.prod(x.dims[:-1])).reshape(*x.dims[:-1], 1) * x.dims[-1]
    values = to.gather(to.reshape(x, [x.size]), places + starts)
    return to.move_axis(values, -1, axis), to.move_axis(to.cast(places, I64), -1, axis)


@translates("Softmax LogSoftmax Hardmax")
def softmax(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    axis = axis_in(at.get("axis", -1 if at.opset >= 13 else 1), x.rank)
    if at.opset < 13:
        x = to.reshape(x, (*x.dims[:axis], math.prod(x.dims[axis:])))
    if at.op == "Hardmax":
        places = np.arange(x.dims[axis]).reshape(-1, *[1] * (x.rank - 1 - axis))
        result = to.cast(to.apply("equal", to.reduce("first_max", x, [axis]), places), x.dtype)
    else:
        result = (layers.softmax if at.op == "Softmax" else layers.log_softmax)(x, axis)
    return to.reshape(result, at[0].dims)


@translates("CumSum CumProd")
def cumulative(at: OnnxNode) -> Value:
    to, (axis,), is_backward = at.to, at.integers(1, "axis"), bool(at.get("reverse"))
    x, first = to.move_axis(at[0], axis, 0), int(at.op == "CumProd")
    if at.get("exclusive"):
        x = to.pad(x, [(-1, 1) if is_backward else (1, -1)] + [(0, 0)] * (x.rank - 1), first)
    if x.array is not None:
        order = slice(None, None, -1 if is_backward else 1)
        running = (np.cumprod if first else np.cumsum)(x.array[order], 0, x.dtype)[order]
        return to.move_axis(to.constant(running), 0, axis)
    body = Builder()
    total, term = (body.input(x.dims[1:], x.dtype) for _ in range(2))
    body.set_outputs([total * term if first else total + term])
    return to.move_axis(
        to.add(Loop(body, is_backward), to.full(x.dims[1:], first, x.dtype), x), 0, axis
    )


@translates("BatchNormalization", "Not in training mode")
def batch_normalization(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    if at.get("training_mode") or any(at.outputs[1:]):
        raise Refusal("it is in training mode; export the model after eval()")
    statistics = at.values[1:]
    if any(each.dims != (x.dims[1:2] or (1,)) for each in statistics):
        raise Refusal("it needs one of each statistic per channel")
    wide = np.dtype(float) if all(each.is_constant for each in statistics) else F32
    scale, bias, mean, variance = (
        layers.per_channel(to.cast(each, wide), x) for each in statistics
    )
    factor = scale / to.apply("sqrt", variance + at.get("epsilon", 1e-5))
    slope, offset = (
        to.cast(each, x.dtype) if each.array is None else each.array
        for each in (factor, bias - mean * factor)
    )
    return x * slope + offset


@translates("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
def layer_normalization(at: OnnxNode) -> tuple[Value, ...]:
    to, x, epsilon = at.to, at[0], at.get("epsilon", 1e-5)
    axis, keeps_mean = axis_in(at.get("axis", -1), x.rank), at.op != "LayerNormalization"
    result = to.cast(layers.normalize_layer(x, axis, epsilon, keeps_mean), at[1].dtype) * at[1]
    result = result + at[2] if at.optional(2) else result
    if keeps_mean or not any(at.outputs[1:]):
        return (result,)
    x = to.cast(x, F32)
    mean = to.reduce("mean", x, range(axis, x.rank))
    centred = x - mean
    variance = to.reduce("mean", centred * centred, range(axis, x.rank))
    return result, mean, 1 / to.apply("sqrt", variance + epsilon)


@translates("InstanceNormalization GroupNormalization")
def group_normalization(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    groups, scale, bias = at.get("num_groups", x.dims[1]), at[1], at[2]
    if scale.dims == (groups,):  # As opset 18 has it.
        each = np.arange(x.dims[1]) * groups // x.dims[1]
        scale, bias = to.gather(scale, each), to.gather(bias, each)
    return layers.normalize_groups(x, groups, at.get("epsilon", 1e-5), scale, bias)


@translates("LpNormalization")
def lp_normalization(at: OnnxNode) -> Value:
    to, x, axes = at.to, at[0], [at.get("axis", -1)]
    if at.get("p", 2) == 1:
        norm = to.reduce("sum", to.apply("abs", x), axes)
    else:
        norm = to.apply("sqrt", to.reduce("sum", x * x, axes))
    return to.apply("where", to.apply("equal", norm, 0), 0, x / norm)


@translates("LRN")
def local_response(at: OnnxNode) -> Value:
    to, x, size = at.to, at[0], at.get("size")
    squares = to.reshape(x * x, (x.dims[0], 1, x.dims[1], math.prod(x.dims[2:])))
    window = Window((size, 1), padding=((size - 1) // 2, 0, size // 2, 0))
    sums = to.reshape(layers.reduce_windows("sum", squares, window), x.dims)
    return x / to.apply(
        "pow", sums * (at.get("alpha", 1e-4) / size) + at.get("bias", 1.0), at.get("beta", 0.75)
    )
