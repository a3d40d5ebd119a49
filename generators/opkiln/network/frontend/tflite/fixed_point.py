"""TensorFlow Lite's fixed-point arithmetic, step for step, on values of 32-bit integers.

Qn has n bits before the point, besides the sign. On constants each function folds, which is how
tables are made.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....refusal import Refusal
from ...ir.graph import I32, Array, Operand, Value

ONE = 2**31 - 1  # As near as Q0 comes.
LARGEST_SHIFT = 30


def nearest(real: float) -> int:
    """Ties go away from zero."""
    return int(math.copysign(math.floor(abs(real) + 0.5), real))


def check_multiplier(real: float) -> float:
    if not abs(real) < 2**LARGEST_SHIFT - 1:
        raise Refusal(f"its scales make a multiplier of {real:.3g}, which is too large")
    return real


@dataclass(frozen=True)
class Multiplier:
    """`mantissa / 2^31 * 2^shift`."""

    mantissa: int
    shift: int

    @classmethod
    def of(cls, real: float) -> Self:
        fraction, shift = math.frexp(real)
        mantissa = nearest(fraction * 2**31)
        if mantissa == 2**31:
            mantissa, shift = mantissa // 2, shift + 1
        return cls(mantissa, shift) if shift >= -31 else cls(0, 0)


def as_data(number: int, beside: Value) -> Array:
    """With an axis it is no part of the code, which layers with other numbers then share."""
    return np.full((1,) * min(beside.rank, 1), number, I32)


def where(condition: Value, x: Operand, y: Operand) -> Value:
    to = condition.graph
    return to.apply("where", condition, x if isinstance(x, Value) else to.constant(x, I32), y)


def product(x: Value, y: Operand) -> Value:
    """Of Qm and Qn, as Q(m + n). Unless it folds, `y` must not be negative."""
    return x.graph.apply("doubled_high_mul", x, y)


def shifted_left(x: Value, bits: Operand) -> Value:
    return x.graph.apply("shift_left", x, bits)


def rounding_shift(x: Value, bits: Operand) -> Value:
    return x.graph.apply("rounding_shift", x, bits)


def saturating_shift(x: Value, bits: int) -> Value:
    most = ONE >> bits
    return where(x > most, ONE, where(x < -most, -ONE - 1, shifted_left(x, bits)))


def scaled(x: Value, by: Multiplier | float) -> Value:
    """It rounds twice."""
    by = by if isinstance(by, Multiplier) else Multiplier.of(check_multiplier(by))
    raised = shifted_left(x, as_data(by.shift, x)) if by.shift > 0 else x
    return rounding_shift(product(raised, as_data(by.mantissa, x)), as_data(max(-by.shift, 0), x))


def exp_of_negative(x: Value, integer_bits: int) -> Value:
    """As Q0: a Taylor series for the last quarter, times a factor for each bit above."""
    point = 31 - integer_bits
    quarter = 1 << (point - 2)
    last = (x & (quarter - 1)) - quarter
    offset = shifted_left(last, integer_bits) + (1 << 28)
    square = product(offset, offset)
    highest = rounding_shift(product(square, square), 2) + product(square, offset)
    series = offset + rounding_shift(product(highest, nearest(2**31 / 3)) + square, 1)
    centre = nearest(math.exp(-1 / 8) * 2**31)
    result = product(series, centre) + centre
    for power in range(-2, integer_bits):
        factor = nearest(math.exp(-(2**power)) * 2**31)
        result = where(((last - x) & (1 << (point + power))) > 0, product(result, factor), result)
    return where(x < 0, result, ONE)


def reciprocal(x: Value) -> Value:
    """Of Q0 from 1/2 to 1, as Q2, by Newton's method."""
    estimate = product(x.graph.constant(-nearest(32 / 17 * 2**29), I32), x) + nearest(
        48 / 17 * 2**29
    )
    for _ in range(3):
        estimate += shifted_left(product((1 << 29) - product(x, estimate), estimate), 2)
    return estimate


def halfway_to_one(x: Value) -> Value:
    """Of Q0 that is not negative."""
    return x.graph.apply("shift_right", x, 1) + (1 << 30)


def logistic(x: Value) -> Value:
    """Of Q4, as Q0."""
    small = exp_of_negative(0 - x.graph.apply("abs", x), 4)
    upper = saturating_shift(reciprocal(halfway_to_one(small)), 1)
    return where(x > 0, upper, where(x < 0, ONE - upper, 1 << 30))


def tanh(x: Value) -> Value:
    """Of Q4, as Q0."""
    small = exp_of_negative(0 - x.graph.apply("abs", x), 5)
    size = saturating_shift(reciprocal(halfway_to_one(small)) - (1 << 29), 2)
    return size * x.graph.apply("sign", x)


def input_radius(integer_bits: int, shift: int) -> int:
    """The largest integer that this left shift keeps within Q`integer_bits`, with a margin."""
    return math.floor(math.ldexp((1 << integer_bits) - 1, 31 - integer_bits - shift))
