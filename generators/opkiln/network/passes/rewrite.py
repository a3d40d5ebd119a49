"""Applying rules to a graph until none applies."""

from collections.abc import Callable

from ..ir.graph import Node, Value
from ..ops.builder import Builder

# It gives another value for a node's output, or None. It adds nodes only if it gives one.
Rule = Callable[[Builder, Node], Value | None]


def rewrite(graph: Builder, *rules: Rule) -> None:
    """The new nodes get the names of those that they replace."""
    has_changed = True
    while has_changed:
        has_changed = False
        graph.count_users()
        for node in graph.nodes():
            while len(node.outputs) == 1 and node.output.users:
                graph.names = []
                new = next(filter(None, (rule(graph, node) for rule in rules)), None)
                if not new:
                    break
                dropped = graph.replace(node.output, new)
                graph.names += dict.fromkeys(x for each in reversed(dropped) for x in each.names)
                has_changed = True
                node = new.node or node


def is_used_once(value: Value) -> bool:
    """By one node, which may then take over the one that computes it."""
    return value.node is not None and value.has_one_user
