"""Joining chains of elementwise nodes into one loop each, or into a table."""

from dataclasses import replace

import numpy as np

from ...expression import Arg, Call, Expression, Number, parts_of, substituted
from ...functions import FUNCTIONS
from ..ir.graph import BOOL, F16, F32, I8, I16, I32, I64, TAGS, U8, Node, Value
from ..ops.builder import Builder
from ..ops.elementwise import Lookup, Map, evaluated
from ..ops.reductions import Reduce
from .rewrite import is_used_once

MOST_INPUTS = 16
MOST_CALLS = 48  # In one expression, which is inlined whole.
# Their results stay within the range of their operands' dtype.
KEEP_RANGE = {"cast", "code", "where", "min", "max", "clamp", "relu", "sign"}
KEEP_RANGE |= {"bit_and", "bit_or", "bit_xor"}


def calls_in(expression: Expression) -> list[Call]:
    return [each for each in parts_of(expression) if isinstance(each, Call)]


def as_number(value: Value) -> Number | None:
    """A constant without axes becomes code. One with axes may be trained, and stays data."""
    if value.rank or value.scalar is None:
        return None
    return Number(value.scalar, TAGS[value.dtype if value.dtype in (F32, I64, BOOL) else I32])


def result_of(op: Map) -> Expression:
    """For another function to read. Narrow integers have wider lanes, in which they do not wrap."""
    root = op.expression
    is_exact = (
        op.dtype not in (I8, U8, I16) or not isinstance(root, Call) or root.function in KEEP_RANGE
    )
    return root if is_exact else Call("cast", (root,), TAGS[op.dtype])


def is_worth_repeating(op: Map, given: Value) -> bool:
    """A dequantization or a cast is cheaper than reading its wider result."""
    computed = [x for x in given.operands if not x.is_constant]
    is_narrower = len(computed) == 1 and computed[0].dtype.itemsize < given.dtype.itemsize
    return is_narrower and all(FUNCTIONS[x.function].is_cheap for x in calls_in(op.expression))


def joined(op: Map, inputs: list[Value], inlined: Value | None) -> tuple[Expression, list[Value]]:
    kept: list[Value] = []

    def read(value: Value) -> Expression:
        if value is inlined and isinstance(value.op, Map):
            return substituted(result_of(value.op), list(map(read, value.operands)))
        if number := as_number(value):
            return number
        if value not in kept:
            kept.append(value)
        return Arg(kept.index(value))

    return substituted(op.expression, list(map(read, inputs))), kept


def is_table(op: Map, inputs: list[Value]) -> bool:
    """A function from one byte to another, unless it takes only a few instructions."""
    computed = [each for each in inputs if each.scalar is None]
    is_of_bytes = len(computed) == 1 and {computed[0].dtype, op.dtype} <= {I8, U8}
    return is_of_bytes and len(calls_in(op.expression)) > 3


def join_maps(to: Builder, node: Node) -> Value | None:
    op = node.op
    if not isinstance(op, Map):
        return None
    for given in [*node.inputs, None]:
        before = given and given.op
        if given and (not isinstance(before, Map) or given.dtype == F16):
            continue
        expression, inputs = joined(op, node.inputs, given)
        if given and isinstance(before, Map):
            is_free = is_used_once(given) and given.size == node.output.size
            if not is_free and not is_worth_repeating(before, given):
                continue
            if is_table(before, given.operands) and not is_table(Map(expression, op.dtype), inputs):
                continue
        is_small = len(inputs) <= MOST_INPUTS and len(calls_in(expression)) <= MOST_CALLS
        if is_small and inputs != node.inputs:
            return to.add(Map(expression, op.dtype), *inputs)
    return None


def fix_integers(to: Builder, node: Node) -> Value | None:
    """Firmware has the multipliers and shifts of a requantization in its instructions."""
    if not isinstance(node.op, Map):
        return None
    fixed = [x for x in node.inputs if x.rank and x.scalar is not None and x.dtype == I32]
    if (
        not fixed
        or max((x.rank for x in node.inputs if x not in fixed), default=-1) < node.output.rank
    ):
        return None
    return to.add(node.op, *(to.constant(x.scalar, I32) if x in fixed else x for x in node.inputs))


def reduce_function(to: Builder, node: Node) -> Value | None:
    op, given = node.op, node.inputs[0]
    if not isinstance(op, Reduce) or not isinstance(given.op, Map) or len(given.operands) > 1:
        return None
    if not is_used_once(given) or given.operands[0].dtype == F16:
        return None
    expression = substituted(op.expression, [result_of(given.op)])
    return to.add(replace(op, expression=expression), *given.operands)


def tabulate(to: Builder, node: Node) -> Value | None:
    op, codes = node.op, next((x for x in node.inputs if x.scalar is None), node.output)
    if not isinstance(op, Map) or not is_table(op, node.inputs) or codes.dims != node.output.dims:
        return None
    every_code = np.arange(256, dtype=U8).view(codes.dtype)
    arrays = [every_code if each.array is None else each.array.ravel() for each in node.inputs]
    with np.errstate(all="ignore"):
        table = np.broadcast_to(evaluated(op.expression, arrays).astype(op.dtype), (256,))
    if isinstance(before := codes.op, Lookup) and is_used_once(codes):
        table, codes = table[before.table.astype(U8)], codes.operands[0]
    return to.add(Lookup(table), codes)
