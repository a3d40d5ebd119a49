"""What a model for one instruction set takes: code, RAM, and work when only its weights change."""

import platform
import unittest

import lief
import numpy as np
import onnx
import oracle
from making import FOLDER, OPKILN, ModelBuilder, attempt, mobilenet_v2, run
from numpy.testing import assert_allclose
from opkiln.network.runner import CompiledModel

KB = 1000
FOR_AVX2 = ["--name", "net", "--isa", "avx2"]


def section_sizes(folder):
    library = lief.parse(FOLDER / folder / "libnet.so")
    return {each.name: each.size for each in library.sections}


@unittest.skipUnless(platform.machine() == "x86_64", "the limits are for AVX2")
class Footprint(unittest.TestCase):
    def assert_agrees(self, file, library, image):
        (right,) = oracle.session(file, optimised=False).run(None, {"image": image})
        (ours,) = CompiledModel(FOLDER / library)(image)
        assert_allclose(ours, right, rtol=0, atol=1e-4 * np.abs(right).max())

    def test_mobilenet_v2_and_then_other_weights(self):
        file, image = mobilenet_v2("v2")
        run(*OPKILN, "compile", file, "-o", "v2", *FOR_AVX2)
        sizes = section_sizes("v2")
        self.assertLessEqual(sizes[".text"], 80 * KB)
        self.assertLessEqual(sizes[".data"] + sizes[".data.rel.ro"] + sizes[".bss"], 3_200_000)
        self.assertLess(sizes[".rodata"], 1.02 * (FOLDER / "v2/net.weights").stat().st_size)
        # A process loads a library of one path only once.
        run("cp", "-r", "v2", "v2 as first built")
        self.assert_agrees(file, "v2 as first built", image)

        model = onnx.load(file)
        for each in model.graph.initializer:
            array = onnx.numpy_helper.to_array(each)
            each.CopyFrom(onnx.numpy_helper.from_array(np.roll(array, 1), each.name))
        onnx.save(model, file)
        progress = attempt(*OPKILN, "compile", file, "-o", "v2", *FOR_AVX2).stderr
        self.assertIn("net_weights.cpp", progress)
        self.assertNotIn("net.cpp", progress)
        self.assert_agrees(file, "v2", image)

    def test_two_layers(self):
        d = ModelBuilder()
        x = d.relu6(d.conv(d.input("image", [1, 32, 56, 56]), 32, 32, 3, group=32))
        file = d.save("two", d.relu6(d.conv(x, 32, 64)))
        run(*OPKILN, "compile", file, "-o", "two", *FOR_AVX2)
        self.assertLessEqual(section_sizes("two")[".text"], 24 * KB)
        self.assert_agrees(file, "two", d.noise(1, 32, 56, 56))
