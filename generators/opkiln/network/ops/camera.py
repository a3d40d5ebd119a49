"""The operator that turns a camera's frame into an image of (1, channels, height, width)."""

from collections.abc import Callable
from dataclasses import dataclass

from ...camera import ROTATIONS, Camera, Levels
from ...expression import float_literal
from ..ir.graph import F32, Dims, Dtype, Form, Node, Op, Quantizer, Value
from ..ir.program import Call, KernelType, braced, designated, quantizer_text
from ..passes.placement import Placer
from .images import TENSOR_TAGS


@dataclass(frozen=True)
class Preprocess(Op):
    camera: Camera
    dims: Dims
    dtype: Dtype
    quantizer: Quantizer | None

    def infer(self, *inputs: Value) -> list[Form]:
        return [(self.dims, self.dtype)]

    def problem(self) -> str:
        camera, rotation = self.camera, ROTATIONS[self.camera.rotate]
        channels = "grey" if self.dims[1] == 1 else "bgr" if camera.bgr else "rgb"

        def of_channels(levels: Levels | None, text: Callable[[float], object]) -> str | None:
            each = levels and (levels * 3)[:3][:: -1 if camera.bgr else 1]
            return braced(map(text, each)) if each else None

        return designated(
            format=f"ops::pixel_format::{camera.format}",
            frame=braced([camera.height, camera.width]),
            color_space=f"ops::color_space::{camera.color_space.replace('-', '_')}",
            rotation=rotation and f"ops::rotation::{rotation}",
            mirror="true" if camera.mirror else None,
            output=braced(self.dims[2:]),
            sampling=f"ops::sampling::{camera.sampling}",
            fit=f"ops::fit::{camera.fit.replace('-', '_')}",
            channels=f"ops::channel_order::{channels}",
            fill=of_channels(camera.fill, round),
            mean=of_channels(camera.mean, float_literal),
            deviation=of_channels(camera.std, float_literal),
            dst=quantizer_text(self.quantizer),
        )

    def emit(self, at: Placer, node: Node) -> None:
        layout = "nchw" if self.dtype == F32 and at.working != "nhwc" else "nhwc"
        frame, tag = at.placed(node.inputs[0]), TENSOR_TAGS[self.dtype]
        entry = {"op": "preprocess", "dtype": tag, "layout": f"{self.camera.format}->{layout}"}
        cpp = f"ops::preprocess<ops::{tag}, ops::{layout}, On>"
        kernel = KernelType(cpp, ("preprocess.hpp",), (entry,))
        at.call(Call(kernel, self.problem(), [frame], at.result(node.output, layout, [frame])))
