"""Choosing the layout in which a model's convolutions work."""

import math

from ..ir.graph import F32, Graph
from ..ir.placed import BLOCKS
from ..ir.program import Repeat
from ..ops.convolution import Convolution
from .placement import place_model

# Both are shares of the elements that the convolutions give.
MOST_PADDING = 1.5
LEAST_SAVING = 0.25  # Of copies, for which NHWC is worth more than blocks.


def copied_elements(program: list[Repeat]) -> int:
    calls = [call for step in program for call in step.calls]
    copies = [x for x in calls if x.kernel.entries[0]["op"] in ("copy", "relayout")]
    return sum(math.prod(each.output.dims) for each in copies)


def place_in_best_layout(graph: Graph, blocked: str, is_firmware: bool) -> list[Repeat]:
    """`blocked` fills the target's vectors of floats, but can be cut only between blocks."""
    nodes = [x for x in graph.nodes() if isinstance(x.op, Convolution) and x.op.kind != "linear"]
    on_codes = sum(node.inputs[0].dtype != F32 for node in nodes)
    if 2 * on_codes > len(nodes) or (is_firmware and not nodes):
        return place_model(graph, "nhwc", is_firmware)
    results = [node.output for node in nodes]
    elements = sum(x.size for x in results)
    padded = sum(x.size // x.dims[1] * (x.dims[1] + -x.dims[1] % BLOCKS[blocked]) for x in results)
    usual = place_model(
        graph, blocked if padded <= MOST_PADDING * elements else "nchw", is_firmware
    )
    if not nodes or (spare := copied_elements(usual) - LEAST_SAVING * elements) <= 0:
        return usual
    channels_last = place_model(graph, "nhwc", is_firmware)
    return channels_last if copied_elements(channels_last) < spare else usual
