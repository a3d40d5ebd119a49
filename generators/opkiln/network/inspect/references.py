"""A model's tensors by name, as ONNX Runtime or LiteRT computes them without optimising."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ...refusal import Refusal
from ..frontend.faults import one_line
from ..ir.graph import Array

# For .tflite and for .onnx files: its title, and its module.
RUNTIMES = {True: ("LiteRT", "ai_edge_litert"), False: ("ONNX Runtime", "onnxruntime")}
Tensors = dict[str, Array]


def onnx_runtime(file: Path, inputs: Tensors, inner: Sequence[str]) -> tuple[list[Array], Tensors]:
    import onnx
    import onnxruntime

    proto, options = onnx.load(file, format="protobuf"), onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    outputs = [each.name for each in proto.graph.output]
    for name in inner:
        if name not in outputs:
            proto.graph.output.add().name = name
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    names = list(dict.fromkeys([*outputs, *inner]))
    found = dict(zip(names, session.run(names, inputs), strict=True))
    return [found[each] for each in outputs], found


def litert(file: Path, inputs: list[Array], inner: Sequence[str]) -> tuple[list[Array], Tensors]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=file.read_bytes(),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    ports = [each["index"] for each in interpreter.get_input_details()]
    for port, array in zip(ports, inputs, strict=True):
        interpreter.resize_tensor_input(port, array.shape)
    interpreter.allocate_tensors()
    for port, array in zip(ports, inputs, strict=True):
        interpreter.set_tensor(port, array)
    interpreter.invoke()
    named = [x for x in interpreter.get_tensor_details() if x["name"] in inner]
    names = [x["name"] for x in named]
    outputs = [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
    unique = [x for x in named if names.count(x["name"]) == 1]
    return outputs, {x["name"]: interpreter.get_tensor(x["index"]) for x in unique}


class Reference:
    def __init__(self, file: Path, is_tflite: bool) -> None:
        self.file, self.is_tflite, (self.title, module) = file, is_tflite, RUNTIMES[is_tflite]
        if not find_spec(module):
            raise Refusal(f"verify needs {self.title}: pip install {module.replace('_', '-')}")

    def run(
        self, names: list[str], inputs: list[Array], inner: Sequence[str] = ()
    ) -> tuple[list[Array], Tensors]:
        """The outputs, and the inner tensors."""
        try:
            if self.is_tflite:
                return litert(self.file, inputs, inner)
            return onnx_runtime(self.file, dict(zip(names, inputs, strict=True)), inner)
        except Exception as fault:  # Their errors have no narrower base.
            raise Refusal(f"{self.title} cannot run this model: {one_line(fault)}") from None
