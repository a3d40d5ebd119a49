"""One int8 model from C, here and on other processors and systems: all give the same bits."""

import functools
import re
import sys
import tomllib
import unittest
from pathlib import Path

import lief
import numpy as np
from making import FOLDER, OPKILN, QUICK, ROOT, ModelBuilder, attempt, quantized, run
from opkiln.network.runner import CompiledModel

CALLER = Path(__file__).with_name("caller.c")
FIRMWARE = ROOT / "examples/firmware"
BOARDS = {"cortex-m4": ("mps2-an386", "soft"), "cortex-m55": ("mps3-an547", "hard")}
# Zig has the headers of macOS. As a C++ linker it would first build libc++, which is not needed.
MACOS_COMPILER = f"""#!/bin/sh
case " $* " in *" -c "* | *" -E "*) driver=c++ ;; *) driver=cc ;; esac
exec '{sys.executable}' -m ziglang $driver -target aarch64-macos -fno-sanitize=all "$@"
"""
MACOS = f"""[binaries]
cpp = '{FOLDER}/macos-c++'
ar = ['{sys.executable}', '-m', 'ziglang', 'ar']
[properties]
skip_sanity_check = true
[host_machine]
system = 'darwin'
cpu_family = 'aarch64'
cpu = 'arm64'
endian = 'little'
"""


@functools.cache
def model():
    d = ModelBuilder()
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
        shown = re.findall("```c\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL)
        include, body = "".join(shown).split("\n\n")
        (FOLDER / "shown.c").write_text(f"#include <stdio.h>\n{include}\nint main(void) {{{body}}}")
        run("cc", "-Werror", "-Ihost", "shown.c", "host/libnet.a", "-o", "shown")
        self.assertEqual(run(FOLDER / "shown"), "")

    def test_the_scanned_manifest_is_one(self):
        (FOLDER / "scanned.toml").write_text(text := run(*OPKILN, "scan", model()))
        files = run(*OPKILN, "generate", "scanned.toml", "-o", "unused", "--dry-run").split()
        self.assertEqual(len(files), 3 + len(tomllib.loads(text)["kernel"]))
        stem = "net_conv2d_qa8_qs8_to_qa8_nchw_to_nhwc_cpu_window3x3_stride2x2_identity.cpp"
        self.assertIn(stem, files)

    def test_aarch64(self):
        run(*OPKILN, "compile", model(), "-o", "arm", "--cross-file", "aarch64", "-Doptimization=0")
        run("aarch64-linux-gnu-gcc", "-Iarm", CALLER, "arm/libnet.a", "-o", "arm/caller")
        self.assertEqual(
            run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "arm/caller"), expected()
        )

    def test_windows_under_wine(self):
        # AVX2 is optimised, since only then are its vectors spilled.
        options = ["--cross-file", "mingw", "--isa", "avx2,portable", "-Dwerror=true"]
        report = run(*OPKILN, "compile", model(), "-o", "windows", *options)
        self.assertRegex(report, r"\b\d{5,} bytes  code")
        wine = {"WINEPREFIX": str(FOLDER / "wine"), "WINEDEBUG": "-all"}
        self.addCleanup(attempt, "wineserver", "--kill", **wine)
        for library in ("libnet.a", "libnet.dll.a"):
            files = [CALLER, f"windows/{library}", "-o", "windows/caller.exe"]
            run("x86_64-w64-mingw32-gcc", "-Iwindows", *files)
            self.assertEqual(run("wine", "windows/caller.exe", **wine), expected())

    def test_macos_compiles_and_links(self):
        (FOLDER / "macos-c++").write_text(MACOS_COMPILER)
        (FOLDER / "macos-c++").chmod(0o755)
        (FOLDER / "macos.ini").write_text(MACOS)
        options = ["--cross-file", "macos.ini", "-Doptimization=1"]
        report = run(*OPKILN, "compile", model(), "-o", "macos", *options)
        self.assertRegex(report, r"\b\d{5,} bytes  code")
        library = lief.MachO.parse(FOLDER / "macos/libnet.dylib").at(0)
        self.assertLessEqual(
            {"_net_prepare", "_net_run"}, {x.name for x in library.exported_symbols}
        )
        weights = (FOLDER / "macos/net.weights").read_bytes()
        self.assertIn(weights, (FOLDER / "macos/libnet.dylib").read_bytes())


class Boards(unittest.TestCase):
    def assert_runs_in_its_memory(self, cpu, *options):
        out, (machine, abi) = FOLDER / f"{cpu}{''.join(options)}", BOARDS[cpu]
        report = run(*OPKILN, "compile", model(), "-o", out, "--cross-file", cpu, *options)
        figures = {what: int(n) for n, what in re.findall(r"(\d+) bytes +(?:the )?(\w+)", report)}
        self.assertEqual(figures["packed"], 0)
        self.assertIn("ops::row_pipeline<", (out / "net.cpp").read_text())
        needed = run("arm-none-eabi-nm", "--undefined-only", out / "libnet.a")
        self.assertEqual(re.findall("atomic|__sync|sleep", needed), [])

        # The caller has its input, and 1 KB for all else.
        ram = figures["RAM"] + figures["stack"] + 4 * 3 * 64 * 64 + 1024
        flags = f"-mcpu={cpu} -mthumb -mfloat-abi={abi} -nostartfiles --specs=nano.specs".split()
        flags += [f"-I{out}", "-Wl,--gc-sections,-z,noexecstack"]
        flags += [f"-Wl,--defsym=flash_bytes=512K,--defsym=ram_bytes={ram + -ram % 8}"]
        flags += [f"-T{FIRMWARE}/mps2.ld"]
        files = [CALLER, FIRMWARE / "mps2.S", out / "libnet.a", "-o", out / "elf"]
        run("arm-none-eabi-gcc", *flags, *files)
        board = f"-M {machine} -display none -monitor none -serial none -nic none -semihosting"
        done = attempt("qemu-system-arm", *board.split(), "-kernel", out / "elf")
        self.assertEqual(done.returncode, 0)
        *_, result, painted = (done.stdout + done.stderr).splitlines(keepends=True)
        self.assertEqual(result, expected())
        self.assertTrue(int(painted, 16) <= figures["stack"] < 32768, (painted, report))

    def test_cortex_m4(self):
        self.assert_runs_in_its_memory("cortex-m4")

    def test_cortex_m55_for_size(self):
        self.assert_runs_in_its_memory("cortex-m55")

    def test_cortex_m55_for_speed(self):
        self.assert_runs_in_its_memory("cortex-m55", "-Doptimization=2")
