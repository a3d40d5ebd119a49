"""An expression from its text in a manifest. The text is parsed, and never run."""

import ast
import math
import re
import struct
import warnings

from .expression import Arg, Call, Expression, Number
from .functions import FUNCTIONS
from .refusal import Refusal, choose, quoted

DTYPES = ["f32", "f16", "bf16", "i8", "u8", "i16", "i32", "i64", "boolean"]
MOST_INPUTS = 16
MOST_CHARACTERS = 20_000
MOST_DEPTH = 100

_RANGES = {"i32": range(-(2**31), 2**31), "i64": range(-(2**63), 2**63), "boolean": range(2)}
_CODES = ["i8", "u8", "i16", "i32"]


def value_of(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=int(value) | float(value)) if not isinstance(value, bool):
            return value
        case ast.Name(id="inf" | "nan" as name):
            return float(name)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() | ast.Name() as operand):
            size = value_of(operand)
            return None if size is None else -size
    return None


def read_integer(value: float | None, dtype: str) -> Number:
    allowed = _RANGES[dtype]
    if not isinstance(value, int) or value not in allowed:
        raise Refusal(f"a number of {dtype} is whole, and from {allowed[0]} to {allowed[-1]}")
    return Number(value, dtype)


def read_float(value: float) -> Number:
    if math.isfinite(value) and abs(value) >= 2**128 - 2**103:
        raise Refusal(f"{value} is too large for f32")
    return Number(struct.unpack("f", struct.pack("f", value))[0])


def read_call(name: str, operands: list[ast.expr], depth: int) -> Call:
    function = FUNCTIONS[choose("function", name, FUNCTIONS)]
    dtype = None
    if function.gives == "dtype":
        if not operands or not isinstance(operands[0], ast.Name):
            raise Refusal(f"{name} takes a dtype first, as in {name}(i8, ...)")
        dtype = choose(f"dtype of {name}", operands[0].id, _CODES if name == "code" else DTYPES)
        operands = operands[1:]
    if len(operands) != function.operands:
        raise Refusal(f"{name} takes {function.operands} operand(s), but has {len(operands)}")
    return Call(name, tuple(read_node(each, depth + 1) for each in operands), dtype)


def read_node(node: ast.expr, depth: int) -> Expression:
    if depth > MOST_DEPTH:
        raise Refusal(f"its calls are nested deeper than the limit of {MOST_DEPTH}")
    if (value := value_of(node)) is not None:
        return read_integer(value, "i32") if isinstance(value, int) else read_float(value)
    match node:
        case ast.Name(id=name) if re.fullmatch("x(0|[1-9][0-9]?)", name):
            if int(name[1:]) >= MOST_INPUTS:
                raise Refusal(f"there is no {name}: a kernel has at most {MOST_INPUTS} inputs")
            return Arg(int(name[1:]))
        case ast.Call(func=ast.Name(id=name), args=[only], keywords=[]) if name in _RANGES:
            return read_integer(value_of(only), name)
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
            return read_call(name, operands, depth)
    raise Refusal(
        f"at column {node.col_offset + 1} it needs an input such as x0, a number, or a call such "
        "as add(x0, 1.0)"
    )


def read_expression(text: str) -> Expression:
    try:
        if len(text) > MOST_CHARACTERS:
            raise Refusal(f"it is longer than the limit of {MOST_CHARACTERS} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(" ".join(text.lower().split()), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise Refusal("it must have the form mul(x0, sigmoid(x1))") from None
        return read_node(tree.body, 0)
    except Refusal as refusal:
        raise Refusal(f"function is {quoted(text)}: {refusal}") from None
