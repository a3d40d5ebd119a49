"""The nodes that make constants, or rearrange and pick elements."""

import math

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import F32, I64, Value
from ...ops.builder import axis_in
from ...ops.layers import pad_with_edges
from .elementwise import dtype_of
from .node import OnnxNode, translates


@translates("Constant")
def constant(at: OnnxNode) -> Value:
    ((name, value),) = at.attributes.items()
    return at.to.constant(value, F32 if "float" in name else I64 if "int" in name else None)


@translates("ConstantOfShape")
def constant_of_shape(at: OnnxNode) -> Value:
    value = np.asarray(at.get("value", np.float32(0))).reshape(())
    return at.to.full(at.integers(0, "shape"), at.to.constant(value), value.dtype)


@translates("Shape Size")
def shape(at: OnnxNode) -> Value:
    return at.to.constant(
        at[0].size if at.op == "Size" else at[0].dims[at.get("start") : at.get("end")], I64
    )


@translates("Range")
def counting(at: OnnxNode) -> Value:
    start, limit, step = (at.constant(i, "bounds").reshape(()) for i in range(3))
    count = max(math.ceil((limit.item() - start.item()) / step.item()), 0)
    at.to.count_constant(count)
    return at.to.constant(start + np.arange(count) * step, start.dtype)


@translates("EyeLike")
def eye(at: OnnxNode) -> Value:
    at.to.count_constant(at[0].size)
    dtype = dtype_of(at.get("dtype")) if at.get("dtype") else at[0].dtype
    return at.to.constant(np.eye(at[0].dims[0], at[0].dims[1], at.get("k", 0), dtype))


@translates("Reshape")
def reshape(at: OnnxNode) -> Value:
    x, wanted = at[0], at.integers(1, "shape")
    dims = [size or (0 if at.get("allowzero") else x.dims[i]) for i, size in enumerate(wanted)]
    if dims.count(-1) == 1 and (rest := -math.prod(dims)) > 0 and x.size % rest == 0:
        dims[dims.index(-1)] = x.size // rest
    return at.to.reshape(x, dims)


@translates("Flatten")
def flatten(at: OnnxNode) -> Value:
    dims, axis = at[0].dims, at.get("axis", 1)
    return at.to.reshape(at[0], (math.prod(dims[:axis]), math.prod(dims[axis:])))


@translates("Squeeze")
def squeeze(at: OnnxNode) -> Value:
    ones = [axis for axis, size in enumerate(at[0].dims) if size == 1]
    return at.to.squeeze(at[0], *at.integers(1, "axes", ones))


@translates("Unsqueeze")
def unsqueeze(at: OnnxNode) -> Value:
    return at.to.unsqueeze(at[0], *at.integers(1, "axes"))


@translates("Transpose")
def transpose(at: OnnxNode) -> Value:
    return at.to.transpose(at[0], at.get("perm", range(at[0].rank)[::-1]))


@translates("Expand")
def expand(at: OnnxNode) -> Value:
    return at.to.expand(at[0], at.integers(1, "shape"))


