"""The operators that only rearrange or make elements. Codes pass through them as they are."""

import math

import numpy as np

from ....refusal import Refusal
from ...ir.graph import I64, Dims, Value, times
from ...ops import layers
from ...ops.builder import axis_in, builder_of
from ...ops.elementwise import broadcast_dims
from .node import ANY, INT8, REAL, TfliteNode, translates


def sizes_at(at: TfliteNode, index: int, role: str) -> list[int]:
    if min(sizes := at.integers(index, role), default=0) < 0:
        raise Refusal(f"its {role} must not be negative")
    return sizes


def sides_at(at: TfliteNode, index: int, role: str, axes: int) -> list[tuple[int, int]]:
    if len(sizes := sizes_at(at, index, role)) != 2 * axes:
        raise Refusal(f"its {role} must be two numbers for each of {axes} axes")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def is_quantized(at: TfliteNode) -> bool:
    return at.form != REAL and bool(at.operator.outputs[0].scales.any())


def zero_of(at: TfliteNode) -> int:
    return at.output_quantizer.zero_point if is_quantized(at) else 0


@translates("RESHAPE", ANY)
def reshape(at: TfliteNode) -> Value:
    given = at.optional(1)
    if given and given.rank == 1:
        sizes = at.integers(1, "shape")
    else:
        sizes = at.get("NewShape") or list(at.operator.outputs[0].dims)
        sizes = [] if sizes == [0] else sizes  # An old way to write a scalar.
    known = math.prod(size for size in sizes if size != -1)
    return at.to.reshape(at[0], [at[0].size // known if size == -1 else size for size in sizes])


@translates("SQUEEZE", ANY)
def squeeze(at: TfliteNode) -> Value:
    ones = [axis for axis, size in enumerate(at[0].dims) if size == 1]
    return at.to.squeeze(at[0], *(at.get("SqueezeDims") or ones))


@translates("EXPAND_DIMS", ANY)
def expand_dims(at: TfliteNode) -> Value:
    return at.to.unsqueeze(at[0], at.integer(1, "axis"))


@translates("TRANSPOSE", ANY)
def transpose(at: TfliteNode) -> Value:
    return at.to.transpose(at[0], at.integers(1, "order"))


@translates("SHAPE RANK", ANY)
def shape(at: TfliteNode) -> Value:
    return at.to.constant(at[0].dims if at.op == "SHAPE" else at[0].rank, at.output_dtype)


@translates("BROADCAST_ARGS")
def broadcast_shapes(at: TfliteNode) -> Value:
    dims = broadcast_dims(*(tuple(sizes_at(at, i, "shapes")) for i in (0, 1)))
    return at.to.constant(dims, at.output_dtype)


@translates("BROADCAST_TO", ANY)
def broadcast(at: TfliteNode) -> Value:
    return at.to.expand(at[0], sizes_at(at, 1, "shape"))


@translates("FILL", ANY)
def fill(at: TfliteNode) -> Value:
    return at.to.expand(at.to.reshape(at[1], ()), sizes_at(at, 0, "shape"))


@translates("ZEROS_LIKE", ANY)
def zeros_like(at: TfliteNode) -> Value:
    return at.to.full(at[0].dims, 0, at[0].dtype)


@translates("RANGE")
def numbers(at: TfliteNode) -> Value:
    start, limit, step = (at.constant(i, "bounds and step").reshape(()) for i in range(3))
    count = max(math.ceil((limit - start).item() / step.item()), 0)
    at.to.count_constant(count)
    return at.to.constant(start + np.arange(count) * step, start.dtype)


@translates("ONE_HOT", ANY)
def one_hot(at: TfliteNode) -> Value:
    to, places, depth = at.to, at[0], at.integer(1, "depth")
    axis = axis_in(at.get("Axis"), places.rank + 1)
    to.count_constant(depth)
    classes = np.arange(depth).reshape(-1, *[1] * (places.rank - axis))
    is_hot = to.apply("equal", to.unsqueeze(places, axis), classes)
    return to.apply("where", is_hot, to.reshape(at[2], ()), to.reshape(at[3], ()))


@translates("TILE", ANY)
def tile(at: TfliteNode) -> Value:
    to, x = at.to, at[0]
    pairs = list(zip(sizes_at(at, 1, "multiples"), x.dims, strict=True))
    spread = to.expand(to.unsqueeze(x, *range(0, 2 * x.rank, 2)), sum(pairs, ()))
    return to.reshape(spread, map(math.prod, pairs))


@translates("CONCATENATION", ANY)
def concatenate(at: TfliteNode) -> Value:
    if at.get("FusedActivationFunction"):
        raise Refusal("it cannot have a fused activation")
    if is_quantized(at) and set(map(at.quantizer, range(len(at.inputs)))) != {at.output_quantizer}:
        raise Refusal("its inputs must have its output's scale and zero point")
    return at.to.concat(at.values, at.get("Axis"))


@translates("PACK", ANY)
def pack(at: TfliteNode) -> Value:
    return at.to.concat([at.to.unsqueeze(x, at.get("Axis")) for x in at.values], at.get("Axis"))


def equal_parts(at: TfliteNode, x: Value, axis: int) -> list[Value]:
    count = len(at.operator.outputs)
    return at.to.split(x, axis, [x.dims[axis_in(axis, x.rank)] // count] * count)


@translates("UNPACK", ANY)
def unpack(at: TfliteNode) -> list[Value]:
    return [at.to.squeeze(x, at.get("Axis")) for x in equal_parts(at, at[0], at.get("Axis"))]


@translates("SPLIT", ANY)
def split(at: TfliteNode) -> list[Value]:
    return equal_parts(at, at[1], at.integer(0, "axis"))


@translates("SPLIT_V", ANY)
def split_unevenly(at: TfliteNode) -> list[Value]:
    sizes, axis = at.integers(1, "sizes"), axis_in(at.integer(2, "axis"), at[0].rank)
    rest = at[0].dims[axis] - sum(size for size in sizes if size != -1)
    return at.to.split(at[0], axis, [rest if size == -1 else size for size in sizes])


@translates("SLICE", ANY)
def slice_block(at: TfliteNode) -> Value:
    x = at[0]
    ranges = zip(sizes_at(at, 1, "begin"), at.integers(2, "size"), x.dims, strict=True)
    for axis, (first, count, size) in enumerate(ranges):
        end = size if count == -1 else first + count
        if not first <= end <= size:
            raise Refusal(f"it takes {first} to {end} from an axis of {size}")
        x = at.to.slice(x, axis, range(first, end))
    return x


@translates("STRIDED_SLICE", ANY)
def strided_slice(at: TfliteNode) -> Value:
    to, x, axis = at.to, at[0], 0
    roles = enumerate(("begin", "end", "strides"), 1)
    entries = list(zip(*(at.integers(i, role) for i, role in roles), strict=True))

    def is_set(mask: str, entry: int) -> bool:
        return bool(at.get(f"{mask}Mask") >> entry & 1)

    for i, (begin, end, step) in enumerate(entries):
        if is_set("Ellipsis", i):
            axis = x.rank - sum(not is_set("NewAxis", j) for j in range(i + 1, len(entries)))
        elif is_set("NewAxis", i):
            x, axis = to.unsqueeze(x, axis), axis + 1
        elif is_set("ShrinkAxis", i):
            x = to.gather(x, 0 if is_set("Begin", i) else begin, axis)
        else:
            first = None if is_set("Begin", i) else begin
            places = range(x.dims[axis])
            end += slice(first, None, step).indices(len(places))[0] * at.get("Offset")
            chosen = places[first : None if is_set("End", i) else end : step]
            x, axis = to.slice(x, axis, chosen), axis + 1
    return x


@translates("REVERSE_V2", ANY)
def reverse(at: TfliteNode) -> Value:
    x = at[0]
    for axis in at.integers(1, "axes"):
        x = at.to.slice(x, axis, range(x.dims[axis_in(axis, x.rank)])[::-1])
    return x


@translates("PAD PADV2", ANY)
def pad(at: TfliteNode) -> Value:
    return at.to.pad(at[0], sides_at(at, 1, "padding", at[0].rank), at.optional(2) or zero_of(at))


@translates("MIRROR_PAD", ANY)
def mirror_pad(at: TfliteNode) -> Value:
    x, mode = at[0], "symmetric" if at.get("Mode") else "reflect"
    for axis, sides in enumerate(sides_at(at, 1, "padding", x.rank)):
        x = layers.pad_with_edges(x, axis, sides, mode)
    return x


@translates("GATHER", ANY)
def gather(at: TfliteNode) -> Value:
    to, table, places = at.to, at[0], at[1]
    axis, batch = axis_in(at.get("Axis"), table.rank), at.get("BatchDims")
    batch += places.rank * (batch < 0)
    if not batch:
        return to.gather(table, places, axis)
    if not 0 < batch <= axis or table.dims[:batch] != places.dims[:batch]:
        raise Refusal(
            f"{times(table.dims)} and {times(places.dims)} share no batch of {batch} axes"
        )
    places = to.unsqueeze(places, *range(batch, axis))
    outer = np.indices((*table.dims[:axis], *[1] * (places.rank - axis)), I64, sparse=True)
    return to.gather_points(table, [*map(to.constant, outer[:axis]), places])


@translates("GATHER_ND", ANY)
def gather_points(at: TfliteNode) -> Value:
    to, places = at.to, at[1]
    return to.gather_points(at[0], [to.gather(places, i, -1) for i in range(places.dims[-1])])


@translates("EMBEDDING_LOOKUP", ANY)
def embedding(at: TfliteNode) -> Value:
    return at.to.gather(at.real(1) if at.output_dtype.kind == "f" else at[1], at[0])


def regrouped(x: Value, split: Dims, order: Dims, joined: Dims) -> Value:
    to = builder_of(x)
    return to.reshape(to.transpose(to.reshape(x, split), order), joined)


@translates("DEPTH_TO_SPACE", ANY)
def depth_to_space(at: TfliteNode) -> Value:
    (batch, height, width, channels), side = at[0].dims, at.get("BlockSize")
    split = (batch, height, width, side, side, channels // side**2)
    joined = (batch, height * side, width * side, split[-1])
    return regrouped(at[0], split, (0, 1, 3, 2, 4, 5), joined)


@translates("SPACE_TO_DEPTH", ANY)
def space_to_depth(at: TfliteNode) -> Value:
    (batch, height, width, channels), side = at[0].dims, at.get("BlockSize")
    split = (batch, height // side, side, width // side, side, channels)
    joined = (batch, height // side, width // side, channels * side**2)
    return regrouped(at[0], split, (0, 1, 3, 2, 4, 5), joined)


@translates("SPACE_TO_BATCH_ND", ANY)
def space_to_batch(at: TfliteNode) -> Value:
    x, block = at[0], sizes_at(at, 1, "block")
    axes = len(block)
    sides = sides_at(at, 2, "padding", axes) + [(0, 0)] * (x.rank - 1 - axes)
    if at.form == INT8 and zero_of(at) and any(map(any, sides)):
        raise Refusal("TensorFlow Lite Micro pads it with the code 0, which is not its zero point")
    x = at.to.pad(x, sides, zero_of(at))
    pairs = [(size // side, side) for size, side in zip(x.dims[1:], block, strict=False)]
    split = (x.dims[0], *sum(pairs, ()), math.prod(x.dims[1 + axes :]))
    order = (*range(2, 2 * axes + 1, 2), 0, *range(1, 2 * axes + 2, 2))
    joined = (x.dims[0] * math.prod(block), *(size for size, _ in pairs), *x.dims[1 + axes :])
    return regrouped(x, split, order, joined)


@translates("BATCH_TO_SPACE_ND", ANY)
def batch_to_space(at: TfliteNode) -> Value:
    x, block = at[0], sizes_at(at, 1, "block")
    axes, batch = len(block), x.dims[0] // math.prod(block)
    sizes, rest = x.dims[1 : 1 + axes], x.dims[1 + axes :]
    order = (axes, *(j for i in range(axes) for j in (axes + 1 + i, i)), 2 * axes + 1)
    joined = (batch, *(size * side for size, side in zip(sizes, block, strict=True)), *rest)
    whole = regrouped(x, (*block, batch, *sizes, math.prod(rest)), order, joined)
    cuts = [(-before, -after) for before, after in sides_at(at, 2, "crops", axes)]
    return at.to.pad(whole, cuts + [(0, 0)] * len(rest))
