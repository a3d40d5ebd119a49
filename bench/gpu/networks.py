"""The networks of the race. Each is written once, over the layers of either side."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Tensor = Any  # Of whichever side.


class Layers(ABC):
    """Both sides draw the same weights, in the order of the calls."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(1)

    def noise(self, dims: tuple[int, ...], scale: float) -> Array:
        return (scale * self.random.standard_normal(dims)).astype(np.float32)

    def weights(self, outputs: int, inputs: int, side: int) -> tuple[Array, Array]:
        scale = (1.5 / (inputs * side * side)) ** 0.5
        return self.noise((outputs, inputs, side, side), scale), self.noise((outputs,), 0.2)

    @abstractmethod
    def conv(
        self, x: Tensor, outputs: int, side: int = 1, stride: int = 1, groups: int = 1
    ) -> Tensor:
        """With a bias, and padded by half its window."""

    @abstractmethod
    def relu(self, x: Tensor, most: float | None = None) -> Tensor: ...

    @abstractmethod
    def max_pool(self, x: Tensor) -> Tensor:
        """3x3, at stride 2."""

    @abstractmethod
    def classify(self, x: Tensor, classes: int) -> Tensor:
        """A mean over the image, and a linear layer."""


def mobilenet_v2(to: Layers, x: Tensor) -> Tensor:
    x = to.relu(to.conv(x, 32, 3, 2), 6)
    x, channels = to.conv(to.relu(to.conv(x, 32, 3, groups=32), 6), 16), 16
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, blocks, first_stride in stages:
        for block in range(blocks):
            wide = 6 * channels
            y = to.relu(to.conv(x, wide), 6)
            y = to.conv(
                to.relu(to.conv(y, wide, 3, 1 if block else first_stride, wide), 6), outputs
            )
            x, channels = x + y if block else y, outputs
    return to.classify(to.relu(to.conv(x, 1280), 6), 1000)


def resnet18(to: Layers, x: Tensor) -> Tensor:
    x = to.max_pool(to.relu(to.conv(x, 64, 7, 2)))
    for channels, first_stride in (64, 1), (128, 2), (256, 2), (512, 2):
        for stride in first_stride, 1:
            y = to.conv(to.relu(to.conv(x, channels, 3, stride)), channels, 3)
            x = to.relu(y + (x if stride == 1 else to.conv(x, channels, 1, stride)))
    return to.classify(x, 1000)


@dataclass(frozen=True)
class Entry:
    network: Callable[[Layers, Tensor], Tensor]
    precision: str
    batch: int
    target: float | None = None  # PyTorch's time over ours.

    @property
    def name(self) -> str:
        return f"{self.network.__name__}_{self.precision}_n{self.batch}"

    @property
    def input(self) -> tuple[int, ...]:
        return self.batch, 3, 224, 224


ENTRIES = [
    Entry(mobilenet_v2, "f16", 1, 2),
    Entry(mobilenet_v2, "f16", 64, 1),
    Entry(mobilenet_v2, "f32", 1),
    Entry(resnet18, "f16", 1),
    Entry(resnet18, "f16", 64),
]
