"""The first and last steps of an operator on codes."""

from collections.abc import Callable

import numpy as np

from ....refusal import Refusal
from ...ir.graph import I32, U8, Quantizer, Value
from ...ops.elementwise import Lookup
from .fixed_point import as_data, nearest
from .node import TfliteNode


def single(real: float) -> float:
    """Where TensorFlow Lite computes in f32."""
    with np.errstate(over="ignore"):
        return float(np.float32(real))


def steps_of(at: TfliteNode, index: int) -> Value:
    """An input's codes above their zero point, in 32 bits."""
    return at.to.cast(at[index], I32) - as_data(at.quantizer(index).zero_point, at[index])


def scale_ratio(at: TfliteNode) -> float:
    """The output's steps in one of the first input."""
    return at.quantizer(0).scale / at.output_quantizer.scale


def product_scale(at: TfliteNode) -> float:
    """The output's steps in the product of one step of each input."""
    return at.quantizer(0).scale * at.quantizer(1).scale / at.output_quantizer.scale


def code_bounds(at: TfliteNode, bounds: tuple[float, float]) -> tuple[int, int]:
    limits, output = np.iinfo(at.output_dtype), at.output_quantizer
    steps = (nearest(max(-(2**32), min(single(x / output.scale), 2**32))) for x in bounds)
    low, high = (max(limits.min, min(x + output.zero_point, limits.max)) for x in steps)
    return low, high


def clamped(at: TfliteNode, codes: Value, bounds: tuple[float, float] | None = None) -> Value:
    """To the output's dtype. By default within the operator's fused activation."""
    low, high = (as_data(x, codes) for x in code_bounds(at, bounds or at.bounds))
    return at.to.cast(at.to.apply("clamp", codes, low, high), at.output_dtype)


def as_output(at: TfliteNode, steps: Value, bounds: tuple[float, float] | None = None) -> Value:
    return clamped(at, steps + as_data(at.output_quantizer.zero_point, steps), bounds)


def require_output(at: TfliteNode, wanted: Quantizer) -> None:
    """For operators that take their output's quantizer for granted."""
    found = at.output_quantizer
    if found.zero_point != wanted.zero_point or abs(found.scale / wanted.scale - 1) > 1e-3:
        raise Refusal(
            f"its output must have the scale {wanted.scale:.6g} and the zero point "
            f"{wanted.zero_point}"
        )


def tabulated(at: TfliteNode, codes: Value, function: Callable[[Value], Value]) -> Value:
    """`function` gets every 8-bit code as a constant, and so folds."""
    table = function(at.to.constant(np.arange(256, dtype=U8).view(codes.dtype))).array
    assert table is not None
    return at.to.add(Lookup(table), codes)
