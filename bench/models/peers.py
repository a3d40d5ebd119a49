"""The other runtimes, each set up for its shortest time on one input, and held to f32.

The packages of OpenVINO and MNN report their use from their Python layers, so those are left out.
"""

import importlib.util
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from entrant import Array, CannotRun, Course, Run


def on_onnx_runtime(course: Course, optimises: bool = True) -> Run:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = course.threads
    settings.log_severity_level = 3
    if not optimises:
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(course.model, settings, ["CPUExecutionProvider"])
    return lambda: session.run(None, course.inputs)


def on_litert(course: Course) -> Run:
    from ai_edge_litert import interpreter

    runtime = interpreter.Interpreter(model_path=str(course.model), num_threads=course.threads)
    runtime.allocate_tensors()
    feeds = [(x["index"], course.inputs[x["name"]]) for x in runtime.get_input_details()]
    results = [x["index"] for x in runtime.get_output_details()]

    def run() -> list[Array]:
        for feed in feeds:
            runtime.set_tensor(*feed)
        runtime.invoke()
        return list(map(runtime.get_tensor, results))

    return run


def on_openvino(course: Course) -> Run:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core, arrays = openvino.Core(), course.arrays
    graph = core.read_model(course.model)
    if graph.is_dynamic():
        graph.reshape({number: list(x.shape) for number, x in enumerate(arrays) if x.ndim})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": course.threads,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,  # It would pin the thread that all runtimes share.
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: request.infer(arrays, share_inputs=True, share_outputs=True).to_tuple()


def image_and_outputs(course: Course) -> tuple[Array, list[str]]:
    """ncnn and MNN get models of one float image alone, since others can end the process."""
    graph, image = onnx.load(course.model, load_external_data=False).graph, course.arrays[0]
    is_quantized = any("QuantizeLinear" in node.op_type for node in graph.node)
    if is_quantized or len(course.inputs) > 1 or image.dtype != np.float32 or image.ndim < 3:
        raise CannotRun("it is given only float models of one image")
    return image, [each.name for each in graph.output]


def convert(course: Course, *command: str | Path) -> None:
    if subprocess.run(command, cwd=course.folder, capture_output=True, check=False).returncode:
        raise CannotRun("its converter failed")


def on_ncnn(course: Course) -> Run:
    import ncnn

    image, outputs = image_and_outputs(course)
    package = importlib.util.find_spec("pnnx")
    if not package or not package.origin:
        raise ImportError("pnnx is not installed")
    (course.folder / "ncnn.onnx").write_bytes(onnx.load(course.model).SerializeToString())
    shape = ",".join(map(str, image.shape))
    convert(
        course, Path(package.origin).parent / "pnnx", "ncnn.onnx", f"inputshape=[{shape}]", "fp16=0"
    )
    net = ncnn.Net()
    net.opt.num_threads = course.threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    stem = course.folder / "ncnn.ncnn"
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise CannotRun("it cannot load what its converter wrote")
    matrix = ncnn.Mat(image[0]).clone()

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            extractor.input("in0", matrix)
            return [np.array(extractor.extract(f"out{i}")[1]) for i in range(len(outputs))]

    return run


def on_mnn(course: Course) -> Run:
    import _mnncengine as mnn

    image, outputs = image_and_outputs(course)
    script = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    files = ["--modelFile", str(course.model.resolve()), "--MNNModel", "model.mnn"]
    convert(course, sys.executable, "-c", script, "-f", "ONNX", *files)
    runtime = mnn.Interpreter(str(course.folder / "model.mnn"))
    session = runtime.createSession({"precision": "high", "numThread": course.threads})
    source = runtime.getSessionInput(session)
    runtime.resizeTensor(source, image.shape)
    runtime.resizeSession(session)
    floats, nchw = mnn.Halide_Type_Float, mnn.Tensor_DimensionType_Caffe
    staged = mnn.Tensor(image.shape, floats, image, nchw)
    inner = [runtime.getSessionOutput(session, name) for name in outputs]
    results = [(each, mnn.Tensor(each.getShape(), floats, nchw)) for each in inner]

    def run() -> list[Array]:
        source.copyFrom(staged)
        runtime.runSession(session)
        for each, copy in results:
            each.copyToHostTensor(copy)
        return [copy.getNumpyData() for _, copy in results]

    return run


def right_results(course: Course) -> Sequence[Array]:
    """Optimised, ONNX Runtime's sums of 8-bit products saturate on some processors."""
    is_tflite = course.model.suffix.lower() == ".tflite"
    return (on_litert(course) if is_tflite else on_onnx_runtime(course, optimises=False))()


def peers_for(model: Path) -> dict[str, Callable[[Course], Run]]:
    """The first is the format's own runtime, which always takes part."""
    if model.suffix.lower() == ".tflite":
        return {"LiteRT": on_litert, "OpenVINO": on_openvino}
    return {
        "ONNX Runtime": on_onnx_runtime,
        "OpenVINO": on_openvino,
        "ncnn": on_ncnn,
        "MNN": on_mnn,
    }
