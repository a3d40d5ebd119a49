"""Placing buffers in one array, so that those whose lives do not overlap share their bytes."""

from dataclasses import dataclass
from itertools import accumulate

from ..ir.placed import Buffer, Placed
from ..ir.program import Call, Repeat

ALIGNMENT = 64


@dataclass(eq=False)
class Lease:
    bytes: int
    first: int  # The numbers of the steps that use it first and last.
    last: int
    offset: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.bytes


@dataclass
class Arena:
    offsets: dict[Buffer, int]  # Of all but the caller's arrays and the constants.
    free_from: dict[Call, int]  # Where a call's workspace can start.

    @property
    def tensor_bytes(self) -> int:
        return max(self.free_from.values(), default=0)


def can_overwrite(call: Call, given: Placed) -> bool:
    """True if each use of the input's buffer has just the output's form."""
    made = call.output
    return made.offset == 0 and all(
        (x.dims, x.strides, x.block, x.offset, x.dtype.itemsize)
        == (made.dims, made.strides, made.block, 0, made.dtype.itemsize)
        for x in call.inputs
        if x.buffer is given.buffer
    )


def leases_of(program: list[Repeat]) -> dict[Buffer, Lease]:
    leases: dict[Buffer, Lease] = {}
    for step, each in enumerate(program):
        for buffer in (x.buffer for call in each.calls for x in (*call.inputs, call.output)):
            if buffer.bytes:
                size = buffer.bytes + -buffer.bytes % ALIGNMENT
                leases.setdefault(buffer, Lease(size, step, step)).last = step
    for step, each in enumerate(program):
        if len(each.calls) != 1 or each.turns > 1 or not each.calls[0].works_in_place:
            continue
        (call,) = each.calls
        own = leases.get(call.output.buffer)
        for given in call.inputs if own and own.first == step else []:
            spent = leases.get(given.buffer)
            if own and spent and spent.last == step and can_overwrite(call, given):
                spent.bytes, spent.last = max(spent.bytes, own.bytes), own.last
                leases[call.output.buffer] = spent
                break
    return leases


def place(leases: list[Lease]) -> None:
    """The largest first, each into the lowest gap that it fits."""
    placed: list[Lease] = []
    for lease in sorted(leases, key=lambda each: -each.bytes):
        rivals = [x for x in placed if x.first <= lease.last and lease.first <= x.last]
        rivals.sort(key=lambda each: each.offset)
        starts = list(accumulate((rival.end for rival in rivals), max, initial=0))
        gaps = zip(starts, rivals, strict=False)
        fitting = (start for start, rival in gaps if start + lease.bytes <= rival.offset)
        lease.offset = next(fitting, starts[-1])
        placed.append(lease)


def plan_arena(program: list[Repeat]) -> Arena:
    leases = leases_of(program)
    distinct = list(dict.fromkeys(leases.values()))
    place(distinct)
    ends = [0] * len(program)
    for lease in distinct:
        for step in range(lease.first, lease.last + 1):
            ends[step] = max(ends[step], lease.end)
    free_from = {call: end for each, end in zip(program, ends, strict=True) for call in each.calls}
    return Arena({buffer: lease.offset for buffer, lease in leases.items()}, free_from)
