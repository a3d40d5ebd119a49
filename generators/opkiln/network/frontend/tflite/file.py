"""The main subgraph of a .tflite file as plain data. Nothing else touches the flatbuffer."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags

from ....refusal import Refusal
from ...ir.graph import BOOL, F32, I8, I64, Array, Dims, Dtype, times
from ...limits import MOST_NODES

Option = Any  # A number or a list, as the schema says.
SCHEMA_VERSION = 3
MOST_RANK = 16
MOST_OPERANDS = 20 * MOST_NODES  # Of all nodes together.
LONGEST_NAME = 1000


def names_of(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}


OPERATORS, OPTIONS, TYPES = map(
    names_of, (tflite.BuiltinOperator, tflite.BuiltinOptions, tflite.TensorType)
)
NUMBERS = [f"FLOAT{bits}" for bits in (16, 32, 64)]
NUMBERS += [f"{kind}{bits}" for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)]
DTYPES = {name: np.dtype(name.lower()) for name in NUMBERS} | {"BOOL": BOOL, "INT4": I8}


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dims: Dims
    type: str  # As the schema names it.
    data: Array | None  # The bytes of a constant.
    scales: Array
    zero_points: Array
    quantized_axis: int
    is_sparse: bool
    is_variable: bool

    @property
    def dtype(self) -> Dtype:
        if self.type not in DTYPES or (self.type == "INT4" and self.data is None):
            raise Refusal(f"the type {self.type} is not supported")
        return DTYPES[self.type]

    def array(self) -> Array:
        assert self.data is not None
        size, is_packed = math.prod(self.dims), self.type == "INT4"
        if self.data.size != (-(-size // 2) if is_packed else size * self.dtype.itemsize):
            raise Refusal(f"{self.data.size} bytes are not {times(self.dims)} of {self.type}")
        if is_packed:
            halves = np.stack([self.data << 4, self.data], -1).view(I8) >> 4
            return np.reshape(halves.ravel()[:size], self.dims)
        elements = self.data != 0 if self.dtype == BOOL else self.data.view(self.dtype)
        return elements.reshape(self.dims)


@dataclass(frozen=True, eq=False)
class Operator:
    op: str
    inputs: list[Tensor | None]  # None where one is left out.
    outputs: list[Tensor]
    options: dict[str, Option]


@dataclass(frozen=True)
class Subgraph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]


def vector(found: Array | int, dtype: Dtype = I64) -> Array:
    """The schema's package gives 0 for one that is left out."""
    return found if isinstance(found, np.ndarray) else np.empty(0, dtype)


def text(found: bytes | None) -> str:
    return (found or b"")[:LONGEST_NAME].decode(errors="replace")


def checked(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise ValueError(f"there is no {what} {index} among {count}")
    return index


def read_data(model: tflite.Model, index: int, content: bytes) -> Array | None:
    if not index:
        return None
    buffer = model.Buffers(checked(index, model.BuffersLength(), "buffer"))
    if buffer.Offset() > 1:  # A large model has its weights behind the flatbuffer.
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return vector(buffer.DataAsNumpy()) if buffer.DataLength() else None


def read_tensor(model: tflite.Model, tensor: tflite.Tensor, number: int, content: bytes) -> Tensor:
    shape, codes = vector(tensor.ShapeAsNumpy()), tensor.Quantization()
    if shape.size > MOST_RANK or np.any(shape < 0):
        raise ValueError(f"tensor {number} has a negative size, or over {MOST_RANK} axes")
    return Tensor(
        text(tensor.Name()) or f"tensor {number}",
        tuple(shape.tolist()),
        TYPES.get(tensor.Type(), f"number {tensor.Type()}"),
        read_data(model, tensor.Buffer(), content),
        vector(codes.ScaleAsNumpy() if codes else 0, F32),
        vector(codes.ZeroPointAsNumpy() if codes else 0),
        codes.QuantizedDimension() if codes else 0,
        tensor.Sparsity() is not None,
        tensor.IsVariable(),
    )


def read_op(code: tflite.OperatorCode) -> str:
    # The larger of two fields counts. The package's own getter ignores the newer one below 127.
    number = max(code.DeprecatedBuiltinCode(), code._tab.GetSlot(10, 0, Int32Flags))
    name = OPERATORS.get(number, f"builtin {number}")
    return f"custom:{text(code.CustomCode())}" if name == "CUSTOM" else name


def read_options(operator: tflite.Operator) -> dict[str, Option]:
    """By the names of the package's getters."""
    table = operator.BuiltinOptions()
    kind = getattr(tflite, OPTIONS.get(operator.BuiltinOptionsType(), ""), None)
    if table is None or kind is None:
        return {}
    options = kind()
    options.Init(table.Bytes, table.Pos)
    found = {
        name: getter(options)
        for name, getter in vars(kind).items()
        if hasattr(getter, "__code__") and getter.__code__.co_varnames[:2] == ("self", "o")
    }
    return {
        name.removesuffix("AsNumpy"): vector(x)[: MOST_RANK + 1].tolist() if "Numpy" in name else x
        for name, x in found.items()
    }


def decode(content: bytes) -> Subgraph:
    model = tflite.Model.GetRootAs(content)
    if model.Version() != SCHEMA_VERSION:
        raise Refusal(f"its schema's version is {model.Version()}, but must be {SCHEMA_VERSION}")
    graph = model.Subgraphs(checked(0, model.SubgraphsLength(), "subgraph"))
    if (count := graph.OperatorsLength()) > MOST_NODES:
        raise Refusal(f"it has {count} nodes; the limit is {MOST_NODES}")
    nodes = [graph.Operators(i) for i in range(count)]
    if sum(x.InputsLength() + x.OutputsLength() for x in [graph, *nodes]) > MOST_OPERANDS:
        raise Refusal(f"its nodes' inputs and outputs are past the limit of {MOST_OPERANDS}")
    tensors: dict[int, Tensor] = {}

    def tensor(index: int) -> Tensor:
        if index not in tensors:
            stored = graph.Tensors(checked(index, graph.TensorsLength(), "tensor"))
            tensors[index] = read_tensor(model, stored, index, content)
        return tensors[index]

    def operator(node: tflite.Operator) -> Operator:
        code = checked(node.OpcodeIndex(), model.OperatorCodesLength(), "operator code")
        return Operator(
            read_op(model.OperatorCodes(code)),
            [None if i == -1 else tensor(i) for i in vector(node.InputsAsNumpy()).tolist()],
            list(map(tensor, vector(node.OutputsAsNumpy()).tolist())),
            read_options(node),
        )

    return Subgraph(
        list(map(tensor, vector(graph.InputsAsNumpy()).tolist())),
        list(map(tensor, vector(graph.OutputsAsNumpy()).tolist())),
        list(map(operator, nodes)),
    )


def load(file: Path) -> Subgraph:
    content = file.read_bytes()
    if content[4:8] != b"TFL3":
        raise Refusal("it is not a TensorFlow Lite model: it lacks the mark TFL3")
    try:
        return decode(content)
    # The package checks nothing, so an offset that leads outside the file fails in many ways.
    except (struct.error, ValueError, TypeError, OverflowError, IndexError) as fault:
        raise Refusal(f"it is damaged or cut short: {fault}") from None
