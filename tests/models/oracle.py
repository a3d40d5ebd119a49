"""ONNX Runtime as the judge of results, and of each int8 layer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]


def session(model: Path | onnx.ModelProto, optimised: bool = True) -> onnxruntime.InferenceSession:
    """On one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def with_every_layer(file: Path) -> onnx.ModelProto:
    """The same model, whose first outputs are the codes of each QuantizeLinear."""
    model = onnx.shape_inference.infer_shapes(onnx.load(file))
    graph = model.graph
    stored = {each.name for each in graph.initializer}
    quantizers = [node for node in graph.node if node.op_type == "QuantizeLinear"]
    made = {node.output[0] for node in quantizers if node.input[0] not in stored}
    outputs = [each for each in graph.value_info if each.name in made] + list(graph.output)
    del graph.output[:]
    graph.output.extend(outputs)
    return model


def differences_by_layer(
    exposed: onnx.ModelProto, inputs: Sequence[Array], ours: Sequence[Array], **how: bool
) -> dict[str, int]:
    """The most codes by which each layer differs, where the peer's layer reads our inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(exposed)
    graph = model.graph
    feeds = {port.name: array for port, array in zip(graph.input, inputs, strict=True)}
    codes = {x.name: a for x, a in zip(graph.output, ours, strict=True) if a.dtype.kind in "iu"}
    for port in [each for each in graph.output if each.name in codes]:
        graph.input.add().CopyFrom(port)
        graph.input[-1].name += " of ours"
        feeds[graph.input[-1].name] = codes[port.name]
    for node in graph.node:
        node.input[:] = [f"{name} of ours" if name in codes else name for name in node.input]
    theirs = session(model, **how).run(list(codes), feeds)
    return {
        name: int(np.abs(array.astype(int) - other).max())
        for (name, array), other in zip(codes.items(), theirs, strict=True)
    }
