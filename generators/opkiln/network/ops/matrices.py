"""The primitives on batches of computed matrices, and the loop of recurrent layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...expression import float_literal
from ...refusal import Refusal
from ..ir.graph import I32, Array, Form, Graph, Node, Op, Value, times
from ..ir.placed import Placed
from ..ir.program import Call, array_kernel, designated, form_text, with_fewest_axes
from ..passes.placement import Placer, stepping
from .elementwise import broadcast_dims


def place_matrices(at: Placer, node: Node) -> list[Placed]:
    """The output and then the inputs, all with one batch."""
    inputs = [at.plain(each) for each in node.inputs]
    output = at.result_like(node.output, None, inputs)
    batch = output.dims[:-2]
    return with_fewest_axes([output, *(x.broadcast(batch + x.dims[-2:]) for x in inputs)], kept=2)


def batch_of(inputs: Sequence[Value]) -> tuple[int, ...]:
    return broadcast_dims(*(each.dims[:-2] for each in inputs))


@dataclass(frozen=True)
class MatMul(Op):
    """Both factors have at least two axes. Those of 8 and 16 bits give 32."""

    def infer(self, *inputs: Value) -> list[Form]:
        left, right = inputs
        if left.dims[-1] != right.dims[-2]:
            raise Refusal(f"it cannot multiply {times(left.dims)} by {times(right.dims)}")
        dims = (*batch_of(inputs), left.dims[-2], right.dims[-1])
        return [(dims, left.dtype if left.dtype.kind == "f" else I32)]

    def evaluate(self, *arrays: Array) -> Array:
        return np.matmul(*(x if x.dtype.kind == "f" else x.astype(I32) for x in arrays))

    def emit(self, at: Placer, node: Node) -> None:
        output, left, right = place_matrices(at, node)
        kernel = array_kernel("batch_matmul", "{dtype}, On", [left.dtype] * 2, output.dtype)
        problem = designated(left=form_text(left), right=form_text(right), output=form_text(output))
        at.call(Call(kernel, problem, [left, right], output, scratch=640 * left.dims[-1]))


@dataclass(frozen=True)
class Attention(Op):
    """Its inputs are the queries, the keys, the values and maybe a mask."""

    scale: float
    zeroes_nan_rows: bool

    def infer(self, *inputs: Value) -> list[Form]:
        return [((*batch_of(inputs), inputs[0].dims[-2], inputs[2].dims[-1]), inputs[0].dtype)]

    def emit(self, at: Placer, node: Node) -> None:
        output, *inputs = place_matrices(at, node)
        arguments = "{dtype}, On" + ", ops::with_mask" * (len(inputs) == 4)
        kernel = array_kernel("attention", arguments, [x.dtype for x in inputs], output.dtype)
        forms = zip(("query", "key", "value", "mask"), map(form_text, inputs), strict=False)
        problem = designated(
            **dict(forms),
            output=form_text(output),
            scale=float_literal(self.scale),
            zeroes_nan_rows="true" * self.zeroes_nan_rows or None,
        )
        scratch = 4 * (inputs[1].dims[-2] + 64) * (inputs[1].dims[-1] + output.dims[-1] + 16)
        at.call(Call(kernel, problem, inputs, output, scratch=scratch))


@dataclass(frozen=True, eq=False)
class Loop(Op):
    """Runs `body` once for each index along axis 0 of some sequences.

    Its inputs are the first states and then the sequences. The body takes the states and an element
    of each sequence, and gives the next states. The outputs are each state after each element.
    """

    body: Graph
    is_backward: bool = False

    def infer(self, *inputs: Value) -> list[Form]:
        return [
            ((inputs[-1].dims[0], *x.dims), x.dtype) for x in inputs[: len(self.body.end.inputs)]
        ]

    def emit(self, at: Placer, node: Node) -> None:
        turns, direction = node.inputs[-1].dims[0], -1 if self.is_backward else 1
        start = turns if self.is_backward else 0
        before, after = [], []
        for first, history in zip(node.inputs, node.outputs, strict=False):
            dims = (turns + 1, *first.dims)
            whole = Placed.in_layout(dims, first.dtype, "nchw")
            before.append(stepping(whole, start, direction))
            after.append(stepping(whole, start + direction, direction))
            at.copy(at.placed(first), replace(before[-1], step=0))
            skipped = 0 if self.is_backward else first.size
            at.places[history] = replace(whole, dims=history.dims, offset=skipped)
        sequences = [at.plain(each) for each in node.inputs[len(node.outputs) :]]
        elements = [stepping(each, max(start - 1, 0), direction) for each in sequences]
        if turns == 1:
            before, after, elements = (
                [replace(x, step=0) for x in each] for each in (before, after, elements)
            )
        at.repeat(self.body, before + elements, after, turns)
