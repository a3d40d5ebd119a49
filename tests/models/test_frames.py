"""Models that take a camera's frames, against OpenCV."""

import re
import unittest

import cv2
import numpy as np
from boards import run_on
from making import FOLDER, OPKILN, QUICK, ModelBuilder, attempt, run
from making_tflite import TfliteBuilder, micro_results
from numpy.testing import assert_allclose, assert_array_equal
from opkiln.network.runner import CompiledModel
from test_tflite import weights, window

WIDTH, HEIGHT = 70, 46
PLANAR, PAIRS = (HEIGHT * 3 // 2, WIDTH), (HEIGHT, WIDTH, 2)
FORMATS = {
    "nv12": (PLANAR, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (PLANAR, cv2.COLOR_YUV2RGB_NV21),
    "i420": (PLANAR, cv2.COLOR_YUV2RGB_I420),
    "yuyv": (PAIRS, cv2.COLOR_YUV2RGB_YUYV),
    "uyvy": (PAIRS, cv2.COLOR_YUV2RGB_UYVY),
    "bgra": ((HEIGHT, WIDTH, 4), cv2.COLOR_BGRA2RGB),
    "grey": ((HEIGHT, WIDTH), cv2.COLOR_GRAY2RGB),
}


def noise(format_name):
    return np.random.default_rng(1).integers(0, 256, FORMATS[format_name][0], np.uint8)


def by_opencv(format_name, size, degrees=0, mirrors=False):
    picture = np.rot90(cv2.cvtColor(noise(format_name), FORMATS[format_name][1]), -degrees // 90)
    return cv2.resize(np.ascontiguousarray(picture[:, :: -1 if mirrors else 1]), size)


def passing_on(dims, dtype=np.float32):
    d = ModelBuilder()
    return d.save("passing", d.Identity(d.input("image", dims, dtype)))


def result_of(file, format_name, *options):
    camera = f"--camera={format_name}:{WIDTH}x{HEIGHT}"
    run(*OPKILN, "compile", file, "-o", "framed", "--name", "net", camera, *options)
    np.save(FOLDER / "frame.npy", noise(format_name))
    run(*OPKILN, "run", "framed", "frame.npy", "-o", "image.npy")
    return np.load(FOLDER / "image.npy")


class Frames(unittest.TestCase):
    def test_each_format_is_within_two_levels(self):
        for number, name in enumerate(FORMATS):
            degrees, mirrors = 90 * (number % 4), number % 3 == 1
            with self.subTest(name):
                options = [f"--rotate={degrees}", *["--mirror"] * mirrors, *QUICK]
                found = result_of(passing_on([1, 3, 19, 33]), name, *options)[0].transpose(1, 2, 0)
                assert_allclose(found, by_opencv(name, (33, 19), degrees, mirrors), atol=2)

    def test_a_letterbox_in_halves_with_blue_first(self):
        options = ["--fit=letterbox", "--bgr", "--fill=1,2,3", "--mean=120,110,100", "--std=60"]
        found = result_of(passing_on([1, 35, 35, 3], np.float16), "nv12", *options)
        wanted = np.tile([1.0, 2, 3], (35, 35, 1))
        wanted[6:29] = by_opencv("nv12", (35, 23))
        assert_allclose(found[0, :, :, ::-1] * 60.0 + [120, 110, 100], wanted, atol=2)

    def test_firmware_takes_frames_without_floats(self):
        d = TfliteBuilder()
        x = d.input([1, 20, 24, 3], np.int8, (1 / 128, -1))
        y = d.CONV_2D(x, *weights(d, x, (8, 3, 3, 3)), **window(), quantizer=(0.02, 3))
        file, normalised = d.save("framed", x, y), ["--mean=127.5", "--std=127.5", "--rotate=90"]
        camera = [f"--camera=yuyv:{WIDTH}x{HEIGHT}", "--name=net"]
        run(*OPKILN, "compile", file, "-o", "seeing", *camera, *normalised, *QUICK)
        wanted = CompiledModel(FOLDER / "seeing")(noise("yuyv"))
        levels = (wanted[0][0] + 1.0) / 128 * 127.5 + 127.5
        assert_allclose(levels, by_opencv("yuyv", (24, 20), 90), atol=2.5)
        assert_array_equal(wanted[1], micro_results(file, wanted[:1])[1])

        run(*OPKILN, "compile", file, "-o", "eye", *camera, *normalised, "--cross-file=cortex-m4")
        outcome = run_on("cortex-m4", "eye", ["eye/libnet.a"], [noise("yuyv")], wanted)
        for pair in zip(outcome.outputs, wanted, strict=True):
            assert_array_equal(*pair)
        self.assertEqual(re.findall(r"alloc|__aeabi_[fd]", outcome.symbols), [])

        run(*OPKILN, "compile", file, "-o", "seeing", *camera, *QUICK)
        codes = CompiledModel(FOLDER / "seeing")(noise("yuyv"))[0][0]
        assert_allclose(codes + 128.0, by_opencv("yuyv", (24, 20)), atol=2)

    def test_refusals(self):
        image, camera = [1, 3, 8, 8], "--camera=nv12:64x48"
        for dims, options, words in [
            (image, ["--rotate=90"], "--rotate needs --camera"),
            (image, ["--camera=nv12"], "must have the form"),
            (image, ["--camera=nv13:64x48"], 'the nearest is "nv12"|the nearest is "nv21"'),
            (image, ["--camera=nv12:63x48"], "even width"),
            (image, ["--camera=rgb:20000x48"], "from 1 to 16384"),
            (image, [camera, "--std=1,0,1"], "must not be 0"),
            (image, [camera, "--mean=1,2"], "give R,G,B"),
            (image, [camera, "--mean=nan"], "give R,G,B"),
            ([1, 1, 8, 8], [camera, "--mean=1,2,3"], "takes grey"),
            ([2, 3, 8, 8], [camera], '"image" is 2x3x8x8'),
            ([1, 8], [camera], "exactly one input"),
        ]:
            with self.subTest(words):
                done = attempt(*OPKILN, "compile", passing_on(dims), "-o", "none", *options)
                self.assertRegex(done.stderr, words)
                self.assertFalse((FOLDER / "none").exists())
