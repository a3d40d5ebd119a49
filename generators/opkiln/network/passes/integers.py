"""Running layers on codes, where they lie between a `Dequantize` and a `Quantize`.

What is left of those two becomes elementwise functions, as the model describes them.
"""

from dataclasses import replace

import numpy as np

from ..ir.graph import F32, I8, I32, U8, Array, Coded, Dtype, Node, Op, Quantizer, Value
from ..ops.builder import Builder
from ..ops.convolution import Convolution, Stage
from ..ops.elementwise import Dequantize, FlipSign, Map, Quantize, flipped
from ..ops.images import Pool, Resize
from ..ops.views import Concat, Expand, Pad, Windows
from .rewrite import Rule, is_used_once, rewrite

MOST_AVERAGED = 1 << 23


def picked_inputs(op: Op | None) -> int:
    """Of so many first inputs it picks the same elements before a rising function as after."""
    if isinstance(op, Pool | Resize):
        return int(op.kind == "max" if isinstance(op, Pool) else op.interpolation != "linear")
    return op.moved_inputs if op else 0


def signed_form(coded: Coded) -> tuple[Array, Array]:
    """The codes and each output's zero point."""
    shift = 128 * (coded.codes.dtype == U8)
    return coded.codes.astype(np.int16) - shift, coded.zero_points[:, 0, 0, 0].astype(int) - shift


def usable_codes(stage: Stage) -> Coded | None:
    """If they have one quantizer for each output, and the kernels take their zero points."""
    coded = stage.coded
    if not coded or any(np.any(x != x[:, :1, :1, :1]) for x in (coded.scales, coded.zero_points)):
        return None
    return coded if len(set(signed_form(coded)[1])) == 1 else None


def code_dtype(graph: Builder, likes_unsigned: bool) -> Dtype:
    """Of all the network's codes.

    Only unsigned ones go with weights that have a zero point, and only signed ones give floats.
    """
    layers = [(x.op, x.output) for x in graph.nodes() if isinstance(x.op, Convolution)]
    coded = [(codes, result) for op, result in layers if (codes := usable_codes(op.last))]
    if any(signed_form(codes)[1].any() for codes, _ in coded):
        return U8
    requantized = sum(any(isinstance(x.op, Quantize) for x in result.users) for _, result in coded)
    return U8 if likes_unsigned and 2 * requantized > len(coded) else I8


def with_sign(dtype: Dtype) -> Rule:
    def change_sign(to: Builder, node: Node) -> Value | None:
        op, given = node.op, node.inputs[0]
        if isinstance(op, Quantize) and op.dtype != dtype:
            return to.add(FlipSign(), to.add(Quantize(flipped(op.quantizer, dtype), dtype), given))
        if isinstance(op, Dequantize) and given.dtype != dtype:
            return to.add(Dequantize(flipped(op.quantizer, dtype)), to.add(FlipSign(), given))
        return given.operands[0] if op == FlipSign() == given.op else None

    return change_sign


def convert_later(to: Builder, node: Node) -> Value | None:
    """A dequantization or a change of sign moves past what only picks elements."""
    moved = node.inputs[: picked_inputs(node.op)]
    op = moved[0].op if moved else None
    if isinstance(node.op, Pad) and isinstance(op, Dequantize) and moved[1].scalar == 0:
        codes = moved[0].operands[0]
        return to.add(op, to.add(node.op, codes, to.constant(op.quantizer.zero_point, codes.dtype)))
    if not isinstance(op, Dequantize | FlipSign) or any(x.op != op for x in moved):
        return None
    return to.add(op, to.add(node.op, *(x.operands[0] for x in moved), *node.inputs[len(moved) :]))


def quantize_earlier(to: Builder, node: Node) -> Value | None:
    """So that it meets the layer that computes, unless it would then have more elements."""
    given = node.inputs[0]
    if not isinstance(node.op, Quantize) or not given.node or not is_used_once(given):
        return None
    count = given.node.op.moved_inputs
    if (
        not count
        or isinstance(given.op, Expand | Windows)
        or (not isinstance(given.op, Concat | Pad) and given.operands[0].size > given.size)
    ):
        return None
    inputs = [to.add(node.op, x) if i < count else x for i, x in enumerate(given.operands)]
    return to.add(given.node.op, *inputs)


def cancel_quantize(to: Builder, node: Node) -> Value | None:
    op, given = node.op, node.inputs[0]
    if isinstance(op, Quantize) and given.op == Dequantize(op.quantizer):
        codes = given.operands[0]
        # A dequantized code that overflows would not come back.
        return codes if codes.dtype == op.dtype and op.quantizer.scale < 1e36 else None
    return None


def longest_sums(stage: Stage) -> Array:
    """For each output, in units of the sum's scale and without the bias."""
    steps = stage.filter.astype(np.int16) - stage.zero_point
    sums: Array = 255 * np.abs(steps).sum(axis=(1, 2, 3), dtype=np.int64)
    return sums


def on_codes(stage: Stage, source: Quantizer, dtype: Dtype) -> Stage | None:
    """With a filter of codes. Its bias is still real."""
    if not (coded := usable_codes(stage)):
        return None
    codes, zero_points = signed_form(coded)
    scales, shift = coded.scales[:, 0, 0, 0], 128 * bool(zero_points[0])
    products = scales * np.float32(source.scale)
    if (shift and dtype != U8) or not np.all((products > 0) & np.isfinite(products)):
        return None
    return Stage(
        (codes + shift).astype(U8 if shift else I8),
        stage.bias,
        stage.activation,
        scales=scales[:1] if np.all(scales == scales[0]) else scales,
        zero_point=int(zero_points[0]) + shift,
    )


