"""Reading a .tflite file: the operators that its outputs need, in the file's order."""

import math
from pathlib import Path

from ....refusal import Refusal, quoted
from ...ir.graph import Dims, Model, PastLimit, Quantizer, Value
from ...limits import MOST_ELEMENTS
from ...ops.builder import Builder
from ..faults import Faults
from ..ports import check_port, shape_overrides
from . import (
    code_arithmetic,
    code_functions,
    elementwise,
    images,
    products,
    reductions,
    shapes,
)
from .file import DTYPES, Operator, Subgraph, Tensor, load
from .node import TRANSLATIONS, TfliteNode

FAMILIES = (code_arithmetic, code_functions, elementwise, images, products, reductions, shapes)


def needed_operators(graph: Subgraph) -> list[Operator]:
    """One without outputs is there for its effect, and so counts."""
    read, needed = set[Tensor | None](graph.outputs), []
    for operator in reversed(graph.operators):
        if not operator.outputs or read.intersection(operator.outputs):
            needed.append(operator)
            read.update(operator.inputs)
    return needed[::-1]


class Reader:
    def __init__(self, keeps_shapes: bool) -> None:
        self.to, self.faults, self.keeps_shapes = Builder(), Faults(), keeps_shapes
        # None stands for a value that a fault keeps from being known.
        self.values: dict[Tensor, Value | None] = {}
        self.weights = 0

    def value_of(self, tensor: Tensor) -> Value | None:
        if tensor not in self.values:
            try:
                self.values[tensor] = self.read_constant(tensor)
            except PastLimit:
                raise
            except Refusal as refusal:
                raise Refusal(f"the tensor {quoted(tensor.name)}: {refusal}") from None
        return self.values[tensor]

    def read_constant(self, tensor: Tensor) -> Value:
        if tensor.is_variable or tensor.is_sparse:
            raise Refusal(
                f"{'sparse tensors' if tensor.is_sparse else 'variables'} are not supported"
            )
        if 0 in tensor.dims:
            return self.to.full(tensor.dims, 0, tensor.dtype)
        if tensor.data is None:
            raise Refusal("it has no data, and no earlier node gives it")
        value = self.to.constant(tensor.array())
        self.weights += value.size
        if self.weights > MOST_ELEMENTS:
            raise PastLimit(f"its weights are past the limit of {MOST_ELEMENTS} elements")
        return value

    def read_input(self, port: Tensor, given: Dims | None) -> None:
        title, dims = f"input {quoted(port.name)}", port.dims if given is None else given
        if port in self.values:
            raise Refusal(f"{title} is listed twice")
        self.values[port] = None
        if port.dims and len(dims) != len(port.dims):
            raise Refusal(f"{title} has {len(port.dims)} dimensions, not {len(dims)}")
        if port.type not in DTYPES or not math.prod(dims):
            raise Refusal(f"{title} is {port.type}" if math.prod(dims) else f"{title} is empty")
        check_port(title, dims, port.dtype)
        self.values[port] = self.to.input(dims, port.dtype)

    def results_of(self, operator: Operator) -> list[Value]:
        """Empty if an input is not known."""
        inputs = [self.value_of(each) if each else None for each in operator.inputs]
        if inputs.count(None) > operator.inputs.count(None):
            return []
        at, forms = TfliteNode(self.to, operator, inputs), TRANSLATIONS[operator.op]
        if at.form not in forms:
            raise Refusal(
                f"it is not supported on {at.form}, but only on {' and '.join(forms)} values"
            )
        given = forms[at.form](at)
        results = given if isinstance(given, list) else [given]
        if len(results) != len(operator.outputs):
            raise Refusal(f"it gives {len(results)} output(s), not {len(operator.outputs)}")
        for result, tensor in zip(results, operator.outputs, strict=True):
            if result.dtype != tensor.dtype:
                raise Refusal(f"it gives {result.dtype}, but its output is {tensor.dtype}")
        return results

    def read_operator(self, operator: Operator) -> None:
        name, results = next((each.name for each in operator.outputs), ""), []
        self.to.names = [name]
        if operator.op in TRANSLATIONS:
            with self.faults.of_node(name, operator.op):
                results = self.results_of(operator)
        else:
            self.faults.missing[operator.op].append(name)
        self.values |= {each: self.stand_in(each) for each in operator.outputs}
        self.values.update(zip(operator.outputs, results, strict=False))

    def stand_in(self, tensor: Tensor) -> Value | None:
        """So that the nodes after a fault are checked too. A list might have been a constant."""
        is_sure = self.keeps_shapes and len(tensor.dims) > 1 and tensor.type in DTYPES
        return Value(self.to, tensor.dims, DTYPES[tensor.type]) if is_sure else None

    def read_output(self, port: Tensor) -> Value | None:
        if value := self.value_of(port):
            check_port(f"output {quoted(port.name)}", value.dims, value.dtype)
        return value


def read_model(file: Path, input_shapes: list[str]) -> Model:
    graph = load(file)
    input_names, output_names = ([x.name for x in each] for each in (graph.inputs, graph.outputs))
    given = shape_overrides(input_shapes, input_names)
    reader, results = Reader(keeps_shapes=not given), []
    general = reader.faults.general
    for port in graph.inputs:
        try:
            reader.read_input(port, given.get(port.name))
        except Refusal as refusal:
            general.append(str(refusal))
    for operator in needed_operators(graph):
        reader.read_operator(operator)
    for port in graph.outputs:
        try:
            results.append(reader.read_output(port))
        except Refusal as refusal:
            general.append(str(refusal))
    general += ["it has no outputs"] * (not graph.outputs)
    reader.faults.raise_any()
    reader.to.set_outputs(list(filter(None, results)))
    tensors = {
        x.name: {x.name: value} for x, value in reader.values.items() if value and value.node
    }
    quantizers = {
        i: Quantizer(float(x.scales[0]), int(x.zero_points[0]))
        for i, x in enumerate(graph.inputs)
        if x.scales.size == x.zero_points.size == 1
    }
    return Model(reader.to, input_names, output_names, tensors, quantizers)
