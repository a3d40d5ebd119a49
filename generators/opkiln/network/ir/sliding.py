"""The memory of the firmware kernels that slide a window, which the arena's planner must know.

`backend/cpu/firmware/` works out the same figures, and the generated code asserts that these are
enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .graph import Dims

SUMS_BYTES = 256
# Of each instruction set: the terms in a run, a depthwise tile's channels, and widened bytes.
TILES = [(4, 4, 4), (16, 8, 0)]


@dataclass(frozen=True)
class Sliding:
    """Both shapes are (batch, channels, height, width), and both tensors 8-bit NHWC."""

    source: Dims
    result: Dims
    size: Dims = (1, 1)
    stride: Dims = (1, 1)
    padding: Dims = (0, 0, 0, 0)
    dilation: Dims = (1, 1)
    groups: int = 0  # A pool has none.
    source_pixel: int = 0  # From one to the next, where the input is a slice.

    @property
    def source_row(self) -> int:
        return self.source[3] * (self.source_pixel or self.source[1])

    @property
    def result_row(self) -> int:
        return self.result[3] * self.result[1]

    def origin(self, axis: int, output: int) -> int:
        return output * self.stride[axis] - self.padding[axis]

    @property
    def held_bytes(self) -> int:
        rows = min((self.size[0] - 1) * self.dilation[0] + 1, self.source[2])
        return -(-rows * self.source_row // 4) * 4

    def scratch_on(self, run: int, depthwise_channels: int, widened: int) -> int:
        if not self.groups:
            return 0
        if self.groups == self.source[1] == self.result[1] >= depthwise_channels:
            return SUMS_BYTES
        taps = self.size[0] * self.size[1] * self.source[1] // self.groups
        terms = taps + -taps % run
        is_pointwise = self.size == self.stride == (1, 1) and not any(self.padding)
        gathered = 0 if is_pointwise and self.groups == 1 and terms == taps else terms
        if self.result[2:] == (1, 1):
            return SUMS_BYTES + gathered
        return SUMS_BYTES + widened * terms + 2 * gathered


def workspace_bytes(layers: Sequence[Sliding]) -> int:
    """Of layers that each read the one before."""
    scratch = max(each.scratch_on(*tiles) for each in layers for tiles in TILES)
    return scratch + sum(each.held_bytes for each in layers[1:])


def lead_bytes(layers: Sequence[Sliding]) -> int | None:
    """How far below their input their output must start, if they may share memory."""
    first, last = layers[0], layers[-1]
    if first.source[0] > 1:
        return None
    _, channels, height, width = last.result
    leads = [0]
    for y in 0, height - 1:
        top = y
        for each in reversed(layers):
            top = each.origin(0, top)
        rows = y * last.result_row - top * first.source_row
        if len(layers) > 1:
            leads.append(rows + last.result_row)
        else:
            pixel = first.source_pixel or first.source[1]
            leads += [
                rows + (x + 2) * channels - first.origin(1, x) * pixel for x in (0, width - 1)
            ]
    return max(leads)
