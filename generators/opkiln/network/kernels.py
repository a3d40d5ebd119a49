"""The kernel type and the problem of a layer."""

import math
from collections.abc import Iterable

import numpy as np

from ..kernel import Kernel, read_kernel
from .graph import IDENTITY, Activation, Layer, Quantizer, Stage, Tensor

TAGS = {Activation("clamp", 0): "relu", Activation("clamp", 0, 6): "relu6"}
WINDOWED = {"conv2d", "depthwise", "separable", "inverted_residual", "max_pool", "average_pool"}
ACTIVATED = {"activate", "add", "multiply"}
STAGE_NAMES = ["expand", "depthwise", "project"]


def times(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def tag_of(activation: Activation) -> str | None:
    return TAGS.get(activation, None if activation.function == "clamp" else activation.function)


def entry_of(layer: Layer, backend: str) -> dict[str, str]:
    """As in a manifest, with every option but the shape."""
    source, result = layer.inputs[0], layer.output
    dtypes = [source.dtype] * (2 if layer.stages or len(layer.inputs) > 1 else 1)
    converts = source.dtype != result.dtype
    entry = {
        "op": layer.op,
        "dtype": f"{','.join(dtypes)}->{result.dtype}" if converts else source.dtype,
        "layout": "->".join(dict.fromkeys([source.layout, result.layout])),
        "backend": backend,
    }
    if layer.op in WINDOWED:
        entry |= {"window": times(layer.window.size), "stride": times(layer.window.stride)}
    elif layer.window.stride != (1, 1):
        entry["stride"] = times(layer.window.stride)
    if (layer.stages or layer.op in ACTIVATED) and (tag := tag_of(layer.activation)):
        entry["activation"] = tag
    return entry


def kernel_of(layer: Layer) -> Kernel:
    return read_kernel(entry_of(layer, "cpu"))


def braced(values: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, values))}}}"


def designated(fields: dict[str, object]) -> str:
    """Without those that are None or empty."""
    return braced(f".{key} = {value}" for key, value in fields.items() if value not in (None, "{}"))


def float_literal(value: float) -> str:
    if math.isinf(value):
        return "-infinity" if value < 0 else "infinity"
    return f"{np.float32(value)!s}F"


def activation_value(activation: Activation) -> str | None:
    if tag := tag_of(activation):
        return None if activation == IDENTITY else f"ops::{tag}{{}}"
    return f"ops::clamp({float_literal(activation.low)}, {float_literal(activation.high)})"


def quantizer_value(quantizer: Quantizer | None) -> str | None:
    return braced([float_literal(quantizer.scale), quantizer.zero_point]) if quantizer else None


def codes_of(tensor: Tensor | None) -> str | None:
    return quantizer_value(tensor.quantizer if tensor else None)


def shared_scale(layer: Layer, stage: Stage) -> str | None:
    scales = stage.filter.scales
    if layer.inputs[0].dtype == "f32" or scales is None or scales.size > 1:
        return None
    return quantizer_value(Quantizer(scales.item()))


def problem_of(layer: Layer) -> str:
    """What the kernel's type leaves open, in the order of the problem's fields."""
    source, window, stages = layer.inputs[0], layer.window, layer.stages
    other = layer.inputs[1] if len(layer.inputs) > 1 else None
    channels = layer.output.shape[1]
    fields: dict[str, object] = {"input": braced(source.shape)}
    if len(stages) == 3:
        fields["expanded"] = len(stages[0].filter.values)
    if stages and layer.op != "depthwise":
        fields["outputs"] = channels
    if (
        layer.op in ("conv2d", "conv1x1")
        and (groups := source.shape[1] // stages[0].filter.values.shape[1]) > 1
    ):
        fields["groups"] = groups
    if any(window.padding):
        fields["padding"] = (
            window.padding[0] if len(set(window.padding)) == 1 else braced(window.padding)
        )
    if window.dilation != (1, 1):
        fields["dilation"] = braced(window.dilation)
    if layer.op == "depthwise" and channels != source.shape[1]:
        fields["multiplier"] = channels // source.shape[1]
    if window.counts_padding:
        fields["counts_padding"] = "true"
    for name, stage in zip(STAGE_NAMES[-len(stages) : -1], stages, strict=False):
        fields[name] = designated(
            {
                "activation": activation_value(stage.activation),
                "filter": shared_scale(layer, stage),
                "dst": codes_of(stage.output),
            }
        )
    if other and not stages and other.shape != source.shape:
        fields["other_input"] = braced(other.shape)
    if not tag_of(layer.activation):
        fields["activation"] = activation_value(layer.activation)

    if not stages:
        return designated(
            fields
            | {"src": codes_of(source), "other": codes_of(other), "dst": codes_of(layer.output)}
        )
    fields["quantization"] = designated(
        {
            "src": codes_of(source),
            "filter": shared_scale(layer, stages[-1]),
            "dst": codes_of(layer.output),
            "residual": codes_of(other),
        }
    )
    return designated(fields)
