"""Resize and Upsample."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import Array, Value
from ...ops.builder import axis_in
from ..resizing import by_kernel, by_taps
from .node import OnnxNode, translates

HALF = Fraction(1, 2)
ROUNDINGS = {"floor": "floor", "ceil": "ceil", "round_prefer_floor": "nearest_down"}
ROUNDINGS |= {"round_prefer_ceil": "nearest_up"}


@dataclass(frozen=True)
class Axis:
    """Its numbers are fractions, so that a tie between two inputs is exact."""

    inputs: int
    outputs: int
    scale: Fraction
    region: tuple[Fraction, Fraction]

    def line(self, mode: str) -> tuple[Fraction, Fraction]:
        """The place of output 0 among the inputs, and the step to the next."""
        step, last, (low, high) = 1 / self.scale, self.inputs - 1, self.region
        gaps = self.scale * self.inputs - 1  # Between the outputs, before their number is cut.
        match mode:
            case "asymmetric":
                return Fraction(0), step
            case "tf_half_pixel_for_nn":
                return step / 2, step
            case "pytorch_half_pixel" if self.outputs == 1:
                return Fraction(0), step
            case "half_pixel" | "pytorch_half_pixel":
                return (step - 1) / 2, step
            case "half_pixel_symmetric":
                return (self.inputs - self.outputs * step + step - 1) / 2, step
            case "align_corners":
                return Fraction(0), Fraction(last, max(self.outputs - 1, 1))
            case "tf_crop_and_resize" if gaps:
                return low * last, (high - low) * last / gaps
            case "tf_crop_and_resize":
                return (low + high) / 2 * last, step
        raise Refusal(f"its coordinate_transformation_mode is {quoted(mode)}")

    def places(self, mode: str) -> Array:
        start, step = self.line(mode)
        return float(start) + np.arange(self.outputs) * float(step)


def meant_scale(given: float) -> Fraction:
    """The float32 of 1.2 is just above it, with which output 6 would fall short of input 5."""
    simple = Fraction(given).limit_denominator(1000)
    return simple if np.float32(float(simple)) == np.float32(given) else Fraction(given)


def read_axes(at: OnnxNode) -> dict[int, Axis]:
    x, is_old = at[0], at.opset < 11 or at.op == "Upsample"
    axes = [axis_in(axis, x.rank) for axis in at.get("axes", range(x.rank))]
    is_cropped = at.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    region = (at.setting(1, "roi") if is_cropped else None) or [0] * len(axes) + [1] * len(axes)
    inputs, sizes = [x.dims[axis] for axis in axes], at.integers(3, "sizes")
    if sizes:
        scales = [Fraction(*each) for each in zip(sizes, inputs, strict=True)]
        if (policy := at.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
            sizes = [math.floor(scales[0] * size + HALF) for size in inputs]
    else:
        given = at.setting(1 if is_old else 2, "scales")
        # In float32, as runtimes do, where a third of 9 is 3.
        sizes = [int(np.float32(a) * np.float32(b)) for a, b in zip(given, inputs, strict=True)]
        scales = list(map(meant_scale, given))
    return {
        axis: Axis(
            inputs[i], sizes[i], scales[i], (Fraction(region[i]), Fraction(region[len(axes) + i]))
        )
        for i, axis in enumerate(axes)
    }


def floors(start: Fraction, step: Fraction, count: int) -> Array:
    """Of start + i * step, exactly."""
    unit = math.lcm(start.denominator, step.denominator)
    numerators = np.arange(count, dtype=object) * int(step * unit) + int(start * unit)
    return np.asarray(numerators // unit, np.int64)


def cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def resize_axis(at: OnnxNode, x: Value, number: int, axis: Axis, mode: str, rounding: str) -> Value:
    at.to.count_constant(64 * axis.outputs)
    start, step = axis.line(mode)
    if rounding != "linear":
        shift = {"nearest_down": -HALF, "nearest_up": HALF}.get(rounding, 0)
        sign = -1 if rounding in ("ceil", "nearest_down") else 1
        return by_taps(x, number, sign * floors(sign * (start + shift), sign * step, axis.outputs))
    is_cubic = at.get("mode") == "cubic"
    stretch = max(1 / float(axis.scale), 1) if at.get("antialias") else 1
    reach = math.ceil((2 if is_cubic else 1) * stretch)
    at.to.count_constant(2 * reach * axis.outputs)
    places = floors(start, step, axis.outputs)[:, None] + np.arange(1 - reach, reach + 1)
    distance = abs(places - axis.places(mode)[:, None]) / stretch
    weights = (
        cubic(distance, at.get("cubic_coeff_a", -0.75)) if is_cubic else np.maximum(1 - distance, 0)
    )
    if at.get("exclude_outside"):
        weights = weights * ((places >= 0) & (places < axis.inputs))
    return by_taps(x, number, places, weights / weights.sum(1, keepdims=True))


@translates("Resize Upsample")
def resize(at: OnnxNode) -> Value:
    to, x, is_old = at.to, at[0], at.opset < 11 or at.op == "Upsample"
    mode = at.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    axes = {
        number: x
        for number, x in read_axes(at).items()
        if x.inputs != x.outputs or x.line(mode) != (Fraction(0), Fraction(1))
    }
    rounding = "linear"
    if at.get("mode", "nearest") == "nearest":
        rounding = "floor" if is_old else ROUNDINGS[at.get("nearest_mode", "round_prefer_floor")]
    is_sharp = not at.get("antialias") or all(each.scale >= 1 for each in axes.values())
    # Before opset 11, runtimes round up where they shrink.
    is_sharp &= not is_old or rounding == "linear" or all(each.scale >= 1 for each in axes.values())
    for known in ("half_pixel", "asymmetric", "align_corners") if axes and is_sharp else ():
        whole = {
            n: Axis(a.inputs, a.outputs, Fraction(a.outputs or 1, a.inputs), a.region)
            for n, a in axes.items()
        }
        is_known = all(whole[n].line(known) == a.line(mode) for n, a in axes.items())
        is_known &= at.get("mode") != "cubic" and mode != "tf_crop_and_resize"
        sizes = {n: a.outputs for n, a in axes.items()}
        if is_known and (result := by_kernel(x, sizes, rounding, known)):
            return result
    for number, axis in axes.items():
        is_down = is_old and rounding == "floor" and axis.scale < 1
        x = resize_axis(at, x, number, axis, mode, "ceil" if is_down else rounding)
    for number, axis in axes.items() if mode == "tf_crop_and_resize" else ():
        inside = (axis.places(mode) >= -1e-6) & (axis.places(mode) <= axis.inputs - 1 + 1e-6)
        is_inside = to.constant(inside.reshape(-1, *[1] * (x.rank - 1 - number)))
        x = to.apply("where", is_inside, x, at.get("extrapolation_value", 0.0))
    return to.cast(x, at[0].dtype)
