"""The keys of an entry that fix an option of the kernel's type."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .refusal import Refusal, choose, quoted
from .support import OPERATORS

SIGNATURES = [each for operator in OPERATORS.values() for each in operator.signatures]
ACTIVATIONS = list(dict.fromkeys(name for each in SIGNATURES for name in each.activations))
ROUNDINGS = list(dict.fromkeys(name for each in SIGNATURES for name in each.roundings))
ROTATIONS = ["clockwise", "counterclockwise", "half"]


@dataclass(frozen=True)
class Fixed:
    """One option with its value. Nothing in it is the user's own text."""

    key: str
    value: str
    tag: str
    word: str  # Its part of the kernel's name.


@dataclass(frozen=True)
class Option:
    form: str  # For `opkiln list`.
    read: Callable[[str, str], Fixed]


def sizes(counts: tuple[int, ...], limit: int, example: str) -> Option:
    def read(key: str, text: str) -> Fixed:
        parts = re.split("[x\N{MULTIPLICATION SIGN}]", text)
        if len(parts) not in counts or not all(re.fullmatch("[0-9]{1,10}", part) for part in parts):
            raise Refusal(f"{key} is {quoted(text)}, but must have the form {example}")
        numbers = [int(part) for part in parts] * (max(counts) // len(parts))
        if not all(1 <= number <= limit for number in numbers):
            raise Refusal(f"{key} is {quoted(text)}, but each size must be from 1 to {limit}")
        value = "x".join(map(str, numbers))
        return Fixed(key, value, f"ops::{key}<{', '.join(map(str, numbers))}>", f"{key}{value}")

    return Option(example, read)


def one_of(choices: list[str], tag: str) -> Option:
    def read(key: str, text: str) -> Fixed:
        value = choose(key, text, choices)
        return Fixed(key, value, tag.format(value), value)

    return Option(", ".join(choices), read)


def read_winograd(key: str, text: str) -> Fixed:
    tile = choose(key, text, ["2", "4"])
    return Fixed(key, tile, f"ops::winograd<{tile}>", f"{key}{tile}")


_HEIGHT_AND_WIDTH = sizes((1, 2), 65535, '"3x5" (height by width) or 3')
OPTIONS = {
    "window": _HEIGHT_AND_WIDTH,
    "stride": _HEIGHT_AND_WIDTH,
    "dilation": _HEIGHT_AND_WIDTH,
    "input_shape": sizes((4,), 2**31 - 1, '"1x32x112x112" (batch, channels, height, width)'),
    "activation": one_of(ACTIVATIONS, "ops::{}"),
    "rounding": one_of(ROUNDINGS, "ops::rounded<ops::rounding::{}>"),
    "rotation": one_of(ROTATIONS, "ops::rotated<ops::rotation::{}>"),
    "winograd": Option("2 or, for floats, 4", read_winograd),
}
