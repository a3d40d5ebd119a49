"""The Python interface on NumPy arrays."""

import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import opkiln
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

random = np.random.default_rng(1)
QUICK = {"isa": "portable"}


def noise(*dims):
    return random.standard_normal(dims).astype(np.float32)


def windows(x, size, padding):
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), *[(padding, padding)] * 2]), size, (2, 3))


class Operators(unittest.TestCase):
    def test_depthwise_on_threads(self):
        x, weight, bias = noise(2, 6, 90, 180)[..., ::2], noise(12, 1, 7, 5), noise(12)
        wanted = np.einsum("ncyxij,cmij->ncmyx", windows(x, (7, 5), 2), weight.reshape(6, 2, 7, 5))
        found = opkiln.depthwise(x, weight.astype(">f8"), bias, padding=2)
        assert_allclose(found, wanted.reshape(found.shape) + bias[:, None, None], atol=1e-4)
        assert_array_equal(opkiln.depthwise(x, weight, bias, padding=2, threads=3), found)
        self.assertEqual(opkiln.depthwise(x[:0], weight, stride=(2, 1)).shape, (0, 12, 42, 86))

    def test_local_with_groups(self):
        x, weight = noise(2, 6, 5, 4), noise(2, 5, 4, 3, 3, 3, 7)
        parts = windows(x, (3, 3), 1).reshape(2, 2, 3, 5, 4, 3, 3)
        wanted = np.einsum("ngcyxij,gyxcijo->ngoyx", parts, weight).reshape(2, 14, 5, 4)
        assert_allclose(opkiln.local(x, weight, padding=1), wanted, atol=1e-4)

    def test_conv1x1_of_bytes_in_blocks(self):
        x, weight = (random.integers(-128, 128, each, np.int8) for each in [(1, 6, 3, 5), (8, 6)])
        blocked = opkiln.relayout(x, "nchw", "nchw44")
        assert_array_equal(blocked[0, 1, :, :, :2], x[0, 4:].transpose(1, 2, 0))
        wanted = np.einsum("ncyx,poc->npyxo", x.astype(np.int32), weight.reshape(2, 4, 6))
        assert_array_equal(opkiln.conv1x1(blocked, weight, layout="nchw44"), wanted, strict=True)

    def test_rotate(self):
        picture = random.integers(0, 256, (5, 7, 3), np.uint8)
        for degrees in 0, 90, 180, -90:
            for each in picture, picture[:, :, 1]:
                assert_array_equal(opkiln.rotate(each, degrees), np.rot90(each, -degrees // 90))

    def test_refusals(self):
        x, weight = noise(1, 4, 5, 5), noise(4, 1, 3, 3)
        for words, call in {
            "float64": lambda: opkiln.depthwise(x.astype(float), weight),
            "has 4 channels": lambda: opkiln.depthwise(x, weight[:3]),
            "bias": lambda: opkiln.depthwise(x, weight, noise(3)),
            "stride is 0": lambda: opkiln.depthwise(x, weight, stride=0),
            "beyond": lambda: opkiln.depthwise(x, weight, dilation=3),
            'nearest is "nhwc"': lambda: opkiln.depthwise(x, weight, layout="nhwcc"),
            "not int8": lambda: opkiln.conv1x1(x.astype(np.int8), [[1, 2, 3, 300]]),
            "output of 2x2, not 3x3": lambda: opkiln.local(x, noise(2, 2, 4, 3, 3, 1)),
            "multiple of 90": lambda: opkiln.rotate(x, 45),
            "9 channels": lambda: opkiln.relayout(
                x[..., None][..., [0] * 4], "nchw44", "nchw", channels=9
            ),
        }.items():
            with self.subTest(words), self.assertRaisesRegex(opkiln.Error, words):
                call()

    def test_processes_share_one_first_build(self):
        program = "import opkiln, numpy; print(opkiln.rotate(numpy.int16([[1, 2]])).tolist())"

        def start(_):
            command = [sys.executable, "-c", program]
            return subprocess.run(command, env=variables, capture_output=True, text=True)

        with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor() as pool:
            variables = os.environ | {"OPKILN_CACHE": cache}
            first = list(pool.map(start, range(3)))
            self.assertEqual([each.stdout for each in first], ["[[1], [2]]\n"] * 3, first)
            self.assertIn("first use of rotate", "".join(each.stderr for each in first))
            self.assertEqual(start(3).stderr, "")


class Models(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def saved(self, factor):
        model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 20]>
            net (float[n, 200] x, float[200, 200] y) => (float[n, 200] z, float[n, 200] w) {{
                k = Constant<value_float = {factor}>()
                a = MatMul(x, y)
                b = MatMul(a, y)
                z = Mul(b, k)
                w = Neg(x) }}""")
        onnx.save(model, self.folder / "my net.onnx")
        return self.folder / "my net.onnx"

    def test_threads_share_a_model_and_a_new_one_replaces_it(self):
        y, all_x = noise(200, 200) / 14, noise(24, 100, 200)
        for factor in 2.0, 3.0:
            net = opkiln.compile(self.saved(factor), input_shape={"x": (100, 200)}, **QUICK)
            with ThreadPoolExecutor(4) as pool:
                results = list(pool.map(net, all_x, [y] * 24))
            assert_allclose([z for z, _ in results], all_x @ y @ y * factor, atol=1e-3)
        assert_array_equal(opkiln.load(net.folder)(y=y, x=all_x[0])[1], -all_x[0])
        with self.assertRaisesRegex(opkiln.Error, "is 100x200, but"):
            net(y, y)
        with self.assertRaisesRegex(opkiln.Error, "inputs to name"):
            net(all_x[0], x=y)

    def test_refusals(self):
        with self.assertRaisesRegex(opkiln.Error, "no fixed shape"):
            opkiln.compile(self.saved(1.0))
        with self.assertRaisesRegex(opkiln.Error, "--speed"):
            opkiln.compile(self.saved(1.0), speed=11)
        with self.assertRaisesRegex(opkiln.Error, "no compiled model"):
            opkiln.load(self.folder)
