"""The problems of the convolutions, from the shapes of their arrays."""

import operator
from collections.abc import Sequence

from ..network.ir.graph import times
from ..refusal import Refusal
from .interface import constant
from .kernels import Problem

Sizes = int | Sequence[int]


def filter_format(op: str) -> int:
    return constant("OPKILN_LOCAL" if op == "local" else "OPKILN_OIHW")


def whole_numbers(name: str, given: Sizes, least: int, counts: Sequence[int]) -> tuple[int, ...]:
    """As many as the last of `counts`. Fewer are repeated."""
    each = tuple(map(operator.index, given if isinstance(given, Sequence) else [given]))
    if len(each) not in counts or not all(least <= x < 2**31 for x in each):
        allowed = " or ".join(map(str, counts))
        raise Refusal(f"{name} is {given}, but must be {allowed} whole numbers from {least} on")
    return each * (counts[-1] // len(each))


def conv_problem(
    op: str,
    image: Sequence[int],
    weight: Sequence[int],
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
) -> tuple[Problem, tuple[int, ...]]:
    """With the output's shape. `image` and that are (batch, channels, height, width)."""
    if len(image) != 4:
        raise Refusal(f"the input has {len(image)} axes, but needs (N, C, H, W)")
    channels, fields = image[1], dict[str, int | tuple[int, ...]]()
    steps = whole_numbers("stride", stride, 1, [1, 2])
    sides = whole_numbers("padding", padding, 0, [1, 2, 4])
    gaps = whole_numbers("dilation", dilation, 1, [1, 2])
    if op == "local":
        groups, *own = weight if len(weight) == 7 else (1, *weight)
        form = "(output height, output width, inputs, window height, window width, outputs)"
        fits = len(own) == 6 and groups * own[2] == channels
        window, outputs = tuple(own[3:5]), groups * own[-1] if own else 0
        fields |= {"outputs": outputs, "groups": groups, "window": window}
    elif op == "depthwise":
        form = "(a multiple of the channels, 1, height, width)"
        fits = len(weight) == 4 and weight[1] == 1 and channels > 0 and weight[0] % channels == 0
        window, outputs = tuple(weight[2:]), weight[0] if fits else 0
        fields |= {"multiplier": outputs // max(channels, 1), "window": window, "dilation": gaps}
    else:
        form = "(outputs, inputs) or (outputs, inputs, 1, 1)"
        fits = tuple(weight[1:]) in [(channels,), (channels, 1, 1)]
        window, outputs = (1, 1), weight[0] if fits else 0
        fields |= {"outputs": outputs}
    if not fits or any(each == 0 for each in weight):
        raise Refusal(
            f"the weight is {times(weight)} and the input has {channels} channels; "
            f"{op} needs {form}"
        )
    padded = [image[2 + i] + sides[i] + sides[2 + i] for i in (0, 1)]
    size = [(padded[i] - (window[i] - 1) * gaps[i] - 1) // steps[i] + 1 for i in (0, 1)]
    if min(size) < 1:
        raise Refusal(f"the window reaches beyond the padded input of {times(padded)}")
    if op == "local" and list(weight[-6:-4]) != size:
        raise Refusal(f"the weight is for an output of {times(weight[-6:-4])}, not {times(size)}")
    fields |= {"input": tuple(image), "stride": steps, "padding": sides}
    return tuple(fields.items()), (image[0], outputs, *size)
