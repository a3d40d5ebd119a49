"""Reading an ONNX file: its nodes in an order that works, with functions and branches inlined."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ....refusal import Refusal, quoted
from ...ir.graph import Dims, Model, PastLimit, Value
from ...limits import MOST_ELEMENTS, MOST_NODES
from ...ops.builder import Builder
from ..faults import Faults, one_line
from ..ports import check_port, shape_overrides
from . import (
    einsum,
    elementwise,
    fused,
    products,
    quantized,
    recurrent,
    reductions,
    resize,
    sampling,
    scatter,
    shapes,
    spectra,
    standard,
)
from .elementwise import dtype_of
from .node import TRANSLATIONS, Known, OnnxNode
from .tensors import read_attribute, read_tensor

FAMILIES = [einsum, elementwise, fused, products, quantized, recurrent, reductions, resize]
FAMILIES += [sampling, scatter, shapes, spectra]
OLDEST_OPSET = 7
DEEPEST = 64  # Functions and branches within each other.
FunctionKey = tuple[str, str, str]


def opset_of(imports: Iterable[onnx.OperatorSetIdProto]) -> int:
    return max((each.version for each in imports if each.domain in ("", "ai.onnx")), default=0)


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        yield from (name for inner in graph.node for name in names_read(inner))
        yield from (each.name for each in graph.output)


def needed_in_order(
    nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]
) -> list[onnx.NodeProto]:
    producers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    if len(producers) < sum(bool(name) for node in nodes for name in node.output):
        raise Refusal("it is not valid ONNX: two nodes give a value of one name")
    before: dict[int, list[int]] = {}
    waiting = [producers[name] for name in outputs if name in producers]
    while waiting:
        if (number := waiting.pop()) not in before:
            before[number] = [producers[x] for x in names_read(nodes[number]) if x in producers]
            waiting += before[number]
    is_sorted = all(earlier < number for number in before for earlier in before[number])
    try:
        return [
            nodes[i]
            for i in (sorted(before) if is_sorted else TopologicalSorter(before).static_order())
        ]
    except CycleError:
        raise Refusal("it is not valid ONNX: its nodes form a cycle") from None


@dataclass(frozen=True)
class Scope:
    opset: int
    # None stands for a value that a fault keeps from being known.
    values: ChainMap[str, Known | None] = field(default_factory=ChainMap)
    attributes: Mapping[str, onnx.AttributeProto] = field(
        default_factory=dict
    )  # Of a function's call.
    caller: str | None = None


class Reader:
    def __init__(self, proto: onnx.ModelProto, folder: Path) -> None:
        self.to, self.faults, self.folder = Builder(), Faults(), folder
        self.functions = {(x.domain, x.name, x.overload): x for x in proto.functions}
        self.sizes: dict[FunctionKey, int] = {}
        self.weights = self.nodes = 0
        self.tensors: dict[str, dict[str, Value]] = {}

    def count_nodes(self, nodes: Iterable[onnx.NodeProto], depth: int = 0) -> int:
        """As they would be inlined."""
        if depth > DEEPEST:
            raise Refusal(f"its functions and branches are nested past the limit of {DEEPEST}")
        total = 0
        for node in nodes:
            if (key := (node.domain, node.op_type, node.overload)) in self.functions:
                if key not in self.sizes:
                    self.sizes[key] = self.count_nodes(self.functions[key].node, depth + 1)
                total += self.sizes[key]
            total += 1 + sum(self.count_nodes(each.node, depth + 1) for each in subgraphs(node))
        return total

    def read_weights(self, graph: onnx.GraphProto, scope: Scope) -> None:
        stored: list[tuple[str, onnx.TensorProto | onnx.SparseTensorProto]]
        stored = [(x.name, x) for x in graph.initializer]
        stored += [(x.values.name, x) for x in graph.sparse_initializer]
        for name, tensor in stored:
            scope.values[name] = None
            try:
                scope.values[name] = value = self.to.constant(read_tensor(tensor, self.folder))
                self.weights += value.size
            except PastLimit:
                raise
            except Refusal as refusal:
                if len(self.faults.general) < 3:
                    self.faults.general.append(f"the weights {quoted(name)}: {refusal}")
            if self.weights > MOST_ELEMENTS:
                raise PastLimit(f"its weights are past the limit of {MOST_ELEMENTS} elements")

    def read_nodes(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: Scope
    ) -> list[Known | None]:
        needed = needed_in_order(nodes, outputs)
        read = {name for node in needed for name in names_read(node)} | set(filter(None, outputs))
        for node in needed:
            self.read_node(node, scope, read)
        for name in outputs:
            if name and name not in scope.values:
                self.faults.general.append(f"nothing gives the output {quoted(name)}")
        return [scope.values.get(name) for name in outputs]

    def with_attributes(self, node: onnx.NodeProto, scope: Scope) -> onnx.NodeProto:
        """Those that refer to the call's get its values."""
        if not any(each.ref_attr_name for each in node.attribute):
            return node
        whole = onnx.NodeProto(
            input=node.input,
            output=node.output,
            op_type=node.op_type,
            domain=node.domain,
            overload=node.overload,
        )
        for each in node.attribute:
            if given := scope.attributes.get(each.ref_attr_name) if each.ref_attr_name else each:
                whole.attribute.add().CopyFrom(given)
                whole.attribute[-1].name = each.name
        return whole

    def read_node(self, node: onnx.NodeProto, scope: Scope, read: set[str]) -> None:
        name = scope.caller or node.name or next(iter(node.output), "")
        op = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        self.nodes += 1
        if self.nodes > 4 * MOST_NODES:
            raise PastLimit(
                f"with ONNX's own functions inlined it is past the limit of {4 * MOST_NODES} nodes"
            )
        results: Sequence[Known | None] = []
        at = OnnxNode(
            self.to, op, scope.opset, list(map(scope.values.get, node.input)), {}, list(node.output)
        )
        with self.faults.of_node(name, op):
            node = self.with_attributes(node, scope)
            if lacking := [each for each in node.input if each and each not in scope.values]:
                raise Refusal(f"nothing gives its input {quoted(lacking[0])}")
            results = self.results_of(node, at, scope, name)
            if results and any(each in read for each in node.output[len(results) :]):
                raise Refusal("only its first output is supported")
        if not results:  # The nodes after it are checked too.
            results = [form and Value(self.to, *form) for form in standard.inferred(node, at)]
        scope.values.update(dict.fromkeys(filter(None, node.output)))
        scope.values.update(x for x in zip(node.output, results, strict=False) if x[0])
        is_in_main_graph = scope.caller is None and len(scope.values.maps) == 1
        for tensor, value in zip(node.output, results, strict=False):
            if is_in_main_graph and tensor and isinstance(value, Value) and value.node:
                self.tensors.setdefault(name, {})[tensor] = value

    def results_of(
        self, node: onnx.NodeProto, at: OnnxNode, scope: Scope, name: str
    ) -> Sequence[Known | None]:
        if function := self.functions.get((node.domain, node.op_type, node.overload)):
            return self.call(function, node, at, scope, name)
        if at.op == "If":
            return self.branch(node, at, scope)
        is_known = all(
            x is not None for given, x in zip(node.input, at.inputs, strict=True) if given
        )
        translation, is_defined = TRANSLATIONS.get(at.op), standard.has_definition(at.op, at.opset)
        is_folded = is_known and standard.can_evaluate(at)
        if not translation and not is_defined and not is_folded:
            self.faults.missing[at.op].append(name)
            for graph in subgraphs(node):
                self.list_missing(graph, scope.opset)
        if not is_known or not (translation or is_defined or is_folded):
            return []
        self.to.names = [name]
        if not translation:
            return (
                standard.evaluate(node, at)
                if is_folded
                else self.call(standard.definition(node, at), node, at, scope, name)
            )
        at.attributes = {each.name: read_attribute(each, self.folder) for each in node.attribute}
        try:
            results = translation(at)
        except Refusal as refusal:
            if (
                not is_folded
                or isinstance(refusal, PastLimit)
                or not any(standard.inferred(node, at))
            ):
                raise
            return standard.evaluate(node, at)
        return results if isinstance(results, tuple) else [results]

    def list_missing(self, graph: onnx.GraphProto, opset: int) -> None:
        for node in graph.node:
            op = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
            is_local = (node.domain, node.op_type, node.overload) in self.functions
            if (
                op not in {*TRANSLATIONS, "If"}
                and not is_local
                and not standard.has_definition(op, opset)
            ):
                self.faults.missing[op].append(node.name or next(iter(node.output), ""))
            for inner in subgraphs(node):
                self.list_missing(inner, opset)

    def call(
        self,
        function: onnx.FunctionProto,
        node: onnx.NodeProto,
        at: OnnxNode,
        scope: Scope,
        name: str,
    ) -> Sequence[Known | None]:
        given = dict(zip(function.input, node.input, strict=False))
        absent = {each for each in function.input if not given.get(each)}
        nodes = list(function.node)
        for i, inner in enumerate(nodes):
            if absent.intersection(inner.input):
                nodes[i] = onnx.NodeProto()
                nodes[i].CopyFrom(inner)
                nodes[i].input[:] = ["" if each in absent else each for each in inner.input]
        inner_scope = Scope(
            opset_of(function.opset_import) or scope.opset,
            ChainMap(dict(zip(function.input, at.inputs, strict=False))),
            {each.name: each for each in [*function.attribute_proto, *node.attribute]},
            name,
        )
        wanted = [
            own if outer else "" for own, outer in zip(function.output, node.output, strict=False)
        ]
        return self.read_nodes(nodes, wanted, inner_scope)

    def branch(self, node: onnx.NodeProto, at: OnnxNode, scope: Scope) -> Sequence[Known | None]:
        def taken(name: str) -> list[Known | None]:
            graph = next(each.g for each in node.attribute if each.name == name)
            inner = replace(scope, values=scope.values.new_child())
            self.read_weights(graph, inner)
            return self.read_nodes(graph.node, [each.name for each in graph.output], inner)

        condition = at.optional(0)
        if condition and condition.scalar is not None:
            return taken("then_branch" if condition.scalar else "else_branch")
        for graph in subgraphs(node):
            self.list_missing(graph, scope.opset)
        if condition:
            raise Refusal("its condition must be constant")
        return []

    def read_input(self, port: onnx.ValueInfoProto, given: Dims | None) -> Value:
        title, kind = f"input {quoted(port.name)}", port.type.tensor_type
        if not kind.elem_type:
            raise Refusal(f"{title} is not a tensor")
        sizes = [
            x.dim_value if x.HasField("dim_value") else x.dim_param or -1 for x in kind.shape.dim
        ]
        dims = tuple(size for size in sizes if isinstance(size, int) and size >= 0)
        has_rank = kind.HasField("shape")
        if given is None and (not has_rank or len(dims) < len(sizes)):
            declared = f", but {quoted(sizes)}" * has_rank
            raise Refusal(
                f"{title} has no fixed shape{declared}; give its shape with --input-shape"
            )
        if given is not None and has_rank and len(given) != len(sizes):
            raise Refusal(f"{title} has {len(sizes)} dimensions, not {len(given)}")
        dims = dims if given is None else given
        check_port(title, dims, dtype_of(kind.elem_type))
        value = self.to.input(dims, dtype_of(kind.elem_type))
        return value if value.size else self.to.full(dims, 0, value.dtype)


