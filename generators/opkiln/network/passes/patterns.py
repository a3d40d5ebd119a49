"""Recognising functions and layers that exporters spell out."""

import math
from dataclasses import replace

from ..ir.graph import Node, Value
from ..ops import layers
from ..ops.builder import Builder
from ..ops.elementwise import function_of
from ..ops.matrices import Attention, MatMul
from ..ops.reductions import ELEMENT, Reduce, Softmax
from .rewrite import is_used_once


def is_near(given: float | None, wanted: float) -> bool:
    """As a float32 that was typed with five digits."""
    return given is not None and math.isclose(given, wanted, rel_tol=2e-5)


def operands_of(value: Value, function: str) -> list[Value]:
    return value.operands if function_of(value) == function else []


def either_order(value: Value, function: str) -> list[list[Value]]:
    """The operands of a function that commutes."""
    return [value.operands, value.operands[::-1]] if function_of(value) == function else []


def beside_scalar(value: Value, function: str) -> tuple[Value, float] | None:
    """The other operand and the number, of a function that commutes."""
    for given, other in either_order(value, function):
        if other.scalar is not None and given.dims == value.dims:
            return given, other.scalar
    return None


def unscaled(value: Value, depth: int = 4) -> tuple[Value, float]:
    """What is left of floats without the numbers that multiply them, and their product."""
    if not depth or value.dtype.kind != "f":
        return value, 1.0
    if found := beside_scalar(value, "mul"):
        rest, factor = unscaled(found[0], depth - 1)
        return rest, factor * found[1]
    operands = operands_of(value, "div")
    if operands and operands[1].scalar and operands[0].dims == value.dims:
        rest, factor = unscaled(operands[0], depth - 1)
        return rest, factor / operands[1].scalar
    return value, 1.0


def is_scaled(value: Value, base: Value, number: float, exponent: int = 1) -> bool:
    """`base` may itself be a product, so the search stops at it."""
    if value is base:
        return is_near(1, number) and exponent == 1
    operands = value.operands
    if function_of(value) == "div" and operands[1].scalar:
        return is_scaled(operands[0], base, number * operands[1].scalar, exponent)
    for given, other in either_order(value, "mul"):
        if other.scalar and is_scaled(given, base, number / other.scalar, exponent):
            return True
        for part in (1, 2):
            if (
                exponent > part
                and is_scaled(other, base, 1, part)
                and is_scaled(given, base, number, exponent - part)
            ):
                return True
    return False


def gate_of(gate: Value, x: Value) -> tuple[str, float] | None:
    """The function that is `x * gate` times the number."""
    function = function_of(gate)
    if function in ("sigmoid", "hard_sigmoid") and gate.operands[0] is x:
        return "silu" if function == "sigmoid" else "hard_swish", 1
    if function == "clamp" and [each.scalar for each in gate.operands[1:]] == [0, 6]:
        return ("hard_swish", 1 / 6) if beside_scalar(gate.operands[0], "add") == (x, 3) else None
    curve, added = beside_scalar(gate, "add") or (gate, 0)
    if added == 1 and function_of(curve) == "erf":
        return ("gelu", 0.5) if is_scaled(curve.operands[0], x, math.sqrt(0.5)) else None
    if added == 1 and function_of(curve) == "tanh":
        cubic, slope = unscaled(curve.operands[0])
        terms = [each for each in operands_of(cubic, "add") if each is not x]
        if is_near(slope, math.sqrt(2 / math.pi)) and len(terms) == 1:
            return ("gelu_tanh", 0.5) if is_scaled(terms[0], x, 0.044715, 3) else None
    return None


def gated_activation(to: Builder, node: Node) -> Value | None:
    """GELU, SiLU and hard swish, with their numbers in any place."""
    product, number = unscaled(node.output)
    for first, second in either_order(product, "mul"):
        gate, gate_number = unscaled(second)
        for x, own_number in (first, 1.0), unscaled(first):
            found = gate_of(gate, x) if x.dims == node.output.dims else None
            if found and is_near(number * gate_number * own_number, found[1]):
                return to.apply(found[0], x)
    return None


def mean_over_last_axes(value: Value) -> tuple[Value, int] | None:
    op = value.op
    if not isinstance(op, Reduce) or op.kind != "mean" or op.expression != ELEMENT:
        return None
    return (
        (value.operands[0], op.axes[0]) if op.axes == tuple(range(op.axes[0], value.rank)) else None
    )


