"""A graph of values of any rank and dtype, and of the nodes that compute them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...refusal import Refusal, quoted
from ..limits import MOST_ELEMENTS

if TYPE_CHECKING:
    from ..passes.placement import Placer
    from .placed import Placed

Array = NDArray[Any]
Dims = tuple[int, ...]
Dtype = np.dtype[Any]

F32, F16, BOOL = np.dtype("float32"), np.dtype("float16"), np.dtype("bool")
I8, U8, I16, I32, I64 = map(np.dtype, ("int8", "uint8", "int16", "int32", "int64"))
# What a kernel can compute, by its name in C++. Constants may have any other dtype.
TAGS: dict[Dtype, str] = {F32: "f32", F16: "f16", BOOL: "boolean"}
TAGS |= {I8: "i8", U8: "u8", I16: "i16", I32: "i32", I64: "i64"}


class PastLimit(Refusal):
    """Reading on would only cost time and memory."""


def times(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes)) or "one number"


@dataclass(frozen=True)
class Quantizer:
    scale: float = 1.0
    zero_point: int = 0


@dataclass(frozen=True, eq=False)
class Coded:
    """What a constant was dequantized from. All three have its shape."""

    codes: Array
    scales: Array
    zero_points: Array


@dataclass(eq=False)
class Value:
    graph: Graph = field(repr=False)
    dims: Dims
    dtype: Dtype
    node: Node | None = field(default=None, repr=False)
    array: Array | None = None  # If it is constant.
    coded: Coded | None = None
    users: list[Node] = field(default_factory=list, repr=False)  # Once for each use.

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def is_constant(self) -> bool:
        return self.array is not None

    @property
    def op(self) -> Op | None:
        return self.node.op if self.node else None

    @property
    def operands(self) -> list[Value]:
        return self.node.inputs if self.node else []

    @property
    def has_one_user(self) -> bool:
        return len(set(self.users)) == 1

    @property
    def scalar(self) -> float | None:
        """Of a constant with one element."""
        return None if self.array is None or self.size != 1 else self.array.item()

    def __add__(self, other: Operand) -> Value:
        return self.graph.apply("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.graph.apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.graph.apply("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.graph.apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.graph.apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.graph.apply("div", other, self)

    def __lt__(self, other: Value | float) -> Value:
        return self.graph.apply("less", self, other)

    def __le__(self, other: Value | float) -> Value:
        return self.graph.apply("less_equal", self, other)

    def __gt__(self, other: Value | float) -> Value:
        return self.graph.apply("less", other, self)

    def __ge__(self, other: Value | float) -> Value:
        return self.graph.apply("less_equal", other, self)

    def __and__(self, other: Operand) -> Value:
        return self.graph.apply("bit_and", self, other)


Operand = Value | Array | float  # The last two take the dtype of the values beside them.
Form = tuple[Dims, Dtype]


class Op(ABC):
    """What a node does. It never changes; a rewrite makes another."""

    # So many of its first inputs are only rearranged, and so may be quantized before it or after.
    moved_inputs: ClassVar[int] = 0

    @abstractmethod
    def infer(self, *inputs: Value) -> list[Form]:
        """Of each output. It refuses inputs that do not fit."""

    @abstractmethod
    def emit(self, at: Placer, node: Node) -> None:
        """Gives each output its place, with the kernel calls that it takes."""

    def evaluate(self, *arrays: Array) -> Array | None:
        """Its one output, from constants. None leaves it to the kernel."""
        return None

    def permuted(self, order: Dims) -> Op | None:
        """The same for inputs and an output whose axis `order[i]` is the present axis i."""
        return None

    def place_for_input(self, at: Placer, node: Node, index: int, layout: str) -> Placed | None:
        """Where an input would best be written, so that this node moves no bytes."""
        return None


class Outputs(Op):
    """The node whose inputs are the graph's results."""

    def infer(self, *inputs: Value) -> list[Form]:
        return []

    def emit(self, at: Placer, node: Node) -> None:
        for value, place in zip(node.inputs, at.outputs, strict=True):
            at.copy(at.placed(value), place)

    def place_for_input(self, at: Placer, node: Node, index: int, layout: str) -> Placed | None:
        return at.outputs[index]


@dataclass(eq=False)
class Node:
    op: Op
    inputs: list[Value]
    names: list[str]  # In the model's file.
    outputs: list[Value] = field(default_factory=list)

    @property
    def output(self) -> Value:
        return self.outputs[0]


