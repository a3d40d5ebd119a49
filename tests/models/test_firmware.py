"""int8 models on microcontrollers: TensorFlow Lite Micro's bits, and what they cost."""

import functools
import os
import re
import shutil
import unittest

import numpy as np
from boards import clang, cross_files, processor_flags, run_on
from making import FOLDER, OPKILN, ROOT, attempt, run
from making_tflite import RELU, RELU6, SAME, VALID, TfliteBuilder, micro_results
from numpy import float32, int8, int32
from numpy.testing import assert_array_equal
from opkiln.network.runner import CompiledModel
from PIL import Image
from test_tflite import SHARES, pool, weights, window

SEED = int(os.environ.get("OPKILN_SEED", "1"))
ON_HOST = [
    "--name",
    "net",
    "--isa",
    "mcu",
    "-Doptimization=0",
    "-Dwarning_level=2",
    "-Dwerror=true",
]
GCC = ["arm-none-eabi-g++", "-Wno-psabi"]
# Of `network()`, at the cross files' -Os: instructions and bytes of code.
MOST_COST = {
    "cortex-m0plus": (26_500_000, 11_600),
    **dict.fromkeys(["cortex-m4", "cortex-m4f", "cortex-m7", "cortex-m33"], (4_750_000, 9400)),
    "cortex-m55": (1_400_000, 10_400),
    "rv32imc": (13_700_000, 11_900),
}


def codes_for(d, x, terms, activation):
    """A quantizer that spreads a layer's results over the codes."""
    scale = x.quantizer[0] * 0.25 * terms**0.5
    return scale, int(d.random.choice([-128, -128, -20] if activation else [-7, 31]))


def dense(d, x, dims, stride=(1, 1), padding=SAME, activation=RELU, **others):
    output = codes_for(d, x, np.prod(dims[1:]), activation)
    options = window(stride, padding, activation, **others)
    return d.CONV_2D(x, *weights(d, x, dims), **options, quantizer=output)


def depthwise(d, x, dims, stride=(1, 1), padding=SAME, activation=RELU, **others):
    output = codes_for(d, x, np.prod(dims[:2]), activation)
    options = window(stride, padding, activation, **{"depthMultiplier": 1} | others)
    return d.DEPTHWISE_CONV_2D(x, *weights(d, x, (1, *dims), 3), **options, quantizer=output)


def connected(d, x, dims, per_channel=False):
    given = weights(d, x, dims, per_channel=per_channel)
    return d.FULLY_CONNECTED(x, *given, quantizer=codes_for(d, x, dims[1], 0))


def random_layers(d):
    def between(low, high):
        return int(d.random.integers(low, high, endpoint=True))

    for number in range(10):
        channels, size = between(1, 41), (between(1, 5), between(1, 5))
        gaps = {"dilationHFactor": between(1, 2), "dilationWFactor": between(1, 2)}
        x = d.input(
            [between(1, 2), between(9, 10), between(9, 12), channels],
            int8,
            (0.05, between(-128, 127)),
        )
        options = (between(1, 3), between(1, 2)), between(SAME, VALID), [0, RELU, RELU6][number % 3]
        if number % 2:
            yield depthwise(d, x, (*size, channels), *options, **gaps)
        else:
            yield dense(d, x, (between(1, 37), *size, channels), *options, **gaps)


def each_tile(d):
    for channels in 8, 16, 27, 48, 80:
        x = d.input([1, 3, 5, channels], int8, (0.04, -128 + channels))
        yield dense(d, x, (35, 1, 1, channels), activation=0)
        yield depthwise(d, x, (3, 3, channels))
    yield depthwise(d, x, (5, 5, 80), (2, 1), activation=0)
    yield dense(d, x, (10, 3, 3, 40))  # In two groups.
    yield dense(d, x, (6, 3, 5, 80), padding=VALID)
    yield connected(d, x, (7, 80), per_channel=True)
    for terms in 9, 16, 192:
        yield connected(d, d.input([1, terms], int8, (0.04, 11)), (38, terms))
    x = d.input([1, 6, 5, 3], int8, (0.04, -3))
    yield depthwise(d, x, (3, 3, 6), depthMultiplier=2)
    yield depthwise(d, x, (3, 3, 3))


