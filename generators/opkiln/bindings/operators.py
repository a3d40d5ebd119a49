"""The five first operators as functions on NumPy arrays. Each gives a new array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..camera import ROTATIONS
from ..network.ir.graph import times
from ..refusal import Refusal, choose
from .convolutions import Sizes, conv_problem, filter_format
from .interface import constant
from .kernels import Kernel, Plan, plan_of
from .threads import workers_for

Array = NDArray[Any]
# The axes of each layout, and the channels in its last axis.
LAYOUTS = {"nchw": ("nchw", 1), "nhwc": ("nhwc", 1), "nchw44": ("nchw", 4), "nhwcd4": ("nhcw", 4)}
LAYOUTS |= {"nchw88": ("nchw", 8), "nchw16c": ("nchw", 16)}
# For each dtype of a convolution's input: its signature, and the output's dtype.
SIGNATURES = {"float32": ("f32", "float32"), "float16": ("f16", "float16")}
SIGNATURES |= {"int8": ("i8,i8->i32", "int32")}
MOVED_AS = {1: "u8", 2: "i16", 4: "i32"}  # By the bytes of an element.
ROTATION_NAMES = {"half": "OPKILN_HALF_TURN"}


def plain(given: ArrayLike, dtype: str | None = None) -> Array:
    """In C order, aligned, and in this machine's byte order."""
    array = np.asarray(given)
    return np.require(array, dtype or array.dtype.newbyteorder("="), ["C", "A"])


def dims_in(layout: str, image: Sequence[int]) -> tuple[int, ...]:
    order, block = LAYOUTS[choose("layout", layout, LAYOUTS)]
    sizes = dict(zip("nchw", image, strict=True)) | {"c": -(-image[1] // block)}
    return (*(sizes[axis] for axis in order), *[block] * (block > 1))


def image_of(x: Array, layout: str, channels: int | None = None) -> tuple[int, ...]:
    """(batch, channels, height, width). `channels` count if they fit the array's blocks."""
    order, block = LAYOUTS[choose("layout", layout, LAYOUTS)]
    if x.ndim != 4 + (block > 1) or (block > 1 and x.shape[4] != block):
        axes = ", ".join([*order.upper(), *[str(block)] * (block > 1)])
        raise Refusal(f"the input is {times(x.shape)}, but {layout} needs ({axes})")
    n, planes, h, w = (x.shape[order.index(axis)] for axis in "nchw")
    return n, channels if channels and -(-channels // block) == planes else planes * block, h, w


def run(plan: Plan, op: str, **arrays: Array | None) -> None:
    arrays["workspace"] = np.empty(plan.workspace_bytes, np.uint8)
    plan.run(arrays, lambda each: (each.ctypes.data, each.size), filter_format(op))


def like_input(name: str, given: ArrayLike, dtype: str) -> Array:
    """Floats are rounded. Integers must fit."""
    array = np.asarray(given)
    is_real = array.dtype.kind in "fiub"
    if not is_real or (dtype.startswith("int") and not np.array_equal(array, plain(array, dtype))):
        raise Refusal(f"the {name} has values that are not {dtype}")
    return plain(array, dtype)


def convolve(
    op: str,
    given: tuple[ArrayLike, ArrayLike, ArrayLike | None],
    window: tuple[Sizes, ...],
    layout: str,
    threads: int,
) -> Array:
    x = plain(given[0])
    if x.dtype.name not in SIGNATURES or (op == "local" and x.dtype.kind != "f"):
        takes = "float32 or float16" if op == "local" else "float32, float16 or int8"
        raise Refusal(f"the input is {x.dtype}, but {op} takes {takes}")
    signature, result = SIGNATURES[x.dtype.name]
    weight = like_input("weight", given[1], x.dtype.name)
    bias = None if given[2] is None else like_input("bias", given[2], result)
    # Only the weight tells how full the input's last block is.
    own = weight.shape
    inputs = {"depthwise": own[:1], "conv1x1": own[1:2], "local": own[:-6] + own[-4:-3]}[op]
    image = image_of(x, layout, math.prod(inputs))
    problem, output = conv_problem(op, image, weight.shape, *window)
    products = weight.size * (output[0] if op == "local" else math.prod(output) // output[1])
    plan = plan_of(Kernel(op, signature, layout), problem, workers_for(products, threads))
    y = np.empty(dims_in(layout, output), result)
    run(plan, op, src=x, filter=weight, bias=bias, dst=y)
    return y


def depthwise(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    layout: str = "nchw",
    threads: int = 1,
) -> Array:
    """`weight` is (channels * multiplier, 1, height, width)."""
    return convolve("depthwise", (x, weight, bias), (stride, padding, dilation), layout, threads)


def conv1x1(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    layout: str = "nchw",
    threads: int = 1,
) -> Array:
    """`weight` is (outputs, inputs), with or without two more axes of 1."""
    return convolve("conv1x1", (x, weight, bias), (stride, padding), layout, threads)


def local(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    layout: str = "nchw",
    threads: int = 1,
) -> Array:
    """`weight` is (output height, output width, inputs, window height, window width, outputs).

    With groups it has one more axis in front, and the inputs and outputs are those of a group.
    """
    return convolve("local", (x, weight, bias), (stride, padding), layout, threads)


def moved_as(x: Array) -> str:
    if x.itemsize not in MOVED_AS or x.dtype.kind not in "fiub":
        raise Refusal(f"the input is {x.dtype}, but must have numbers of 1, 2 or 4 bytes")
    return MOVED_AS[x.itemsize]


def rotate(x: ArrayLike, degrees: int = 90, *, layout: str = "nhwc") -> Array:
    """Clockwise. In nhwc, one image may also be (height, width) or (height, width, channels)."""
    array = plain(x)
    if layout == "nhwc" and array.ndim in (2, 3):
        whole = array[None] if array.ndim == 3 else array[None, :, :, None]
        turned: Array = rotate(whole, degrees)[0]
        return turned if array.ndim == 3 else turned[:, :, 0]
    if degrees % 90:
        raise Refusal(f"degrees is {degrees}, but must be a multiple of 90")
    kernel, image = Kernel("rotate", moved_as(array), layout), image_of(array, layout)
    if not (name := ROTATIONS[degrees % 360]):
        return array.copy()
    rotation = constant(ROTATION_NAMES.get(name, f"OPKILN_{name.upper()}"))
    plan = plan_of(kernel, (("input", image), ("rotation", rotation)))
    y = np.empty(dims_in(layout, plan.output), array.dtype)
    run(plan, "rotate", src=array, dst=y)
    return y


def relayout(x: ArrayLike, source: str, target: str, *, channels: int | None = None) -> Array:
    """`channels` is needed only if the source's last block is not full."""
    array = plain(x)
    image = image_of(array, source, channels)
    if channels is not None and channels != image[1]:
        raise Refusal(f"{times(array.shape)} in {source} does not have {channels} channels")
    y = np.empty(dims_in(target, image), array.dtype)
    plan = plan_of(Kernel("relayout", moved_as(array), f"{source}->{target}"), (("input", image),))
    run(plan, "relayout", src=array, dst=y)
    return y
