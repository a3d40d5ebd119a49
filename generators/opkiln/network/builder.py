"""What the translations of nodes share: their operands, and a way to add layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..refusal import Refusal, quoted
from .graph import (
    IDENTITY,
    Activation,
    Array,
    Constant,
    Layer,
    Shape,
    Stage,
    Tensor,
    Window,
    four_axes,
)
from .onnx_file import Model, Node

Attribute = Any  # A number, a text or a list, as the checker has made sure.


class Builder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.tensors: dict[str, Tensor] = {}
        self.layers: list[Layer] = []
        self.node = Node("", "", [], [], {})  # The one being translated.

    def attribute(self, name: str, default: Attribute = None) -> Attribute:
        value = self.node.attributes.get(name, default)
        return value.decode("ascii", "replace") if isinstance(value, bytes) else value

    def has_input(self, index: int) -> bool:
        return index < len(self.node.inputs) and bool(self.node.inputs[index])

    def dims(self, index: int = 0) -> list[int]:
        return self.model.values[self.node.inputs[index]].dims

    @property
    def output_dims(self) -> list[int]:
        return self.model.values[self.node.outputs[0]].dims

    def is_constant(self, index: int) -> bool:
        return self.model.values[self.node.inputs[index]].constant is not None

    def constant(self, index: int, role: str) -> Constant:
        found = self.model.values[self.node.inputs[index]].constant
        if found is None:
            raise Refusal(f"its {role} must be constant")
        return found

    def setting(self, index: int, name: str, default: Attribute = None) -> Attribute:
        """What is an input in later opsets, and an attribute in earlier ones."""
        if self.has_input(index):
            return self.constant(index, name).values.tolist()
        return self.attribute(name, default)

    def tensor(self, index: int = 0) -> Tensor:
        name = self.node.inputs[index]
        if name not in self.tensors:
            raise Refusal(f"its input {quoted(name)} must depend on an input of the model")
        return self.tensors[name]

    def floats(self, index: int = 0) -> Tensor:
        dtype = self.model.values[self.node.inputs[index]].dtype
        if dtype != np.float32:
            raise Refusal(f"it reads {dtype}, but only float32 is supported")
        return self.tensor(index)

    def add(
        self,
        op: str,
        *inputs: Tensor,
        shape: Shape | None = None,
        output: Tensor | None = None,
        activation: Activation = IDENTITY,
        window: Window | None = None,
        stage: Stage | None = None,
        viewed: tuple[str, str] | None = None,
    ) -> Tensor:
        """The output is like the first input, except for what is given."""
        output = output or Tensor(shape or inputs[0].shape, inputs[0].dtype, inputs[0].quantizer)
        stages = [stage] if stage else []
        layer = Layer(
            op,
            [self.node.name],
            list(inputs),
            output,
            activation,
            window or Window(),
            stages,
            viewed,
        )
        self.layers.append(layer)
        return output

    def reshape(self, tensor: Tensor, dims: Sequence[int]) -> Tensor:
        shape = four_axes(dims)
        if shape == tensor.shape:
            return tensor
        return self.add("view", tensor, shape=shape, viewed=("nchw", "nchw"))

    def combine(self, op: str, tensor: Tensor, values: Array | float) -> Tensor:
        """With one number, or one per channel."""
        array = np.asarray(values, np.float32).reshape(1, -1, 1, 1)
        other = Tensor(four_axes(array.shape), constant=Constant(array))
        return self.add(op, tensor, other)
