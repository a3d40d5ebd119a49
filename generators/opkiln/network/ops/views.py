"""The primitives that only rearrange elements. Where strides can say so, they move no bytes."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import ClassVar

import numpy as np

from ...refusal import Refusal
from ..ir.graph import Array, Dims, Form, Node, Op, Value, times
from ..ir.placed import BLOCKS, Placed
from ..ir.program import Call, array_kernel, braced, designated
from ..passes.placement import Placer


def inverse(order: Dims) -> Dims:
    return tuple(map(order.index, range(len(order))))


class View(Op):
    moved_inputs: ClassVar[int] = 1

    @abstractmethod
    def view(self, source: Placed) -> Placed | None:
        """It must succeed for a source in the layout that `needs` gives."""

    def needs(self) -> str:
        return "nchw"

    def emit(self, at: Placer, node: Node) -> None:
        (given,) = node.inputs
        found = self.view(at.placed(given)) or self.view(at.in_layout(given, self.needs()))
        assert found
        at.places[node.output] = found


@dataclass(frozen=True)
class Reshape(View):
    dims: Dims

    def infer(self, *inputs: Value) -> list[Form]:
        if math.prod(self.dims) != inputs[0].size or min(self.dims, default=0) < 0:
            raise Refusal(f"it cannot make {times(self.dims)} of {times(inputs[0].dims)}")
        return [(self.dims, inputs[0].dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        return arrays[0].reshape(self.dims)

    def view(self, source: Placed) -> Placed | None:
        return source.reshaped(self.dims)

    def place_for_input(self, at: Placer, node: Node, index: int, layout: str) -> Placed | None:
        keeps_channels = node.inputs[0].dims[:2] == self.dims[:2] and len(self.dims) > 1
        best = at.best_place(node.output, layout if keeps_channels else "nchw")
        return best and best.reshaped(node.inputs[0].dims)


@dataclass(frozen=True)
class Transpose(View):
    order: Dims

    def infer(self, *inputs: Value) -> list[Form]:
        return [(tuple(inputs[0].dims[axis] for axis in self.order), inputs[0].dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        return arrays[0].transpose(self.order)

    def view(self, source: Placed) -> Placed | None:
        plain = source if self.order[1] == 1 else source.without_block()
        return plain and plain.transposed(self.order)

    def needs(self) -> str:
        return "nhwc" if self.order[-1] == 1 else "nchw"

    def place_for_input(self, at: Placer, node: Node, index: int, layout: str) -> Placed | None:
        result = node.output
        best = at.best_place(result, "nchw")
        # A reshape that follows is a view only of C order.
        if not best and result.has_one_user and isinstance(result.users[0].op, Reshape):
            best = Placed.in_layout(result.dims, result.dtype, "nchw")
        plain = best and best.without_block()
        return plain and plain.transposed(inverse(self.order))


@dataclass(frozen=True)
class Slice(View):
    axis: int
    first: int
    count: int
    step: int = 1

    def infer(self, *inputs: Value) -> list[Form]:
        dims = inputs[0].dims
        return [((*dims[: self.axis], self.count, *dims[self.axis + 1 :]), inputs[0].dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        rest = arrays[0][(slice(None),) * self.axis + (slice(self.first, None, self.step),)]
        return rest[(slice(None),) * self.axis + (slice(self.count),)]

    def permuted(self, order: Dims) -> Op:
        return replace(self, axis=order[self.axis])

    def view(self, source: Placed) -> Placed | None:
        tries = (source, source.without_block())
        return next(
            filter(
                None, (x and x.part(self.axis, self.first, self.count, self.step) for x in tries)
            ),
            None,
        )


@dataclass(frozen=True)
class Expand(View):
    dims: Dims

    def infer(self, *inputs: Value) -> list[Form]:
        return [(self.dims, inputs[0].dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        return np.broadcast_to(arrays[0], self.dims)

    def view(self, source: Placed) -> Placed | None:
        keeps_block = len(source.dims) == len(self.dims) and source.dims[1:2] == self.dims[1:2]
        plain = source if keeps_block else source.without_block()
        return plain and plain.broadcast(self.dims)


@dataclass(frozen=True)
class Windows(View):
    """Each of the last axes becomes one of outputs and, after all of those, one of taps."""

    outputs: Dims
    taps: Dims
    strides: Dims
    dilations: Dims

    def infer(self, *inputs: Value) -> list[Form]:
        return [((*inputs[0].dims[: -len(self.taps)], *self.outputs, *self.taps), inputs[0].dtype)]

    def steps(self, given: Dims) -> Dims:
        outer, inner = given[: -len(self.taps)], given[-len(self.taps) :]
        factors = zip((*self.strides, *self.dilations), inner * 2, strict=True)
        return (*outer, *(factor * step for factor, step in factors))

    def evaluate(self, *arrays: Array) -> Array:
        dims = (*arrays[0].shape[: -len(self.taps)], *self.outputs, *self.taps)
        return np.lib.stride_tricks.as_strided(arrays[0], dims, self.steps(arrays[0].strides))

    def view(self, source: Placed) -> Placed | None:
        plain = source if len(source.dims) - len(self.taps) > 1 else source.without_block()
        dims = (*source.dims[: -len(self.taps)], *self.outputs, *self.taps)
        return plain and replace(plain, dims=dims, strides=self.steps(plain.strides))


@dataclass(frozen=True)
class Concat(Op):
    moved_inputs: ClassVar[int] = 1 << 30
    axis: int

    def infer(self, *inputs: Value) -> list[Form]:
        rests = {(x.dims[: self.axis], x.dims[self.axis + 1 :], x.rank, x.dtype) for x in inputs}
        if len(rests) > 1:
            shapes = ", ".join(dict.fromkeys(f"{times(x.dims)} of {x.dtype}" for x in inputs))
            raise Refusal(f"these cannot be joined along axis {self.axis}: {shapes}")
        ((before, after, _, dtype),) = rests
        return [((*before, sum(each.dims[self.axis] for each in inputs), *after), dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        return np.concatenate(arrays, self.axis)

    def permuted(self, order: Dims) -> Op:
        return Concat(order[self.axis])

    def parts(self, at: Placer, node: Node, layout: str) -> list[Placed]:
        """The first input to ask decides the layout."""
        result, sizes = node.output, [each.dims[self.axis] for each in node.inputs]
        starts = list(accumulate(sizes[:-1], initial=0))

        def can_cut(block: int) -> bool:
            return self.axis != 1 or not any(start % block for start in starts)

        if result not in at.places:
            layout = layout if can_cut(BLOCKS[layout]) else "nchw"
            best = at.best_place(result, layout)
            fresh = Placed.in_layout(result.dims, result.dtype, layout)
            at.places[result] = best if best and can_cut(best.block) else fresh
        parts = [
            at.places[result].part(self.axis, *each) for each in zip(starts, sizes, strict=True)
        ]
        return list(filter(None, parts))

    def place_for_input(self, at: Placer, node: Node, index: int, layout: str) -> Placed | None:
        return self.parts(at, node, layout)[index]

    def emit(self, at: Placer, node: Node) -> None:
        largest = at.placed(max(node.inputs, key=lambda each: (not each.is_constant, each.size)))
        parts = self.parts(at, node, largest.layout() or "nchw")
        for value, part in zip(node.inputs, parts, strict=True):
            at.copy(at.converted.get((value, part.layout() or ""), at.placed(value)), part)


@dataclass(frozen=True)
class Pad(Op):
    """With its second input, one element. Unless a convolution takes it, it ends as `Concat`s."""

    moved_inputs: ClassVar[int] = 2
    sides: tuple[tuple[int, int], ...]

    def infer(self, *inputs: Value) -> list[Form]:
        sizes = zip(inputs[0].dims, self.sides, strict=True)
        return [(tuple(size + sum(sides) for size, sides in sizes), inputs[0].dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        return np.pad(arrays[0], self.sides, constant_values=arrays[1])

    def permuted(self, order: Dims) -> Op:
        return Pad(tuple(self.sides[axis] for axis in inverse(order)))

    def emit(self, at: Placer, node: Node) -> None:
        raise AssertionError(self)


@dataclass(frozen=True)
class Gather(Op):
    moved_inputs: ClassVar[int] = 1
    axis: int

    def infer(self, *inputs: Value) -> list[Form]:
        table, places = inputs
        entries = table.dims[self.axis]
        if places.array is not None and places.size:
            low, high = int(places.array.min()), int(places.array.max())
            if low < -entries or high >= entries:
                raise Refusal(f"its indices reach from {low} to {high}, in a table of {entries}")
        return [
            ((*table.dims[: self.axis], *places.dims, *table.dims[self.axis + 1 :]), table.dtype)
        ]

    def evaluate(self, *arrays: Array) -> Array:
        return np.take(arrays[0], arrays[1], self.axis)

    def emit(self, at: Placer, node: Node) -> None:
        table, places = (at.in_layout(each, "nchw") for each in node.inputs)
        output = at.result(node.output, "nchw", [table, places])
        dims, axis = table.dims, self.axis
        kernel = array_kernel("gather", "{signature}, On", [table.dtype, places.dtype], table.dtype)
        shape = braced([math.prod(dims[:axis]), dims[axis], math.prod(dims[axis + 1 :])])
        problem = designated(table=shape, indices=braced([math.prod(places.dims)]), axis=1)
        at.call(Call(kernel, problem, [table, places], output))
