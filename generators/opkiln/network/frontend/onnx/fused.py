"""The nodes that ONNX Runtime's optimisers and weight quantizers put into a file."""

import numpy as np

from ....refusal import Refusal
from ...ir.graph import U8, Array, Value
from ...ops import layers
from .node import OnnxNode, translates


@translates("com.microsoft.FusedMatMul", "Neither `transBatchA` nor `transBatchB`")
def fused_matmul(at: OnnxNode) -> Value:
    if at.get("transBatchA") or at.get("transBatchB"):
        raise Refusal("transBatchA and transBatchB are not supported")
    left, right = (
        at.to.move_axis(x, -1, -2) if at.get(name) and x.rank > 1 else x
        for x, name in zip(at.values, ("transA", "transB"), strict=True)
    )
    return layers.matmul(left, right) * float(at.get("alpha", 1))


@translates("com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization")
def skip_normalization(at: OnnxNode) -> tuple[Value, ...]:
    keeps_mean = "Simplified" in at.op
    shift, bias = (None, at.optional(3)) if keeps_mean else (at.optional(3), at.optional(4))
    total = at[0] + bias + at[1] if bias else at[0] + at[1]
    result = layers.normalize_layer(total, -1, at.get("epsilon", 1e-12), keeps_mean) * at[2]
    if at.wants(1) or at.wants(2):
        raise Refusal("its outputs of statistics, which are for training, are not supported")
    return result + shift if shift else result, total, total, total


def unpacked(rows: Array, bits: int) -> Array:
    """The lowest bits of each byte come first."""
    parts: Array = rows[..., None] >> np.arange(0, 8, bits, dtype=U8) & (1 << bits) - 1
    return parts.reshape(len(rows), -1)


@translates("com.microsoft.MatMulNBits", "The weights become floats. No `g_idx`.")
def matmul_of_few_bits(at: OnnxNode) -> Value:
    inputs, outputs, bits = at.get("K"), at.get("N"), at.get("bits", 4)
    if bits not in (2, 4, 8) or at.optional(4):
        raise Refusal("its weights must have 2, 4 or 8 bits, and no g_idx")
    at.to.count_constant(inputs * outputs)
    codes = unpacked(at.constant(1, "weights").reshape(outputs, -1), bits)[:, :inputs]
    blocks = np.arange(inputs) // at.get("block_size")
    scales = at.constant(2, "scales").reshape(outputs, -1)
    zeros = np.full(scales.shape, 1 << bits - 1)
    if at.optional(3):
        given = at.constant(3, "zero points").reshape(outputs, -1)
        zeros = unpacked(given, bits) if given.dtype == U8 else given
    weights = (codes.astype(np.float32) - zeros.astype(np.float32)[:, blocks]) * scales[:, blocks]
    product = layers.matmul(at[0], at.to.constant(weights.T, at[0].dtype))
    return product + at[5] if at.optional(5) else product
