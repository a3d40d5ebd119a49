"""One int8 model from C, on this machine, on AArch64 and on a Cortex-M4: all give the same bits."""

import functools
import re
import tomllib
import unittest
from pathlib import Path

import numpy as np
from drawing import FOLDER, OPKILN, QUICK, ROOT, Drawing, attempt, quantized, run
from opkiln.network.runner import CompiledModel

CALLER = Path(__file__).with_name("caller.c")
FIRMWARE = ROOT / "examples/firmware"


@functools.cache
def model():
    d = Drawing()
    x = d.Relu(d.conv(d.input("image", [1, 3, 64, 64]), 3, 8, 3, strides=[2, 2]))
    wide = d.Relu(d.conv(d.Relu(d.conv(x, 8, 32)), 32, 32, 3, group=32))
    x = d.Flatten(d.AveragePool(d.Add(x, d.conv(wide, 32, 8)), kernel_shape=[8, 8], strides=[8, 8]))
    file = d.save("board", d.Gemm(x, d.noise(40, 128), transB=1))
    return quantized(file, d.noise(1, 3, 64, 64), "net", per_channel=True)


@functools.cache
def expected():
    run(*OPKILN, "compile", model(), "-o", "host", "--workers", 3, *QUICK)
    pattern = np.float32((np.arange(3 * 64 * 64) * 37 % 101 - 50) / 32).reshape(1, 3, 64, 64)
    (output,) = CompiledModel(FOLDER / "host")(pattern)
    assert len(np.unique(output)) > 20
    return f"{functools.reduce(lambda a, b: (a * 31 + b) % 2**32, output.tobytes(), 0):08x}\n"


class Targets(unittest.TestCase):
    def test_a_c_program_with_threads_and_no_cpp_library(self):
        wanted = expected()
        strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        run("cc", *strict, "-Ihost", CALLER, "host/libnet.a", "-o", "host/caller")
        self.assertEqual(run(FOLDER / "host/caller"), wanted)
        needed = run("nm", "--dynamic", "--undefined-only", "host/libnet.so")
        self.assertIn("memset", needed)
        self.assertEqual(re.findall(r"alloc|GLIBCXX|CXXABI|pthread", needed), [])
        self.assertNotIn("detail", (FOLDER / "host/net.cpp").read_text())

    def test_the_manuals_caller_compiles(self):
        expected()
        shown = re.findall(
            "```c\n(.*?)\n\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL
        )
        ((include, body),) = shown
        (FOLDER / "shown.c").write_text(f"#include <stdio.h>\n{include}\nint main(void) {{{body}}}")
        run("cc", "-Werror", "-Ihost", "shown.c", "host/libnet.a", "-o", "shown")
        self.assertEqual(run(FOLDER / "shown"), "")

    def test_weights_of_another_model_are_refused(self):
        expected()
        (FOLDER / "other").mkdir()
        weights = bytearray((FOLDER / "host/net.weights").read_bytes())
        weights[16] ^= 1
        (FOLDER / "other/net.weights").write_bytes(weights)
        run("c++", "-Iother", "-c", "host/net_weights.cpp", "-o", "other/weights.o")
        run("cc", "-Ihost", CALLER, "other/weights.o", "host/libnet.a", "-o", "other/caller")
        self.assertEqual(attempt(FOLDER / "other/caller").returncode, 2)

    def test_the_scanned_manifest_is_one(self):
        (FOLDER / "scanned.toml").write_text(text := run(*OPKILN, "scan", model()))
        files = run(*OPKILN, "generate", "scanned.toml", "-o", "unused", "--dry-run").split()
        self.assertEqual(len(files), 3 + len(tomllib.loads(text)["kernel"]))
        self.assertIn("net_conv2d_qs8_nchw_to_nhwc_cpu_window3x3_stride2x2_identity.cpp", files)

    def test_aarch64(self):
        run(*OPKILN, "compile", model(), "-o", "arm", "--cross-file", "aarch64", "-Doptimization=0")
        run("aarch64-linux-gnu-gcc", "-Iarm", CALLER, "arm/libnet.a", "-o", "arm/caller")
        self.assertEqual(
            run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "arm/caller"), expected()
        )

    def test_cortex_m4_keeps_its_weights_in_flash(self):
        report = run(*OPKILN, "compile", model(), "-o", "board", "--cross-file", "cortex-m4")
        self.assertRegex(report, r" 0 bytes +packed copies")
        self.assertIn("ops::inverted_residual<", (FOLDER / "board/net.cpp").read_text())
        script = (FIRMWARE / "mps2.ld").read_text().replace("32K", "256K").replace(" 8K", " 256K")
        (FOLDER / "board/board.ld").write_text(script)
        flags = "-mcpu=cortex-m4 -mthumb -nostartfiles --specs=nano.specs"
        sources = [
            CALLER,
            FIRMWARE / "mps2.S",
            "board/libnet.a",
            "-Wl,--gc-sections,-z,noexecstack",
        ]
        run(
            "arm-none-eabi-gcc",
            *flags.split(),
            "-Iboard",
            "-Tboard/board.ld",
            *sources,
            "-o",
            "board/elf",
        )
        board = "-M mps2-an386 -display none -monitor none -serial none -nic none -semihosting"
        done = attempt("qemu-system-arm", *board.split(), "-kernel", "board/elf")
        self.assertEqual(done.returncode, 0)
        self.assertIn(expected(), done.stdout + done.stderr)
