"""What the passes make of spelled-out layers and of views: the kernels, and their results."""

import math
import re
import unittest

import numpy as np
import onnx
import oracle
from making import FOLDER, OPKILN, QUICK, ModelBuilder, quantized, run
from numpy.testing import assert_allclose
from onnx import helper
from opkiln.network.lowering import Target, read_network
from opkiln.network.runner import CompiledModel


def kernels_of(file, keys=("op", "function")):
    """One name for each call, with its function or activation."""
    calls = read_network(file, [], Target(["avx2"], [], None, True)).calls
    return [
        " ".join(x[key] for x in call.kernel.entries for key in keys if key in x) for call in calls
    ]


def exact_gelu(d, x):
    return d.Mul(d.Mul(x, d.Add(d.Erf(d.Div(x, math.sqrt(2))), 1.0)), 0.5)


def halved_first_gelu(d, x):
    return d.Mul(d.Add(1.0, d.Erf(d.Mul(math.sqrt(0.5), x))), d.Mul(x, 0.5))


def tanh_gelu(d, x):
    cubic = d.Add(x, d.Mul(d.Pow(x, 3.0), 0.044715))
    return d.Mul(d.Mul(x, 0.5), d.Add(d.Tanh(d.Mul(cubic, math.sqrt(2 / math.pi))), 1.0))


def almost_gelu(d, x):
    return d.Mul(d.Mul(x, d.Add(d.Erf(d.Div(x, 1.4)), 1.0)), 0.5)


def silu(d, x):
    return d.Mul(d.Sigmoid(x), x)


def layer_norm(d, x):
    centred = d.Sub(x, d.ReduceMean(x, [-1]))
    deviation = d.Sqrt(d.Add(d.ReduceMean(d.Pow(centred, 2.0), [-1]), 1e-5))
    return d.Add(d.Mul(d.Div(centred, deviation), d.noise(24)), d.noise(24))


def rms_norm(d, x):
    root = d.Sqrt(d.Add(d.ReduceMean(d.Mul(x, x), [-1]), 1e-6))
    return d.Mul(d.noise(24), d.Mul(x, d.Reciprocal(root)))


def attention(d, x):
    def heads(order):
        return d.Transpose(
            d.Reshape(d.MatMul(x, d.noise(24, 24, scale=0.2)), [2, 19, 3, 8]), perm=order
        )

    scores = d.Div(d.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), math.sqrt(8))
    causal = np.triu(np.full((19, 19), -np.inf, np.float32), 1)
    mixed = d.MatMul(d.Softmax(d.Add(scores, causal)), heads([0, 2, 1, 3]))
    return d.Reshape(d.Transpose(mixed, perm=[0, 2, 1, 3]), [2, 19, 24])


def chain(d, x):
    return d.Where(d.Less(x, 0.3), d.Exp(d.Neg(d.Abs(x))), d.Mul(d.Add(x, d.noise(24)), x))


def epilogue(d, x):
    return d.Softplus(d.Mul(d.Tanh(d.MatMul(x, d.noise(24, 5))), 3.0))


def views(d, x):
    rows = d.Reshape(x, [38, 24])
    left, right = (d.Slice(rows, [first], [first + 12], [1]) for first in (0, 12))
    return d.Reshape(d.Concat(d.Exp(right), d.Mul(left, right), axis=1), [2, 19, 24])


SPELLINGS = {
    exact_gelu: r"map gelu\(x0\)",
    halved_first_gelu: r"map gelu\(x0\)",
    tanh_gelu: r"map gelu_tanh\(x0\)",
    almost_gelu: r"map mul.*erf.*",
    silu: r"map silu\(x0\)",
    layer_norm: "layer_normalization",
    rms_norm: "layer_normalization",
    attention: "conv1x1;conv1x1;conv1x1;attention",
    chain: "map where[^;]*",
    epilogue: "conv1x1 map softplus[^;]*",
    views: "map exp[^;]*;map mul[^;]*",
}


