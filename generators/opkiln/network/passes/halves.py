"""`--precision f16`: tensors and weights become halves. Sums and functions still use floats."""

from dataclasses import replace

import numpy as np

from ...expression import Arg
from ..ir.graph import F16, F32, Array, Dtype, Node, Op, Value
from ..ops.builder import Builder
from ..ops.camera import Preprocess
from ..ops.convolution import Convolution
from ..ops.elementwise import Map
from ..ops.matrices import Attention, Loop, MatMul
from ..ops.reductions import Reduce
from ..ops.views import Gather
from .maps import join_maps
from .rewrite import rewrite

LARGEST = float(np.finfo(F16).max)


def fits(array: Array | None) -> bool:
    return array is None or not np.any(np.isfinite(array) & (abs(array) > LARGEST))


def in_halves(op: Convolution) -> Convolution | None:
    if any(x.filter.dtype != F32 or not fits(x.filter) or not fits(x.bias) for x in op.stages):
        return None
    return replace(op, stages=tuple(replace(x, filter=x.filter.astype(F16)) for x in op.stages))


def narrowed(node: Node, inputs: list[Value], is_result: bool) -> tuple[Op, Dtype | None]:
    """What takes the node's place, and the dtype that its floats must have, if any."""
    op, reads_halves = node.op, any(each.dtype == F16 for each in inputs)
    if isinstance(op, Map | Reduce):
        # A sum may outgrow the range of its terms.
        keeps_range = isinstance(op, Map) or (
            op.kind in ("mean", "max", "min") and op.expression == Arg(0)
        )
        narrows = reads_halves and keeps_range and op.dtype == F32 and not is_result
        return replace(op, dtype=F16) if narrows else op, None
    if isinstance(op, Preprocess):
        return replace(op, dtype=F16) if op.dtype == F32 else op, None
    if isinstance(op, Convolution):
        found = in_halves(op)
        return found or op, F16 if found else F32
    has_table = isinstance(op, Gather) and inputs[0].is_constant
    gains = reads_halves or has_table or isinstance(op, MatMul | Attention)
    # A recurrent state would gather the roundings of all its steps.
    return op, F16 if gains and not isinstance(op, Loop) and constants_fit(op, inputs) else F32


def constants_fit(op: Op, inputs: list[Value]) -> bool:
    """A mask's large values only hide keys, and do so as well when they saturate."""
    exact = inputs[:3] if isinstance(op, Attention) else inputs
    return all(fits(each.array) for each in exact if each.dtype == F32)


def use_halves(graph: Builder) -> None:
    """The inputs and outputs keep their dtypes."""
    renewed: dict[Value, Value] = {}
    copies: dict[Value, Value] = {}

    def stored_as(x: Value, dtype: Dtype | None) -> Value:
        if dtype is None or x.dtype.kind != "f" or x.dtype == dtype:
            return x
        if x not in copies:
            copies[x] = graph.add(Map(Arg(0), dtype), x)
        return copies[x]

    for node in graph.nodes()[:-1]:
        graph.names = node.names
        inputs = [renewed.get(each, each) for each in node.inputs]
        op, dtype = narrowed(node, inputs, node.output in graph.end.inputs)
        if isinstance(op, Attention) and dtype == F16 and inputs[3:] and inputs[3].dtype == F32:
            inputs[3] = saturated(graph, inputs[3])
        outputs = graph.add_node(op, *(stored_as(each, dtype) for each in inputs))
        renewed |= zip(node.outputs, outputs, strict=True)
    graph.names = []
    graph.set_outputs([stored_as(renewed.get(x, x), x.dtype) for x in graph.end.inputs])
    rewrite(graph, join_maps)


def saturated(to: Builder, mask: Value) -> Value:
    """Minus infinity stays, since a row of those alone has another result."""
    return to.apply("where", mask > -np.inf, to.apply("clamp", mask, -LARGEST, LARGEST), mask)
