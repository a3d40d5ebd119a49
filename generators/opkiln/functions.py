"""The functions of `ops::fn`, each with what it computes on NumPy arrays.

NumPy is an argument, since reading a manifest needs only the standard library.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Numpy = Any
Array = Any


@dataclass(frozen=True)
class Function:
    operands: int
    compute: Callable[..., Array]  # From NumPy and the operands, which have one dtype.
    gives: Literal["same", "boolean", "dtype"] = "same"  # The last is named before the operands.
    is_cheap: bool = False  # One or two instructions.


def numpys(name: str, operands: int = 1, is_cheap: bool = False) -> Function:
    return Function(operands, lambda np, *x: getattr(np, name)(*x), is_cheap=is_cheap)


def comparison(name: str, operands: int = 2) -> Function:
    return Function(operands, lambda np, *x: getattr(np, name)(*x), "boolean", is_cheap=True)


def erf(np: Numpy, x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[float])(x)


def sigmoid(np: Numpy, x: Array) -> Array:
    return 1 / (1 + np.exp(-x.astype(float)))


def hard_sigmoid(np: Numpy, x: Array) -> Array:
    return np.clip(x + 3, 0, 6) / 6


def divide(np: Numpy, x: Array, y: Array) -> Array:
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def power(np: Numpy, x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return np.power(x, y)
    return np.where((y < 0) & (abs(x) != 1), 0, np.power(x, abs(y)))


def cast(np: Numpy, dtype: Array, x: Array) -> Array:
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    wide, x = np.iinfo(np.int64 if dtype.itemsize == 8 else np.int32), x.astype(float)
    inside = np.where(x < wide.max, np.maximum(x, wide.min), 0).astype(wide.dtype)
    return np.where(x >= wide.max, wide.max, inside).astype(dtype)


def code(np: Numpy, dtype: Array, x: Array, zero: Array) -> Array:
    limits = np.iinfo(dtype)
    return np.fmin(np.fmax(np.rint(x.astype(float)) + zero, limits.min), limits.max)


def rounding_shift(np: Numpy, x: Array, y: Array) -> Array:
    wide = x.astype(np.int64)
    return np.sign(wide) * ((abs(wide) + ((np.int64(1) << y) >> 1)) >> y)


FUNCTIONS = {
    "add": numpys("add", 2, is_cheap=True),
    "sub": numpys("subtract", 2, is_cheap=True),
    "mul": numpys("multiply", 2, is_cheap=True),
    "neg": numpys("negative", is_cheap=True),
    "div": Function(2, divide),
    "fmod": numpys("fmod", 2),
    "mod": numpys("mod", 2),
    "pow": Function(2, power),
    "abs": numpys("abs", is_cheap=True),
    "sign": numpys("sign"),
    "min": numpys("minimum", 2, is_cheap=True),
    "max": numpys("maximum", 2, is_cheap=True),
    "clamp": Function(3, lambda np, x, a, b: np.minimum(np.maximum(x, a), b), is_cheap=True),
    "round": numpys("rint"),
    **{x: numpys(x) for x in ("floor", "ceil", "sqrt", "exp", "expm1", "log", "log1p")},
    **{x: numpys(x) for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{x}": numpys(f"arc{x}") for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "erf": Function(1, erf),
    "equal": comparison("equal"),
    "less": comparison("less"),
    "less_equal": comparison("less_equal"),
    "is_nan": comparison("isnan", 1),
    "where": numpys("where", 3, is_cheap=True),
    **{f"bit_{x}": numpys(f"bitwise_{x}", 2, is_cheap=True) for x in ("and", "or", "xor")},
    "bit_not": numpys("invert", is_cheap=True),
    "shift_left": numpys("left_shift", 2),
    "shift_right": numpys("right_shift", 2),
    "relu": Function(1, lambda np, x: np.maximum(x, 0), is_cheap=True),
    "leaky_relu": Function(2, lambda np, x, slope: np.where(x < 0, x * slope, x)),
    "sigmoid": Function(1, sigmoid),
    "silu": Function(1, lambda np, x: x * sigmoid(np, x)),
    "hard_sigmoid": Function(1, hard_sigmoid),
    "hard_swish": Function(1, lambda np, x: x * hard_sigmoid(np, x)),
    "gelu": Function(1, lambda np, x: x * (1 + erf(np, x.astype(float) / math.sqrt(2))) / 2),
    "gelu_tanh": Function(
        1, lambda np, x: x * sigmoid(np, math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    ),
    "softplus": Function(1, lambda np, x: np.logaddexp(x, 0)),
    "mish": Function(1, lambda np, x: x * np.tanh(np.logaddexp(x, 0))),
    "cast": Function(1, cast, "dtype", is_cheap=True),
    "code": Function(2, code, "dtype"),
    "doubled_high_mul": Function(2, lambda np, x, y: (x.astype(np.int64) * y + (1 << 30)) >> 31),
    "rounding_shift": Function(2, rounding_shift),
}
