"""The functions of one 8-bit code. Each is written on steps, and becomes a table."""

import math
from collections.abc import Callable
from dataclasses import replace

from ....refusal import Refusal
from ...ir.graph import I32, Quantizer, Value
from . import fixed_point
from .codes import as_output, require_output, scale_ratio, single, steps_of, tabulated
from .fixed_point import Multiplier, input_radius, rounding_shift, scaled, shifted_left, where
from .node import INT8, TfliteNode, translates

OnSteps = Callable[[TfliteNode, Value], Value]


def translates_steps(ops: str) -> Callable[[OnSteps], OnSteps]:
    def register(function: OnSteps) -> OnSteps:
        def of_codes(at: TfliteNode) -> Value:
            return as_output(at, function(at, steps_of(at, 0)))

        @translates(ops, INT8)
        def translation(at: TfliteNode) -> Value:
            return tabulated(at, at[0], lambda codes: of_codes(replace(at, inputs=[codes])))

        return function

    return register


@translates_steps("RELU")
def relu(at: TfliteNode, x: Value) -> Value:
    return at.to.apply("relu", scaled(x, scale_ratio(at)))


@translates_steps("RELU6")
def relu6(at: TfliteNode, x: Value) -> Value:
    require_output(at, at.quantizer(0))
    return at.to.apply(
        "clamp", x, 0, fixed_point.nearest(min(single(6 / at.quantizer(0).scale), 255))
    )


@translates_steps("LEAKY_RELU")
def leaky_relu(at: TfliteNode, x: Value) -> Value:
    below = at.quantizer(0).scale * at.get("Alpha") / at.output_quantizer.scale
    return where(x < 0, scaled(x, below), scaled(x, scale_ratio(at)))


@translates_steps("ABS")
def absolute(at: TfliteNode, x: Value) -> Value:
    return scaled(at.to.apply("abs", x), scale_ratio(at))


@translates_steps("LOGISTIC TANH")
def saturating(at: TfliteNode, x: Value) -> Value:
    is_tanh = at.op == "TANH"
    require_output(at, Quantizer(1 / 128, 0) if is_tanh else Quantizer(1 / 256, -128))
    to_q4 = Multiplier.of(at.quantizer(0).scale * 2**27)
    real, radius = scaled(x, to_q4), input_radius(4, to_q4.shift)
    q0 = fixed_point.tanh(real) if is_tanh else fixed_point.logistic(real)
    return where(x <= -radius, -256, where(x >= radius, 256, rounding_shift(q0, 23 + is_tanh)))


@translates_steps("HARD_SWISH")
def hard_swish(at: TfliteNode, x: Value) -> Value:
    """In 16 bits. The gate runs from -1 to 1 at first, and then from 0 to 1."""
    to, fine = at.to, shifted_left(x, 7)
    to_output = Multiplier.of(scale_ratio(at) / 128)
    to_gate = Multiplier.of(at.quantizer(0).scale / 128 / (3 / 32768))
    if to_output.shift > 0:
        raise Refusal("its input's scale must be below 128 times its output's")

    def times_mantissa(y: Value, by: Multiplier) -> Value:
        return fixed_point.product(y, min((by.mantissa + (1 << 15)) >> 16, 32767) << 16)

    def raised(y: Value, bits: int) -> Value:
        return to.apply("clamp", shifted_left(y, min(max(bits, 0), 15)), -32768, 32767)

    gate = raised(times_mantissa(raised(fine, to_gate.shift - 1), to_gate), to_gate.shift > 0)
    gate = to.apply("shift_right", rounding_shift(gate, max(-to_gate.shift, 0)) + (1 << 15), 1)
    return rounding_shift(gate * times_mantissa(fine, to_output) / (1 << 15), -to_output.shift)


@translates_steps("RSQRT")
def inverse_root(at: TfliteNode, x: Value) -> Value:
    """By Newton's method in Q3. Below zero, where TensorFlow Lite Micro fails, it is as at zero."""
    to, product, raised = at.to, fixed_point.product, fixed_point.saturating_shift
    pairs = sum((where(x < 2 * 4**i, 1, 0) for i in range(4)), to.constant(10, I32))
    half, root = shifted_left(to.apply("max", x, 1), pairs * 2 - 2), to.constant(1 << 28, I32)
    for _ in range(5):
        cube = raised(product(product(root, root), root), 6)
        root = raised(product(root, 3 << 27) - product(half, cube), 3)
    root = product(root, fixed_point.nearest(math.sqrt(0.5) * 2**31))
    q11 = where(x > 1, product(root, shifted_left(to.constant(1, I32), pairs + 9)), 1 << 20)
    unit = math.sqrt(at.quantizer(0).scale) * at.output_quantizer.scale
    return where(x > 0, scaled(q11, 2.0**-20 / unit), 256)
