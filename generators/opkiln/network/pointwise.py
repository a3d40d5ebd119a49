"""Translating the nodes that take elements one by one, or only rearrange them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..refusal import Refusal, quoted
from .builder import Builder
from .graph import Activation, Array, Constant, Quantizer, Tensor, four_axes


def activation(function: str, low: float = -math.inf) -> Callable[[Builder], Tensor]:
    return lambda at: at.add("activate", at.floats(), activation=Activation(function, low))


def clip(at: Builder) -> Tensor:
    low = float(np.ravel(at.setting(1, "min", -math.inf))[0])
    high = float(np.ravel(at.setting(2, "max", math.inf))[0])
    if math.isnan(low) or math.isnan(high):
        raise Refusal("a bound is NaN")
    return at.add("activate", at.floats(), activation=Activation("clamp", min(low, high), high))


def hard_sigmoid(at: Builder) -> Tensor:
    slope, offset = at.attribute("alpha", 0.2), at.attribute("beta", 0.5)
    if math.isclose(slope, 1 / 6, rel_tol=1e-6) and offset == 0.5:
        return activation("hard_sigmoid")(at)
    shifted = at.combine("add", at.combine("multiply", at.floats(), slope), offset)
    return at.add("activate", shifted, activation=Activation("clamp", 0, 1))


def batch_normalization(at: Builder) -> Tensor:
    source = at.floats()
    if at.attribute("training_mode", 0):
        raise Refusal("it is in training mode; export the model after eval()")
    scale, bias, mean, variance = (
        at.constant(i, "statistics").values.astype(np.float64) for i in range(1, 5)
    )
    if len(at.dims()) > 4 or any(
        x.shape != source.shape[1:2] for x in (scale, bias, mean, variance)
    ):
        raise Refusal("it needs one of each statistic per channel, and at most 4 dimensions")
    factor = scale / np.sqrt(variance + at.attribute("epsilon", 1e-5))
    return at.combine("add", at.combine("multiply", source, factor), bias - mean * factor)


def operand(at: Builder, index: int) -> Tensor:
    whole = at.output_dims
    dims = [1] * (len(whole) - len(at.dims(index))) + at.dims(index)
    if dims[:-3] != whole[:-3] and math.prod(dims[:-3]) != 1:
        raise Refusal(f"it broadcasts only some of the outer axes of {quoted(whole)}")
    if not at.is_constant(index):
        return at.reshape(at.floats(index), dims)
    shape, given = four_axes(dims), at.constant(index, "operand")
    values = given.values.reshape(shape)
    if given.codes is None or given.scales is None or given.scales.size > 1:
        return Tensor(shape, constant=Constant(values))
    return Tensor(shape, constant=replace(given, values=values, codes=given.codes.reshape(shape)))


def arithmetic(at: Builder) -> Tensor:
    first, second = operand(at, 0), operand(at, 1)
    if at.node.op in ("Sub", "Div") and second.constant:
        values: Array = second.constant.values
        with np.errstate(divide="ignore"):
            second.constant = Constant(-values if at.node.op == "Sub" else 1 / values)
    elif at.node.op == "Sub":
        second = at.combine("multiply", second, -1)
    elif at.node.op == "Div":
        raise Refusal("its divisor must be constant")
    shape = four_axes(at.output_dims)
    if first.shape != shape or (first.constant and second.shape == shape):
        first, second = second, first
    if first.shape != shape:
        raise Refusal("it broadcasts both its operands, but only one may be")
    return at.add("add" if at.node.op in ("Add", "Sub") else "multiply", first, second)


def softmax(at: Builder) -> Tensor:
    dims, is_old = at.dims(), at.model.opset < 13
    axis = at.attribute("axis", 1 if is_old else -1) % len(dims)
    end = len(dims) if is_old else axis + 1
    source = at.floats()
    if (axis, end) != (1, 2) or len(dims) > 4:
        parts = (dims[:axis], dims[axis:end], dims[end:])
        source = at.reshape(source, [math.prod(part) for part in parts])
    return at.reshape(at.add("softmax", source), dims)


def reshape(at: Builder) -> Tensor:
    if math.prod(at.dims()) != math.prod(at.output_dims):
        raise Refusal(f"it cannot make {quoted(at.output_dims)} of {quoted(at.dims())}")
    if at.node.op == "Dropout" and at.setting(2, "training_mode"):
        raise Refusal("it is in training mode; export the model after eval()")
    return at.reshape(at.tensor(), at.output_dims)


def transpose(at: Builder) -> Tensor:
    """Channels move to the end, or back, by a change of layout."""
    rank, shape = len(at.dims()), four_axes(at.output_dims)
    order = list(at.attribute("perm", range(rank)[::-1]))
    if order == [0, 3, 1, 2]:
        return at.add("view", at.tensor(), shape=shape, viewed=("nchw", "nhwc"))
    if order in ([0, 2, 3, 1], [0, 2, 1]):
        return at.add("view", at.tensor(), shape=shape, viewed=("nhwc", "nchw"))
    raise Refusal(
        f"perm is {order}, but only moves of the channels to the end and back are supported"
    )


def quantizer_of(at: Builder, codes: str) -> Quantizer:
    """As for signed codes. Unsigned ones exist only as inputs and outputs."""
    dtype = at.model.values[codes].dtype
    if dtype not in (np.int8, np.uint8):
        raise Refusal(f"its codes are {dtype}, but only int8 and uint8 are supported")
    scale = at.constant(1, "scale").values
    zero = at.constant(2, "zero point").values if at.has_input(2) else np.zeros(1)
    if scale.size != 1 or zero.size != 1:
        raise Refusal("only weights can have a scale per channel")
    if scale.dtype != np.float32 or not 2.0**-126 <= scale.item() < math.inf:
        raise Refusal(f"its scale is {scale.item()}, but must be a positive, normal float32")
    return Quantizer(scale.item(), int(zero.item()) - (128 if dtype == np.uint8 else 0))


def quantize(at: Builder) -> Tensor:
    source = at.floats()
    codes = Tensor(source.shape, "qs8", quantizer_of(at, at.node.outputs[0]))
    return at.add("quantize", source, output=codes)


def dequantized(at: Builder, quantizer: Quantizer) -> Tensor:
    codes = at.tensor()
    if codes.quantizer != quantizer:
        codes = at.add("view", codes, output=Tensor(codes.shape, "qs8", quantizer))
    return at.add("dequantize", codes, output=Tensor(codes.shape))


def dequantize(at: Builder) -> Tensor:
    return dequantized(at, quantizer_of(at, at.node.inputs[0]))


def cast(at: Builder) -> Tensor:
    given, made = (at.model.values[name].dtype for name in (*at.node.inputs, *at.node.outputs))
    if given == made:
        return at.tensor()
    if made != np.float32 or given not in (np.int8, np.uint8):
        raise Refusal(f"a cast from {given} to {made} is not supported")
    return dequantized(at, Quantizer(1.0, -128 if given == np.uint8 else 0))
