"""Windows over images: pooling and resizing. Their values are (batch, channels, height, width)."""

import math
from dataclasses import astuple, dataclass, replace

from ..ir.graph import F16, F32, I8, U8, Dims, Dtype, Form, Node, Op, Quantizer, Value, times
from ..ir.program import Call, array_kernel, braced, designated, quantizer_text, tensor_kernel
from ..ir.sliding import Sliding
from ..passes.placement import Placer

TENSOR_TAGS: dict[Dtype, str] = {F32: "f32", F16: "f16", I8: "qs8", U8: "qa8"}


@dataclass(frozen=True)
class Window:
    size: Dims = (1, 1)
    stride: Dims = (1, 1)
    padding: Dims = (0, 0, 0, 0)  # Before each axis, and then after each.
    dilation: Dims = (1, 1)

    def reach(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def sides(self) -> list[tuple[int, int]]:
        rank = len(self.size)
        return list(zip(self.padding[:rank], self.padding[rank:], strict=True))

    def outputs(self, inputs: Dims) -> Dims:
        padded = (size + sum(sides) for size, sides in zip(inputs, self.sides(), strict=True))
        return tuple((size - self.reach(i)) // self.stride[i] + 1 for i, size in enumerate(padded))

    def options(self) -> dict[str, str]:
        return {"window": times(self.size), "stride": times(self.stride)}

    def padding_text(self) -> str | None:
        is_even = len(set(self.padding)) == 1
        return (
            None
            if not any(self.padding)
            else str(self.padding[0])
            if is_even
            else braced(self.padding)
        )


@dataclass(frozen=True)
class Pool(Op):
    """`kind` is max or average. Without a window it takes the whole image."""

    kind: str
    window: Window | None = None
    counts_padding: bool = False
    quantizers: tuple[Quantizer, Quantizer] | None = None  # Of the input and output of an average.

    def infer(self, *inputs: Value) -> list[Form]:
        dims = inputs[0].dims
        sides = self.window.outputs(dims[2:]) if self.window else (1, 1)
        return [((*dims[:2], *sides), inputs[0].dtype)]

    def emit(self, at: Placer, node: Node) -> None:
        (given,) = node.inputs
        slides = at.is_firmware and self.kind == "max" and given.dtype == I8
        layout = "nhwc" if slides else at.placed(given).layout(at.working) or at.working
        source = at.in_layout(given, layout)
        output = at.result(node.output, layout, [source])
        op = f"{'global_' * (not self.window)}{self.kind}_pool"
        entry = {"op": op, "dtype": TENSOR_TAGS[given.dtype], "layout": layout}
        src, dst = self.quantizers or [Quantizer() if given.dtype.kind != "f" else None] * 2
        problem = designated(
            input=braced(given.dims),
            padding=self.window and self.window.padding_text(),
            counts_padding="true" * self.counts_padding or None,
            src=quantizer_text(src),
            dst=quantizer_text(dst),
        )
        kernel = tensor_kernel(entry | (self.window.options() if self.window else {}))
        width = given.dims[3] + (sum(self.window.sides()[1]) if self.window else 0)
        scratch = 8 * width * (given.dims[1] if layout == "nhwc" else 16)
        window = self.window or Window(given.dims[2:])
        sliding = Sliding(given.dims, output.dims, *astuple(window)) if slides else None
        at.call(Call(kernel, problem, [source], output, scratch=scratch, sliding=sliding))


@dataclass(frozen=True)
class Resize(Op):
    """Of `axis` and the next, at any rank. The two texts are names in C++."""

    axis: int
    size: Dims
    interpolation: str
    coordinates: str

    def infer(self, *inputs: Value) -> list[Form]:
        dims = inputs[0].dims
        return [((*dims[: self.axis], *self.size, *dims[self.axis + 2 :]), inputs[0].dtype)]

    def permuted(self, order: Dims) -> Op | None:
        stay_together = order[self.axis] + 1 == order[self.axis + 1]
        return replace(self, axis=order[self.axis]) if stay_together else None

    def emit(self, at: Placer, node: Node) -> None:
        (given,) = node.inputs
        layout = (at.placed(given).layout() if self.axis > 1 else None) or "nchw"
        source = at.in_layout(given, layout)
        output = at.result(node.output, layout, [source])
        channels = source.strides[self.axis + 1]
        sides = given.dims[self.axis : self.axis + 2]
        images = math.prod(source.split().dims) // math.prod(sides) // channels
        problem = designated(
            input=braced([images, *sides, channels]),
            output=braced(self.size),
            axis=1,
            interpolation=f"ops::interpolation::{self.interpolation}",
            coordinates=f"ops::coordinates::{self.coordinates}",
        )
        kernel = array_kernel("resize", "{dtype}, On", [given.dtype], given.dtype)
        scratch = 20 * max(sides[1], self.size[1]) * channels
        at.call(Call(kernel, problem, [source], output, scratch=scratch))
