"""Placing tensors in one array, so that those whose lives do not overlap share their bytes."""

from dataclasses import dataclass
from itertools import accumulate

from .graph import ELEMENTWISE, Layer, Network, Tensor

ALIGNMENT = 64


@dataclass(eq=False)
class Buffer:
    bytes: int
    first: int  # The numbers of the layers that write it first and read it last.
    last: int
    offset: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.bytes


@dataclass
class Arena:
    offsets: dict[Tensor, int]  # Of all but the caller's tensors and the constants.
    free_from: dict[Layer, int]  # Where a layer's workspace can start.

    @property
    def tensor_bytes(self) -> int:
        return max(self.free_from.values(), default=0)


def buffers_of(network: Network) -> dict[Tensor, Buffer]:
    outside = {network.owner(port.tensor) for port in network.inputs + network.outputs}
    owners = {x: network.owner(x) for each in network.layers for x in (*each.inputs, each.output)}
    last_read = {owners[x]: i for i, layer in enumerate(network.layers) for x in layer.inputs}
    buffers: dict[Tensor, Buffer] = {}
    for step, layer in enumerate(network.layers):
        made = layer.output
        if layer.op == "view" or made in outside:
            continue
        buffers[made] = Buffer(made.bytes + -made.bytes % ALIGNMENT, step, last_read[made])
        for given in layer.inputs if layer.op in ELEMENTWISE else []:
            spent = buffers.get(owners[given])
            is_alike = all(
                (x.shape, x.dtype) == (made.shape, made.dtype)
                for x in layer.inputs
                if owners[x] is owners[given]
            )
            if spent and spent.last == step and is_alike:
                spent.last = last_read[made]
                buffers[made] = spent  # It works in place.
                break
    return {x: buffers[owner] for x, owner in owners.items() if owner in buffers}


def place(buffers: list[Buffer]) -> None:
    """The largest first, each into the lowest gap that it fits."""
    placed: list[Buffer] = []
    for buffer in sorted(buffers, key=lambda each: -each.bytes):
        rivals = [x for x in placed if x.first <= buffer.last and buffer.first <= x.last]
        rivals.sort(key=lambda each: each.offset)
        starts = list(accumulate((rival.end for rival in rivals), max, initial=0))
        gaps = zip(starts, rivals, strict=False)
        fitting = (start for start, rival in gaps if start + buffer.bytes <= rival.offset)
        buffer.offset = next(fitting, starts[-1])
        placed.append(buffer)


def plan_arena(network: Network) -> Arena:
    buffers = buffers_of(network)
    distinct = list(dict.fromkeys(buffers.values()))
    place(distinct)
    free_from = {
        layer: max((x.end for x in distinct if x.first <= step <= x.last), default=0)
        for step, layer in enumerate(network.layers)
    }
    return Arena({tensor: buffer.offset for tensor, buffer in buffers.items()}, free_from)
