"""Compiled models against ONNX Runtime."""

import re
import tomllib
import unittest

import numpy as np
import onnx
import oracle
from making import FOLDER, OPKILN, QUICK, ModelBuilder, mobile_network, quantized, run
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime.quantization import QuantType
from opkiln.network.runner import CompiledModel


def compiled(file, *options):
    run(*OPKILN, "compile", file, "-o", file.stem, *QUICK, *options)
    return CompiledModel(FOLDER / file.stem)


def entries_of(file, *options):
    return tomllib.loads(run(*OPKILN, "scan", file, *options))["kernel"]


def convolutions(d, x):
    """`x` is Nx6x11x13."""
    statistics = [d.noise(20) for _ in range(3)] + [1 + d.noise(20) ** 2]
    wide = d.Relu(d.BatchNormalization(d.conv(x, 6, 20, 3), *statistics, epsilon=0.01))
    yield d.Relu(d.Add(d.conv(wide, 20, 20, 3, dilations=[2, 1], pads=[2, 1, 2, 1]), wide))
    yield d.BatchNormalization(wide, *statistics)
    yield d.conv(x, 6, 4, 2, group=2, strides=[2, 3], auto_pad="SAME_UPPER")
    yield d.conv(x, 6, 12, 4, group=6, strides=[2, 3], auto_pad="SAME_LOWER")
    yield d.Clip(d.conv(x, 6, 9, 1, group=3, strides=[2, 2], pads=[1, 0, 0, 2]), -0.25, 0.5)
    yield d.conv(d.Pad(x, [0, 0, 1, 2, 0, 0, 0, 1]), 6, 5, 3, auto_pad="VALID")
    yield d.Conv(d.Reshape(x, [0, 66, -1]), d.noise(5, 66, 3), strides=[2], pads=[2, 1])
    flat = d.Reshape(x, d.Concat(d.Slice(d.Shape(x), [0], [1]), [-1], axis=0))
    yield d.Gemm(flat, d.noise(858, 5), d.noise(2, 1), alpha=0.5, beta=2.0)
    yield d.Sigmoid(d.Add(d.noise(3), d.MatMul(x, d.noise(13, 3))))


def reductions(d, x):
    window = {"kernel_shape": [3, 2], "strides": [2, 2]}
    yield d.MaxPool(x, **window, pads=[1, 0, 0, 1], ceil_mode=1)
    yield d.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    yield d.AveragePool(x, **window, ceil_mode=1, count_include_pad=1)
    yield d.AveragePool(x, **window, pads=[1, 1, 1, 0], count_include_pad=1)
    yield d.AveragePool(d.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1]), **window, auto_pad="SAME_UPPER")
    yield d.GlobalMaxPool(x)
    yield d.ReduceMean(x, [-2, 3], keepdims=0)
    yield d.ReduceMean(x, [1])
    yield d.ReduceMax(x, [2], keepdims=0)
    yield d.ReduceMean(x, keepdims=0)
    yield d.Softmax(x)
    yield d.Softmax(x, axis=1)
    yield d.Softmax(x, axis=-2)


def elements(d, x, raw, pixels):
    row = d.ReduceMean(x, [0, 1, 2], keepdims=0)
    yield d.Mul(d.GlobalAveragePool(x), x)
    yield d.Sub(row, d.Div(x, 1 + d.noise(6, 1, 1) ** 2))
    yield d.Sub(d.noise(2, 6, 11, 13), row)
    yield d.Mul(d.Add(x, d.noise(11, 1)), d.ReduceMean(x, [1]))
    yield d.HardSwish(d.Mul(x, 3.0))
    yield d.HardSigmoid(x)
    yield d.Mul(d.HardSigmoid(x, alpha=1 / 6), x)
    twice = d.Add(x, x)
    yield d.Clip(d.Mul(twice, twice), "", 2.0)
    yield d.Transpose(d.Dropout(x), perm=[0, 2, 3, 1])
    yield d.conv(d.Transpose(d.Cast(pixels, to=1), perm=[0, 3, 1, 2]), 3, 4, 3)
    yield d.Unsqueeze(d.Identity(raw), [0])
    yield d.Flatten(x)
    yield x
    yield d.QuantizeLinear(x, 0.02, np.uint8(100))


