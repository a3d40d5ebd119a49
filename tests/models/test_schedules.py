"""Convolutions of random shapes. A compiled model links only the tiles that each schedule names,
so one that is missing stops the program."""

import os
import random
import unittest

import numpy as np
import onnx
import oracle
from making import FOLDER, OPKILN, ModelBuilder, quantized, run
from numpy.testing import assert_allclose, assert_array_equal
from opkiln.network.runner import CompiledModel

SEED = int(os.environ.get("OPKILN_SEED", "1"))
BEST_SET = os.environ.get("OPKILN_ISAS", "portable").split(",")[0]
CHANNELS = [1, 3, 4, 8, 12, 16, 17, 24, 32, 40, 48, 64, 70, 96]


def random_layer(d, dice, x, channels, sides):
    """Gives the output, with its channels and sides."""
    kind = dice.choice(["depthwise"] * 3 + ["pointwise"] * 2 + ["dense"])
    outputs, group = dice.choice(CHANNELS), 1
    if kind == "depthwise":
        outputs, group = channels * dice.choice([1] * 7 + [2]), channels
    side = dice.choice([3, 3, 3, 3, 5, 5, 7, 2, 4, 9] if kind == "depthwise" else [3, 3, 2, 5])
    window = [1, 1] if kind == "pointwise" else [side, dice.choice([side] * 6 + [1, 3])]
    stride = dice.choice([[1, 1]] * 7 + [[2, 2]] * 3 + [[1, 2], [2, 1], [3, 3]])
    dilation = dice.choice([[1, 1]] * 8 + [[2, 2], [1, 3]])
    reach = [(taps - 1) * step + 1 for taps, step in zip(window, dilation, strict=True)]
    pads = [each // 2 for each in reach] * 2
    if dice.random() < 0.3:
        pads = [dice.randrange(each) for each in reach * 2]
    pads[2:] = [max(pads[2 + i], reach[i] - sides[i] - pads[i]) for i in range(2)]
    terms = channels // group * window[0] * window[1]
    weights = d.noise(outputs, channels // group, *window, scale=(2 / terms) ** 0.5)
    geometry = {"strides": stride, "dilations": dilation, "pads": pads, "group": group}
    y = d.Conv(x, weights, d.noise(outputs, scale=0.2), **geometry)
    new = [(sides[i] + pads[i] + pads[2 + i] - reach[i]) // stride[i] + 1 for i in range(2)]
    if (outputs, new) == (channels, sides) and dice.random() < 0.3:
        y = d.Add(x, y)
    return dice.choice([d.Identity, d.Relu, d.relu6, d.relu6, d.HardSwish])(y), outputs, new


def random_model(name, layers):
    """Short chains of layers from one image. Every layer's result is an output."""
    d, dice, outputs = ModelBuilder(), random.Random(f"{SEED} {name}"), []
    dims = [dice.choice([1, 1, 3]), 3, 60, 60]
    image = d.input("image", dims)
    while len(outputs) < layers:
        # A strided 1x1 with padding gives many sizes of map.
        channels, stride = dice.choice(CHANNELS), dice.choice([1, 2, 2, 4, 4, 9, 30])
        pads = [0, 0, dice.randrange(8), dice.randrange(8)]
        x = d.conv(image, 3, channels, strides=[stride] * 2, pads=pads)
        sides = [(59 + each) // stride + 1 for each in pads[2:]]
        for _ in range(5):
            x, channels, sides = random_layer(d, dice, x, channels, sides)
            if dice.random() < 0.3:  # Its neighbours then write and read slices of channels.
                wide = d.Concat(d.conv(x, channels, 16), d.conv(x, channels, channels), axis=1)
                outputs.append(d.GlobalMaxPool(wide))
                x = d.Slice(wide, [16], [16 + channels], [1])
            outputs.append(x)
    return d.save(name, *outputs), d.noise(*dims)


def random_blocks(name, count):
    """Blocks that are large enough to be fused. Their strips differ at the top and the bottom."""
    d, dice, outputs = ModelBuilder(), random.Random(f"{SEED} {name}"), []
    image = d.input("image", [1, 3, 64, 64])
    for _ in range(count):
        narrow, wide = dice.choice([8, 12, 16, 24]), dice.choice([52, 64, 72, 96, 144])
        pads = [0, 0, dice.randrange(40), dice.randrange(40)]
        x = d.conv(image, 3, narrow, pads=pads)
        y = d.relu6(d.conv(x, narrow, wide) if dice.random() < 0.7 else d.conv(x, narrow, wide, 3))
        stride, side = dice.choice([1, 2]), dice.choice([3, 3, 5])
        y = d.conv(y, wide, wide, side, group=wide, strides=[stride] * 2)
        y = d.conv(dice.choice([d.relu6, d.HardSwish])(y), wide, narrow)
        outputs.append(d.Add(x, y) if stride == 1 else y)
    return d.save(name, *outputs), d.noise(1, 3, 64, 64)


def compiled(file, layout, *others):
    folder = FOLDER / "".join([file.stem, layout, *others])
    options = ["--isa", BEST_SET, "--layout", layout, "-Doptimization=0", *others]
    run(*OPKILN, "compile", file, "-o", folder, *options)
    return CompiledModel(folder)


class RandomLayers(unittest.TestCase):
    def assert_floats_agree(self, file, image, layout):
        expected = oracle.session(file, optimised=False).run(None, {"image": image})
        for ours, right in zip(compiled(file, layout)(image), expected, strict=True):
            assert_allclose(ours, right, rtol=0, atol=1e-5 * max(np.abs(right).max(), 1))

    def test_floats(self):
        for layout in ("nchw16c", "nchw44", "nhwc", "nchw"):
            with self.subTest(layout):
                self.assert_floats_agree(*random_model(f"random_{layout}", 30), layout)

    def test_fused_blocks(self):
        file, image = random_blocks("blocks", 6)
        self.assertIn("inverted_residual", run(*OPKILN, "scan", file))
        self.assert_floats_agree(file, image, "nchw16c")
        codes = quantized(file, image, "block_codes", per_channel=True)
        fused, apart = (compiled(codes, "nhwc", *each)(image) for each in ([], ["--no-fuse"]))
        for ours, right in zip(fused, apart, strict=True):
            assert_array_equal(ours, right)

    def test_codes(self):
        for layout in ("nhwc", "nchw44"):
            with self.subTest(layout):
                file, image = random_model(f"codes_{layout}", 25)
                exposed = oracle.with_every_layer(quantized(file, image, "q", per_channel=True))
                onnx.save(exposed, file)
                ours = compiled(file, layout)(image)
                differences = oracle.differences_by_layer(exposed, [image], ours, optimised=False)
                self.assertGreaterEqual(len(differences), 25)
                self.assertLessEqual(max(differences.values()), 1, differences)
