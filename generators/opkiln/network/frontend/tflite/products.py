"""Convolutions and products of matrices, on real values and on codes."""

from collections.abc import Callable
from dataclasses import replace

from ....refusal import Refusal
from ...ir.graph import F32, I8, I32, U8, Array, Quantizer, Value, times
from ...ops import layers
from ...ops.builder import builder_of
from ...ops.convolution import IDENTITY, Activation, Convolution, Stage
from .codes import as_output, product_scale
from .fixed_point import check_multiplier, scaled
from .images import channels_first, channels_last, read_window
from .node import BYTES, INT8, REAL, TfliteNode, quantizers_of, translates

Product = Callable[[Value, Value], Value]  # Of an input and the file's weights.


def bias_of(at: TfliteNode, index: int, outputs: int) -> Value | None:
    bias = at.optional(index)
    if bias and bias.size != outputs:
        raise Refusal(f"its bias has {bias.size} values, but there are {outputs} outputs")
    if bias and at.form != REAL and bias.dtype != I32:
        raise Refusal(f"its bias is {bias.dtype}, but must be int32")
    return bias and at.to.reshape(bias, [outputs])


def filter_quantizers(at: TfliteNode, output_axis: int) -> tuple[Array, int]:
    tensor = at.tensor(1)
    scales, zero_points = quantizers_of(tensor)
    if scales.size > 1 and (tensor.quantized_axis != output_axis or tensor.dtype == U8):
        raise Refusal("its filter must have one scale, or in int8 one for each output")
    if tensor.dtype == I8 and zero_points.any():
        raise Refusal("its int8 filter must have the zero point 0")
    return scales.astype(F32), int(zero_points[0])


def layer_on_codes(
    at: TfliteNode, product: Product, x: Value, source: Quantizer, bias_index: int
) -> Value:
    to, weights, output = at.to, at.constant(1, "filter"), at.output_quantizer
    if not x.dtype == weights.dtype == at.output_dtype:
        raise Refusal("its input, its filter and its output differ in their types")
    # The layer that would give the bare sums has the same kernel, window and order of weights.
    stand_in = Value(to, x.dims, I8)
    sums = product(stand_in, to.constant(weights.view(I8)))
    if not isinstance(sums.op, Convolution) or sums.operands != [stand_in]:
        raise Refusal("no kernel takes its window on codes")
    codes = sums.op.last.filter.view(weights.dtype)
    scales, zero_point = filter_quantizers(at, 3 if at.op == "DEPTHWISE_CONV_2D" else 0)
    check_multiplier(source.scale * float(scales.max()) / output.scale)
    if (bias := bias_of(at, bias_index, len(codes))) and not bias.is_constant:
        raise Refusal("its bias must be constant")
    activation = Activation("clamp", *at.bounds) if at.get("FusedActivationFunction") else IDENTITY
    stage = Stage(codes, bias.array if bias else None, activation, None, scales, zero_point, output)
    return to.add(replace(sums.op, stages=(stage,), source=source, rounding="tflite"), x)


def convolution_layer(at: TfliteNode, product: Product, input_index: int, bias_index: int) -> Value:
    x = channels_first(at[input_index])
    if at.form != REAL:
        return channels_last(layer_on_codes(at, product, x, at.quantizer(input_index), bias_index))
    sums = product(x, at.real(1))
    return channels_last(
        at.activated(layers.with_bias(sums, bias_of(at, bias_index, sums.dims[1])))
    )


@translates("CONV_2D DEPTHWISE_CONV_2D", f"{REAL} {BYTES}")
def convolution(at: TfliteNode) -> Value:
    def product(x: Value, given: Value) -> Value:
        weights = channels_first(given)
        if at.op == "DEPTHWISE_CONV_2D":
            weights = at.to.move_axis(weights, 1, 0)
        groups = x.dims[1] // weights.dims[1]
        return layers.convolve(x, weights, read_window(at, x, weights.dims[2:]), groups)

    return convolution_layer(at, product, 0, 2)


@translates("TRANSPOSE_CONV", f"{REAL} {INT8}")
def transposed_convolution(at: TfliteNode) -> Value:
    _, *sides, _ = at.integers(0, "output shape")

    def product(x: Value, given: Value) -> Value:
        weights = channels_first(given)
        window = read_window(at, x, weights.dims[2:], tuple(sides))
        before = window.padding[:2]
        excess = [
            (x.dims[2 + i] - 1) * window.stride[i] + window.size[i] - before[i] - side
            for i, side in enumerate(sides)
        ]
        window = replace(window, padding=(*before, *(max(each, 0) for each in excess)))
        more = tuple(max(-each, 0) for each in excess)
        return layers.convolve_transposed(x, weights, window, more)

    return convolution_layer(at, product, 2, 3)


def swapped(x: Value) -> Value:
    return builder_of(x).move_axis(x, -1, -2)


def multiply_codes(at: TfliteNode, left: Value, right: Value, bias: Value | None = None) -> Value:
    """For factors with one quantizer each, of which both may be computed."""
    first, second = at.quantizer(0), at.quantizer(1)
    left_zero, right_zero = (at.to.constant(x.zero_point, left.dtype) for x in (first, second))
    sums = layers.multiply_codes(left, left_zero, right, right_zero)
    return as_output(at, scaled(sums + bias if bias else sums, product_scale(at)))


@translates("FULLY_CONNECTED", f"{REAL} {INT8}")
def fully_connected(at: TfliteNode) -> Value:
    x, weights = at[0], at[1]
    if at.get("WeightsFormat") or weights.rank != 2:
        raise Refusal(f"its weights must be a plain matrix, not shuffled or {times(weights.dims)}")
    outputs, terms = weights.dims
    if not at.get("KeepNumDims"):
        x = at.to.reshape(x, (x.size // terms, terms))
    bias = bias_of(at, 2, outputs)
    if at.form == REAL:
        sums = layers.matmul(x, swapped(at.real(1)))
        return at.activated(sums + bias if bias else sums)
    if not weights.is_constant or (bias and not bias.is_constant):
        return multiply_codes(at, x, swapped(weights), bias)
    return layer_on_codes(at, lambda a, b: layers.matmul(a, swapped(b)), x, at.quantizer(0), 2)


@translates("BATCH_MATMUL", f"{REAL} {INT8}")
def batch_matmul(at: TfliteNode) -> Value:
    left, right = at[0], at.real(1) if at.form == REAL else at[1]
    left, right = (swapped(x) if at.get(f"Adj{n}") else x for x, n in ((left, "X"), (right, "Y")))
    return layers.matmul(left, right) if at.form == REAL else multiply_codes(at, left, right)
