"""The operators that combine elements along axes."""

from ....refusal import Refusal
from ...ir.graph import BOOL, I8, I16, I32, I64, U8, Quantizer, Value
from ...ops import layers
from ...ops.builder import axis_in
from . import fixed_point
from .codes import as_output, require_output, scale_ratio, tabulated
from .fixed_point import (
    Multiplier,
    as_data,
    check_multiplier,
    product,
    rounding_shift,
    scaled,
    shifted_left,
    where,
)
from .images import MOST_SUMMED
from .node import ANY, BYTES, INT8, REAL, TfliteNode, translates

SUM_BITS = 12  # Before the point, in a softmax's sum of exponentials.
DIFFERENCE_BITS = 5  # The same in the differences from a row's largest value.


def reduced(at: TfliteNode, kind: str, x: Value) -> Value:
    return at.to.reduce(kind, x, at.integers(1, "axes"), keeps=at.get("KeepDims"))


@translates("SUM REDUCE_PROD")
def total(at: TfliteNode) -> Value:
    return reduced(at, "sum" if at.op == "SUM" else "product", at[0])


@translates("MEAN")
def mean(at: TfliteNode) -> Value:
    if at[0].dtype.kind == "f":
        return reduced(at, "mean", at[0])
    sums = reduced(at, "sum", at.to.cast(at[0], I64))
    return at.to.cast(sums / (at[0].size // sums.size), at[0].dtype)


@translates("REDUCE_MAX REDUCE_MIN", ANY)
def extreme(at: TfliteNode) -> Value:
    return reduced(at, at.op[-3:].lower(), at[0])


@translates("REDUCE_ANY REDUCE_ALL")
def quantifier(at: TfliteNode) -> Value:
    return at.to.cast(reduced(at, "max" if "ANY" in at.op else "min", at.to.cast(at[0], I32)), BOOL)


@translates("ARG_MAX ARG_MIN", ANY)
def place_of_extreme(at: TfliteNode) -> Value:
    kind, axis = f"first_{at.op[-3:].lower()}", at.integer(1, "axis")
    return at.to.cast(at.to.reduce(kind, at[0], [axis], keeps=False), at.output_dtype)


@translates("CUMSUM")
def cumulative_sum(at: TfliteNode) -> Value:
    """Each step doubles the number of terms."""
    to, x = at.to, at[0]
    axis = axis_in(at.integer(1, "axis"), x.rank)

    def delayed(y: Value, by: int) -> Value:
        sides = (-by, by) if at.get("Reverse") else (by, -by)
        return to.pad(y, [sides] + [(0, 0)] * (y.rank - 1 - axis))

    x = delayed(x, 1) if at.get("Exclusive") else x
    for step in range((x.dims[axis] - 1).bit_length()):
        x += delayed(x, 1 << step)
    return x


@translates("L2_NORMALIZATION")
def normalize(at: TfliteNode) -> Value:
    to, x = at.to, at[0]
    return x / to.apply("max", to.apply("sqrt", to.reduce("sum", x * x, [-1])), 1e-6)


@translates("SOFTMAX", REAL)
def softmax(at: TfliteNode) -> Value:
    return layers.softmax(at[0] * at.get("Beta"), -1)


@translates("LOG_SOFTMAX")
def log_softmax(at: TfliteNode) -> Value:
    return layers.log_softmax(at[0], -1)


@translates("MEAN SUM", INT8)
def sum_codes(at: TfliteNode) -> Value:
    source, sums = at.quantizer(0), reduced(at, "sum", at.to.cast(at[0], I32))
    count, by = at[0].size // sums.size, Multiplier.of(check_multiplier(scale_ratio(at)))
    if count > MOST_SUMMED:
        raise Refusal(f"it adds over {MOST_SUMMED} codes")
    if at.op == "MEAN":
        bits = min(count.bit_length() - 1, 31 + by.shift)
        by = Multiplier((by.mantissa << bits) // count, by.shift - bits)
    return as_output(at, scaled(sums - as_data(source.zero_point * count, sums), by))


def exponentials(at: TfliteNode) -> Value:
    """Of each code's distance below the largest of its row, as Q0."""
    to, real = at.to, at.get("Beta") * at.quantizer(0).scale * 2 ** (31 - DIFFERENCE_BITS)
    if not real > 1:
        raise Refusal("its beta times its input's scale must be above 2^-26")
    by = Multiplier.of(min(real, fixed_point.ONE))

    def of_distance(codes: Value) -> Value:
        distance = to.cast(codes, I32)
        grown = fixed_point.exp_of_negative(scaled(0 - distance, by), DIFFERENCE_BITS)
        return where(distance <= fixed_point.input_radius(DIFFERENCE_BITS, by.shift), grown, 0)

    largest = to.cast(to.reduce("max", at[0], [-1]), I32)
    return tabulated(at, to.cast(largest - to.cast(at[0], I32), U8), of_distance)


@translates("SOFTMAX", BYTES)
def softmax_codes(at: TfliteNode) -> Value:
    to, dtype, length = at.to, at.output_dtype, at[0].dims[-1]
    bits, point = 8 * dtype.itemsize, 31 - SUM_BITS
    require_output(at, Quantizer(2.0**-bits, -(1 << (bits - 1)) * (dtype in (I8, I16))))
    grown = exponentials(at)
    terms = rounding_shift(grown, SUM_BITS)
    if length < 1 << SUM_BITS:
        sums = to.reduce("sum", terms, [-1])
    else:
        wide = to.reduce("sum", to.cast(terms, I64), [-1])
        sums = to.cast(to.apply("min", wide, fixed_point.ONE), I32)
    powers = range(1, min(length.bit_length(), SUM_BITS))
    whole_bits = sum((where(sums < 1 << (point + x), 0, 1) for x in powers), to.constant(0, I32))
    inverse = fixed_point.reciprocal(shifted_left(sums, SUM_BITS - 1 - whole_bits))
    shares, shift = (
        product(grown, fixed_point.saturating_shift(inverse, 1)),
        whole_bits + (31 - bits),
    )
    if (
        len(powers) > bits
    ):  # Beyond a shift of 31, where TensorFlow Lite Micro fails, nothing is left.
        shares, shift = where(shift > 31, 0, shares), to.apply("min", shift, 31)
    return as_output(at, rounding_shift(shares, shift))
