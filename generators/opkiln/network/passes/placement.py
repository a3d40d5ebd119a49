"""Giving each value a place in memory, and each node its kernel calls.

A view is strides over its input, and a producer writes straight into its part of a concatenation
or into the caller's array. Bytes are copied only where a kernel needs another layout.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..ir.graph import F16, F32, I8, U8, Dims, Graph, Value
from ..ir.placed import BLOCKED, Buffer, Placed, in_planes, strides_in_order
from ..ir.program import (
    Call,
    Repeat,
    array_kernel,
    braced,
    designated,
    form_text,
    tensor_kernel,
    with_fewest_axes,
)

RELAYOUT_TAGS = {F32: "f32", F16: "f16", I8: "i8", U8: "u8"}
DEEPEST_SEARCH = 32  # Of views and concatenations between a value and its best place.


def four_axes(dims: Dims) -> Dims:
    return dims if len(dims) == 4 else (*dims[:2], 1, math.prod(dims[2:]))


class Placer:
    def __init__(
        self, working: str, inputs: dict[Value, Placed], outputs: list[Placed], is_firmware: bool
    ) -> None:
        self.is_firmware = is_firmware
        self.working = working  # The layout of the convolutions.
        self.places, self.outputs = inputs, outputs
        self.converted: dict[tuple[Value, str], Placed] = {}
        self.program: list[Repeat] = []
        self.names: list[str] = []
        self.depth = 0

    def emit(self, graph: Graph) -> list[Repeat]:
        for node in graph.nodes():
            self.names = node.names
            node.op.emit(self, node)
        return self.program

    def call(self, call: Call) -> None:
        call.names = self.names
        self.program.append(Repeat([call]))

    def placed(self, value: Value) -> Placed:
        if value not in self.places:
            assert value.array is not None
            array = value.array
            # A constant that was broadcast is stored once.
            once = array[tuple(slice(None if step else 1) for step in array.strides)]
            stored = Placed.dense(Buffer(array=once), once.shape, value.dtype)
            self.places[value] = stored.broadcast(value.dims)
        return self.places[value]

    def plain(self, value: Value, layout: str = "nchw") -> Placed:
        """By strides alone. If that takes a copy, it has this layout."""
        return self.placed(value).without_block() or self.in_layout(value, layout)

    def in_layout(self, value: Value, layout: str) -> Placed:
        if found := self.placed(value).as_layout(layout):
            return found
        if (value, layout) not in self.converted:
            source = self.placed(value)
            self.converted[value, layout] = target = self.room(value, layout, [source])
            self.copy(source, target)
        return self.converted[value, layout]

    def best_place(self, value: Value, layout: str) -> Placed | None:
        """Where a user would have it. `layout` is the one that its producer likes."""
        self.depth += 1
        users = dict.fromkeys(value.users if self.depth < DEEPEST_SEARCH else [])
        places = (x.op.place_for_input(self, x, x.inputs.index(value), layout) for x in users)
        found = next(filter(None, places), None)
        self.depth -= 1
        return found

    def place_for(
        self,
        value: Value,
        fresh: Placed,
        inputs: Sequence[Placed],
        accepted: Callable[[Placed], Placed | None],
    ) -> Placed:
        liked = fresh.layout(self.working) if fresh.block > 1 or self.working == "nhwc" else None
        best = self.best_place(value, liked or fresh.layout("nchw") or "nchw")
        found = best and accepted(best)
        return found if found and not any(map(found.overlaps, inputs)) else fresh

    def room(self, value: Value, layout: str, inputs: Sequence[Placed]) -> Placed:
        fresh = Placed.in_layout(value.dims, value.dtype, layout)
        return self.place_for(value, fresh, inputs, lambda best: best.as_layout(layout))

    def result(self, value: Value, layout: str, inputs: Sequence[Placed]) -> Placed:
        """For a kernel that writes this layout without gaps."""
        self.places[value] = self.room(value, layout, inputs)
        return self.places[value]

    def sliced_result(self, value: Value, layout: str, inputs: Sequence[Placed]) -> Placed:
        """For a kernel that can also write some channels of a wider tensor."""
        fresh = Placed.in_layout(value.dims, value.dtype, layout)
        self.places[value] = self.place_for(value, fresh, inputs, lambda x: x.as_slice(layout))
        return self.places[value]

    def result_like(
        self, value: Value, model: Placed | None, inputs: Sequence[Placed], has_gaps: bool = True
    ) -> Placed:
        """With the block and the order of axes of `model`, or in C order."""
        block, order = (model.block, model.order()) if model else (1, tuple(range(value.rank)))
        if block > 1:
            order = tuple(range(value.rank))
        strides = strides_in_order(in_planes(value.dims, block), order, block)
        inner = [axis for axis in order if value.dims[axis] > 1][-1:] if block == 1 else []

        def accepted(best: Placed) -> Placed | None:
            found = best.with_block(block)
            if not found or not (has_gaps or found.has_strides(strides)):
                return None
            return found if all(found.strides[axis] == 1 for axis in inner) else None

        fresh = Placed.fresh(value.dims, value.dtype, strides, block)
        self.places[value] = self.place_for(value, fresh, inputs, accepted)
        return self.places[value]

    def copy(self, source: Placed, target: Placed) -> None:
        if 0 in source.dims or source.is_at(target):
            return
        if source.overlaps(target):
            aside = Placed.in_layout(source.dims, source.dtype, "nchw")
            self.copy(source, aside)
            return self.copy(aside, target)
        block = max(source.block, target.block)
        if alike := source.with_block(target.block):
            if alike.block > 1 or not self.relayout(source, target):
                self.copy_strided(alike.split(), target.split())
        elif not self.relayout(source, target):
            whole = source.dims[1] // block * block
            for first, count in (0, whole), (whole, source.dims[1] - whole):
                parts = [each.part(1, first, count) for each in (source, target)]
                plain = [x.without_block() if count < block else x.split(block) for x in parts if x]
                if count:
                    self.copy_strided(*filter(None, plain))

    def relayout(self, source: Placed, target: Placed) -> bool:
        """If both have a layout, and those differ."""
        tag = None if self.is_firmware else RELAYOUT_TAGS.get(source.dtype)  # Its copy is smaller.
        before, after = (x.layout(BLOCKED.get(x.block, "nchw")) for x in (source, target))
        if not tag or not before or not after or source.as_layout(after) or len(source.dims) < 2:
            return False
        kernel = tensor_kernel({"op": "relayout", "dtype": tag, "layout": f"{before}->{after}"})
        self.call(Call(kernel, designated(input=braced(four_axes(source.dims))), [source], target))
        return True

    def copy_strided(self, source: Placed, target: Placed) -> None:
        target, source = with_fewest_axes([target, source])
        kernel = array_kernel("copy", "{dtype}, On", [source.dtype], source.dtype)
        problem = designated(input=form_text(source), output=form_text(target))
        self.call(Call(kernel, problem, [source], target))

    def repeat(self, body: Graph, inputs: list[Placed], outputs: list[Placed], turns: int) -> None:
        inner = Placer(
            self.working, dict(zip(body.inputs, inputs, strict=True)), outputs, self.is_firmware
        )
        calls = [call for each in inner.emit(body) for call in each.calls]
        for call in calls:
            call.names = self.names
        self.program.append(Repeat(calls, turns, is_loop=True))


def place_model(graph: Graph, working: str, is_firmware: bool) -> list[Repeat]:
    def argument(name: str, value: Value) -> Placed:
        return Placed.dense(Buffer(argument=name), value.dims, value.dtype)

    inputs = {x: argument(f"input_{i}", x) for i, x in enumerate(graph.inputs)}
    outputs = [argument(f"output_{i}", x) for i, x in enumerate(graph.end.inputs)]
    return Placer(working, inputs, outputs, is_firmware).emit(graph)


def stepping(whole: Placed, first: int, direction: int) -> Placed:
    """One index of axis 0 for each turn of a loop."""
    offset, step = whole.offset + first * whole.strides[0], direction * whole.strides[0]
    return replace(whole, dims=whole.dims[1:], strides=whole.strides[1:], offset=offset, step=step)
