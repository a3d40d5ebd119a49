"""Where a value's elements lie in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from .graph import Array, Dims, Dtype

# Axis 1 is the channels. At any rank, nchw is C order and nhwc has the channels last.
BLOCKS = {"nchw": 1, "nhwc": 1, "nchw44": 4, "nchw88": 8, "nchw16c": 16}
BLOCKED = {block: name for name, block in BLOCKS.items() if block > 1}


@dataclass(eq=False)
class Buffer:
    """A part of the arena, unless it is an argument of the model's function or a constant."""

    bytes: int = 0
    argument: str | None = None
    array: Array | None = None


def strides_in_order(dims: Dims, order: Sequence[int], inner: int = 1) -> Dims:
    """Without gaps. `order` has the outermost axis first."""
    strides = [0] * len(dims)
    for axis in reversed(order):
        strides[axis], inner = inner, inner * dims[axis]
    return tuple(strides)


def in_planes(dims: Dims, block: int) -> Dims:
    return dims if block == 1 else (dims[0], -(-dims[1] // block), *dims[2:])


def layout_strides(dims: Dims, layout: str) -> Dims:
    order = list(range(len(dims)))
    if layout == "nhwc" and len(dims) > 2:
        order.append(order.pop(1))
    return strides_in_order(in_planes(dims, BLOCKS[layout]), order, BLOCKS[layout])


@dataclass(frozen=True)
class Placed:
    """With a `block` of adjacent channels, the stride of axis 1 leads to the next block."""

    buffer: Buffer
    dtype: Dtype
    dims: Dims
    strides: Dims  # These three count elements.
    offset: int = 0
    step: int = 0  # From one turn of a loop to the next.
    block: int = 1

    @classmethod
    def fresh(cls, dims: Dims, dtype: Dtype, strides: Dims, block: int = 1) -> Self:
        size = math.prod(in_planes(dims, block)) * block * dtype.itemsize
        return cls(Buffer(size), dtype, dims, strides, block=block)

    @classmethod
    def in_layout(cls, dims: Dims, dtype: Dtype, layout: str) -> Self:
        return cls.fresh(dims, dtype, layout_strides(dims, layout), BLOCKS[layout])

    @classmethod
    def dense(cls, buffer: Buffer, dims: Dims, dtype: Dtype) -> Self:
        return cls(buffer, dtype, dims, layout_strides(dims, "nchw"))

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    def without_block(self) -> Self | None:
        """The same elements by strides alone, as with one block or one pixel."""
        if self.block == 1:
            return self
        if self.dims[1] > self.block and self.strides[1] != self.block:
            return None
        return replace(self, block=1, strides=(self.strides[0], 1, *self.strides[2:]))

    def with_block(self, block: int) -> Self | None:
        """A last block that is not full has room for its other lanes only if it was made so."""
        if block == self.block:
            return self
        plain = self.without_block()
        if block == 1 or not plain:
            return plain
        if len(self.dims) < 2 or self.dims[1] % block or plain.strides[1] != 1:
            return None
        return replace(plain, block=block, strides=(plain.strides[0], block, *plain.strides[2:]))

    def has_strides(self, strides: Dims) -> bool:
        axes = zip(in_planes(self.dims, self.block), self.strides, strides, strict=True)
        return all(size == 1 or own == other for size, own, other in axes)

    def as_layout(self, layout: str) -> Self | None:
        """Itself, if its elements lie as in that layout without gaps."""
        found, strides = self.with_block(BLOCKS[layout]), layout_strides(self.dims, layout)
        return replace(found, strides=strides) if found and found.has_strides(strides) else None

    def whole_channels(self, layout: str) -> int | None:
        """Those of a tensor in that layout of which it is a slice. 0 if it has no gaps."""
        if self.as_layout(layout):
            return 0
        if not (found := self.with_block(BLOCKS[layout])) or len(self.dims) < 2:
            return None
        # The stride of the axis next outside the channels gives their number.
        others = [x for x in range(len(self.dims)) if x != 1 and self.dims[x] > 1]
        one_channel = layout_strides((self.dims[0], 1, *self.dims[2:]), layout)
        axis = others[-1 if layout == "nhwc" else 0] if others else 0
        whole = found.strides[axis] // one_channel[axis] * found.block
        strides = layout_strides((self.dims[0], whole, *self.dims[2:]), layout)
        return whole if whole > self.dims[1] and found.has_strides(strides) else None

    def as_slice(self, layout: str) -> Self | None:
        return None if self.whole_channels(layout) is None else self.with_block(BLOCKS[layout])

    def layout(self, *preferred: str) -> str | None:
        names = [*preferred, BLOCKED.get(self.block, "nchw"), "nchw", "nhwc"]
        return next(
            (x for x in names if (len(self.dims) > 1 or x == "nchw") and self.as_layout(x)), None
        )

    def order(self) -> Dims:
        """Its axes, from the one with the longest stride. An axis that repeats counts as outer."""
        ranked = [x for x in range(len(self.dims)) if self.dims[x] > 1]
        by_stride = iter(sorted(ranked, key=lambda x: -abs(self.strides[x]) or -math.inf))
        return tuple(next(by_stride) if x in ranked else x for x in range(len(self.dims)))

    def is_compact(self) -> bool:
        planes = in_planes(self.dims, self.block)
        return self.has_strides(strides_in_order(planes, self.order(), self.block))

    def split(self, block: int | None = None) -> Self:
        """Without a block: axis 1 counts blocks, and a new last axis their lanes."""
        block = block or self.block
        if block == 1:
            return self
        dims, (batch, channel, *rest) = (*in_planes(self.dims, block), block), self.strides
        if self.block == 1:
            return replace(self, dims=dims, strides=(batch, channel * block, *rest, channel))
        return replace(self, dims=dims, strides=(*self.strides, 1), block=1)

    def part(self, axis: int, first: int, count: int, step: int = 1) -> Self | None:
        block = self.block if axis == 1 else 1
        if block > 1 and (first % block or step != 1):
            return None
        dims, strides = list(self.dims), list(self.strides)
        dims[axis], strides[axis] = count, strides[axis] * step
        offset = self.offset + first // block * self.strides[axis]
        return replace(self, dims=tuple(dims), strides=tuple(strides), offset=offset)

    def transposed(self, order: Sequence[int]) -> Self:
        dims, strides = (tuple(each[x] for x in order) for each in (self.dims, self.strides))
        return replace(self, dims=dims, strides=strides)

    def broadcast(self, dims: Dims) -> Self:
        new = len(dims) - len(self.dims)
        own = (0 if size == 1 else x for size, x in zip(self.dims, self.strides, strict=True))
        return replace(self, dims=dims, strides=(*[0] * new, *own))

    def reshaped(self, dims: Dims) -> Self | None:
        kept = 2 if self.block > 1 and dims[:2] == self.dims[:2] else 0
        source = self if kept else self.without_block()
        if not source:
            return None
        runs = joined_axes(source.dims[kept:], [source.strides[kept:]])
        strides, left, stride = [], 1, 1
        for size in reversed(dims[kept:]):
            if left == 1 and size > 1:
                left, (stride,) = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left, stride = left // size, stride * size
        return replace(source, dims=dims, strides=(*source.strides[:kept], *reversed(strides)))

    def is_at(self, other: Self) -> bool:
        same = other.with_block(self.block) or (self.without_block() and other.without_block())
        own = same and self.with_block(same.block)
        if not same or not own or own.buffer is not same.buffer:
            return False
        return (own.offset, own.step) == (same.offset, same.step) and own.has_strides(same.strides)

    def overlaps(self, other: Self) -> bool:
        """As a kernel sees it, which compares the spans of bytes."""
        (first, last), (start, end) = self.span(), other.span()
        return self.buffer is other.buffer and first < end and start < last

    def span(self) -> tuple[int, int]:
        plain = self.split()
        moves = [(size - 1) * x for size, x in zip(plain.dims, plain.strides, strict=True)]
        low, high = sum(x for x in moves if x < 0), sum(x for x in moves if x > 0) + 1
        return (self.offset + low) * self.dtype.itemsize, (self.offset + high) * self.dtype.itemsize


def joined_axes(dims: Dims, strides: Sequence[Dims]) -> list[tuple[int, Dims]]:
    """Each extent with the arrays' strides, where neighbours that continue each other are one."""
    axes: list[tuple[int, Dims]] = []
    for size, *steps in zip(dims, *strides, strict=True):
        if axes and axes[-1][1] == tuple(step * size for step in steps):
            axes[-1] = (axes[-1][0] * size, tuple(steps))
        elif size > 1:
            axes.append((size, tuple(steps)))
    return axes
