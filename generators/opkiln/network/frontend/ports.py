"""A model's inputs and outputs."""

import math

from ...refusal import Refusal, quoted
from ..ir.graph import TAGS, Dims, Dtype
from ..limits import MOST_ELEMENTS


def shape_overrides(texts: list[str], inputs: list[str]) -> dict[str, Dims]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        parts = sizes.lower().replace("\N{MULTIPLICATION SIGN}", "x").replace(",", "x").split("x")
        parts = [] if name and not sizes else parts  # A scalar.
        if not all(part.strip().isdecimal() and len(part) < 12 and int(part) for part in parts):
            raise Refusal(f"--input-shape is {quoted(text)}, but must have the form 1x3x224x224")
        if name not in inputs and (name or len(inputs) != 1):
            raise Refusal(
                f"--input-shape {quoted(text)} must name an input, as in NAME=1x3x224x224. "
                f"The model has: {', '.join(map(quoted, inputs))}"
            )
        shapes[name or inputs[0]] = tuple(map(int, parts))
    return shapes


def check_port(title: str, dims: Dims, dtype: Dtype) -> None:
    if dtype not in TAGS:
        raise Refusal(f"{title} is {dtype}, but must be one of {', '.join(map(str, TAGS))}")
    if math.prod(dims) > MOST_ELEMENTS:
        raise Refusal(f"{title} has {math.prod(dims)} elements; the limit is {MOST_ELEMENTS}")