class Passes(unittest.TestCase):
    def assert_agrees(self, file, **inputs):
        run(*OPKILN, "compile", file, "-o", file.stem, *QUICK)
        results = CompiledModel(FOLDER / file.stem)(*inputs.values())
        expected = oracle.session(file, optimised=False).run(None, inputs)
        for number, (ours, right) in enumerate(zip(results, expected, strict=True)):
            with self.subTest(number):
                assert_allclose(ours, right, rtol=0, atol=1e-5 * np.abs(right).max(), strict=True)

    def test_each_spelling_becomes_its_kernels(self):
        for spelling, kernels in SPELLINGS.items():
            d = ModelBuilder()
            file = d.save(spelling.__name__, spelling(d, d.input("x", [2, 19, 24])))
            with self.subTest(spelling.__name__):
                self.assertRegex(";".join(kernels_of(file)), re.compile(f"^{kernels}$"))

    def test_each_spelling_keeps_its_result(self):
        d = ModelBuilder()
        x = d.input("x", [2, 19, 24])
        file = d.save("spelled", *(spelling(d, x) for spelling in SPELLINGS))
        self.assert_agrees(file, x=d.noise(2, 19, 24, scale=2))

    def test_convolutions_read_and_write_parts_of_a_concatenation(self):
        d = ModelBuilder()
        wide = d.conv(d.input("x", [1, 3, 9, 9]), 3, 32, 3)
        left, right = (d.Slice(wide, [first], [first + 16], [1]) for first in (0, 16))
        joined = d.Concat(d.conv(left, 16, 16, 3), d.conv(right, 16, 8), axis=1)
        file = d.save("parts", d.GlobalAveragePool(d.conv(joined, 24, 8)))
        self.assertEqual({"copy", "relayout"} & set(kernels_of(file)), set())
        self.assert_agrees(file, x=d.noise(1, 3, 9, 9))

    def test_winograd_takes_the_layers_that_gain_by_it(self):
        d = ModelBuilder()
        x = d.conv(d.input("x", [1, 3, 22, 26]), 3, 32, 3)
        x = d.Relu(d.Add(x, d.conv(x, 32, 32, 3)))
        x = d.conv(d.conv(x, 32, 64, 3, strides=[4, 5]), 64, 64, 3)
        file = d.save("dense_layers", d.GlobalMaxPool(x))
        self.assertEqual(kernels_of(file, ["winograd"])[:4], ["", "4", "", "2"])
        self.assertNotIn("winograd", run(*OPKILN, "scan", file, "--no-winograd"))
        self.assertNotIn("winograd", run(*OPKILN, "scan", file, "--cross-file", "cortex-m4"))
        self.assert_agrees(file, x=d.noise(1, 3, 22, 26))

    def test_taps_that_never_reach_the_image_are_dropped(self):
        d = ModelBuilder()
        x = d.conv(d.input("x", [1, 3, 5, 9]), 3, 16)
        windows = [
            {"side": 3, "dilations": [12, 12], "pads": [12] * 4},
            {"side": 3, "dilations": [6, 6], "pads": [6] * 4},
            {"side": 5, "dilations": [3, 5], "pads": [6, 20, 6, 0], "strides": [2, 1], "group": 16},
        ]
        file = d.save("far", *(d.conv(x, 16, 16, **each) for each in windows))
        found = set(kernels_of(file, ["op", "window"])) - {"relayout"}
        self.assertEqual(found, {"conv1x1", "conv2d 1x3", "depthwise 3x2"})
        self.assert_agrees(file, x=d.noise(1, 3, 5, 9))

    def test_transposed_convolutions_become_plain_ones(self):
        d = ModelBuilder()
        x = d.conv(d.input("x", [1, 3, 24, 20]), 3, 32)
        doubled = d.ConvTranspose(
            x, d.noise(32, 16, 4, 4), d.noise(16), strides=[2, 2], pads=[1] * 4
        )
        spread = d.ConvTranspose(x, d.noise(32, 3, 2, 3), d.noise(3), strides=[2, 3])
        file = d.save("phases", d.Relu(doubled), d.Sigmoid(spread))
        self.assertNotIn("conv_transpose", kernels_of(file))
        self.assert_agrees(file, x=d.noise(1, 3, 24, 20))

    def test_codes_stay_codes_across_concat_resize_and_activations(self):
        d = ModelBuilder()
        x = d.conv(d.input("image", [1, 3, 12, 12]), 3, 16, 3)
        small = silu(d, d.conv(x, 16, 16, 3, strides=[2, 2]))
        large = d.Resize(small, "", np.float32([1, 1, 2, 2]), mode="nearest")
        file = d.save("floats", d.conv(d.Concat(d.Sigmoid(x), large, axis=1), 32, 8))
        file = quantized(file, d.noise(1, 3, 12, 12), "coded")
        for sets, codes in (["portable"], np.int8), (["avx_vnni", "portable"], np.uint8):
            calls = read_network(file, [], Target(sets, [], None, True)).calls
            # The first quantizes, and the last two dequantize and give the output its layout.
            between = {x.dtype for call in calls[1:-2] for x in (call.inputs[0], call.output)}
            self.assertEqual(between, {np.dtype(codes)})
        self.assertIn("gather", kernels_of(file))

    def test_formalities_are_no_reason_to_refuse(self):
        """Unsorted nodes, an output without a shape, a sparse constant and a function's default."""
        text = """<ir_version: 9, opset_import: ["": 18, "own": 1]>
            g (float[2,3] x) => (float[2,3] y) { gated = own.Gate(x) y = Add(gated, sparse) }
            <domain: "own", opset_import: ["": 18]>
            Gate<slope: float = 0.7>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
        model = onnx.parser.parse_model(text)
        values = onnx.numpy_helper.from_array(np.float32([3, 4]), "sparse")
        places = onnx.numpy_helper.from_array(np.int64([0, 4]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
        model.graph.node.reverse()
        model.graph.output[0].type.tensor_type.ClearField("shape")
        onnx.save(model, FOLDER / "informal.onnx")
        run(*OPKILN, "compile", "informal.onnx", "-o", "informal", *QUICK)
        (ours,) = CompiledModel(FOLDER / "informal")(np.float32([[1, -10, 0], [-20, 2, 5]]))
        assert_allclose(ours, [[4, -7, 0], [-14, 6, 5]], rtol=1e-6)
