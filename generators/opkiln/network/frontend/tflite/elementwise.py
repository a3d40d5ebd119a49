"""The elementwise operators on real values."""

from collections.abc import Callable
from functools import reduce
from operator import add

from ....functions import FUNCTIONS as LIBRARY
from ....refusal import Refusal
from ...ir.graph import BOOL, Value
from .node import ANY, BYTES, REAL, TfliteNode, translates

# Operators that are one function of their inputs.
FUNCTIONS = {
    **{x: x.lower() for x in ("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "SQRT", "POW")},
    **{x: x.lower() for x in ("EXP", "LOG", "SIN", "COS", "TANH", "RELU", "HARD_SWISH")},
    **{x: x.lower() for x in ("ADD", "SUB", "MUL", "DIV")},
    "LOGISTIC": "sigmoid",
    "PRELU": "leaky_relu",
    "FLOOR_MOD": "mod",
    "LOGICAL_AND": "bit_and",
    "LOGICAL_OR": "bit_or",
    "LOGICAL_NOT": "bit_not",
    "BITWISE_XOR": "bit_xor",
}
CLAMPS = {"RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "EQUAL": lambda x, y: x.graph.apply("equal", x, y),
    "NOT_EQUAL": lambda x, y: x.graph.apply("bit_not", x.graph.apply("equal", x, y)),
    "LESS": lambda x, y: x < y,
    "LESS_EQUAL": lambda x, y: x <= y,
    "GREATER": lambda x, y: x > y,
    "GREATER_EQUAL": lambda x, y: x >= y,
}


@translates(" ".join(FUNCTIONS))
def function(at: TfliteNode) -> Value:
    name = FUNCTIONS[at.op]
    return at.activated(at.to.apply(name, *(at[i] for i in range(LIBRARY[name].operands))))


@translates(" ".join(CLAMPS))
def clamp(at: TfliteNode) -> Value:
    return at.to.apply("clamp", at[0], *CLAMPS[at.op])


@translates(" ".join(COMPARISONS))
def compare(at: TfliteNode) -> Value:
    return COMPARISONS[at.op](at[0], at[1])


@translates("MAXIMUM MINIMUM", f"{REAL} {BYTES}")
def extreme(at: TfliteNode) -> Value:
    return at.to.apply(at.op[:3].lower(), at[0], at[1])


@translates("ADD_N")
def add_all(at: TfliteNode) -> Value:
    return reduce(add, at.values)


@translates("SQUARE SQUARED_DIFFERENCE")
def square(at: TfliteNode) -> Value:
    x = at[0] if at.op == "SQUARE" else at[0] - at[1]
    return x * x


@translates("RSQRT")
def inverse_root(at: TfliteNode) -> Value:
    return 1 / at.to.apply("sqrt", at[0])


@translates("FLOOR_DIV")
def floor_divide(at: TfliteNode) -> Value:
    to, x, y = at.to, at[0], at[1]
    return to.apply("floor", x / y) if x.dtype.kind == "f" else (x - to.apply("mod", x, y)) / y


@translates("LEAKY_RELU")
def leaky_relu(at: TfliteNode) -> Value:
    return at.to.apply("leaky_relu", at[0], at.get("Alpha"))


@translates("ELU")
def elu(at: TfliteNode) -> Value:
    return at.to.apply("where", at[0] < 0, at.to.apply("expm1", at[0]), at[0])


@translates("GELU")
def gelu(at: TfliteNode) -> Value:
    return at.to.apply("gelu_tanh" if at.get("Approximate") else "gelu", at[0])


@translates("SELECT SELECT_V2", ANY)
def select(at: TfliteNode) -> Value:
    condition, x = at[0], at[1]
    if condition.dtype != BOOL:
        raise Refusal(f"its condition is {condition.dtype}")
    if at.op == "SELECT" and condition.rank == 1:  # It chooses along the first axis.
        condition = at.to.unsqueeze(condition, *range(1, x.rank))
    return at.to.apply("where", condition, x, at[2])


@translates("CAST", ANY)
def cast(at: TfliteNode) -> Value:
    return at.to.cast(at[0], at.output_dtype)
