"""The elementwise operators with two inputs of codes, and the conversions."""

import numpy as np

from ....refusal import Refusal
from ...ir.graph import F32, I32, Value
from .codes import as_output, product_scale, scale_ratio, steps_of
from .elementwise import COMPARISONS
from .fixed_point import as_data, scaled, shifted_left, where
from .node import ANY, BYTES, INT8, TfliteNode, translates

BELOW_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


def on_one_scale(at: TfliteNode, fraction_bits: int) -> tuple[Value, Value, float]:
    """Both inputs, and the real value of one of their steps."""
    unit = 2 * max(at.quantizer(i).scale for i in (0, 1))
    x, y = (
        scaled(shifted_left(steps_of(at, i), fraction_bits), at.quantizer(i).scale / unit)
        for i in (0, 1)
    )
    return x, y, unit / 2**fraction_bits


@translates("ADD SUB", BYTES)
def add(at: TfliteNode) -> Value:
    x, y, unit = on_one_scale(at, 20)
    return as_output(at, scaled(at.to.apply(at.op.lower(), x, y), unit / at.output_quantizer.scale))


@translates("SQUARED_DIFFERENCE", INT8)
def squared_difference(at: TfliteNode) -> Value:
    x, y, unit = on_one_scale(at, 7)
    difference = x - y
    return as_output(at, scaled(difference * difference, unit * unit / at.output_quantizer.scale))


@translates("MUL", INT8)
def multiply(at: TfliteNode) -> Value:
    return as_output(at, scaled(steps_of(at, 0) * steps_of(at, 1), product_scale(at)))


@translates("PRELU", INT8)
def prelu(at: TfliteNode) -> Value:
    x = steps_of(at, 0)
    below = scaled(x * steps_of(at, 1), product_scale(at))
    above = scaled(x, scale_ratio(at))
    return as_output(at, where(x < 0, below, above))


@translates(" ".join(COMPARISONS), INT8)
def compare(at: TfliteNode) -> Value:
    if max(at.quantizer(i).scale for i in (0, 1)) >= 1:
        raise Refusal("its inputs' scales must be below 1")
    x, y = (scaled(shifted_left(steps_of(at, i), 8), at.quantizer(i).scale) for i in (0, 1))
    return COMPARISONS[at.op](x, y)


@translates("QUANTIZE", ANY)
def quantize(at: TfliteNode) -> Value:
    to, x, output = at.to, at[0], at.output_quantizer
    if x.dtype.kind != "f":
        return as_output(at, scaled(steps_of(at, 0), scale_ratio(at)))
    steps = to.cast(x, F32) / np.full(as_data(0, x).shape, output.scale)
    inside = to.apply("clamp", steps, -(2.0**30), 2.0**30)
    # A cast cuts towards zero. Adding a whole half would round the float below it up.
    return as_output(
        at, to.cast(inside + to.apply("where", inside < 0, -BELOW_HALF, BELOW_HALF), I32)
    )


@translates("DEQUANTIZE", ANY)
def dequantize(at: TfliteNode) -> Value:
    return at.real(0)
