"""The order of the passes."""

from dataclasses import dataclass, replace

from ..ir.graph import F16, F32, Node, Value
from ..ops.builder import Builder
from ..ops.elementwise import Map
from ..ops.matrices import Loop
from ..ops.reductions import Reduce
from ..ops.views import Pad
from . import epilogues, maps, patterns, simplify, windows
from .integers import use_integers
from .rewrite import rewrite


def widen_halves(graph: Builder, has_ports: bool = True) -> None:
    """Halves are computed as floats. Only a cast and a port still round to them."""
    graph.count_users()
    ports, results = list(graph.inputs), [each.dtype for each in graph.end.inputs]
    for node in graph.nodes():
        if isinstance(node.op, Map | Reduce) and node.op.dtype == F16:
            node.op = replace(node.op, dtype=F32)
        for value in node.inputs + node.outputs:
            if value.dtype == F16 and not (has_ports and value in ports):
                value.dtype = F32
                value.array = None if value.array is None else value.array.astype(F32)
    graph.names = []
    for port in ports if has_ports else []:
        if port.dtype == F16:
            users, wide = list(port.users), graph.cast(port, F32)
            for user in users:
                user.inputs[user.inputs.index(port)] = wide
    if has_ports:
        graph.set_outputs(
            [graph.cast(*each) for each in zip(graph.end.inputs, results, strict=True)]
        )


def pad_by_joining(to: Builder, node: Node) -> Value | None:
    if not isinstance(node.op, Pad):
        return None
    x, value = node.inputs
    for axis, sides in reversed(list(enumerate(node.op.sides))):
        before, after = (to.expand(value, (*x.dims[:axis], n, *x.dims[axis + 1 :])) for n in sides)
        x = to.concat([before, x, after], axis)
    return x


@dataclass(frozen=True)
class Preferences:
    """Of the target."""

    least_fused: int | None = None  # Elements, from which a block becomes a fused kernel.
    likes_unsigned: bool = False
    is_firmware: bool = False


def optimise(graph: Builder, wanted: Preferences, has_ports: bool = True) -> None:
    widen_halves(graph, has_ports)
    for node in graph.nodes():
        if isinstance(node.op, Loop) and isinstance(node.op.body, Builder):
            optimise(node.op.body, Preferences(is_firmware=wanted.is_firmware), has_ports=False)
    rewrite(graph, patterns.gated_activation, patterns.normalization, patterns.attention)
    rewrite(graph, patterns.log_of_softmax_sum)
    rewrite(graph, *simplify.RULES, *epilogues.RULES)
    rewrite(graph, simplify.pool_whole_image, simplify.join_views)
    use_integers(graph, wanted.likes_unsigned, simplify.join_views, epilogues.take_padding)
    rewrite(graph, pad_by_joining, windows.drop_taps_on_padding)
    rewrite(graph, *[maps.fix_integers] * wanted.is_firmware, maps.join_maps)
    rewrite(graph, maps.reduce_function, maps.tabulate, epilogues.take_expression)
    if wanted.least_fused:
        rewrite(graph, epilogues.fuse_blocks(wanted.least_fused, wanted.is_firmware))
