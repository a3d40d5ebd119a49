"""All that is wrong with a model, as one short message."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ...refusal import Refusal, quoted
from ..ir.graph import PastLimit

MOST_NAMED = 3  # Nodes, for each fault.
MOST_FAULTS = 40


def one_line(fault: Exception) -> str:
    return quoted(" ".join(str(fault).split()), 400)[1:-1].replace('\\"', '"')


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return ", ".join(map(quoted, names[:MOST_NAMED])) + more


class Faults:
    def __init__(self) -> None:
        self.general: list[str] = []
        self.missing: dict[str, list[str]] = defaultdict(list)  # The nodes of each operator.
        self.of_nodes: dict[tuple[str, str], list[str]] = defaultdict(list)

    @contextmanager
    def of_node(self, name: str, op: str) -> Iterator[None]:
        try:
            yield
        except PastLimit as limit:
            raise PastLimit(f"node {quoted(name)} ({quoted(op)[1:-1]}): {limit}") from None
        except Refusal as refusal:
            self.of_nodes[op, str(refusal)].append(name)
        # A translation takes the inputs and attributes that its operator must have for granted.
        except (LookupError, ValueError, TypeError, ArithmeticError, AttributeError) as fault:
            self.of_nodes[op, f"its inputs or attributes are not valid: {one_line(fault)}"].append(
                name
            )

    def raise_any(self) -> None:
        lines = [
            f"node {some_of(names)} ({quoted(op)[1:-1]}): {text}"
            for (op, text), names in self.of_nodes.items()
        ]
        lines[MOST_FAULTS:] = [f"and {len(lines) - MOST_FAULTS} more faults"] * (
            len(lines) > MOST_FAULTS
        )
        lines += [
            f"the operator {quoted(op)} is not supported, in {len(names)} node(s): {some_of(names)}"
            for op, names in self.missing.items()
        ]
        if lines := self.general + lines:
            raise Refusal("it cannot be compiled:" + "".join(f"\n  - {each}" for each in lines))
