"""Products with constant weights, which are packed once: convolutions and linear layers."""

import math
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from ...expression import Expression, float_literal
from ...refusal import Refusal
from ..ir.graph import (
    F32,
    I8,
    I32,
    Array,
    Coded,
    Dims,
    Dtype,
    Form,
    Node,
    Op,
    Quantizer,
    Value,
    times,
)
from ..ir.placed import Placed
from ..ir.program import Call, Entry, Weights, braced, designated, quantizer_text, tensor_kernel
from ..ir.sliding import Sliding
from ..passes.placement import Placer
from .images import TENSOR_TAGS, Window


@dataclass(frozen=True)
class Activation:
    function: str = "identity"  # A tag's name in C++, or "clamp".
    low: float = -math.inf
    high: float = math.inf

    @property
    def tag(self) -> str | None:
        if self.function != "clamp":
            return self.function
        return {(0.0, math.inf): "relu", (0.0, 6.0): "relu6"}.get((self.low, self.high))

    @property
    def text(self) -> str | None:
        if self.tag:
            return None if self.tag == "identity" else f"ops::{self.tag}{{}}"
        return f"ops::clamp({float_literal(self.low)}, {float_literal(self.high)})"


IDENTITY = Activation()


@dataclass(frozen=True, eq=False)
class Stage:
    """One convolution. On codes, the filter is codes too and the bias has the scale of the sums."""

    filter: Array  # In OIHW.
    bias: Array | None = None
    activation: Activation = IDENTITY
    coded: Coded | None = None  # What a float filter was dequantized from.
    scales: Array | None = None  # Of a filter of codes: one, or one for each output.
    zero_point: int = 0
    output: Quantizer | None = None

    @property
    def shared_quantizer(self) -> str | None:
        if self.scales is None or (self.scales.size > 1 and not self.zero_point):
            return None
        return quantizer_text(
            Quantizer(self.scales.item() if self.scales.size == 1 else 0, self.zero_point)
        )

    def weights(self, bias_dtype: Dtype) -> Weights:
        bias = None if self.bias is None else self.bias.astype(bias_dtype)
        has_scales = self.scales is not None and self.scales.size > 1
        return Weights(self.filter, bias, np.asarray(self.scales, F32) if has_scales else None)


