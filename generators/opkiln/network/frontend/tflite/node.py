"""An operator of a .tflite file as its translation sees it, and the table of translations."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import F32, Array, Dtype, Quantizer, Value
from ...ops.builder import Builder, axis_in
from .file import Operator, Option, Tensor

# By the schema's ActivationFunctionType.
BOUNDS = {0: (-math.inf, math.inf), 1: (0.0, math.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}

# What an operator computes on. The real form includes wide integers and truth values.
REAL, INT8, BYTES, ANY = "real", "int8", "int8 uint8", "real int8 uint8 int16"


def quantizers_of(tensor: Tensor) -> tuple[Array, Array]:
    """The scales and the zero points: one of each, or one for each index of the quantized axis."""
    scales, zeros, title = tensor.scales, tensor.zero_points, f"the tensor {quoted(tensor.name)}"
    if tensor.dtype.kind not in "iu" or not scales.size:
        raise Refusal(f"{title} is not quantized")
    if not np.all((scales > 0) & np.isfinite(scales)):
        raise Refusal(f"{title} has a scale that is not positive and finite")
    limits = np.iinfo(tensor.dtype)
    if zeros.size not in (1, scales.size) or zeros.min() < limits.min or zeros.max() > limits.max:
        raise Refusal(f"{title} lacks zero points within the range of {tensor.dtype}")
    axis, rank = tensor.quantized_axis, len(tensor.dims)
    if scales.size > 1 and scales.size != tensor.dims[axis_in(axis, rank)]:
        raise Refusal(f"{title} has {scales.size} scales, which do not fit its quantized axis")
    return scales, zeros


def quantizer_of(tensor: Tensor) -> Quantizer:
    scales, zero_points = quantizers_of(tensor)
    if scales.size > 1 or scales[0] < 2.0**-126:
        raise Refusal(f"the tensor {quoted(tensor.name)} must have one scale, of at least 2^-126")
    return Quantizer(scales.item(), zero_points.item())


@dataclass(frozen=True)
class TfliteNode:
    to: Builder
    operator: Operator
    inputs: list[Value | None]

    @property
    def op(self) -> str:
        return self.operator.op

    @property
    def form(self) -> str:
        """Constant codes beside floats are only weights."""
        gives_floats = self.output_dtype.kind == "f"
        given = [x.dtype for x in self.inputs if x and not (x.is_constant and gives_floats)]
        return next((x.name for x in [*given, self.output_dtype] if x.name in ANY.split()), REAL)

    def __getitem__(self, index: int) -> Value:
        if (found := self.optional(index)) is None:
            raise Refusal(f"it lacks its input {index}")
        return found

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def values(self) -> list[Value]:
        return [self[i] for i in range(len(self.inputs))]

    def tensor(self, index: int) -> Tensor:
        if (found := self.operator.inputs[index]) is None:
            raise Refusal(f"it lacks its input {index}")
        return found

    def get(self, name: str) -> Option:
        """All options of an operator that has none are 0."""
        return self.operator.options.get(name, 0)

    def constant(self, index: int, role: str) -> Array:
        if (found := self[index].array) is None:
            raise Refusal(f"its {role} must be constant")
        return found

    def integers(self, index: int, role: str) -> list[int]:
        if (found := self.constant(index, role)).dtype.kind not in "iu":
            raise Refusal(f"its {role} must be integers")
        return list(found.ravel().tolist())

    def integer(self, index: int, role: str) -> int:
        if len(found := self.integers(index, role)) != 1:
            raise Refusal(f"its {role} must be one number")
        return found[0]

    def real(self, index: int) -> Value:
        """As f32, from floats or codes."""
        x, tensor = self[index], self.tensor(index)
        if x.dtype.kind == "f":
            return self.to.cast(x, F32)
        scales, zero_points = quantizers_of(tensor)
        later_axes = x.rank - 1 - tensor.quantized_axis % x.rank if scales.size > 1 else 0
        scale, zero = (
            self.to.constant(each.reshape((-1, *[1] * later_axes) if each.size > 1 else ()))
            for each in (scales, zero_points.astype(x.dtype))
        )
        return self.to.dequantize(x, scale, zero)

    def quantizer(self, index: int) -> Quantizer:
        return quantizer_of(self.tensor(index))

    @property
    def output_quantizer(self) -> Quantizer:
        return quantizer_of(self.operator.outputs[0])

    @property
    def output_dtype(self) -> Dtype:
        return self.operator.outputs[0].dtype

    @property
    def bounds(self) -> tuple[float, float]:
        """Of its fused activation."""
        if self.get("FusedActivationFunction") not in BOUNDS:
            raise Refusal("its fused activation must be RELU, RELU6 or RELU_N1_TO_1")
        return BOUNDS[self.get("FusedActivationFunction")]

    def activated(self, x: Value) -> Value:
        """Of real values."""
        low, high = self.bounds
        if high < math.inf:
            return self.to.apply("clamp", x, low, high)
        return self.to.apply("relu", x) if low == 0 else x


Translation = Callable[[TfliteNode], Value | list[Value]]
TRANSLATIONS: dict[str, dict[str, Translation]] = defaultdict(dict)  # By operator and form.


def translates(ops: str, forms: str = REAL) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        for op in ops.split():
            TRANSLATIONS[op] |= dict.fromkeys(forms.split(), translation)
        return translation

    return register
