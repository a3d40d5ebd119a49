"""Reading an ONNX file into nodes whose shapes are fixed, with its constants folded."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ..refusal import Refusal, quoted
from .graph import Array, Constant

OLDEST_OPSET = 7
MOST_NODES = 10_000
MOST_ELEMENTS = 1 << 28
NEVER_FOLDED = ("Random", "Bernoulli", "Multinomial", "If", "Loop", "Scan")


@dataclass
class Value:
    dims: list[int]
    dtype: np.dtype[Any]
    constant: Constant | None = None


@dataclass
class Node:
    name: str
    op: str
    inputs: list[str]  # One that is left out has an empty name.
    outputs: list[str]
    attributes: dict[str, Any]

    @property
    def title(self) -> str:
        return f"node {quoted(self.name)} ({quoted(self.op)[1:-1]})"


@dataclass
class Model:
    opset: int
    inputs: list[str]
    outputs: list[str]
    nodes: list[Node] = field(default_factory=list)
    values: dict[str, Value] = field(default_factory=dict)  # Lacks those whose shape is unknown.
    faults: list[str] = field(default_factory=list)


def one_line(fault: Exception) -> str:
    return quoted(" ".join(str(fault).split()), 400)[1:-1].replace('\\"', '"')


def shape_overrides(texts: list[str], inputs: list[str]) -> dict[str, list[int]]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        parts = sizes.lower().replace("\N{MULTIPLICATION SIGN}", "x").replace(",", "x").split("x")
        if not all(part.strip().isdecimal() and len(part) < 12 and int(part) for part in parts):
            raise Refusal(f"--input-shape is {quoted(text)}, but must have the form 1x3x224x224")
        if name not in inputs and (name or len(inputs) != 1):
            raise Refusal(
                f"--input-shape {quoted(text)} must name an input, as in NAME=1x3x224x224. "
                f"The model has: {', '.join(map(quoted, inputs))}"
            )
        shapes[name or inputs[0]] = [int(part) for part in parts]
    return shapes


def value_of(title: str, kind: onnx.TypeProto, dims: list[int] | None = None) -> Value:
    if not kind.HasField("tensor_type") or not kind.tensor_type.elem_type:
        raise Refusal(f"{title} is not a tensor")
    declared = kind.tensor_type.shape.dim
    has_rank = kind.tensor_type.HasField("shape")
    if dims is None:
        sizes = [d.dim_value if d.HasField("dim_value") else d.dim_param or -1 for d in declared]
        dims = [size for size in sizes if isinstance(size, int) and size >= 0]
        if not has_rank or len(dims) < len(sizes):
            raise Refusal(f"{title} has no fixed shape" + f", but {quoted(sizes)}" * has_rank)
    elif has_rank and len(dims) != len(declared):
        raise Refusal(f"{title} has {len(declared)} dimensions, not {len(dims)}")
    if math.prod(dims) > MOST_ELEMENTS:
        raise Refusal(f"{title} has {math.prod(dims)} elements; the limit is {MOST_ELEMENTS}")
    return Value(dims, helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type))


def constant_value(array: Array) -> Value:
    return Value(list(array.shape), array.dtype, Constant(array))


def with_codes(node: Node, values: Array, codes: Array, scale: Array, *zero: Array) -> Constant:
    """What a DequantizeLinear of constants gives."""
    if codes.dtype not in (np.int8, np.uint8) or node.attributes.get("block_size"):
        return Constant(values)
    dims = [1] * codes.ndim
    if scale.size > 1:
        dims[node.attributes.get("axis", 1)] = -1
    shift = 128 if codes.dtype == np.uint8 else 0
    zero_points = (zero[0] if zero else np.zeros_like(scale)).astype(np.int32) - shift
    signed = (codes.astype(np.int16) - shift).astype(np.int8)
    return Constant(values, signed, scale.reshape(dims), zero_points.reshape(dims))


class Reader:
    def __init__(self, proto: onnx.ModelProto, model: Model) -> None:
        self.proto, self.model = proto, model

    def infer(self, raw: onnx.NodeProto) -> list[Value]:
        inputs = {name: self.model.values[name] for name in raw.input if name}
        kinds = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(v.dtype), v.dims)
            for name, v in inputs.items()
        }
        # Only short lists, such as axes and sizes, decide a shape.
        data = {
            name: numpy_helper.from_array(v.constant.values)
            for name, v in inputs.items()
            if v.constant and v.constant.values.size <= 64
        }
        # Only from 22 on does inference drop a window that starts in the padding, as runtimes do.
        is_pool = raw.op_type in ("MaxPool", "AveragePool")
        schema = onnx.defs.get_schema(raw.op_type, max(self.model.opset, 22 * is_pool))
        found = onnx.shape_inference.infer_node_outputs(
            schema, raw, kinds, data, opset_imports=list(self.proto.opset_import)
        )
        return [
            value_of("its output", found.get(name, onnx.TypeProto())) for name in raw.output[:1]
        ]

    def fold(self, raw: onnx.NodeProto, node: Node) -> list[Value] | None:
        inputs = {name: self.model.values[name] for name in node.inputs if name}
        arrays = {name: v.constant.values for name, v in inputs.items() if v.constant}
        if node.op in ("Shape", "Size"):
            arrays = {name: np.broadcast_to(np.int8(0), v.dims) for name, v in inputs.items()}
        if len(arrays) < len(inputs) or node.op.startswith(NEVER_FOLDED):
            return None
        if node.op == "Identity":
            return list(inputs.values())
        # Older versions of these two differ only in the types that they take.
        opset = max(self.model.opset, 19) if node.op.endswith("uantizeLinear") else self.model.opset
        results = ReferenceEvaluator(raw, opsets={"": opset}).run(None, arrays)
        values = [constant_value(np.asarray(each)) for each in results]
        if node.op == "DequantizeLinear":
            operands = [arrays[name] for name in node.inputs if name]
            values[0].constant = with_codes(node, np.asarray(next(iter(results))), *operands)
        return values

    def read(self, raw: onnx.NodeProto) -> None:
        is_standard = raw.domain in ("", "ai.onnx")
        node = Node(
            raw.name or next(iter(raw.output), ""),
            raw.op_type if is_standard else f"{raw.domain}.{raw.op_type}",
            list(raw.input),
            list(raw.output),
            {each.name: helper.get_attribute_value(each) for each in raw.attribute},
        )
        folded = None
        if is_standard and all(name in self.model.values for name in node.inputs if name):
            try:
                inferred = self.infer(raw)  # First, so that nothing too large is folded.
                folded = self.fold(raw, node)
                self.model.values.update(zip(node.outputs, folded or inferred, strict=False))
            except Exception as fault:  # The evaluator raises whatever NumPy does.
                self.model.faults.append(f"{node.title}: {one_line(fault)}")
        if not folded:
            self.model.nodes.append(node)


def load(file: Path) -> onnx.ModelProto:
    try:
        proto = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError as fault:
        raise Refusal(f"it is not an ONNX model, or is cut short: {one_line(fault)}") from None
    if not proto.HasField("graph"):
        raise Refusal("it is not an ONNX model: it has no graph")
    return proto


def check(proto: onnx.ModelProto, folder: Path) -> Iterator[str]:
    if len(proto.graph.node) > MOST_NODES:
        raise Refusal(f"it has {len(proto.graph.node)} nodes; the limit is {MOST_NODES}")
    if (count := sum(math.prod(each.dims) for each in proto.graph.initializer)) > MOST_ELEMENTS:
        raise Refusal(f"it has {count} weights; the limit is {MOST_ELEMENTS}")
    try:
        onnx.load_external_data_for_model(proto, str(folder))
    except (onnx.checker.ValidationError, OSError, ValueError) as fault:
        yield f"its external data cannot be read: {one_line(fault)}"
        return
    try:
        onnx.checker.check_model(proto)
    except (onnx.checker.ValidationError, ValueError) as fault:
        yield f"it is not valid ONNX: {one_line(fault)}"


def read_model(file: Path, input_shapes: list[str], known_ops: Collection[str]) -> Model:
    """What is wrong with a model goes into its `faults`, so that one message can name it all."""
    proto = load(file)
    faults = list(check(proto, file.parent))
    is_broken = bool(faults)
    if proto.functions and not is_broken:
        proto = onnx.inliner.inline_local_functions(proto)
    graph = proto.graph
    stored = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in stored]
    opset = max((s.version for s in proto.opset_import if s.domain in ("", "ai.onnx")), default=0)
    if opset < OLDEST_OPSET:
        faults.append(f"its opset is {opset}, but must be at least {OLDEST_OPSET}")
    model = Model(opset, [each.name for each in inputs], [each.name for each in graph.output])
    model.faults = faults

    shapes = shape_overrides(input_shapes, model.inputs)
    for each in inputs:
        try:
            value = value_of(f"input {quoted(each.name)}", each.type, shapes.get(each.name))
            model.values |= {} if is_broken else {each.name: value}
        except Refusal as refusal:
            faults.append(f"{refusal}; give its shape with --input-shape")
    for tensor in [] if is_broken else graph.initializer:
        try:
            model.values[tensor.name] = constant_value(numpy_helper.to_array(tensor))
        except ValueError as fault:
            faults.append(f"the weights {quoted(tensor.name)} are damaged: {one_line(fault)}")
    reader = Reader(proto, model)
    for raw in graph.node:
        reader.read(raw)

    # Where a shape is unknown, so is whether a node would fold. Those of integers mostly do.
    might_fold = {"Shape", "Gather", "Concat", "Slice", "Constant", "ConstantOfShape"}
    unknown: dict[str, list[Node]] = {}
    for node in model.nodes:
        is_decided = all(name in model.values for name in node.inputs if name)
        if node.op not in known_ops and (is_decided or node.op not in might_fold):
            unknown.setdefault(node.op, []).append(node)
    for op, nodes in unknown.items():
        names = ", ".join(quoted(node.name) for node in nodes)
        faults.append(f"the operator {quoted(op)} is not supported, in {names}")
    return model
