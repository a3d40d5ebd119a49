"""Placing buffers in one array, so that those whose lives do not overlap share their bytes."""

import random
from dataclasses import dataclass
from itertools import accumulate

from ..ir.placed import Buffer, Placed
from ..ir.program import Call, Repeat
from ..ir.sliding import lead_bytes

ALIGNMENT = 64
TIGHT_ALIGNMENT = 8  # Without caches, that of the widest element will do.
TIGHT_TRIES = 12  # Of the largest leases, as the one to place first.
TIGHT_MOVES, TIGHT_EFFORT = 1000, 2_000_000  # A move takes the square of the leases' number.


@dataclass(eq=False)
class Lease:
    bytes: int
    first: int  # The numbers of the steps that use it first and last.
    last: int
    offset: int = 0
    # It may overlap this input of its first step, if it starts so far below it.
    overtaken: "Lease | None" = None
    lead: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.bytes

    def barred_by(self, rival: "Lease") -> tuple[int, int]:
        """Its offset cannot lie strictly between these two."""
        below = self.lead if self.overtaken is rival else self.bytes
        above = rival.lead if rival.overtaken is self else rival.bytes
        return rival.offset - below, rival.offset + above


@dataclass
class Arena:
    offsets: dict[Buffer, int]  # Of all but the caller's arrays and the constants.
    free_from: dict[Call, int]  # Where a call's workspace can start.
    leases: list[Lease]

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


def allow_overlap(step: Repeat, number: int, leases: dict[Buffer, Lease], alignment: int) -> None:
    """A pipeline may write over the inputs that it has read, if nothing else will read them."""
    given, *residual, made = step.arrays
    own, spent = leases.get(made.buffer), leases.get(given.buffer)
    lead = lead_bytes(step.layers)
    is_whole = made.buffer.bytes == made.size
    if not own or not spent or lead is None or not is_whole:
        return
    if own.first == number == spent.last and all(
        leases.get(x.buffer) is not spent for x in residual
    ):
        own.overtaken, own.lead = spent, min(lead + -lead % alignment, own.bytes)


def leases_of(program: list[Repeat], alignment: int) -> dict[Buffer, Lease]:
    leases: dict[Buffer, Lease] = {}
    for step, each in enumerate(program):
        for buffer in (*(x.buffer for x in each.arrays), each.workspace):
            if buffer.bytes:
                size = buffer.bytes + -buffer.bytes % alignment
                leases.setdefault(buffer, Lease(size, step, step)).last = step
    for step, each in enumerate(program):
        if each.is_pipeline:
            allow_overlap(each, step, leases, alignment)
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


def live_bytes(program: list[Repeat]) -> list[int]:
    """What each step of firmware needs, if its arrays leave no gaps."""
    changes = [0] * (len(program) + 1)
    for lease in set(leases_of(program, TIGHT_ALIGNMENT).values()):
        changes[lease.first] += lease.bytes
        changes[lease.last + 1] -= lease.bytes
        if spent := lease.overtaken:
            shared = min(lease.bytes - lease.lead, spent.bytes)
            changes[lease.first] -= shared
            changes[lease.first + 1] += shared
    return list(accumulate(changes[:-1]))


def place(leases: list[Lease]) -> int:
    """In this order, each as low as it can lie. Gives where the highest ends."""
    for number, lease in enumerate(leases):
        rivals = [x for x in leases[:number] if x.first <= lease.last and lease.first <= x.last]
        lease.offset = 0
        for low, high in sorted(map(lease.barred_by, rivals)):
            if low < lease.offset < high:
                lease.offset = high
    return max((each.end for each in leases), default=0)


def tightest_order(leases: list[Lease]) -> list[Lease]:
    """An output lies below the input that it overlaps, so late leases are best placed first. Those
    before them then lie ever higher, unless some step starts anew from the bottom. Workspaces fill
    the gaps that are left."""
    backwards = sorted(leases, key=lambda each: (each.first == each.last, -each.first))
    by_size = sorted(leases, key=lambda each: -each.bytes)
    orders = [by_size, backwards]
    for start in sorted({each.first for each in by_size[:TIGHT_TRIES]}):
        orders.append(sorted(backwards, key=lambda x: (x.first == x.last, x.first > start)))
    best = min(orders, key=place)
    # Then single leases try other turns, and keep them unless that is worse.
    choices, least = random.Random(0), place(best)
    for _ in range(min(TIGHT_MOVES, TIGHT_EFFORT // len(best) ** 2) if best else 0):
        order = list(best)
        order.insert(choices.randrange(len(best)), order.pop(choices.randrange(len(best))))
        if (end := place(order)) <= least:
            best, least = order, end
    return best


def plan_arena(program: list[Repeat], is_tight: bool) -> Arena:
    leases = leases_of(program, TIGHT_ALIGNMENT if is_tight else ALIGNMENT)
    distinct = list(dict.fromkeys(leases.values()))
    place(tightest_order(distinct) if is_tight else sorted(distinct, key=lambda x: -x.bytes))
    ends = [0] * len(program)
    for lease in distinct:
        for step in range(lease.first, lease.last + 1):
            ends[step] = max(ends[step], lease.end + -lease.end % ALIGNMENT)
    free_from = {call: end for each, end in zip(program, ends, strict=True) for call in each.calls}
    return Arena({buffer: lease.offset for buffer, lease in leases.items()}, free_from, distinct)
