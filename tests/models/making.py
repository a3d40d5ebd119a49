"""Small ONNX models with seeded weights, and the `opkiln` command to try them on."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

ROOT = Path(__file__).resolve().parent.parent.parent
FOLDER = Path(tempfile.mkdtemp(prefix="opkiln models ")).resolve()
atexit.register(shutil.rmtree, FOLDER)
# Without optimisation a model compiles in seconds. A few tests take the default options.
QUICK = ["--isa", "portable", "-Doptimization=0", "-Dwarning_level=2", "-Dwerror=true"]
VARIABLES = os.environ | {"PYTHONPATH": str(ROOT / "generators")}


def attempt(*command, **variables):
    return subprocess.run(
        list(map(str, command)),
        cwd=FOLDER,
        env=VARIABLES | variables,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def run(*command, **variables):
    done = attempt(*command, **variables)
    if done.returncode != 0:
        raise AssertionError(
            f"{command} gave {done.returncode}\n{done.stdout}\n{done.stderr[-6000:]}"
        )
    return done.stdout


OPKILN = [sys.executable, "-m", "opkiln"]


class ModelBuilder:
    """`builder.Relu(x)` adds a node and gives its output. Operands other than names are weights."""

    def __init__(self, opset=20):
        self.opset = opset
        self.nodes, self.weights, self.inputs = [], [], []
        self.random = np.random.default_rng(1)

    def input(self, name, dims, dtype=np.float32):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, dims))
        return name

    def noise(self, *dims, scale=1.0):
        return (scale * self.random.standard_normal(dims)).astype(np.float32)

    def named(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"weight {len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op):
        def add(*operands, name=None, **attributes):
            output = f"{op} {len(self.nodes)}"
            inputs = list(map(self.named, operands))
            self.nodes.append(helper.make_node(op, inputs, [output], name or output, **attributes))
            return output

        return add

    def conv(self, x, inputs, outputs, side=1, group=1, **attributes):
        terms = inputs // group * side * side
        weights = self.noise(outputs, inputs // group, side, side, scale=(2 / terms) ** 0.5)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [side // 2] * 4)
        return self.Conv(x, weights, self.noise(outputs, scale=0.2), group=group, **attributes)

    def relu6(self, x):
        low, high = (self.Constant(value_float=bound) for bound in (0.0, 6.0))
        return self.Clip(x, low, high)

    def save(self, name, *outputs, **options):
        """Outputs whose shape cannot be inferred are declared as one number."""
        graph = helper.make_graph(self.nodes, name, self.inputs, [], self.weights)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("custom", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        known = {
            x.name: x
            for x in [*inferred.value_info, *self.inputs]
            if x.type.tensor_type.HasField("shape")
        }
        for output in outputs:
            model.graph.output.append(
                known.get(output) or helper.make_tensor_value_info(output, 1, [])
            )
        onnx.save(model, FOLDER / f"{name}.onnx", **options)
        return FOLDER / f"{name}.onnx"


def mobile_network(name, side, width):
    """A stem, both kinds of block, a residual, squeeze and excitation, and a classifier."""
    d = ModelBuilder()
    x = d.relu6(d.conv(d.input("image", [1, 3, side, side]), 3, width, 3, strides=[2, 2]))
    narrow = d.conv(d.relu6(d.conv(x, width, width, 3, group=width)), width, 8)
    x = d.relu6(d.conv(d.relu6(d.conv(narrow, 8, width)), width, width, 3, group=width))
    x = d.Add(narrow, d.conv(x, width, 8))
    x = d.HardSwish(d.conv(d.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 8, 24))
    gate = d.conv(d.Relu(d.conv(d.ReduceMean(x, [-1, -2]), 24, 6)), 6, 24)
    x = d.Mul(x, d.HardSigmoid(gate, alpha=1 / 6))
    x = d.AveragePool(d.Relu(d.conv(x, 24, 20, 3, strides=[2, 2])), kernel_shape=[2, 2])
    x = d.Flatten(d.GlobalAveragePool(d.Mul(x, d.Sigmoid(x))))
    logits = d.Gemm(x, d.noise(10, 20), d.noise(10), transB=1)
    return d.save(
        name, d.Softmax(d.Add(d.MatMul(logits, d.noise(10, 7, scale=0.2)), d.noise(7)))
    ), d.noise(1, 3, side, side)


def quantized(file, image, name, **options):
    class Samples(quantization.CalibrationDataReader):
        rest = iter([{"image": image}, {"image": -image}])

        def get_next(self):
            return next(self.rest, None)

    quantization.quantize_static(file, FOLDER / f"{name}.onnx", Samples(), **options)
    return FOLDER / f"{name}.onnx"


def mobilenet_v2(name, side=224):
    """The published architecture."""
    d = ModelBuilder()
    x = d.relu6(d.conv(d.input("image", [1, 3, side, side]), 3, 32, 3, strides=[2, 2]))
    x, channels = d.conv(d.relu6(d.conv(x, 32, 32, 3, group=32)), 32, 16), 16
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, blocks, first_stride in stages:
        for block in range(blocks):
            wide, stride = 6 * channels, 1 if block else first_stride
            y = d.relu6(d.conv(x, channels, wide))
            y = d.relu6(d.conv(y, wide, wide, 3, group=wide, strides=[stride] * 2))
            y = d.conv(y, wide, outputs)
            x, channels = d.Add(x, y) if block else y, outputs
    x = d.Flatten(d.GlobalAveragePool(d.relu6(d.conv(x, 320, 1280))))
    logits = d.Gemm(x, d.noise(1000, 1280, scale=0.03), d.noise(1000), transB=1)
    return d.save(name, logits), d.noise(1, 3, side, side)


def scaling(name, factor=2.0, op="Mul"):
    """The smallest model with weights: four numbers, each times a constant."""
    d = ModelBuilder()
    return d.save(name, getattr(d, op)(d.input("x", [1, 4]), np.full((1, 4), factor, np.float32)))