@translates("Tile")
def tile(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    pairs = list(zip(at.integers(1, "repeats"), x.dims, strict=True))
    spread = to.expand(
        to.unsqueeze(x, *range(0, 2 * x.rank, 2)), [n for pair in pairs for n in pair]
    )
    return to.reshape(spread, map(math.prod, pairs))


@translates("Concat")
def concat(at: OnnxNode) -> Value:
    return at.to.concat(at.values, at.get("axis", 1))


@translates("Split")
def split(at: OnnxNode) -> tuple[Value, ...]:
    axis, count = at.get("axis", 0), len(at.outputs)
    length = at[0].dims[axis_in(axis, at[0].rank)]
    each = -(-length // count)
    even = [max(min(each, length - i * each), 0) for i in range(count)]
    return tuple(at.to.split(at[0], axis, at.integers(1, "split") or even))


@translates("Slice")
def take_slice(at: OnnxNode) -> Value:
    x, starts, ends = at[0], at.integers(1, "starts"), at.integers(2, "ends")
    axes, steps = (
        at.integers(3, "axes", range(len(starts))),
        at.integers(4, "steps", [1] * len(starts)),
    )
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        size = x.dims[axis_in(axis, x.rank)]
        # Unlike Python, ONNX starts at the first element even when it goes backwards.
        x = at.to.slice(x, axis, range(size)[max(start, -size) : end : step])
    return x


@translates("Pad")
def pad(at: OnnxNode) -> Value:
    to, x, pads, mode = at.to, at[0], at.integers(1, "pads"), at.get("mode", "constant")
    axes = [axis_in(axis, x.rank) for axis in at.integers(3, "axes", range(x.rank))]
    given = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    sides = [given.get(axis, (0, 0)) for axis in range(x.rank)]
    if mode == "constant":
        value = at.optional(2)
        return to.pad(x, sides, value if value and value.size else at.get("value", 0))
    if mode not in ("reflect", "edge", "wrap"):
        raise Refusal(f"its mode is {quoted(mode)}")
    x = to.pad(x, [(min(before, 0), min(after, 0)) for before, after in sides])
    for axis, (before, after) in reversed(list(enumerate(sides))):
        x = pad_with_edges(x, axis, (max(before, 0), max(after, 0)), mode)
    return x


@translates("DepthToSpace")
def depth_to_space(at: OnnxNode) -> Value:
    to, (n, c, h, w), block = at.to, at[0].dims, at.get("blocksize")
    if at.get("mode", "DCR") == "DCR":
        moved = to.transpose(
            to.reshape(at[0], (n, block, block, c // block**2, h, w)), (0, 3, 4, 1, 5, 2)
        )
    else:
        moved = to.transpose(
            to.reshape(at[0], (n, c // block**2, block, block, h, w)), (0, 1, 4, 2, 5, 3)
        )
    return to.reshape(moved, (n, c // block**2, h * block, w * block))


@translates("SpaceToDepth")
def space_to_depth(at: OnnxNode) -> Value:
    to, (n, c, h, w), block = at.to, at[0].dims, at.get("blocksize")
    blocks = to.reshape(at[0], (n, c, h // block, block, w // block, block))
    order = (0, 3, 5, 1, 2, 4) if at.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    return to.reshape(to.transpose(blocks, order), (n, c * block**2, h // block, w // block))


@translates("Gather")
def gather(at: OnnxNode) -> Value:
    return at.to.gather(at[0], at[1], at.get("axis", 0))


def own_places(at: OnnxNode, like: Value, axes: int) -> list[Value]:
    """Each element's index along each of the first axes."""
    return [at.to.constant(each, I64) for each in np.indices(like.dims, sparse=True)[:axes]]


@translates("GatherElements")
def gather_elements(at: OnnxNode) -> Value:
    places = own_places(at, at[1], at[0].rank)
    places[axis_in(at.get("axis", 0), at[0].rank)] = at[1]
    return at.to.gather_points(at[0], places)


@translates("GatherND")
def gather_points(at: OnnxNode) -> Value:
    parts = [at.to.gather(at[1], i, -1) for i in range(at[1].dims[-1])]
    return at.to.gather_points(at[0], own_places(at, parts[0], at.get("batch_dims", 0)) + parts)


@translates("ReverseSequence")
def reverse_sequence(at: OnnxNode) -> Value:
    to, time = at.to, at.get("time_axis", 0)
    places = [to.constant(each, I64) for each in np.indices(at[0].dims[:2], sparse=True)]
    lengths = to.unsqueeze(at[1], time)
    places[time] = to.apply(
        "where", places[time] < lengths, lengths - 1 - places[time], places[time]
    )
    return to.gather_points(at[0], places)


@translates("SequenceConstruct SequenceEmpty", "Sequences stay within the model")
def sequence(at: OnnxNode) -> list[Value]:
    return at.values


@translates("SplitToSequence")
def split_to_sequence(at: OnnxNode) -> list[Value]:
    axis, given = at.get("axis", 0), at.setting(1, "split", 1)
    length = at[0].dims[axis_in(axis, at[0].rank)]
    sizes = (
        given
        if isinstance(given, list)
        else [min(given, length - i) for i in range(0, length, given)]
    )
    parts = at.to.split(at[0], axis, sizes)
    return (
        parts
        if at.optional(1) or at.get("keepdims", 1)
        else [at.to.squeeze(x, axis) for x in parts]
    )


@translates("SequenceAt SequenceLength SequenceInsert SequenceErase")
def within_sequence(at: OnnxNode) -> Value | list[Value]:
    parts = list(at.sequence(0))
    if at.op == "SequenceLength":
        return at.to.constant(len(parts), I64)
    if at.op == "SequenceInsert":
        parts.insert(at.integers(2, "position", [len(parts)])[0], at[1])
        return parts
    taken = parts.pop(at.integers(1, "position", [-1])[0])
    return taken if at.op == "SequenceAt" else parts


@translates("ConcatFromSequence")
def concat_sequence(at: OnnxNode) -> Value:
    axis, parts = at.get("axis"), at.sequence(0)
    return at.to.concat(
        [at.to.unsqueeze(x, axis) if at.get("new_axis") else x for x in parts], axis
    )
