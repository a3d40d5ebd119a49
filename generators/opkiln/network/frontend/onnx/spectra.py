"""Fourier transforms, as products with a constant matrix."""

import numpy as np

from ....refusal import Refusal
from ...ir.graph import F32, Array, Value, times
from ...ops import layers
from ...ops.builder import axis_in, builder_of
from ...ops.views import Windows
from .node import OnnxNode, translates


def roots_of_unity(at: OnnxNode, inputs: int, outputs: int, length: int) -> Array:
    if length < 1:
        raise Refusal(f"its length is {length}")
    at.to.count_constant(8 * inputs * outputs)
    turns = np.outer(np.arange(inputs), np.arange(outputs)) % length
    # Rounding makes those on the axes exact.
    return np.asarray(np.exp(-2j * np.pi * turns / length).round(12))


def transformed(x: Value, factors: Array, is_real: bool = False) -> Value:
    """Along the last axis but one. The last has the real part, and maybe the imaginary."""
    to, (*outer, inputs, parts) = builder_of(x), x.dims
    if parts not in (1, 2):
        raise Refusal(f"its input is {times(x.dims)}, but its last axis must have 1 or 2 elements")
    by_part = np.stack([factors, factors * 1j][:parts], 1)
    matrix = np.stack([by_part.real] if is_real else [by_part.real, by_part.imag], -1)
    rows = to.reshape(to.cast(x, F32), (*outer, inputs * parts))
    product = layers.matmul(rows, to.constant(matrix.reshape(inputs * parts, -1), F32))
    return to.cast(to.reshape(product, (*outer, *matrix.shape[2:])), x.dtype)


@translates("DFT", "`inverse` only with `onesided`. The time grows with the square of the length.")
def fourier(at: OnnxNode) -> Value:
    to, (axis,) = at.to, at.integers(2, "axis", [-2 if at.opset >= 20 else 1])
    axis, is_inverse, is_half = axis_in(axis, at[0].rank), at.get("inverse"), at.get("onesided")
    if is_inverse and not is_half:
        raise Refusal("inverse is supported only together with onesided")
    x, size = to.move_axis(at[0], axis, -2), at[0].dims[axis]
    (length,) = at.integers(1, "dft_length", [2 * (size - 1) if is_inverse else size])
    bins = length // 2 + 1 if is_half else length
    inputs = min(size, bins if is_inverse else length)
    factors = roots_of_unity(at, inputs, length if is_inverse else bins, length)
    if is_inverse:
        # Each bin of a half spectrum stands for its mirror image too, unless it is its own.
        is_doubled = 2 * np.arange(inputs) % length > 0
        factors = factors.conj() * (1 + is_doubled[:, None]) / length
    result = transformed(to.slice(x, -2, range(inputs)), factors, is_real=is_inverse)
    return to.move_axis(result, -2, axis)


@translates("STFT", "The time grows with the square of a frame's length")
def short_time_fourier(at: OnnxNode) -> Value:
    to, x, window, (step,) = at.to, at[0], at.optional(2), at.integers(1, "frame_step")
    (length,) = at.integers(3, "frame_length", [window.size if window else x.dims[1]])
    if x.rank != 3 or step < 1 or not 0 < length <= x.dims[1]:
        raise Refusal(f"frames of {length} at steps of {step} do not fit {times(x.dims)}")
    cut = Windows(((x.dims[1] - length) // step + 1,), (length,), (step,), (1,))
    frames = to.move_axis(to.add(cut, to.move_axis(x, 2, 1)), 1, -1)
    factors = roots_of_unity(
        at, length, length // 2 + 1 if at.get("onesided", 1) else length, length
    )
    return transformed(frames * to.reshape(window, (length, 1)) if window else frames, factors)
