"""A network as layers, each of which is one kernel or one view of the same bytes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, int, int, int]

ELEMENTS = {"f32": "float32", "qs8": "int8", "qa8": "uint8"}
BLOCKS = {"nchw": 1, "nhwc": 1, "nchw44": 4, "nchw88": 8, "nchw16c": 16}
CONVOLUTIONS = {"conv2d", "conv1x1", "depthwise", "fully_connected"}
ELEMENTWISE = {"activate", "add", "multiply", "quantize", "dequantize"}
POOLS = {"max_pool", "average_pool", "global_max_pool", "global_average_pool"}


def four_axes(dims: Sequence[int]) -> Shape:
    """The shape under which NCHW has an array's own order, and axis 1 is the channels."""
    match list(dims):
        case [n, c]:
            return (n, c, 1, 1)
        case [n, c, w]:
            return (n, c, 1, w)
        case [*outer, c, h, w]:
            return (math.prod(outer), c, h, w)
    return (1, math.prod(dims), 1, 1)


@dataclass(frozen=True)
class Quantizer:
    scale: float = 1.0
    zero_point: int = 0


@dataclass(frozen=True)
class Activation:
    function: str = "identity"  # A tag's name in C++, or "clamp".
    low: float = -math.inf
    high: float = math.inf


IDENTITY = Activation()


@dataclass(frozen=True, eq=False)
class Constant:
    """With `codes`, the values were dequantized from those, which have been made signed."""

    values: Array
    codes: Array | None = None
    scales: Array | None = None  # These two broadcast against the codes.
    zero_points: Array | None = None


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: str = "f32"
    quantizer: Quantizer | None = None
    layout: str = "nchw"
    constant: Constant | None = None

    @property
    def bytes(self) -> int:
        n, c, h, w = self.shape
        padded = c + -c % BLOCKS[self.layout]
        return n * padded * h * w * np.dtype(ELEMENTS[self.dtype]).itemsize


@dataclass(eq=False)
class Stage:
    """The weights of one convolution, in OIHW. A fused layer's inner ones have an output too."""

    filter: Constant
    bias: Array | None = None
    activation: Activation = IDENTITY
    output: Tensor | None = None


@dataclass(frozen=True)
class Window:
    size: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)  # Top, left, bottom, right.
    dilation: tuple[int, int] = (1, 1)
    counts_padding: bool = False

    def reach(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1


@dataclass(eq=False)
class Layer:
    op: str  # An operator's name, or "view".
    nodes: list[str]  # The names in the model.
    inputs: list[Tensor]  # A convolution's second is its residual.
    output: Tensor
    activation: Activation = IDENTITY
    window: Window = field(default_factory=Window)
    stages: list[Stage] = field(default_factory=list)
    # A view's input and output have the same bytes in these layouts. Without them, in any.
    viewed: tuple[str, str] | None = None


@dataclass
class Port:
    """An input or an output of the model."""

    name: str
    dims: list[int]
    tensor: Tensor


@dataclass
class Network:
    inputs: list[Port]
    outputs: list[Port]
    layers: list[Layer]  # Each after those that it reads.

    def producer(self, tensor: Tensor) -> Layer | None:
        return next((layer for layer in self.layers if layer.output is tensor), None)

    def feeder(self, layer: Layer, index: int = 0) -> Layer | None:
        """The producer of an input, if nothing else needs that tensor."""
        tensor = layer.inputs[index]
        uses = sum(each.inputs.count(tensor) for each in self.layers)
        uses += sum(port.tensor is tensor for port in self.outputs)
        return self.producer(tensor) if uses == 1 else None

    def owner(self, tensor: Tensor) -> Tensor:
        """The tensor whose bytes this one views, or itself."""
        while (layer := self.producer(tensor)) and layer.op == "view":
            tensor = layer.inputs[0]
        return tensor

    def absorb(self, first: Layer, second: Layer) -> None:
        """`first` now does the work of both, in the place of `second`."""
        first.output = second.output
        first.nodes = list(dict.fromkeys(first.nodes + second.nodes))
        self.layers.remove(first)
        self.layers[self.layers.index(second)] = first

    def drop_unused(self) -> None:
        needed = {port.tensor for port in self.outputs}
        for layer in reversed(self.layers):
            if layer.output in needed:
                needed.update(layer.inputs)
        self.layers = [layer for layer in self.layers if layer.output in needed]