def extreme_multipliers(d):
    """From those that round to 0, whose biases fill 31 bits, to those above 1; and one of ties."""
    x = d.input([1, 3, 3, 9], int8, (1.0, 5))
    for powers in [-40, -33, -32, -31, -24, -2, -2, -3, -9], [-1, 0, 2, -1, -35, -5, -2, -9, 1]:
        scales = np.exp2(powers, dtype=float32)
        bias = (np.resize([1, -1], 9) * np.where(scales < 1e-6, 2**30, 3)).astype(int32)
        for layer, dims, axis in (
            (d.CONV_2D, (9, 1, 1, 9), 0),
            (d.DEPTHWISE_CONV_2D, (1, 2, 2, 9), 3),
        ):
            small = d.constant(d.noise(dims, int8) // 100, (scales, 0), axis)
            options = window(depthMultiplier=1) if axis else window()
            yield layer(x, small, d.constant(bias, (scales, 0)), **options, quantizer=(1.0, -3))


def other_operators(d):
    x, y = (d.input([1, 6, 7, 11], int8, each) for each in [(0.043, -11), (0.017, 30)])
    yield d.ADD(x, y, fusedActivationFunction=RELU, quantizer=(0.05, -100))
    yield d.SUB(x, y, quantizer=(0.061, 7))
    yield d.MUL(x, d.LOGISTIC(d.MEAN(y, [1, 2], keepDims=True), quantizer=SHARES))
    yield d.HARD_SWISH(x)
    yield d.MAX_POOL_2D(x, **pool((3, 3), (2, 1)))
    yield d.AVERAGE_POOL_2D(x, **pool((3, 2), (2, 2)))
    yield d.SOFTMAX(x, beta=1.0, quantizer=SHARES)
    yield d.ARG_MAX(x, 3, dtype=int32, outputType=2)
    yield d.PAD(x, [[0, 0], [1, 0], [1, 2], [0, 2]])
    yield d.RESIZE_NEAREST_NEIGHBOR(x, [12, 14])
    yield d.RESIZE_BILINEAR(x, [9, 5], halfPixelCenters=True)
    wide = dense(d, x, (5, 1, 1, 11))
    beside = d.CONV_2D(x, *weights(d, x, (4, 3, 3, 11)), **window(), quantizer=wide.quantizer)
    yield d.CONCATENATION(wide, beside, axis=3)
    yield depthwise(d, d.SLICE(x, [0, 0, 0, 2], [1, 6, 7, 9]), (3, 3, 9))


@functools.cache
def layers():
    d = TfliteBuilder(SEED)
    outputs = [*random_layers(d), *each_tile(d), *extreme_multipliers(d), *other_operators(d)]
    return with_results(d, "firmware_layers", outputs)


@functools.cache
def network():
    d = TfliteBuilder()
    x = dense(d, d.input([1, 45, 40, 3], int8, (0.02, -5)), (10, 3, 3, 3))
    x = d.MAX_POOL_2D(x, **pool((2, 2), (2, 2)))
    wide = depthwise(d, dense(d, x, (36, 1, 1, 10), activation=RELU6), (3, 3, 36))
    x = d.ADD(x, dense(d, wide, (10, 1, 1, 36), activation=0), quantizer=(x.quantizer[0] * 3, -9))
    x = depthwise(d, dense(d, x, (24, 1, 1, 10)), (5, 5, 24), (2, 2))
    features = dense(d, dense(d, x, (20, 3, 3, 24), activation=0), (16, 1, 1, 20), (3, 3))
    scores = connected(d, d.AVERAGE_POOL_2D(features, **pool((4, 4), (1, 1), VALID)), (5, 16))
    shares = d.SOFTMAX(scores, beta=1.0, quantizer=SHARES)
    return with_results(d, "firmware_network", [features, shares])


def with_results(d, name, outputs):
    file, inputs = d.save(name, *outputs), d.sample()
    return file, inputs, micro_results(file, inputs)


def figures_of(report):
    return {what: int(n) for n, what in re.findall(r"(\d+) bytes +(?:the )?(\w+)", report)}


class Case(unittest.TestCase):
    def assert_equal_outputs(self, found, wanted):
        for number, pair in enumerate(zip(found, wanted, strict=True)):
            with self.subTest(output=number):
                assert_array_equal(*pair, strict=True)


class EachLayer(Case):
    """One folder of sources, moved away from where it was made, serves every compiler."""

    @classmethod
    def setUpClass(cls):
        run(
            *OPKILN,
            "compile",
            layers()[0],
            "-o",
            "made",
            "--name",
            "net",
            "--sources",
            "-Doptimization=0",
        )
        shutil.copytree(FOLDER / "made", FOLDER / "moved", ignore=shutil.ignore_patterns(".*"))

    def check(self, core, compiler, level="-O2"):
        _, inputs, wanted = layers()
        flags = [*processor_flags(core), level, "-std=c++20", "-fno-exceptions", "-fno-rtti"]
        flags += ["-Wall", "-Wextra", "-Werror", "-ffunction-sections", "-fdata-sections"]
        objects = [f"moved/{name}.o" for name in ("net", "net_weights")]
        for each in objects:
            run(*compiler, *flags, "-c", each.replace(".o", ".cpp"), "-o", each)
        outcome = run_on(core, "moved", objects, inputs, wanted)
        self.assert_equal_outputs(outcome.outputs, wanted)
        self.assertEqual(
            re.findall(r"alloc|sbrk|__aeabi_[fd]|__\w+[sd]f3|portable(?!6target)", outcome.symbols),
            [],
        )
        self.assertEqual("helium" in outcome.symbols, core == "cortex-m55")

    def test_the_outputs_are_not_saturated(self):
        spread = [len(np.unique(each)) for each in layers()[2]]
        self.assertGreater(np.median(spread), 50)
        self.assertGreater(min(spread), 2)

    def test_cortex_m0plus(self):
        self.check("cortex-m0plus", GCC, "-Os")

    def test_cortex_m4(self):
        self.check("cortex-m4f", GCC)

    def test_cortex_m4_unoptimised(self):
        self.check("cortex-m4", GCC, "-O0")

    def test_cortex_m55(self):
        self.check("cortex-m55", GCC)

    def test_cortex_m55_under_clang(self):
        self.check("cortex-m55", clang("cortex-m55"))

    def test_riscv(self):
        self.check("rv32imc", clang("rv32imc"))


class Network(Case):
    def test_each_core_keeps_its_bits_and_its_cost(self):
        file, inputs, wanted = network()
        for core, (most_instructions, most_code) in MOST_COST.items():
            with self.subTest(core):
                out = f"network for {core}"
                report = run(
                    *OPKILN, "compile", file, "-o", out, "--name", "net", *cross_files(core)
                )
                outcome = run_on(core, out, [f"{out}/libnet.a"], inputs, wanted)
                self.assert_equal_outputs(outcome.outputs, wanted)
                self.assertLessEqual(outcome.instructions, most_instructions)
                self.assertLessEqual(outcome.sections[".text"], most_code)
                self.assertLessEqual(outcome.sections[".bss"], 13_000)
                self.assertLessEqual(outcome.stack, min(figures_of(report)["stack"], 1024))
                self.assertNotIn(b"context:", (FOLDER / out / "libnet.a").read_bytes())

    def test_only_joins_that_save_much_are_made_unless_the_ram_asks_for_more(self):
        d = TfliteBuilder()
        x = dense(d, d.input([1, 12, 12, 3], int8, (0.02, -5)), (8, 3, 3, 3))
        x = dense(d, depthwise(d, x, (3, 3, 8)), (4, 1, 1, 8))
        file, inputs, wanted = with_results(d, "firmware_small", [x])
        usual = figures_of(run(*OPKILN, "compile", file, "-o", "small", *ON_HOST))["RAM"]
        self.assertLess(usual, 2 * 12 * 12 * 8)  # The depthwise layer works in place.
        self.assertNotIn("row_pipeline", (FOLDER / "small/net.cpp").read_text())
        report = run(*OPKILN, "compile", file, "-o", "smaller", *ON_HOST, "--ram", usual - 200)
        self.assertLessEqual(figures_of(report)["RAM"], usual - 200)
        for folder in "small", "smaller":
            self.assert_equal_outputs(CompiledModel(FOLDER / folder)(*inputs), wanted)

    def test_it_fits_the_least_ram_that_it_names(self):
        file, inputs, wanted = network()
        refused = attempt(*OPKILN, "compile", file, "-o", "tight", *ON_HOST, "--ram", "1K")
        least = int(re.search(r"not fit --ram 1024; the least .* is (\d+)", refused.stderr)[1])
        self.assertFalse((FOLDER / "tight").exists())
        self.assertLess(least, 13_000)
        options = ["--name", "net", "--cross-file", "cortex-m55", "--ram", least, "--messages"]
        report = run(
            *OPKILN, "compile", file, "-o", "tight", *options, "--arena-section", ".fast_ram"
        )
        outcome = run_on("cortex-m55", "tight", ["tight/libnet.a"], inputs, wanted)
        self.assert_equal_outputs(outcome.outputs, wanted)
        self.assertEqual(outcome.sections[".fast"], figures_of(report)["arena"])
        self.assertLessEqual(figures_of(report)["RAM"], least)
        self.assertIn(b"context:", (FOLDER / "tight/libnet.a").read_bytes())

    def test_the_callers_arena(self):
        file, inputs, wanted = network()
        options = ["--name", "net", "--cross-file", "cortex-m4", "--callers-arena"]
        report = run(*OPKILN, "compile", file, "-o", "lent", *options)
        self.assertLess(figures_of(report)["RAM"], 64)
        outcome = run_on("cortex-m4", "lent", ["lent/libnet.a"], inputs, wanted, has_workspace=True)
        self.assert_equal_outputs(outcome.outputs, wanted)
        with self.assertRaises(AssertionError):
            run_on("cortex-m4", "lent", ["lent/libnet.a"], inputs, wanted)

    def test_a_build_of_ones_own_packs_as_it_runs(self):
        file, inputs, wanted = network()
        run(*OPKILN, "compile", file, "-o", "self_built", *ON_HOST)
        sources = [
            "self_built/net.cpp",
            "self_built/net_weights.cpp",
            f"-I{ROOT / 'include'}",
            "-Iself_built",
        ]
        run("c++", "-std=c++20", "-shared", "-fPIC", *sources, "-o", "self_built/libnet.so")
        self.assert_equal_outputs(CompiledModel(FOLDER / "self_built")(*inputs), wanted)

    def test_sources_replace_no_file_of_the_users(self):
        mine = FOLDER / "taken/include/ops/shape.hpp"
        mine.parent.mkdir(parents=True)
        mine.write_text("mine")
        done = attempt(
            *OPKILN, "compile", network()[0], "-o", "taken", "--sources", "-Doptimization=0"
        )
        self.assertIn("shape.hpp was not generated", done.stderr)
        self.assertEqual([x for x in FOLDER.glob("taken/[a-z]*/**/*") if x.is_file()], [mine])

    def test_a_sections_name_is_no_code(self):
        done = attempt(
            *OPKILN, "compile", network()[0], "-o", "no", "--arena-section", 'a")]] int x'
        )
        self.assertIn("only letters, digits", done.stderr)


class Example(unittest.TestCase):
    def test_it_spots_what_the_model_does(self):
        d = TfliteBuilder()
        x = d.input([1, 8, 8, 3], int8, (1 / 255, -128))
        signs = np.int8([[-1], [1]]) * np.tile(np.int8([1, 0, -1]), 64)
        redness = d.constant(signs, (np.float32([0.1]), 0))
        scores = d.FULLY_CONNECTED(x, redness, None, quantizer=(0.1, 0))
        file = d.save("firmware_redness", d.SOFTMAX(scores, beta=1.0, quantizer=SHARES))
        for colour, said in ("red", "a person: 100%"), ("blue", "no person: 0%"):
            Image.new("RGB", (30, 20), colour).save(FOLDER / "picture.png")
            example = ROOT / "examples/person/main.py"
            self.assertIn(said, run(OPKILN[0], example, "spotted", file, "picture.png"))
