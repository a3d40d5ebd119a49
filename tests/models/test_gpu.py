"""Models for GPUs: their results on the SIMT executor, and their builds by nvcc and hipcc."""

import re
import shlex
import sys
import tomllib
import unittest

import numpy as np
import oracle
from making import (
    FOLDER,
    OPKILN,
    ROOT,
    ModelBuilder,
    attempt,
    mobile_network,
    mobilenet_v2,
    quantized,
    run,
)
from numpy.testing import assert_array_equal
from opkiln.bindings.interface import call, ffi, new, open_library
from opkiln.network.lowering import Target, read_network
from opkiln.refusal import Refusal
from test_results import compiled

sys.path.append(str(ROOT / "tests/simt"))
from emulate import EmulatedModel

EMULATED = FOLDER / "emulated"
MACHINES = [(32, "shuffled"), (64, "reversed")]
HIDDEN = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.21)
project(user C)
find_package(opkiln REQUIRED)
opkiln_add_model(green ../gpu_tiny.onnx --backend cuda -Dopkiln:nvidia_architectures=75)
opkiln_add_model(red ../gpu_tiny.onnx --backend=hip -Dopkiln:amd_architectures=gfx1030)
add_executable(app main.c)
target_link_libraries(app PRIVATE green red)
"""
CALLER = """#include "green.h"
#include "red.h"
int main(void) {
  return green_prepare(0) != OPKILN_NO_DEVICE || red_prepare(0) != OPKILN_NO_DEVICE;
}
"""


def emulated(file, halves=False):
    EMULATED.mkdir(exist_ok=True)
    network = read_network(file, [], Target([], [], None, True, gpu="cuda", uses_halves=halves))
    flags = ["-O1", "-Wall", "-Wextra", "-Werror"]
    return EmulatedModel(network, EMULATED, file.stem + "_f16" * halves, flags)


def text_network(name):
    """An embedding, attention with a mask, a linear layer with GELU, an LSTM and an arg-max."""
    d = ModelBuilder()
    tokens, mask = d.input("tokens", [1, 6], np.int64), d.input("mask", [1, 1, 6])
    x = d.LayerNormalization(d.Gather(d.noise(30, 16), tokens), 1 + d.noise(16, scale=0.1))
    query, key = (d.MatMul(x, d.noise(16, 16, scale=0.25)) for _ in range(2))
    scores = d.Mul(d.MatMul(query, d.Transpose(key, perm=[0, 2, 1])), 0.25)
    x = d.Add(x, d.MatMul(d.Softmax(d.Add(scores, mask)), x))
    x = d.Gelu(d.MatMul(x, d.noise(16, 8, scale=0.25)))
    weights = d.noise(1, 16, 8, scale=0.3), d.noise(1, 16, 4, scale=0.3)
    states = d.LSTM(d.Transpose(x, perm=[1, 0, 2]), *weights, hidden_size=4)
    hidden = np.array([[[0, 0, 0, 0, -3e38, -np.inf]]], np.float32)
    return d.save(name, x, states, d.ArgMax(x, axis=1)), [np.array([[3, 29, -1, 0, 7, 7]]), hidden]


def decoder(name):
    """A transposed convolution, a resize, a group normalisation and a concatenation."""
    d = ModelBuilder()
    x = d.conv(d.input("image", [2, 3, 5, 6]), 3, 8, 3)
    up = d.ConvTranspose(
        x, d.noise(8, 4, 3, 3, scale=0.3), strides=[2, 2], output_padding=[1, 1], pads=[1] * 4
    )
    twice = d.Resize(x, "", np.array([1, 1, 2, 2], np.float32), mode="linear")
    joined = d.InstanceNormalization(d.Concat(up, twice, axis=1), d.noise(12), d.noise(12))
    return d.save(name, d.Tanh(d.conv(joined, 12, 12, 7, group=12))), [d.noise(2, 3, 5, 6)]


class OnTheExecutor(unittest.TestCase):
    def check(self, file, inputs, bound, halves=False, machines=MACHINES):
        model, peer = emulated(file, halves), oracle.session(file, optimised=False)
        wanted = peer.run(None, {x.name: a for x, a in zip(peer.get_inputs(), inputs, strict=True)})
        for machine in machines:
            model.use_machine(*machine)
            for got, right in zip(model(*inputs), wanted, strict=True):
                self.assertEqual((got.dtype, got.shape), (right.dtype, right.shape))
                self.assertLessEqual(np.abs(got - right).max(), bound * np.abs(right).max())
        return model

    def test_a_decoder(self):
        self.check(*decoder("gpu_decoder"), 1e-5)

    def test_text_in_halves_and_a_stray_token(self):
        file, (tokens, mask) = text_network("gpu_text")
        model = self.check(file, [tokens, mask], 5e-3, halves=True)
        with self.assertRaisesRegex(Refusal, "index"):
            model(tokens + 1, mask)
        model(tokens, mask)

    def test_mobilenet_v2_takes_at_most_40_launches(self):
        file, image = mobilenet_v2("gpu_mobilenet", side=32)
        model = self.check(file, [image], 1e-2, halves=True, machines=MACHINES[:1])
        self.assertIn(model.launches, range(20, 41))

    def test_codes_have_the_bits_of_the_cpu(self):
        d = ModelBuilder()
        x = d.Relu(d.conv(d.input("image", [1, 3, 12, 12]), 3, 16, 3, strides=[2, 2]))
        y = d.conv(d.Relu(d.conv(d.Relu(d.conv(x, 16, 48)), 48, 48, 3, group=48)), 48, 16)
        pooled = d.MaxPool(d.Add(x, y), kernel_shape=[2, 2], strides=[2, 2])
        image = d.noise(1, 3, 12, 12)
        file = quantized(d.save("gpu_floats", pooled), image, "gpu_codes", per_channel=True)
        model, (wanted,) = emulated(file), compiled(file)(image)
        self.assertGreater(len(np.unique(wanted)), 30)
        for machine in MACHINES:
            model.use_machine(*machine)
            assert_array_equal(model(image)[0], wanted)

    def test_the_arena_belongs_to_one_stream_until_it_is_waited_for(self):
        d = ModelBuilder()
        model = emulated(d.save("gpu_queued", d.Softmax(d.Neg(d.input("x", [1, 2])))))
        library = open_library(
            EMULATED / "libgpu_queued.so",
            """int gpu_queued_run(void*, void*, const opkiln_context*, opkiln_error*);
               int gpu_queued_wait(const opkiln_context*, opkiln_error*);
               void* simt_other_stream(void);""",
        )
        given, result = np.zeros(2, np.float32), np.zeros(2, np.float32)
        arrays = ffi.from_buffer(given), ffi.from_buffer(result)
        other = new("opkiln_context", stream=library.simt_other_stream())
        call(library.gpu_queued_run, *arrays, ffi.NULL)
        assert_array_equal(result, 0, "a run only queues")
        with self.assertRaisesRegex(Refusal, "another stream has the library's arena"):
            call(library.gpu_queued_run, *arrays, other)
        call(library.gpu_queued_wait, ffi.NULL)
        assert_array_equal(result, 0.5)
        call(library.gpu_queued_run, *arrays, other)
        workspace = np.empty(model.workspace_bytes, np.uint8)
        own = new("opkiln_context", workspace_bytes=workspace.size - 1)
        own.workspace = ffi.from_buffer(workspace)
        with self.assertRaisesRegex(Refusal, "workspace: it has"):
            call(library.gpu_queued_run, *arrays, own)
        own.workspace_bytes += 1
        call(library.gpu_queued_run, *arrays, own)
        for context in other, own:
            call(library.gpu_queued_wait, context)
        with self.assertRaisesRegex(Refusal, "overlaps"):
            call(library.gpu_queued_run, arrays[0], arrays[0], own)


class ByTheVendors(unittest.TestCase):
    def assert_says_no_device(self, folder, image):
        np.save(FOLDER / f"{folder}.npy", image)
        done = attempt(*OPKILN, "run", folder, f"{folder}.npy", "-o", "never.npy", **HIDDEN)
        self.assertRegex(done.stderr, "^opkiln: no device")
        self.assertFalse((FOLDER / "never.npy").exists())

    def test_mobilenet_v2_for_cuda_is_small_and_has_no_spill(self):
        file, image = mobilenet_v2("gpu_whole")
        options = ["--backend=cuda", "--precision=f16", "-Dopkiln:nvidia_architectures=90"]
        strict = "-Werror=all-warnings -Xptxas=-warn-spills,-warn-lmem-usage,-Werror"
        report = run(*OPKILN, "compile", file, "-o", "for_cuda", *options, NVCC_APPEND_FLAGS=strict)
        self.assertLess(int(re.search(r"(\d+) bytes  code", report)[1]), 1_000_000)
        needed = re.findall(
            r"NEEDED +lib([\w+]+)", run("objdump", "-p", "for_cuda/libgpu_whole.so")
        )
        self.assertLessEqual(set(needed), {"cudart", "stdc++", "gcc_s", "m", "c"})
        self.assert_says_no_device("for_cuda", image)

    def test_a_network_for_hip_has_no_spill(self):
        file, image = mobile_network("gpu_mobile", 32, 32)
        run(
            *OPKILN,
            "compile",
            file,
            "-o",
            "for_hip",
            "--backend=hip",
            "-Dopkiln:amd_architectures=gfx90a",
        )
        # Each kernel's metadata is in MessagePack, where a small number is one byte.
        scratch = rb"\.private_segment_fixed_size(.)"
        found = re.findall(scratch, (FOLDER / "for_hip/libgpu_mobile.so").read_bytes(), re.S)
        self.assertEqual(set(found), {b"\0"})
        self.assert_says_no_device("for_hip", image)

    def test_cmake_links_each_vendors_runtime(self):
        d = ModelBuilder()
        d.save("gpu_tiny", d.Neg(d.input("x", [1, 2])))
        (user := FOLDER / "gpu user").mkdir()
        (user / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        (user / "main.c").write_text(CALLER)
        (command := user / "opkiln").write_text(f'#!/bin/sh\nexec {shlex.join(OPKILN)} "$@"\n')
        command.chmod(0o755)
        places = [f"-Dopkiln_DIR={ROOT}/packaging/cmake", f"-DOPKILN_COMMAND={command}"]
        run("cmake", "-GNinja", "-S", user, "-B", user / "out", *places)
        self.assertNotIn("warning", run("ninja", "-C", user / "out", "-j1"))
        run(user / "out/app", **HIDDEN)

    def test_a_scan_names_the_backend_and_the_dtype(self):
        file, _ = mobile_network("gpu_scanned", 32, 32)
        text = run(*OPKILN, "scan", file, "--backend=hip", "--precision=f16")
        entries = tomllib.loads(text)["kernel"]
        self.assertEqual({each["backend"] for each in entries}, {"hip"})
        self.assertEqual({x["dtype"] for x in entries if "conv" in x["op"]}, {"f16"})

    def test_options_of_the_other_backend_are_refused(self):
        file, _ = mobile_network("gpu_refused", 32, 32)
        for options, words in [
            (["--precision=f16"], "needs --backend cuda or hip"),
            (["--backend=cuda", "--workers=2"], "--workers is for the CPU"),
            (["--backend=hip", "--no-pack"], "--pack is for the CPU"),
        ]:
            done = attempt(*OPKILN, "compile", file, "-o", "not_made", *options)
            self.assertIn(words, done.stderr)
        self.assertFalse((FOLDER / "not_made").exists())