def load(file: Path) -> onnx.ModelProto:
    try:
        proto = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError as fault:
        raise Refusal(f"it is not an ONNX model, or is cut short: {one_line(fault)}") from None
    if not proto.HasField("graph"):
        raise Refusal("it is not an ONNX model: it has no graph")
    return proto


def translate(proto: onnx.ModelProto, folder: Path, input_shapes: list[str]) -> Model:
    reader, graph, scope = Reader(proto, folder), proto.graph, Scope(opset_of(proto.opset_import))
    general = reader.faults.general
    if (count := reader.count_nodes(graph.node)) > MOST_NODES:
        raise Refusal(f"it has {count} nodes; the limit is {MOST_NODES}")
    if scope.opset < OLDEST_OPSET and any(not node.domain for node in graph.node):
        general.append(f"its opset is {scope.opset}, but must be at least {OLDEST_OPSET}")
    reader.read_weights(graph, scope)
    ports = [each for each in graph.input if each.name not in scope.values]
    shapes = shape_overrides(input_shapes, [each.name for each in ports])
    for port in ports:
        scope.values[port.name] = None
        try:
            scope.values[port.name] = reader.read_input(port, shapes.get(port.name))
        except Refusal as refusal:
            general.append(str(refusal))
    names = [each.name for each in graph.output]
    results = reader.read_nodes(graph.node, names, scope)
    for name, result in zip(names, results, strict=True):
        try:
            if isinstance(result, list):
                raise Refusal(f"output {quoted(name)} is a sequence")
            if result:
                check_port(f"output {quoted(name)}", result.dims, result.dtype)
        except Refusal as refusal:
            general.append(str(refusal))
    general += ["it has no outputs"] * (not names)
    reader.faults.raise_any()
    reader.to.set_outputs([each for each in results if isinstance(each, Value)])
    return Model(reader.to, [each.name for each in ports], names, reader.tensors)


def read_model(file: Path, input_shapes: list[str]) -> Model:
    return translate(load(file), file.parent, input_shapes)