def with_bias_codes(stage: Stage, source: Quantizer, output: Quantizer) -> Stage | None:
    """None if the sums could overflow.

    A trained network has dead channels, whose weights are so tiny that the bias fills all 32 bits.
    Those get a coarser scale, provided that it cannot move a result by a quarter of a code.
    """
    assert stage.scales is not None
    own = np.broadcast_to(stage.scales, stage.filter.shape[:1])
    scales = own * np.float32(source.scale)
    bias = np.zeros(scales.shape) if stage.bias is None else stage.bias.astype(float) / scales
    terms = stage.filter[0].size
    # Rounding can add half a unit to each weight, and to the bias.
    room = 2**31 - 128 * (terms + 1)
    if room <= 0 or not np.all(np.isfinite(bias)):
        return None
    coarser = np.exp2(np.ceil(np.log2(np.maximum((np.abs(bias) + longest_sums(stage)) / room, 1))))
    if np.any((coarser > 1) & (128 * terms * coarser * scales > output.scale / 4)):
        return None
    if np.any(coarser > 1):
        steps = np.rint(
            (stage.filter.astype(float) - stage.zero_point) / coarser.reshape(-1, 1, 1, 1)
        )
        codes = (steps + stage.zero_point).astype(stage.filter.dtype)
        stage = replace(stage, filter=codes, scales=(own * coarser).astype(F32))
    return replace(
        stage, bias=None if stage.bias is None else np.rint(bias / coarser), output=output
    )


def quantizers_behind(values: list[Value]) -> list[Quantizer]:
    found = [x.op.quantizer for x in values if isinstance(x.op, Dequantize)]
    return found if len(found) == len(values) else []


def run_on_codes(to: Builder, node: Node) -> Value | None:
    last, given = node.op, node.inputs[0]
    op, sources = given.op, quantizers_behind(given.operands)
    if not isinstance(last, Quantize) or not is_used_once(given) or not sources:
        return None
    codes = [each.operands[0] for each in given.operands]
    if isinstance(op, Pool) and op.kind == "average":
        is_countable = codes[0].dims[2] * codes[0].dims[3] <= MOST_AVERAGED
        return (
            to.add(replace(op, quantizers=(sources[0], last.quantizer)), *codes)
            if is_countable
            else None
        )
    if not isinstance(op, Convolution) or op.last.activation.function in (
        "sigmoid",
        "silu",
        "hard_sigmoid",
    ):
        return None
    stage = on_codes(op.last, sources[0], last.dtype)
    if not stage or not (stage := with_bias_codes(stage, sources[0], last.quantizer)):
        return None
    residual = sources[1] if len(sources) > 1 else None
    return to.add(replace(op, stages=(stage,), source=sources[0], residual=residual), *codes)


def read_codes(to: Builder, node: Node) -> Value | None:
    """A convolution whose results stay floats."""
    op, sources = node.op, quantizers_behind(node.inputs[:1])
    if not isinstance(op, Convolution) or not sources:
        return None
    codes = node.inputs[0].operands[0]
    stage = on_codes(op.last, sources[0], I8)
    if not stage or np.any(longest_sums(stage) >= 2**31):
        return None
    if codes.dtype == U8:
        codes, sources = to.add(FlipSign(), codes), [flipped(sources[0], I8)]
    return to.add(replace(op, stages=(stage,), source=sources[0]), codes, *node.inputs[1:])


def is_made_of_codes(value: Value, depth: int = 4) -> bool:
    if isinstance(value.op, Dequantize) or value.is_constant:
        return True
    return (
        depth > 0
        and isinstance(value.op, Map)
        and all(is_made_of_codes(x, depth - 1) for x in value.operands)
    )


def quantize_by_function(to: Builder, node: Node) -> Value | None:
    """The numbers are inputs of one element, so that layers with other scales share their code."""
    op, given = node.op, node.inputs[0]
    if not isinstance(op, Quantize):
        return None
    dims = (1,) * min(given.rank, 1)
    scale, zero = (
        np.full(dims, op.quantizer.scale, F32),
        np.full(dims, op.quantizer.zero_point, I32),
    )
    # A division is slower, and a tie of a sum of codes is as near to either side.
    is_sum = len([x for x in given.operands if not x.is_constant]) > 1 and is_made_of_codes(given)
    steps = (
        given * (1 / scale)
        if is_sum and not any(x.op and isinstance(x.op, Map) for x in given.operands)
        else given / scale
    )
    return to.code(steps, to.constant(zero), op.dtype)


def dequantize_by_function(to: Builder, node: Node) -> Value | None:
    op, given = node.op, node.inputs[0]
    if isinstance(op, FlipSign):
        return to.cast(to.apply("bit_xor", to.cast(given, I32), 128), node.output.dtype)
    if not isinstance(op, Dequantize):
        return None
    dims = (1,) * min(given.rank, 1)
    steps = to.cast(given, I32) - np.full(dims, op.quantizer.zero_point)
    return to.cast(steps, F32) * np.full(dims, op.quantizer.scale)


def use_integers(graph: Builder, likes_unsigned: bool, *others: Rule) -> None:
    """`others` apply to what these rules uncover."""
    rewrite(
        graph,
        with_sign(code_dtype(graph, likes_unsigned)),
        cancel_quantize,
        convert_later,
        quantize_earlier,
        *others,
    )
    rewrite(graph, run_on_codes, cancel_quantize, *others)
    rewrite(graph, read_codes)
    rewrite(graph, quantize_by_function)
    rewrite(graph, dequantize_by_function)
