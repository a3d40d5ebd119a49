"""The primitives that combine elements along axes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...expression import Arg, Expression, float_literal
from ..ir.graph import TAGS, Array, Dims, Dtype, Form, Node, Op, Value
from ..ir.placed import Placed, joined_axes
from ..ir.program import Call, array_kernel, braced, designated, form_text, tensor_kernel
from ..passes.placement import Placer
from .elementwise import evaluated

ELEMENT = Arg(0)


@dataclass(frozen=True)
class Reduce(Op):
    """`kind` is a name of `ops::reduction`. The axes stay, with a size of 1."""

    kind: str
    axes: Dims
    dtype: Dtype
    expression: Expression = ELEMENT

    def infer(self, *inputs: Value) -> list[Form]:
        dims = enumerate(inputs[0].dims)
        return [(tuple(1 if axis in self.axes else size for axis, size in dims), self.dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        terms = evaluated(self.expression, arrays)
        which, _, extreme = self.kind.rpartition("_")
        if not which:
            name = {"product": "prod"}.get(self.kind, self.kind)
            return np.asarray(getattr(np, name)(terms, self.axes, keepdims=True))
        (axis,), is_last = self.axes, which == "last"
        found: Array = getattr(np, f"arg{extreme}")(
            np.flip(terms, axis) if is_last else terms, axis, keepdims=True
        )
        return terms.shape[axis] - 1 - found if is_last else found

    def permuted(self, order: Dims) -> Op:
        return replace(self, axes=tuple(sorted(order[axis] for axis in self.axes)))

    def emit(self, at: Placer, node: Node) -> None:
        (given,) = node.inputs
        source = at.plain(given, "nhwc") if 1 in self.axes else at.placed(given)
        output = at.result_like(node.output, source, [source]).split()
        source = source.split()
        order = source.order()
        kept, reduced = ([x for x in order if (x in self.axes) == side] for side in (False, True))
        outer = joined_axes(
            source.transposed(kept).dims, [x.transposed(kept).strides for x in (source, output)]
        )
        terms = source.transposed(reduced)
        inner = joined_axes(terms.dims, [terms.strides]) or [(1, (1,))]

        def joined(array: Placed, number: int, last: list[tuple[int, Dims]]) -> Placed:
            axes = [(size, steps[number]) for size, steps in outer] + [(x, y[0]) for x, y in last]
            return replace(array, dims=tuple(x for x, _ in axes), strides=tuple(x for _, x in axes))

        source, output = joined(source, 0, inner), joined(output, 1, [(1, (1,))] * len(inner))
        arguments = f"ops::reduction::{self.kind}, {self.expression.cpp}, {{signature}}, On"
        settings = {"reduction": self.kind, "function": self.expression}
        kernel = array_kernel("reduce", arguments, [source.dtype], output.dtype, **settings)
        axes = braced(range(len(outer), len(source.dims)))
        problem = designated(input=form_text(source), axes=axes, output=form_text(output))
        at.call(Call(kernel, problem, [source], output))


@dataclass(frozen=True)
class Softmax(Op):
    axis: int

    def infer(self, *inputs: Value) -> list[Form]:
        return [(inputs[0].dims, inputs[0].dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        grown = np.exp(arrays[0] - arrays[0].max(self.axis, keepdims=True))
        return np.asarray(grown / grown.sum(self.axis, keepdims=True))

    def emit(self, at: Placer, node: Node) -> None:
        (given,) = node.inputs
        source = at.plain(given)
        if not source.is_compact():
            source = at.in_layout(given, "nchw")
        output = at.result_like(node.output, source, [source], has_gaps=False)
        length = given.dims[self.axis]
        inner = source.strides[self.axis] if length > 1 else 1
        outer = given.size // length // inner
        layout, shape = (
            ("nchw", [outer, length, 1, inner]) if inner > 1 else ("nhwc", [1, length, 1, outer])
        )
        kernel = tensor_kernel({"op": "softmax", "dtype": TAGS[given.dtype], "layout": layout})
        at.call(
            Call(kernel, designated(input=braced(shape)), [source], output, works_in_place=True)
        )


@dataclass(frozen=True)
class Normalize(Op):
    """Its inputs are the values, the scale and the bias.

    With `groups` it is a group normalisation, and else one over the axes from `axis` on.
    """

    epsilon: float
    axis: int = 1
    groups: int = 0
    keeps_mean: bool = False

    def infer(self, *inputs: Value) -> list[Form]:
        return [(inputs[0].dims, inputs[0].dtype)]

    def emit(self, at: Placer, node: Node) -> None:
        inputs = [at.in_layout(each, "nchw") for each in node.inputs]
        output = at.result(node.output, "nchw", inputs)
        dims, epsilon = node.output.dims, float_literal(self.epsilon)
        if self.groups:
            shape = braced([*dims[:2], math.prod(dims[2:])])
            problem = designated(input=shape, groups=self.groups, epsilon=epsilon)
        else:
            shape = braced([math.prod(dims[: self.axis]), math.prod(dims[self.axis :])])
            problem = designated(
                input=shape, epsilon=epsilon, keeps_mean="true" * self.keeps_mean or None
            )
        op = f"{'group' if self.groups else 'layer'}_normalization"
        kernel = array_kernel(op, "{dtype}, On", [each.dtype for each in inputs], output.dtype)
        is_alone = all(each.buffer is not inputs[0].buffer for each in inputs[1:])
        in_place = is_alone and not any(each.buffer.bytes for each in inputs[1:])
        at.call(Call(kernel, problem, inputs, output, works_in_place=in_place))
