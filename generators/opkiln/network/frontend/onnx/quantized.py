"""The nodes on codes. Most are their float node between a dequantization and a quantization."""

from dataclasses import replace

import numpy as np

from ....refusal import Refusal
from ...ir.graph import F32, I32, U8, Dtype, Value
from ...ops import layers
from ...ops.builder import axis_in, builder_of
from . import products
from .elementwise import dtype_of
from .node import TRANSLATIONS, OnnxNode, translates


def parameters(
    at: OnnxNode, x: Value, first: int, dtype: Dtype, axis: int = 1
) -> tuple[Value, Value]:
    """The scale at input `first` and the zero point after it, shaped to broadcast against `x`."""
    to = at.to

    def spread(given: Value) -> Value:
        if given.size == 1:
            return to.reshape(given, ())
        own = axis_in(axis, x.rank)
        if block := at.get("block_size"):
            return to.gather(given, np.arange(x.dims[own]) // block, own)
        return (
            to.reshape(given, (given.size, *[1] * (x.rank - 1 - own))) if given.rank == 1 else given
        )

    return spread(at[first]), spread(at.optional(first + 1) or to.constant(0, dtype))


def real(at: OnnxNode, index: int, axis: int = 1) -> Value:
    """Of the codes at this input, which their scale and zero point follow."""
    x = at[index]
    scale, zero = parameters(at, x, index + 1, x.dtype, axis)
    if x.dtype != zero.dtype or (x.dtype.kind not in "iu" and not x.is_constant):
        raise Refusal(f"it cannot dequantize {x.dtype} with a zero point of {zero.dtype}")
    return at.to.dequantize(x, scale, zero)


def codes(at: OnnxNode, x: Value, first: int, dtype: Dtype, axis: int = 1) -> Value:
    return at.to.quantize(x, *parameters(at, x, first, dtype, axis))


@translates("QuantizeLinear com.microsoft.QuantizeLinear", "To int8, uint8 and int16")
def quantize(at: OnnxNode) -> Value:
    dtype = dtype_of(at.get("output_dtype")) if at.get("output_dtype") else U8
    return codes(at, at[0], 1, dtype, at.get("axis", 1))


@translates("DequantizeLinear com.microsoft.DequantizeLinear")
def dequantize(at: OnnxNode) -> Value:
    dtype = dtype_of(at.get("output_dtype")) if at.get("output_dtype") else at[1].dtype
    return at.to.cast(real(at, 0, at.get("axis", 1)), dtype)


def quantize_dynamically(x: Value) -> tuple[Value, Value, Value]:
    to = builder_of(x)
    low, high = (
        to.apply(y, to.reduce(y, x, range(x.rank), keeps=False), 0) for y in ("min", "max")
    )
    scale = to.apply("where", to.apply("equal", low, high), 1, (high - low) / 255)
    zero = to.code((0 - low) / scale, to.constant(0, I32), U8)
    return to.code(x / scale, to.cast(zero, I32), U8), scale, zero


@translates("DynamicQuantizeLinear")
def dynamic_quantize(at: OnnxNode) -> tuple[Value, ...]:
    return quantize_dynamically(at[0])


def multiply_dynamically(x: Value, weights: Value, scales: Value, weights_zero: Value) -> Value:
    coded, scale, zero = quantize_dynamically(x)
    sums = layers.multiply_codes(coded, zero, weights, weights_zero)
    return builder_of(x).cast(sums, scales.dtype) * (scale * scales)


def zero_point(at: OnnxNode, index: int, like: Value) -> Value:
    given = at.optional(index) or at.to.constant(0, like.dtype)
    return at.to.reshape(given, ()) if given.size == 1 else given


def row_zero_point(at: OnnxNode, index: int) -> Value:
    zero = zero_point(at, index, at[0])
    return at.to.unsqueeze(zero, 1) if zero.rank == 1 else zero


@translates("MatMulInteger")
def matmul_integer(at: OnnxNode) -> Value:
    return layers.multiply_codes(at[0], row_zero_point(at, 2), at[1], zero_point(at, 3, at[1]))


@translates("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(at: OnnxNode) -> Value:
    result = multiply_dynamically(at[0], at[1], at[2], zero_point(at, 3, at[1]))
    return result + at[4] if at.optional(4) else result


@translates("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(at: OnnxNode) -> Value:
    sums = layers.multiply_codes(at[0], row_zero_point(at, 4), at[1], zero_point(at, 5, at[1]))
    result = at.to.cast(sums, at[2].dtype) * (at[2] * at[3])
    return result + at[6] if at.optional(6) else result


@translates("ConvInteger")
def conv_integer(at: OnnxNode) -> Value:
    x, weights = at[0], at[1]
    window = products.read_window(at, x, weights.dims[2:])
    zeros = zero_point(at, 2, x), zero_point(at, 3, weights)
    return layers.convolve_codes(x, zeros[0], weights, zeros[1], window, at.get("group", 1))


def real_bias(at: OnnxNode, index: int) -> Value | None:
    """It has the scale of the sums."""
    bias = at.optional(index)
    return bias and at.to.cast(bias, F32) * (at.to.reshape(at[1], ()) * at[4])


@translates("QLinearConv")
def linear_conv(at: OnnxNode) -> Value:
    sums = products.convolve(at, real(at, 0), real(at, 3, axis=0))
    return codes(at, layers.with_bias(sums, real_bias(at, 8)), 6, at[0].dtype)


@translates("QLinearMatMul")
def linear_matmul(at: OnnxNode) -> Value:
    return codes(at, layers.matmul(real(at, 0, axis=-2), real(at, 3, axis=-1)), 6, at[0].dtype, -2)


@translates("com.microsoft.QGemm")
def linear_gemm(at: OnnxNode) -> Value:
    bias = real_bias(at, 6)
    weights = real(at, 3, axis=0 if at.get("transB") else 1)
    result = products.general_product(at, real(at, 0), weights, bias and bias * at.get("alpha", 1))
    return codes(at, result, 7, at[0].dtype) if at.optional(7) else result


def as_float_node(at: OnnxNode, inputs: list[Value], opset: int = 19) -> Value:
    op = at.op.removeprefix("com.microsoft.QLinear")
    result = TRANSLATIONS[op](replace(at, op=op, opset=opset, inputs=list(inputs)))
    assert isinstance(result, Value)
    return result


@translates("com.microsoft.QLinearAdd com.microsoft.QLinearMul")
def linear_binary(at: OnnxNode) -> Value:
    return codes(at, as_float_node(at, [real(at, 0), real(at, 3)]), 6, at[0].dtype)


UNARY = ["Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"]


@translates(" ".join(f"com.microsoft.QLinear{op}" for op in UNARY))
def linear_unary(at: OnnxNode) -> Value:
    to, x = at.to, real(at, 0)
    if at.get("channels_last"):
        result = to.move_axis(as_float_node(at, [to.move_axis(x, -1, 1)]), 1, -1)
    else:
        result = as_float_node(at, [x], at.get("opset", 19))
    return codes(at, result, 3, at[0].dtype)


@translates("com.microsoft.QLinearConcat")
def linear_concat(at: OnnxNode) -> Value:
    parts = [real(at, index) for index in range(2, len(at.inputs), 3)]
    return codes(at, as_float_node(at, parts), 0, at[2].dtype)


@translates("com.microsoft.QLinearWhere")
def linear_where(at: OnnxNode) -> Value:
    return codes(at, as_float_node(at, [at[0], real(at, 1), real(at, 4)]), 7, at[1].dtype)