class Graph(ABC):
    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.end = Node(Outputs(), [], [])
        self.names: list[str] = []  # For the nodes that are added next.
        self.constant_elements = 0

    @abstractmethod
    def apply(self, function: str, *operands: Operand) -> Value:
        """An elementwise function."""

    def input(self, dims: Sequence[int], dtype: Dtype) -> Value:
        self.inputs.append(Value(self, tuple(dims), dtype))
        return self.inputs[-1]

    def set_outputs(self, values: Sequence[Value]) -> None:
        self.end.inputs = list(values)
        self.count_users()

    def constant(self, array: object, dtype: Dtype | None = None) -> Value:
        whole = np.asarray(array, dtype)
        return Value(self, whole.shape, whole.dtype, array=whole)

    def count_constant(self, elements: int) -> None:
        """Before they are made, so that too many are refused while there is memory."""
        self.constant_elements += elements
        # Folding makes several copies of each weight, of which one is kept.
        if self.constant_elements > 3 * MOST_ELEMENTS:
            raise PastLimit(f"its constants are past the limit of {MOST_ELEMENTS} elements")

    def add(self, op: Op, *inputs: Value) -> Value:
        return self.add_node(op, *inputs)[0]

    def add_node(self, op: Op, *inputs: Value) -> list[Value]:
        """Gives its outputs, which are constants if it folds."""
        forms = op.infer(*inputs)
        for dims, _ in forms:
            if (size := math.prod(dims)) > MOST_ELEMENTS:
                raise PastLimit(f"a value has {size} elements; the limit is {MOST_ELEMENTS}")
        if all(0 in dims for dims, _ in forms):
            return [self.constant(np.empty(dims, dtype)) for dims, dtype in forms]
        if folded := self.fold(op, inputs, forms[0]):
            return [folded]
        for dtype in [each.dtype for each in inputs] + [dtype for _, dtype in forms]:
            if dtype not in TAGS:
                raise Refusal(
                    f"it computes with {quoted(dtype.name)}, which only constants can have"
                )
        node = Node(op, list(inputs), self.names)
        node.outputs = [Value(self, dims, dtype, node) for dims, dtype in forms]
        for each in inputs:
            each.users.append(node)
        return node.outputs

    def fold(self, op: Op, inputs: Sequence[Value], form: Form) -> Value | None:
        arrays = [each.array for each in inputs if each.array is not None]
        if len(arrays) < len(inputs):
            return None
        if not op.moved_inputs or math.prod(form[0]) > inputs[0].size:
            self.count_constant(math.prod(form[0]))
        with np.errstate(all="ignore"):
            if (result := op.evaluate(*arrays)) is None:
                return None
            folded = self.constant(np.asarray(result).astype(form[1], copy=False))
        if op.moved_inputs == len(inputs) == 1 and (coded := inputs[0].coded):
            parts = (coded.codes, coded.scales, coded.zero_points)
            folded.coded = Coded(*(np.asarray(op.evaluate(each)) for each in parts))
        return folded

    def nodes(self) -> list[Node]:
        """Those that the results need, each after those that it reads. The last is `end`."""
        order: list[Node] = []
        seen = {self.end}
        path: list[tuple[Node, Iterator[Value]]] = [(self.end, iter(self.end.inputs))]
        while path:
            before = next((x.node for x in path[-1][1] if x.node and x.node not in seen), None)
            if before:
                seen.add(before)
                path.append((before, iter(before.inputs)))
            else:
                order.append(path.pop()[0])
        return order

    def count_users(self) -> None:
        """Forgets the nodes that no result needs."""
        nodes = self.nodes()
        for value in [*self.inputs, *(x for node in nodes for x in node.inputs + node.outputs)]:
            value.users = []
        for node in nodes:
            for value in node.inputs:
                value.users.append(node)

    def replace(self, old: Value, new: Value) -> list[Node]:
        """Gives the nodes that are then without use, and takes them out."""
        assert (old.dims, old.dtype) == (new.dims, new.dtype), (old, new)
        for user in old.users:
            user.inputs[user.inputs.index(old)] = new
        new.users += old.users
        old.users = []
        dropped, waiting = [], [old.node]
        while waiting:
            node = waiting.pop()
            if node and node not in dropped and not any(x.users for x in node.outputs):
                dropped.append(node)
                for each in node.inputs:
                    each.users.remove(node)
                    waiting.append(each.node)
        return dropped


@dataclass
class Model:
    graph: Graph
    input_names: list[str]
    output_names: list[str]
    # For each node of the file, in an order that works: the tensors that it computes, by name.
    tensors: dict[str, dict[str, Value]] = field(default_factory=dict)
    input_quantizers: dict[int, Quantizer] = field(default_factory=dict)