@dataclass(frozen=True, eq=False)
class Convolution(Op):
    """Its second input, if it has one, is a residual.

    `kind` is a kernel's name, or "linear" for a product along the last axis at any rank.
    """

    kind: str
    stages: tuple[Stage, ...]
    window: Window = field(default_factory=Window)
    output_padding: Dims = (0, 0)
    epilogue: Expression | None = None
    source: Quantizer | None = None
    residual: Quantizer | None = None
    rounding: str | None = None
    winograd: int = 0  # The side of its tiles.

    @property
    def last(self) -> Stage:
        return self.stages[-1]

    @property
    def channel_axis(self) -> int:
        return -1 if self.kind == "linear" else 1

    @property
    def has_activation(self) -> bool:
        return self.last.activation != IDENTITY or self.epilogue is not None

    def with_last(self, stage: Stage) -> "Convolution":
        return replace(self, stages=(*self.stages[:-1], stage))

    def infer(self, *inputs: Value) -> list[Form]:
        dims, dtype, window = inputs[0].dims, inputs[0].dtype, self.window
        if dtype.kind != "f" and not self.last.output:
            dtype = F32 if self.source else I32
        if self.kind == "linear":
            return [((*dims[:-1], len(self.last.filter)), dtype)]
        sides = window.outputs(dims[2:])
        if self.kind == "conv_transpose":
            sides = tuple(
                (dims[2 + i] - 1) * window.stride[i]
                + window.reach(i)
                + self.output_padding[i]
                - sum(pads)
                for i, pads in enumerate(window.sides())
            )
        if min(sides) < 1:
            raise Refusal(f"its window leaves nothing of an image of {times(dims[2:])}")
        return [((dims[0], len(self.last.filter), *sides), dtype)]

    def entry(self, node: Node, layouts: list[str]) -> Entry:
        source, result, weights = node.inputs[0].dtype, node.output.dtype, self.last.filter.dtype
        tags = (
            "i8,i8->i32"
            if result == I32
            else "{},{}->{}".format(*(TENSOR_TAGS[x] for x in (source, weights, result)))
        )
        entry = {
            "op": "conv1x1" if self.kind == "linear" else self.kind,
            "dtype": TENSOR_TAGS[source] if source == weights == result else tags,
            "layout": "->".join(dict.fromkeys(layouts)),
        }
        if entry["op"] != "conv1x1":
            entry |= self.window.options()
        elif self.window.stride != (1, 1):
            entry["stride"] = times(self.window.stride)
        if not self.epilogue and (tag := self.last.activation.tag):
            entry["activation"] = tag
        if self.winograd:
            entry["winograd"] = str(self.winograd)
        return entry | ({"rounding": self.rounding} if self.rounding else {})

    def problem(self, shape: Dims) -> str:
        """What the kernel's type leaves open, in the order of the problem's fields."""
        stages, window, outputs = self.stages, self.window, len(self.last.filter)
        is_depthwise = self.kind == "depthwise"
        groups = 1 if is_depthwise or len(stages) > 1 else shape[1] // stages[0].filter.shape[1]
        inner = {
            name: designated(
                activation=stage.activation.text,
                filter=stage.shared_quantizer,
                dst=quantizer_text(stage.output),
            )
            for name, stage in zip(["expand", "depthwise"][3 - len(stages) :], stages, strict=False)
        }
        return designated(
            input=braced(shape),
            expanded=len(stages[0].filter) if len(stages) == 3 else None,
            outputs=None if is_depthwise else outputs,
            groups=groups if groups > 1 else None,
            padding=window.padding_text(),
            output_padding=braced(self.output_padding) if any(self.output_padding) else None,
            dilation=braced(window.dilation) if window.dilation != (1, 1) else None,
            multiplier=outputs // shape[1] if is_depthwise and outputs != shape[1] else None,
            **inner,
            activation=None if self.last.activation.tag else self.last.activation.text,
            quantization=designated(
                src=quantizer_text(self.source),
                filter=self.last.shared_quantizer,
                dst=quantizer_text(self.last.output),
                residual=quantizer_text(self.residual),
            ),
        )

    def place(self, at: Placer, node: Node, before: str, after: str) -> list[Placed]:
        """The output and the inputs. An image may be some of the channels of a wider one."""
        (given, *residual), is_image = node.inputs, self.kind != "linear"
        source = (is_image and at.placed(given).as_slice(before)) or at.in_layout(given, before)
        inputs = [source, *(at.in_layout(x, after) for x in residual)]
        result = at.sliced_result if is_image and not residual else at.result
        return [result(node.output, after, inputs), *inputs]

    def has_firmware_kernel(self, node: Node) -> bool:
        dtypes = {node.inputs[0].dtype, self.last.filter.dtype, node.output.dtype}
        return dtypes == {I8} and len(self.stages) == 1 and self.kind != "conv_transpose"

    def emit(self, at: Placer, node: Node) -> None:
        given = node.inputs[0]
        shape, before, after = given.dims, at.working, at.working
        slides = at.is_firmware and self.has_firmware_kernel(node)
        if self.kind == "linear":
            shape, before, after = (1, shape[-1], 1, given.size // shape[-1]), "nchw", "nchw"
        elif self.kind in ("conv2d", "conv_transpose") and not (
            slides and after == "nhwc"
        ):  # They read any layout.
            before = at.placed(given).layout(at.working) or at.working
        output, *inputs = self.place(at, node, before, after)
        options = ["with_residual"] * (len(inputs) > 1)
        if any(whole := (inputs[0].whole_channels(before), output.whole_channels(after))):
            options.append(f"channel_slices<{whole[0]}, {whole[1]}>")
        entry = self.entry(node, ["nhwc"] if self.kind == "linear" else [before, after])
        weights = [
            x.weights(output.dtype if output.dtype.kind == "f" else I32) for x in self.stages
        ]
        quantizers = [(x.output, x.shared_quantizer) for x in self.stages]
        packing = (*entry.items(), self.window, shape[1], self.source, *quantizers)
        scratch = 4 * self.window.reach(0) * (self.window.reach(1) + 64) * max(shape[1], 16)
        kernel = tensor_kernel(entry, self.epilogue)
        problem = self.problem(shape)
        call = Call(kernel, problem, inputs, output, weights, packing, options, scratch=scratch)
        if slides and entry["layout"] == "nhwc":
            result = (1, output.dims[-1], *shape[2:]) if self.kind == "linear" else output.dims
            groups = shape[1] // self.last.filter.shape[1]
            size, stride, padding, dilation = astuple(self.window)
            call.sliding = Sliding(
                shape, result, size, stride, padding, dilation, groups, whole[0] or 0
            )
            call.packing = (*packing, result[2:] == (1, 1))
        at.call(call)
