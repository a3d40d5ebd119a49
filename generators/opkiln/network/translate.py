"""From ONNX nodes to layers, one by one."""

from collections.abc import Callable

import numpy as np

from ..refusal import Refusal, quoted
from . import pointwise, windows
from .builder import Builder
from .graph import ELEMENTS, Network, Port, Quantizer, Tensor, four_axes
from .onnx_file import Model, Node

Translation = Callable[[Builder], Tensor]

_FAMILIES: dict[str, Translation] = {
    "Conv": windows.conv,
    "Gemm": windows.gemm,
    "MatMul": windows.matmul,
    "MaxPool AveragePool": windows.pool,
    "GlobalMaxPool GlobalAveragePool ReduceMax ReduceMean": windows.reduce,
    "Pad": windows.pad,
    "Relu": pointwise.activation("clamp", 0),
    "Clip": pointwise.clip,
    "HardSwish": pointwise.activation("hard_swish"),
    "HardSigmoid": pointwise.hard_sigmoid,
    "Sigmoid": pointwise.activation("sigmoid"),
    "BatchNormalization": pointwise.batch_normalization,
    "Add Sub Mul Div": pointwise.arithmetic,
    "Softmax": pointwise.softmax,
    "Flatten Reshape Squeeze Unsqueeze Identity Dropout": pointwise.reshape,
    "Transpose": pointwise.transpose,
    "QuantizeLinear": pointwise.quantize,
    "DequantizeLinear": pointwise.dequantize,
    "Cast": pointwise.cast,
}
TRANSLATIONS = {op: each for ops, each in _FAMILIES.items() for op in ops.split()}
DTYPES = {np.dtype(element): dtype for dtype, element in ELEMENTS.items()}


def tensor_for(model: Model, name: str) -> Tensor:
    value = model.values[name]
    dtype = DTYPES.get(value.dtype, "f32")
    return Tensor(four_axes(value.dims), dtype, None if dtype == "f32" else Quantizer())


def resigned(at: Builder, codes: Tensor, dtype: str) -> Tensor:
    assert codes.quantizer
    zero_point = codes.quantizer.zero_point + (128 if dtype == "qa8" else -128)
    output = Tensor(codes.shape, dtype, Quantizer(codes.quantizer.scale, zero_point))
    return at.add("relayout", codes, output=output)


def read_port(at: Builder, side: str, name: str) -> Port | None:
    model, value = at.model, at.model.values.get(name)
    if value is None:
        return None
    at.node = Node(name, "", [], [], {})
    if value.dtype not in DTYPES:
        fault = f"is {value.dtype}, but must be float32, int8 or uint8"
    elif 0 in value.dims:
        fault = "is empty"
    else:
        fault = "is a constant" if value.constant else ""
    if fault:
        model.faults.append(f"{side} {quoted(name)} {fault}")
    if side == "input":
        tensor = tensor_for(model, name)
        at.tensors[name] = resigned(at, tensor, "qs8") if tensor.dtype == "qa8" else tensor
    elif fault:
        return None
    else:
        tensor = at.tensors[name]
        tensor = resigned(at, tensor, "qa8") if value.dtype == np.uint8 else tensor
    return Port(name, value.dims, tensor)


def translate_node(at: Builder, node: Node, used: set[str]) -> None:
    at.node, model = node, at.model
    if used.intersection(node.outputs[1:]) and node.op in TRANSLATIONS:
        model.faults.append(f"{node.title}: only its first output is supported")
    if not node.outputs or node.outputs[0] not in model.values:
        return  # What kept its shape from being known has been named.
    try:
        if any(0 in model.values[name].dims for name in (node.inputs + node.outputs)[:1]):
            raise Refusal("its input is empty")
        if min(at.output_dims, default=1) < 1:
            raise Refusal("its output is empty")
        if node.op in TRANSLATIONS:
            at.tensors[node.outputs[0]] = TRANSLATIONS[node.op](at)
    except Refusal as refusal:
        model.faults.append(f"{node.title}: {refusal}")
    # After a fault, so that the nodes that follow are checked too.
    at.tensors.setdefault(node.outputs[0], tensor_for(model, node.outputs[0]))


def translate(model: Model) -> Network:
    """Leaves out what it cannot translate, and adds that to the model's faults."""
    at = Builder(model)
    inputs = [read_port(at, "input", name) for name in model.inputs]
    used = {name for node in model.nodes for name in node.inputs if name} | set(model.outputs)
    for node in model.nodes:
        translate_node(at, node, used)
    outputs = [read_port(at, "output", name) for name in model.outputs]
    if not model.faults and (not outputs or None in outputs):
        model.faults.append("it has no outputs, or none whose shape is known")
    network = Network(list(filter(None, inputs)), list(filter(None, outputs)), at.layers)
    network.drop_unused()
    return network
