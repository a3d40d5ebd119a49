"""A node of an ONNX file as its translation sees it, and the table of translations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ....refusal import Refusal
from ...ir.graph import Array, Value
from ...ops.builder import Builder

Attribute = Any  # A number, a text, an array or a list, as the operator's schema says.
Known = Value | list[Value]  # A tensor or a sequence.


@dataclass
class OnnxNode:
    to: Builder
    op: str
    opset: int
    inputs: list[Known | None]  # None where one is left out.
    attributes: dict[str, Attribute]
    outputs: list[str]  # An empty name is that of one that is left out.

    def __getitem__(self, index: int) -> Value:
        if (found := self.optional(index)) is None:
            raise Refusal(f"it lacks its input {index}")
        return found

    def optional(self, index: int) -> Value | None:
        found = self.inputs[index] if index < len(self.inputs) else None
        if isinstance(found, list):
            raise Refusal(f"its input {index} is a sequence")
        return found

    @property
    def values(self) -> list[Value]:
        return [self[i] for i in range(len(self.inputs))]

    def sequence(self, index: int) -> list[Value]:
        if not isinstance(found := self.inputs[index], list):
            raise Refusal(f"its input {index} is no sequence")
        return found

    def get(self, name: str, default: Attribute = None) -> Attribute:
        return self.attributes.get(name, default)

    def constant(self, index: int, role: str) -> Array:
        if (found := self[index].array) is None:
            raise Refusal(f"its {role} must be constant, since no shape can depend on data")
        return found

    def setting(self, index: int, name: str, default: Attribute = None) -> Attribute:
        """What is an input in later opsets, and an attribute in earlier ones."""
        return (
            self.constant(index, name).tolist() if self.optional(index) else self.get(name, default)
        )

    def integers(self, index: int, name: str, default: Sequence[int] = ()) -> list[int]:
        given = self.setting(index, name, default)
        return [int(each) for each in (given if isinstance(given, Sequence) else [given])]

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and bool(self.outputs[output])


# It gives a tuple for several outputs, and a list for a sequence.
Translation = Callable[[OnnxNode], Known | tuple[Value, ...]]
TRANSLATIONS: dict[str, Translation] = {}
LIMITS: dict[str, str] = {}  # For the manual.


def translates(ops: str, limits: str = "") -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        for op in ops.split():
            TRANSLATIONS[op], LIMITS[op] = translation, limits
        return translation

    return register