def normalization(to: Builder, node: Node) -> Value | None:
    """x / sqrt(mean(x * x) + epsilon), where x may be another value less its mean."""
    operands = operands_of(node.output, "div")
    for given, other in either_order(node.output, "mul"):
        inverse = operands_of(other, "div")
        operands = [given, inverse[1]] if inverse and inverse[0].scalar == 1 else operands
    root = operands_of(operands[1], "sqrt") if operands else []
    shifted = beside_scalar(root[0], "add") if root else None
    mean = mean_over_last_axes(shifted[0]) if shifted else None
    if not shifted or not mean or not 0 <= shifted[1] < math.inf:
        return None
    x, (squares, axis) = operands[0], mean
    factors, parts = operands_of(squares, "mul"), operands_of(x, "sub")
    is_square = factors and factors[0] is factors[1]
    if not is_square or (
        factors[0] is not x and not (parts and operands_of(factors[0], "sub") == parts)
    ):
        return None
    if parts and mean_over_last_axes(parts[1]) == (parts[0], axis):
        return layers.normalize_layer(parts[0], axis, shifted[1])
    return layers.normalize_layer(x, axis, shifted[1], keeps_mean=True)


def log_of_softmax_sum(to: Builder, node: Node) -> Value | None:
    """log(sum(exp(x - max(x)))), whose largest term, 1, would swallow the small ones."""
    total = node.inputs[0]
    op = total.op
    if function_of(node.output) != "log" or not isinstance(op, Reduce) or op.kind != "sum":
        return None
    below = operands_of(total.operands[0], "exp")
    parts = operands_of(below[0], "sub") if below else []
    if not parts or parts[1].op != replace(op, kind="max") or parts[1].operands != parts[:1]:
        return None
    ones = to.reduce("sum", to.cast(to.apply("equal", below[0], 0), op.dtype), op.axes)
    small = to.apply("where", to.apply("equal", below[0], 0), 0, to.apply("exp", below[0]))
    return to.apply("log1p", to.reduce("sum", small, op.axes) + (ones - 1))


def masked_scores(scores: Value) -> tuple[Value, list[Value]]:
    """The scaled product, and the operands of the node that masks it, if there is one."""
    operands = scores.operands
    if function_of(scores) == "add":
        choices = [each for each in operands if isinstance(unscaled(each)[0].op, MatMul)]
    elif (
        function_of(scores) == "where"
    ):  # Only so low a number swallows any score that it is added to.
        is_filled = any((each.scalar or 0) < -1e38 for each in operands[1:])
        choices = [each for each in operands[1:] if is_filled and not each.is_constant]
    else:
        return scores, []
    return (choices[0], operands) if choices and operands.count(choices[0]) == 1 else (scores, [])


def attention(to: Builder, node: Node) -> Value | None:
    if not isinstance(node.op, MatMul):
        return None
    weights, values = node.inputs
    cleaned = operands_of(weights, "where")
    zeroes = (
        bool(cleaned)
        and operands_of(cleaned[0], "is_nan") == cleaned[2:]
        and cleaned[1].scalar == 0
    )
    softmax = cleaned[2] if zeroes else weights
    if softmax.op != Softmax(softmax.rank - 1) or softmax.dims != weights.dims:
        return None
    if not is_used_once(weights) or len(softmax.users) > 1 + zeroes:
        return None
    scaled, masking = masked_scores(softmax.operands[0])
    product, scale = unscaled(scaled)
    if not isinstance(product.op, MatMul) or product.dims[-2:] != softmax.dims[-2:]:
        return None
    (queries, query_scale), (keys, key_scale) = map(unscaled, product.operands)
    if not 2.0**-100 < abs(scale := scale * query_scale * key_scale) < 2.0**100:
        return None
    masks = [each for each in masking if each is not scaled]
    if len(masking) == 3:
        masks = [to.apply("where", *(0 if each is scaled else each for each in masking))]
    is_idle = product.dims == softmax.dims and all(map(layers.is_zero, masks))
    masks = [] if is_idle else [to.with_rank(each, 2) for each in masks]
    op = Attention(scale, zeroes)
    return to.add(op, queries, to.move_axis(keys, -1, -2), values, *masks)
