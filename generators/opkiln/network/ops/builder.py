"""Adding primitives to a graph, in the simplest form that has the same result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...expression import Arg, Call
from ...functions import FUNCTIONS
from ...refusal import Refusal
from ..ir.graph import (
    BOOL,
    F16,
    F32,
    I8,
    I32,
    I64,
    TAGS,
    U8,
    Array,
    Coded,
    Dims,
    Dtype,
    Graph,
    Operand,
    Quantizer,
    Value,
)
from .elementwise import Dequantize, Map, Quantize, broadcast_dims
from .reductions import Reduce
from .views import Concat, Expand, Gather, Pad, Reshape, Slice, Transpose

ON_INTEGERS = {"add", "sub", "mul", "neg", "div", "fmod", "mod", "pow", "abs", "sign", "min", "max"}
ON_INTEGERS |= {"clamp", "relu", "equal", "less", "less_equal", "where"}
ON_INTEGERS_ALONE = {"bit_and", "bit_or", "bit_xor", "bit_not", "shift_left", "shift_right"}
ON_INTEGERS_ALONE |= {"doubled_high_mul", "rounding_shift"}
ON_TRUTH_VALUES = {"bit_and", "bit_or", "bit_xor", "bit_not", "equal", "where"}


def check_operands(function: str, dtypes: set[Dtype]) -> None:
    if len(dtypes) > 1:
        raise Refusal(
            f"its operands differ in their types: {' and '.join(sorted(map(str, dtypes)))}"
        )
    (dtype,) = dtypes
    takes = {"b": ON_TRUTH_VALUES, "f": FUNCTIONS.keys() - ON_INTEGERS_ALONE}
    takes |= dict.fromkeys("iu", ON_INTEGERS | ON_INTEGERS_ALONE)
    if function not in takes.get(dtype.kind, ()):
        raise Refusal(f"{function} does not take {dtype}")


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Refusal(f"it has no axis {axis} among {rank}")
    return axis % rank


def neutral(kind: str, dtype: Dtype) -> float:
    """What a reduction of no elements gives."""
    if kind not in ("max", "min"):
        return {"sum": 0, "product": 1}.get(kind, math.nan if dtype.kind == "f" else 0)
    if dtype.kind in "fb":
        return (kind == "min") if dtype == BOOL else math.inf if kind == "min" else -math.inf
    return np.iinfo(dtype).max if kind == "min" else np.iinfo(dtype).min


class Builder(Graph):
    def lifted(self, operand: Operand, dtype: Dtype) -> Value:
        if isinstance(operand, Value):
            return operand
        if dtype == F16:  # Halves are computed as floats, so a formula's numbers keep their digits.
            return replace(self.lifted(operand, F32), dtype=F16)
        with np.errstate(over="ignore"):
            return self.constant(np.asarray(operand).astype(dtype))

    def apply(self, function: str, *operands: Operand) -> Value:
        typed = operands[function == "where" :]
        dtypes = {each.dtype for each in typed if isinstance(each, Value)} or {F32}
        check_operands(function, dtypes)
        (dtype,) = dtypes
        expression = Call(function, tuple(map(Arg, range(len(operands)))))
        op = Map(expression, BOOL if FUNCTIONS[function].gives == "boolean" else dtype)
        return self.add(op, *(self.lifted(each, dtype) for each in operands))

    def cast(self, x: Value, dtype: Dtype) -> Value:
        if x.dtype == dtype:
            return x
        if x.dtype.kind not in "fiubV" or dtype.kind not in "fiub" or np.dtype(dtype.str) != dtype:
            raise Refusal(f"a cast from {x.dtype} to {dtype} is not supported")
        return self.add(Map(Call("cast", (Arg(0),), TAGS.get(dtype, dtype.name)), dtype), x)

    def reshape(self, x: Value, dims: Iterable[int]) -> Value:
        op = Reshape(tuple(map(int, dims)))
        if isinstance(x.op, Reshape):
            x = x.operands[0]
        return x if op.dims == x.dims else self.add(op, x)

    def with_rank(self, x: Value, rank: int) -> Value:
        return self.reshape(x, (1,) * (rank - x.rank) + x.dims)

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        rank, sizes = x.rank + len(axes), iter(x.dims)
        new = {axis_in(axis, rank) for axis in axes}
        return self.reshape(x, [1 if axis in new else next(sizes, 0) for axis in range(rank)])

    def squeeze(self, x: Value, *axes: int) -> Value:
        gone = {axis_in(axis, x.rank) for axis in axes}
        return self.reshape(x, [size for axis, size in enumerate(x.dims) if axis not in gone])

    def transpose(self, x: Value, axes: Iterable[int]) -> Value:
        order = tuple(axis_in(axis, x.rank) for axis in axes)
        if sorted(order) != list(range(x.rank)):
            raise Refusal(f"{list(order)} is no order of {x.rank} axes")
        if isinstance(before := x.op, Transpose):
            x, order = x.operands[0], tuple(before.order[axis] for axis in order)
        moved = [axis for axis in order if x.dims[axis] != 1]
        if moved == sorted(moved):
            return self.reshape(x, [x.dims[axis] for axis in order])
        return self.add(Transpose(order), x)

    def move_axis(self, x: Value, source: int, target: int) -> Value:
        order = list(range(x.rank))
        order.insert(axis_in(target, x.rank), order.pop(axis_in(source, x.rank)))
        return self.transpose(x, order)

    def slice(self, x: Value, axis: int, chosen: range) -> Value:
        axis = axis_in(axis, x.rank)
        if chosen == range(x.dims[axis]):
            return x
        step = chosen.step if len(chosen) > 1 else 1
        return self.add(Slice(axis, chosen.start, len(chosen), step), x)

    def split(self, x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
        if sum(sizes) != x.dims[axis_in(axis, x.rank)] or min(sizes) < 0:
            raise Refusal(f"it cannot split {x.dims[axis]} into {list(sizes)}")
        ends = np.cumsum(sizes).tolist()
        return [
            self.slice(x, axis, range(end - n, end)) for end, n in zip(ends, sizes, strict=True)
        ]

    def expand(self, x: Value, dims: Iterable[int]) -> Value:
        whole = broadcast_dims(x.dims, tuple(dims))
        return self.reshape(x, whole) if math.prod(whole) == x.size else self.add(Expand(whole), x)

    def full(self, dims: Iterable[int], value: Operand, dtype: Dtype) -> Value:
        return self.expand(self.lifted(value, dtype), dims)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        axis = axis_in(axis, parts[0].rank)
        filled = [
            each for each in parts if each.dims[axis : axis + 1] != (0,) and each.dims != (0,)
        ]
        return (filled or parts)[0] if len(filled) < 2 else self.add(Concat(axis), *filled)

    def pad(self, x: Value, sides: Sequence[tuple[int, int]], value: Operand = 0) -> Value:
        """`sides` are of the last axes. A negative one cuts."""
        whole = [(0, 0)] * (x.rank - len(sides)) + list(sides)
        grown = tuple((max(before, 0), max(after, 0)) for before, after in whole)
        if any(map(any, grown)):
            x = self.add(Pad(grown), x, self.reshape(self.lifted(value, x.dtype), ()))
        for axis, (before, after) in enumerate(whole):
            x = self.slice(x, axis, range(max(-before, 0), x.dims[axis] + min(after, 0)))
        return x

    def gather(self, table: Value, places: Operand, axis: int = 0) -> Value:
        axis, places = axis_in(axis, table.rank), self.lifted(places, I64)
        if places.dtype.kind not in "iu":
            raise Refusal(f"its indices are {places.dtype}")
        op = Gather(axis)
        ((dims, _),) = op.infer(table, places)
        if places.array is not None and places.size and not table.is_constant:
            flat = places.array.ravel() % table.dims[axis]
            step = int(flat[1] - flat[0]) if flat.size > 1 else 1
            if step and np.all(np.diff(flat) == step):
                chosen = range(flat[0], flat[-1] + step, step)
                return self.reshape(self.slice(table, axis, chosen), dims)
            places = self.constant(flat.reshape(places.dims), I32)
        return self.add(
            op, table, places if places.dtype in (I8, U8, I64) else self.cast(places, I32)
        )

    def gather_points(self, table: Value, places: Sequence[Value]) -> Value:
        """`places` broadcast together, and index the table's first axes."""
        sizes = table.dims[: len(places)]
        entries = math.prod(sizes)
        flat, is_inside = self.constant(0, I64), self.constant(True)
        for size, given in zip(sizes, places, strict=True):
            place = self.cast(given, I64)
            is_inside = (place >= -size) & (place < size) & is_inside
            flat = flat * size + self.apply("where", place < 0, place + size, place)
        rows = self.reshape(table, (entries, *table.dims[len(places) :]))
        # An index outside its own axis must not land within the table.
        return self.gather(rows, self.apply("where", is_inside, flat, entries))

    def reduce(self, kind: str, x: Value, axes: Iterable[int], keeps: bool = True) -> Value:
        chosen = tuple(sorted({axis_in(axis, x.rank) for axis in axes}))
        op = Reduce(kind, chosen, I64 if "_" in kind else x.dtype)
        ((dims, dtype),) = op.infer(x)
        if x.size == 0:
            result = self.full(dims, neutral(kind, dtype), dtype)
        else:
            result = x if dims == x.dims and "_" not in kind else self.add(op, x)
        return result if keeps else self.squeeze(result, *chosen)

    def quantize(self, x: Value, scale: Value, zero: Value) -> Value:
        """To the dtype of `zero`."""
        if zero.dtype.kind not in "iu" or zero.dtype.itemsize > 2:
            raise Refusal(f"its codes are {zero.dtype}, but must be integers of 8 or 16 bits")
        if quantizer := one_quantizer(scale, zero):
            return self.add(Quantize(quantizer, zero.dtype), self.cast(x, F32))
        return self.code(
            self.cast(x, F32) / self.cast(scale, F32), self.cast(zero, I32), zero.dtype
        )

    def code(self, steps: Value, zero: Value, dtype: Dtype) -> Value:
        expression = Call("code", (Arg(0), Arg(1)), TAGS.get(dtype, dtype.name))
        return self.add(Map(expression, dtype), steps, zero)

    def dequantize(self, x: Value, scale: Value, zero: Value) -> Value:
        """To f32."""
        if not x.is_constant and (quantizer := one_quantizer(scale, zero)):
            return self.add(Dequantize(quantizer), x)
        if x.array is not None and scale.array is not None and zero.array is not None:
            return self.dequantized_constant(x.array, scale.array, zero.array)
        steps = self.cast(x, I32) - self.cast(zero, I32)
        return self.cast(steps, F32) * self.cast(scale, F32)

    def dequantized_constant(self, codes: Array, scale: Array, zero: Array) -> Value:
        dims: Dims = broadcast_dims(codes.shape, scale.shape, zero.shape)
        self.count_constant(math.prod(dims))
        wide = np.float64 if codes.itemsize > 2 else np.float32
        result = self.constant((codes.astype(wide) - zero.astype(wide)) * scale.astype(F32), F32)
        if codes.dtype in (I8, U8):
            parts = (codes, scale.astype(F32), zero)
            result.coded = Coded(*(np.broadcast_to(each, dims) for each in parts))
        return result


def one_quantizer(scale: Value, zero: Value) -> Quantizer | None:
    """For 8-bit codes with one constant scale that the kernels take."""
    if scale.scalar is None or zero.scalar is None or zero.dtype not in (I8, U8):
        return None
    is_normal = 2.0**-126 <= scale.scalar < math.inf
    return Quantizer(scale.scalar, int(zero.scalar)) if is_normal else None


def builder_of(value: Value) -> Builder:
    assert isinstance(value.graph, Builder)
    return value.graph