class Floats(unittest.TestCase):
    def assert_agrees(self, file, model, **inputs):
        theirs = oracle.session(file, optimised=False)
        expected = theirs.run(None, inputs)
        for port, ours, right in zip(
            theirs.get_outputs(), model(*inputs.values()), expected, strict=True
        ):
            with self.subTest(port.name):
                self.assertEqual((ours.shape, ours.dtype), (right.shape, right.dtype))
                steps = 1 if right.dtype == np.uint8 else 1e-5 * np.abs(right).max()
                assert_allclose(ours.astype(float), right, rtol=0, atol=steps)

    def test_every_operator(self):
        d = ModelBuilder()
        raw = d.input("x", ["batch", 6, 11, 13])
        pixels = d.input("pixels", [1, 5, 20, 3], np.uint8)
        x = d.conv(raw, 6, 6, name='"quoted" */ \\\n#error a name\n\N{CAT FACE} ??/')
        outputs = [*convolutions(d, x), *reductions(d, x), *elements(d, x, raw, pixels)]
        file = d.save("every", *outputs, save_as_external_data=True, location="every.data")
        model = compiled(file, "--input-shape", "x=2x6x11x13")
        picture = d.random.integers(256, size=(1, 5, 20, 3), dtype=np.uint8)
        self.assert_agrees(file, model, x=d.noise(2, 6, 11, 13), pixels=picture)

    def test_attributes_of_old_opsets(self):
        d = ModelBuilder(opset=10)
        x = d.Clip(d.Pad(d.input("x", [2, 3, 4, 5]), pads=[0, 0, 1, 0, 0, 0, 0, 1]), min=-0.5)
        file = d.save("old", d.Softmax(x), d.Squeeze(d.ReduceMean(x, axes=[-1, 2]), axes=[3]))
        self.assert_agrees(file, compiled(file, "--layout", "nhwc"), x=d.noise(2, 3, 4, 5))

    def test_a_network_is_fused_and_its_tensors_share_the_arena(self):
        file, image = mobile_network("mobile", 128, 64)
        ops = [entry["op"] for entry in entries_of(file)]
        self.assertEqual(ops[:3], ["conv2d", "separable", "inverted_residual"])
        self.assertEqual({"add", "depthwise", "relayout"} & set(ops), set())
        self.assertIn("depthwise", [entry["op"] for entry in entries_of(file, "--no-fuse")])

        report = run(*OPKILN, "compile", file, "-o", "mobile")  # As a user would: all by default.
        self.assert_agrees(file, CompiledModel(FOLDER / "mobile"), image=image)
        figures = {what: int(n) for n, what in re.findall(r"(\d+) bytes +(?:the )?(\w+)", report)}
        wide = 64 * 64 * 64 * 4
        self.assertTrue(wide < figures["arena"] < 2 * wide, figures)
        labelled = figures["weights"] - (FOLDER / "mobile/mobile.weights").stat().st_size
        self.assertTrue(0 <= labelled < 256, labelled)
        self.assertGreater(figures["packed"], 0.9 * figures["weights"])
        self.assertEqual(figures["RAM"], figures["arena"] + figures["packed"] + figures["other"])


class Codes(unittest.TestCase):
    def assert_layers_agree(self, file, image, layers=16):
        exposed = oracle.with_every_layer(file)
        onnx.save(exposed, FOLDER / f"each_{file.name}")
        ours = compiled(FOLDER / f"each_{file.name}")(image)
        differences = oracle.differences_by_layer(exposed, [image], ours, optimised=False)
        self.assertGreaterEqual(len(differences), layers)
        self.assertLessEqual(max(differences.values()), 1, differences)
        self.assertGreater(len(np.unique(ours[layers // 3])), 50)
        return ours[-1]

    def test_the_quantizers_defaults_and_fusion_changes_no_bit(self):
        file, image = mobile_network("large", 128, 64)
        file = quantized(file, image, "defaults")
        entries = entries_of(file)
        self.assertIn("inverted_residual", [entry["op"] for entry in entries])
        in_floats = {entry["op"] for entry in entries if entry["dtype"] in ("f32", "f32->f32")}
        self.assertEqual(in_floats, {"softmax"})
        run(*OPKILN, "compile", file, "-o", "defaults")  # As a user would: all by default.
        (fused,) = CompiledModel(FOLDER / "defaults")(image)
        assert_array_equal(fused, self.assert_layers_agree(file, image))

    def test_unsigned_activations_weights_by_channel_and_nodes_left_in_float(self):
        file, image = mobile_network("small", 32, 16)
        kept = ["Conv", "Gemm", "MatMul", "Relu", "Clip", "MaxPool", "Add"]
        options = {"per_channel": True, "activation_type": QuantType.QUInt8}
        options["extra_options"] = {
            "OpTypesToExcludeOutputQuantization": ["Gemm"],
            "AddQDQPairToWeight": True,
        }
        self.assert_layers_agree(
            quantized(file, image, "mixed", op_types_to_quantize=kept, **options), image
        )

    def test_weights_with_zero_points_and_relus_that_are_kept(self):
        file, image = mobile_network("small", 32, 16)
        options = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
        extra = {"QDQKeepRemovableActivations": True}
        self.assert_layers_agree(
            quantized(file, image, "uneven", extra_options=extra, **options), image
        )

    def test_dead_channels_whose_bias_fills_32_bits_stay_on_codes(self):
        d = ModelBuilder()
        alive = np.where(np.arange(16) % 3 == 0, 1e-9, 1).astype(np.float32).reshape(-1, 1, 1, 1)
        x = d.input("image", [1, 200, 6, 6])
        # Weights of one sign reach the longest sums.
        x = d.Conv(x, np.abs(d.noise(16, 200, 1, 1, scale=0.01)) * alive, d.noise(16))
        x = d.Conv(x, d.noise(16, 1, 3, 3, scale=0.3) * alive, d.noise(16), group=16, pads=[1] * 4)
        image = np.ones((1, 200, 6, 6), np.float32) * d.noise(6, 6)
        file = quantized(d.save("alive", x), image, "dead", per_channel=True)
        biases = [onnx.numpy_helper.to_array(x) for x in onnx.load(file).graph.initializer]
        self.assertGreater(max(np.abs(x).max() for x in biases if x.dtype == np.int32), 2**31 - 1e6)
        dtypes = {entry["op"]: entry["dtype"] for entry in entries_of(file)}
        self.assertEqual({dtypes["conv1x1"], dtypes["depthwise"]}, {"qa8,qs8->qa8"})
        self.assert_layers_agree(file, image, layers=3)
