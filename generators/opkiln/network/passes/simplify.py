"""Rules that move views past elementwise nodes, so that those meet and cancel."""

from itertools import pairwise

from ..ir.graph import Dims, Node, Value
from ..ops.builder import Builder
from ..ops.elementwise import FlipSign, function_of
from ..ops.images import Pool
from ..ops.reductions import ELEMENT, Reduce
from ..ops.views import Concat, Pad, Reshape, Slice, Transpose, inverse


def join_views(to: Builder, node: Node) -> Value | None:
    op, given = node.op, node.inputs[0]
    if isinstance(op, Reshape) and isinstance(given.op, Reshape):
        return to.reshape(given, op.dims)
    if isinstance(op, Transpose) and isinstance(given.op, Transpose):
        return to.transpose(given, op.order)
    return None


def join_slices(to: Builder, node: Node) -> Value | None:
    """Parts of one value that a concatenation puts side by side again."""
    if not isinstance(op := node.op, Concat):
        return None
    for i, (left, right) in enumerate(pairwise(node.inputs)):
        a, b = left.op, right.op
        if not isinstance(a, Slice) or not isinstance(b, Slice) or left.operands != right.operands:
            continue
        if (a.axis, a.step, b.axis, b.step, b.first) == (op.axis, 1, op.axis, 1, a.first + a.count):
            both = to.slice(left.operands[0], op.axis, range(a.first, b.first + b.count))
            return to.concat([*node.inputs[:i], both, *node.inputs[i + 2 :]], op.axis)
    return None


def share_conversion(to: Builder, node: Node) -> Value | None:
    """Several products of one dynamically quantized value each ask for it."""
    users = node.inputs[0].users if node.op == FlipSign() else [node]
    first = next(each for each in users if each.op == node.op)
    return None if first is node else first.output


def drop_idle(to: Builder, node: Node) -> Value | None:
    given, function = node.inputs[0], function_of(node.output)
    idle = {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(function or "")
    other = node.inputs[-1].array
    is_idle = idle is not None and other is not None and other.size < 4096 and (other == idle).all()
    return given if is_idle and given.dims == node.output.dims else None


def constant_last(to: Builder, node: Node) -> Value | None:
    """Later rules then look for it in one place."""
    function = function_of(node.output)
    if function in ("add", "mul", "min", "max") and node.inputs[0].is_constant:
        return to.apply(function, *node.inputs[::-1])
    return None


def has_one_long_axis(value: Value) -> bool:
    return sum(size > 1 for size in value.dims) <= 1


def transpose_later(to: Builder, node: Node) -> Value | None:
    """Models with the channels last wrap each convolution in two transposes."""
    rank = node.output.rank
    orders = {x.op.order for x in node.inputs if isinstance(x.op, Transpose) and x.rank == rank}
    order = orders.pop() if len(orders) == 1 else None
    op = order and node.op.permuted(order)
    others = [x for x in node.inputs if not isinstance(x.op, Transpose) or x.rank != rank]
    if not order or not op or not all(x.is_constant or has_one_long_axis(x) for x in others):
        return None
    inputs = [
        to.transpose(to.with_rank(x, rank), inverse(order)) if x.rank else x for x in node.inputs
    ]
    return to.transpose(to.add(op, *inputs), order)


def long_axes(dims: Dims) -> list[int]:
    return [axis for axis, size in enumerate(dims) if size > 1]


def reshape_later(to: Builder, node: Node) -> Value | None:
    """As after a convolution of one axis, or a product that was given a matrix."""
    dims, computed = node.output.dims, [x for x in node.inputs if not x.is_constant]
    is_reshaped = all(isinstance(x.op, Reshape) and x.dims == dims for x in computed)
    if not computed or not is_reshaped or node.op.permuted(tuple(range(len(dims)))) is not node.op:
        return None
    before = computed[0].operands[0].dims
    if any(x.operands[0].dims != before for x in computed):
        return None
    only_adds_axes = [dims[x] for x in long_axes(dims)] == [before[x] for x in long_axes(before)]

    def earlier_dims(constant: Value) -> Dims | None:
        own = (1,) * (len(dims) - constant.rank) + constant.dims
        if constant.size == 1:
            return ()
        if only_adds_axes:
            sizes = dict(zip(long_axes(before), (own[x] for x in long_axes(dims)), strict=True))
            return tuple(sizes.get(axis, 1) for axis in range(len(before)))
        return own[-1:] if constant.size == own[-1] == before[-1] else None

    shapes = [earlier_dims(x) if x.is_constant else before for x in node.inputs]
    if None in shapes:
        return None
    inputs = [to.reshape(x, shape or ()) for x, shape in zip(node.inputs, shapes, strict=True)]
    return to.reshape(to.add(node.op, *inputs), dims)


def pad_later(to: Builder, node: Node) -> Value | None:
    """Past the axis that a convolution of one axis gains, so that it can take the padding over."""
    given = node.inputs[0]
    if not isinstance(node.op, Reshape) or not isinstance(given.op, Pad) or given.rank != 3:
        return None
    if node.op.dims != (*given.dims[:2], 1, given.dims[2]):
        return None
    sides, (inner, value) = given.op.sides, given.operands
    return to.add(Pad((*sides[:2], (0, 0), sides[2])), to.unsqueeze(inner, 2), value)


def pool_whole_image(to: Builder, node: Node) -> Value | None:
    op, given = node.op, node.inputs[0]
    if not isinstance(op, Reduce) or op.axes != (2, 3) or given.rank != 4:
        return None
    kind = {"mean": "average", "max": "max"}.get(op.kind)
    is_plain = op.expression == ELEMENT and given.dtype.kind == "f"
    return to.add(Pool(kind), given) if kind and is_plain else None


RULES = (
    join_views,
    join_slices,
    share_conversion,
    constant_last,
    drop_idle,
    transpose_later,
    reshape_later,
    pad_later,
)
