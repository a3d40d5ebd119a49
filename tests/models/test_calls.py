"""A compiled model's C functions give a right result or an error, however they are called."""

import ctypes
import functools
import re
import shutil
import unittest
from pathlib import Path

import numpy as np
import onnx.reference
from making import FOLDER, OPKILN, QUICK, ROOT, ModelBuilder, attempt, mobile_network, run
from numpy.testing import assert_allclose, assert_array_equal

INVALID_TENSOR, OVERLAP, SHORT_BUFFER, WRONG_WEIGHTS, INVALID_CONTEXT = 2, 4, 5, 6, 11
PARALLEL_FOR = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_void_p, ctypes.c_void_p
)
TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
STEPS, BATCH, WIDTH = 40, 512, 64


class Context(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
        ("parallel_for", PARALLEL_FOR),
        ("pool", ctypes.c_void_p),
        ("workers", ctypes.c_int),
        ("stream", ctypes.c_void_p),
        ("cublas", ctypes.c_void_p),
    )


def with_workspace(array):
    return Context(ctypes.sizeof(Context), array.ctypes.data, array.nbytes)


@functools.cache
def recurrent():
    """An unrolled loop on one matrix. It takes x and a state, and gives a state and y."""
    d = ModelBuilder()
    x, state = d.input("x", [BATCH, WIDTH]), d.input("state", [BATCH, WIDTH])
    matrix = d.named(d.noise(WIDTH, WIDTH, scale=0.1))
    new = x
    for _ in range(STEPS):
        new = d.Relu(d.Add(d.MatMul(new, matrix), x))
    file = d.save("loop", new, d.Mul(new, state))
    options = ["--name", "net", "--workers", 2, "-Dcpp_args=-fstack-usage"]
    report = run(*OPKILN, "compile", file, "-o", "loop", *QUICK, *options)
    return file, {what: int(n) for n, what in re.findall(r"(\d+) bytes +(?:the )?(\w+)", report)}


