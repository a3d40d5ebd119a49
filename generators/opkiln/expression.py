"""Expressions over `ops::fn`: as a manifest writes them, and as C++ types."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Arg:
    """An input of the kernel."""

    number: int

    def __str__(self) -> str:
        return f"x{self.number}"

    @property
    def cpp(self) -> str:
        return f"ops::arg<{self.number}>"


def shortest_float(value: float) -> str:
    """The fewest digits that give the same float32."""
    texts = (repr(float(f"{value:.{digits}g}")) for digits in range(1, 10))
    fitting = (text for text in texts if abs(float(text)) < 2**128 - 2**103)
    return next(x for x in fitting if struct.pack("f", float(x)) == struct.pack("f", value))


def float_literal(value: float) -> str:
    if math.isfinite(value):
        return f"{shortest_float(value)}F"
    name = "quiet_NaN" if math.isnan(value) else "infinity"
    return f"{'-' * (value < 0)}std::numeric_limits<float>::{name}()"


@dataclass(frozen=True)
class Number:
    """`dtype` is f32, i32, i64 or boolean."""

    value: float
    dtype: str = "f32"

    def __str__(self) -> str:
        if self.dtype == "f32":
            return shortest_float(self.value) if math.isfinite(self.value) else str(self.value)
        return str(int(self.value)) if self.dtype == "i32" else f"{self.dtype}({int(self.value)})"

    @property
    def cpp(self) -> str:
        if self.dtype == "f32":
            return f"ops::number<{float_literal(self.value)}>"
        text = f"{int(self.value) + 1} - 1" if self.value == -(2**63) else str(int(self.value))
        return f"ops::integer<{text}{f', ops::{self.dtype}' * (self.dtype != 'i32')}>"


@dataclass(frozen=True)
class Call:
    """`cast` and `code` name a dtype before their operands."""

    function: str
    operands: tuple["Expression", ...]
    dtype: str | None = None

    def __str__(self) -> str:
        parts = [self.dtype] if self.dtype else []
        return f"{self.function}({', '.join([*parts, *map(str, self.operands)])})"

    @property
    def cpp(self) -> str:
        parts = [f"ops::{self.dtype}"] if self.dtype else []
        return f"ops::fn::{self.function}<{', '.join([*parts, *(x.cpp for x in self.operands)])}>"


Expression = Arg | Number | Call


def parts_of(expression: Expression) -> Iterator[Expression]:
    """Itself, and all within it."""
    yield expression
    for operand in expression.operands if isinstance(expression, Call) else ():
        yield from parts_of(operand)


def substituted(expression: Expression, arguments: Sequence[Expression]) -> Expression:
    if isinstance(expression, Call):
        operands = tuple(substituted(each, arguments) for each in expression.operands)
        return Call(expression.function, operands, expression.dtype)
    return arguments[expression.number] if isinstance(expression, Arg) else expression
