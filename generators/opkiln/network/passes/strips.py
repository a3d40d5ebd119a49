"""Joining firmware layers into pipelines of rows, where their tensors would take most memory."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from ...refusal import Refusal
from ..ir.program import Repeat
from .arena import live_bytes, plan_arena

LONGEST_PIPELINE = 16
# By default a join must save this share of the memory, and at least these bytes. It costs a call
# for each row, a copy of the rows that are kept, and stack.
LEAST_SHARE, LEAST_BYTES = 1 / 16, 1024
OTHER_VARIABLES = 64  # At most, beside the arena.


def joints(program: list[Repeat]) -> list[bool]:
    """For each step but the last: whether the next alone reads all of its output, by rows."""
    calls = [call for step in program for call in step.calls]
    uses = Counter(x.buffer for call in calls for x in (*call.inputs, call.output))

    def can_join(before: Repeat, after: Repeat) -> bool:
        if not before.is_pipeline or not after.is_pipeline:
            return False
        writer, reader = before.calls[-1], after.calls[0]
        made = writer.output
        return (
            len(writer.inputs) == 1
            and reader.inputs[0].buffer is made.buffer
            and uses[made.buffer] == 2
            and made.buffer.bytes == made.size
            and before.layers[-1].result == after.layers[0].source
            and not after.layers[0].source_pixel
        )

    return [can_join(*pair) for pair in pairwise(program)]


def with_lower_peak(program: list[Repeat]) -> list[Repeat] | None:
    """By the fewest joins around the first step that needs most memory."""
    needs, can_join = live_bytes(program), joints(program)
    peak = needs.index(max(needs))
    for joins in range(1, LONGEST_PIPELINE):
        found = []
        for first in range(max(peak - joins, 0), min(peak, len(can_join) - joins) + 1):
            calls = [call for step in program[first : first + joins + 1] for call in step.calls]
            if all(can_join[first : first + joins]) and len(calls) <= LONGEST_PIPELINE:
                tried = [*program[:first], Repeat(calls), *program[first + joins + 1 :]]
                found.append((live_bytes(tried)[first], tried))
        if found and (best := min(found, key=lambda each: each[0]))[0] < needs[peak]:
            return best[1]
    return None


def ever_smaller(program: list[Repeat]) -> Iterator[list[Repeat]]:
    peak = None
    next_one: list[Repeat] | None = program
    while next_one:
        if (needed := max(live_bytes(next_one))) != peak:
            yield next_one
        peak, next_one = needed, with_lower_peak(next_one)


def take_in_strips(program: list[Repeat], most_ram: int | None) -> list[Repeat]:
    """Within `most_ram` with the fewest joins, or by default with those that repay their cost."""
    if not program:
        return program
    tried = []
    for each in ever_smaller(program):
        ram = plan_arena(each, is_tight=True).tensor_bytes + OTHER_VARIABLES
        if most_ram is not None and ram <= most_ram:
            return each
        tried.append((ram, each))
    if most_ram is not None:
        least = min(ram for ram, _ in tried)
        raise Refusal(f"it does not fit --ram {most_ram}; the least that it can take is {least}")
    price = max(tried[0][0] * LEAST_SHARE, LEAST_BYTES)
    return min(tried, key=lambda each: each[0] - price * len(each[1]))[1]