class Calls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        file, cls.figures = recurrent()
        cls.library = ctypes.CDLL(str(FOLDER / "loop/libnet.so"))
        assert cls.library.net_prepare(None) == 0
        header = (FOLDER / "loop/net.h").read_text()
        cls.workspace_bytes = int(re.search(r"#define NET_WORKSPACE_BYTES (\d+)", header)[1])
        cls.x, cls.state = np.random.default_rng(0).random((2, BATCH, WIDTH), np.float32)
        evaluator = onnx.reference.ReferenceEvaluator(str(file))
        cls.right = evaluator.run(None, {"x": cls.x, "state": cls.state})

    def call(self, *arrays, context=None):
        self.message = ctypes.create_string_buffer(256)
        pointers = [ctypes.c_void_p(each.ctypes.data) for each in arrays]
        return self.library.net_run(*pointers, context and ctypes.byref(context), self.message)

    def assert_right(self, context=None):
        outputs = np.empty((2, BATCH, WIDTH), np.float32)
        self.assertEqual(self.call(self.x, self.state, *outputs, context=context), 0)
        assert_allclose(outputs, self.right, rtol=1e-4, atol=1e-5)

    def test_a_workspace_of_the_stated_size_serves_at_any_alignment(self):
        self.assertEqual(self.library.net_workspace_bytes(), self.workspace_bytes)
        for skipped in (0, 1, 17, 63):
            memory = np.full(self.workspace_bytes + 256, 0xFF, np.uint8)
            first = 64 + -memory.ctypes.data % 64 + skipped
            self.assert_right(with_workspace(memory[first:][: self.workspace_bytes]))
            self.assertTrue((memory[first:][: self.workspace_bytes] != 0xFF).any())
            memory[first:][: self.workspace_bytes] = 0xFF
            assert_array_equal(memory, 0xFF)

    def test_a_run_inside_another_is_right_with_a_workspace_and_refused_without(self):
        outcomes = []

        def interrupt(_pool, count, task, state):
            if not outcomes:
                outputs = np.zeros((2, BATCH, WIDTH), np.float32)
                own = with_workspace(memory := np.empty(self.workspace_bytes, np.uint8))
                outcomes.extend([self.library.net_prepare(None), memory.size])
                outcomes.append(self.call(self.x, self.state, *outputs))
                outcomes.append(self.call(self.x, self.state, *outputs, context=own))
                outcomes.append(np.allclose(outputs, self.right, 1e-4, 1e-5))
            for number in range(count):
                TASK(task)(state, number, number % 2)

        self.assert_right(
            Context(ctypes.sizeof(Context), None, 0, PARALLEL_FOR(interrupt), None, 2)
        )
        self.assertEqual(outcomes, [0, self.workspace_bytes, INVALID_CONTEXT, 0, True])
        self.assert_right()

    def test_bad_arrays_are_refused_before_anything_is_written(self):
        memory = np.ones(self.workspace_bytes + 4 * self.x.nbytes, np.uint8)
        a, b, c = memory[: 3 * self.x.nbytes].view(np.float32).reshape(3, -1)
        short = with_workspace(memory[-self.workspace_bytes + 1 :])
        for arrays, context, code, words in [
            ((a, b, b, c), None, OVERLAP, "output_0 overlaps input_1"),
            ((a, a, b, b[-1:]), None, OVERLAP, "output_1 overlaps output_0"),
            ((a[1:], a, c, b), None, OVERLAP, "output_1 overlaps input_0"),
            ((a, a, b, c), with_workspace(memory[c.nbytes :]), OVERLAP, "workspace overlaps"),
            ((a, a, b, c), short, SHORT_BUFFER, f"{self.workspace_bytes} are needed"),
            ((a, a, b, c.view(np.uint8)[1:]), None, INVALID_TENSOR, "output_1 is null, or not"),
        ]:
            with self.subTest(words):
                self.assertEqual(self.call(*arrays, context=context), code)
                self.assertIn(words, self.message.value.decode())
                assert_array_equal(memory, 1)
        self.assertEqual(self.call(a, a, b, c), 0)

    def test_shared_weights_are_stored_and_packed_once(self):
        self.assertLess((FOLDER / "loop/net.weights").stat().st_size, 2 * 4 * WIDTH**2)
        self.assertLess(self.figures["weights"] + self.figures["packed"], 2 * 4 * WIDTH**2)

    def test_the_stack_does_not_grow_with_the_layers(self):
        (usage,) = FOLDER.glob("loop/.net.build/objects/*.p/net.cpp.su")
        frames = re.findall(r"net\.cpp:\S+(.*)\t(\d+)\t", usage.read_text())
        self.assertGreater(len(frames), STEPS)
        self.assertEqual([each for each in frames if int(each[1]) > 2048], [])

    def test_damaged_weights_are_refused_in_a_build_of_ones_own(self):
        (folder := FOLDER / "damaged").mkdir()
        sound = (FOLDER / "loop/net.weights").read_bytes()
        code = folder / "net.o"
        run("c++", "-std=c++20", f"-I{ROOT / 'include'}", "-c", "loop/net.cpp", "-o", code)
        shutil.copy(FOLDER / "loop/net_weights.cpp", folder)
        (folder / "main.cpp").write_text('#include "net.h"\nint main() { return net_prepare(0); }')
        run("c++", "-Iloop", "-c", folder / "main.cpp", "-o", folder / "main.o")
        for title, (data, status) in {
            "sound": (sound, 0),
            "a bit": (sound[:-99] + bytes([sound[-99] ^ 1]) + sound[-98:], WRONG_WEIGHTS),
            "swapped": (sound[:-8] + sound[-4:] + sound[-8:-4], WRONG_WEIGHTS),
            "cut short": (sound[:-4], WRONG_WEIGHTS),
            "longer": (sound + b"\n", WRONG_WEIGHTS),
            "empty": (b"", WRONG_WEIGHTS),
        }.items():
            with self.subTest(title):
                (folder / "net.weights").write_bytes(data)
                files = [folder / "main.o", code, folder / "net_weights.cpp"]
                run("c++", "-flto", f"-Wa,-I{folder}", *files, "-o", folder / "main")
                self.assertEqual(attempt(folder / "main").returncode, status)


class Threads(unittest.TestCase):
    def test_two_run_one_model_under_threadsanitizer(self):
        file, _ = mobile_network("raced", 64, 32)
        run(*OPKILN, "compile", file, "-o", "raced", "--name", "net", *QUICK)
        flags = ["-fsanitize=thread", "-gline-tables-only", "-Iraced", f"-I{ROOT / 'include'}"]
        run(
            "clang-19", *flags, "-c", Path(__file__).with_name("racing_caller.c"), "-o", "raced/c.o"
        )
        sources = ["raced/net.cpp", "raced/net_weights.cpp", "raced/c.o"]
        run("clang++-19", "-std=c++20", *flags, *sources, "-o", "raced/caller")
        self.assertEqual(run(FOLDER / "raced/caller"), "ok\n")
