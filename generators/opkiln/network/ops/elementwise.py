"""The primitives that take each element on its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...expression import Arg, Call, Expression, Number
from ...functions import FUNCTIONS
from ...refusal import Refusal
from ..ir import program
from ..ir.graph import BOOL, F32, TAGS, Array, Dims, Dtype, Form, Node, Op, Quantizer, Value, times
from ..ir.placed import BLOCKED, Buffer, Placed
from ..ir.program import array_kernel, braced, designated, form_text, with_fewest_axes
from ..passes.placement import Placer

DTYPES = {tag: dtype for dtype, tag in TAGS.items()}


def broadcast_dims(*all_dims: Dims) -> Dims:
    rank = max(map(len, all_dims))
    axes = [
        {dims[axis] for dims in all_dims if len(dims) >= -axis} - {1} for axis in range(-rank, 0)
    ]
    if any(len(sizes) > 1 for sizes in axes):
        raise Refusal(f"the shapes {' and '.join(map(times, all_dims))} do not broadcast")
    return tuple(min(sizes, default=1) for sizes in axes)


def evaluated(expression: Expression, arrays: Sequence[Array]) -> Array:
    if isinstance(expression, Arg):
        return arrays[expression.number]
    if isinstance(expression, Number):
        return np.asarray(expression.value, DTYPES[expression.dtype])
    function = FUNCTIONS[expression.function]
    operands = [np.asarray(evaluated(each, arrays)) for each in expression.operands]
    if expression.dtype:
        dtype = DTYPES.get(expression.dtype) or np.dtype(expression.dtype)
        return np.asarray(function.compute(np, dtype, *operands)).astype(dtype)
    dtype = BOOL if function.gives == "boolean" else np.result_type(*operands[-2:])
    return np.asarray(function.compute(np, *operands)).astype(dtype)


def blocked_operand(at: Placer, value: Value, dims: Dims, block: int) -> Placed:
    """Split into blocks and lanes as a result of these dims is."""
    own = (1,) * (len(dims) - value.rank) + value.dims
    if own[1] == 1:
        plain = at.plain(value).broadcast(dims)
        return plain.split(block)
    if value.array is not None:
        padded = np.pad(
            value.array.reshape(own),
            [(0, -own[1] % block * (x == 1)) for x in range(len(own))],
            "edge",
        )
        array = np.moveaxis(padded.reshape(own[0], -1, block, *own[2:]), 2, -1)
        return Placed.dense(Buffer(array=array), array.shape, value.dtype)
    return (at.placed(value).with_block(block) or at.in_layout(value, BLOCKED[block])).split()


@dataclass(frozen=True)
class Map(Op):
    expression: Expression
    dtype: Dtype

    def infer(self, *inputs: Value) -> list[Form]:
        return [(broadcast_dims(*(each.dims for each in inputs)), self.dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        dims = np.broadcast_shapes(*(each.shape for each in arrays))
        return np.broadcast_to(evaluated(self.expression, arrays), dims)

    def permuted(self, order: Dims) -> Op:
        return self

    def emit(self, at: Placer, node: Node) -> None:
        result = node.output
        computed = [x for x in node.inputs if not x.is_constant]
        whole = [at.placed(x) for x in computed if x.dims == result.dims]
        model = max(whole, key=lambda each: each.block, default=None)
        if model and model.block > 1 and all(x.rank == result.rank for x in computed):
            inputs = [blocked_operand(at, x, result.dims, model.block) for x in node.inputs]
        else:
            inputs = [at.plain(x) for x in node.inputs]
            model = next((at.plain(x) for x in computed if x.dims == result.dims), None)
        output = at.result_like(result, model, inputs).split()
        output, *inputs = with_fewest_axes([output, *(x.broadcast(output.dims) for x in inputs)])
        dtypes = [each.dtype for each in inputs]
        arguments = f"{self.expression.cpp}, {{signature}}, On"
        kernel = array_kernel("map", arguments, dtypes, result.dtype, function=self.expression)
        forms = (form_text(x) if any(x.strides) else "{}" for x in inputs)
        problem = designated(inputs=braced(forms), output=form_text(output))
        at.call(program.Call(kernel, problem, inputs, output, works_in_place=True))


def function_of(value: Value) -> str | None:
    """If it is one function of its node's inputs, in their order."""
    call = value.op.expression if isinstance(value.op, Map) else None
    in_order = tuple(map(Arg, range(len(value.operands))))
    return call.function if isinstance(call, Call) and call.operands == in_order else None


@dataclass(frozen=True, eq=False)
class Lookup(Op):
    """A function of one byte, as a table in the order of unsigned bytes."""

    table: Array

    def infer(self, *inputs: Value) -> list[Form]:
        return [(inputs[0].dims, self.table.dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        return self.table[arrays[0].astype(np.uint8)]

    def permuted(self, order: Dims) -> Op:
        return self

    def emit(self, at: Placer, node: Node) -> None:
        (given,) = node.inputs
        source = at.placed(given)
        if not source.is_compact():
            is_last = source.block == 1 and source.order()[-1] == 1
            source = at.in_layout(given, "nhwc" if is_last else "nchw")
        output = at.result_like(node.output, source, [source], has_gaps=False)
        dtype = self.table.dtype
        table = Placed.dense(Buffer(array=self.table), (256,), dtype)
        kernel = array_kernel("gather", "{signature}, On", [dtype, given.dtype], dtype)
        problem = designated(
            table="{256}", indices=braced([np.prod(source.split().dims, dtype=int)])
        )
        at.call(
            program.Call(kernel, problem, [table, source], output, works_in_place=at.is_firmware)
        )


class Conversion(Op):
    """A change of representation that passes reason about. It ends as a `Map`."""

    def permuted(self, order: Dims) -> Op:
        return self

    def emit(self, at: Placer, node: Node) -> None:
        raise AssertionError(self)


@dataclass(frozen=True)
class Quantize(Conversion):
    quantizer: Quantizer
    dtype: Dtype

    def infer(self, *inputs: Value) -> list[Form]:
        return [(inputs[0].dims, self.dtype)]

    def evaluate(self, *arrays: Array) -> Array:
        steps = arrays[0].astype(F32) / np.float32(self.quantizer.scale)
        return np.asarray(
            FUNCTIONS["code"].compute(np, self.dtype, steps, self.quantizer.zero_point)
        )


@dataclass(frozen=True)
class Dequantize(Conversion):
    quantizer: Quantizer

    def infer(self, *inputs: Value) -> list[Form]:
        return [(inputs[0].dims, F32)]


@dataclass(frozen=True)
class FlipSign(Conversion):
    """Between signed and unsigned codes of the same real values."""

    def infer(self, *inputs: Value) -> list[Form]:
        return [(inputs[0].dims, np.dtype("int8" if inputs[0].dtype == np.uint8 else "uint8"))]

    def evaluate(self, *arrays: Array) -> Array:
        return arrays[0].view(np.uint8) ^ np.uint8(128)


def flipped(quantizer: Quantizer, to: Dtype) -> Quantizer:
    return replace(quantizer, zero_point=quantizer.zero_point + (128 if to == np.uint8 else -128))
