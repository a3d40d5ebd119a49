"""Libraries for other processors and for GPUs."""

import unittest

from outside import HERE, build, entries, opkiln, run

TINY = (HERE / "tiny.toml").read_text().replace('isa = "portable"\n', "")

GPU_CALLER = """
#include <cstdio>
#include <ops/message.hpp>
#include "tiny.hpp"
template <class Kernel> void say() {
  std::printf("%d ", int(Kernel::plan({{1, 1, 2, 3}}).error().code()));
}
int main() {
  say<tiny_kernels::rotate_u8_nchw_cpu>();
  say<tiny_kernels::rotate_u8_nchw_cuda>();
  say<tiny_kernels::rotate_u8_nchw_hip>();
  std::printf("%d ", int(tiny_kernels::copy_u8_cuda_cublas::plan({{2, 3}}).error().code()));
  std::printf("%d ", int(tiny_kernels::copy_u8_hip::plan({{2, 3}}).error().code()));
}
"""


class Targets(unittest.TestCase):
    def test_aarch64(self):
        out = build(TINY, "--cross-file", "aarch64")
        run("aarch64-linux-gnu-gcc", "-I.", HERE / "turn.c", "libtiny.a", "-o", "turn", cwd=out)
        self.assertEqual(
            run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", out / "turn"), "daebfc\n"
        )

    def test_cortex_m4_needs_no_heap_and_no_floats(self):
        kernels = entries(["depthwise", "conv1x1"], "qs8", "nhwc", rounding="tflite")
        out = build(f'version = 1\nname = "board"\n{kernels}', "--cross-file", "cortex-m4")
        self.assertEqual([file.name for file in out.glob("lib*")], ["libboard.a"])
        nm = ["arm-none-eabi-nm", "--just-symbols", out / "libboard.a"]
        needed = set(run(*nm, "--undefined-only").split()) - set(run(*nm, "--defined-only").split())
        self.assertIn("memset", needed)
        self.assertLessEqual(needed, {"memchr", "memcmp", "memcpy", "memset", "strlen"})

    def test_cpu_cuda_and_hip_in_one_library(self):
        mixed = (HERE / "tiny.toml").read_text().replace('"cpu"', '["cpu", "cuda", "hip"]')
        mixed += '[[kernel]]\nop = "copy"\ndtype = "u8"\nbackend = ["cuda+cublas", "hip"]\n'
        out = build(mixed, "-Dopkiln:nvidia_architectures=90", "-Dopkiln:amd_architectures=gfx90a")
        (out / "caller.cpp").write_text(GPU_CALLER)
        include = run(opkiln(), "path", "include").strip()
        flags = ["-std=c++20", "-march=native", "-ffast-math", "-I", include]
        run("c++", *flags, "caller.cpp", "libtiny.so", "-o", "caller", cwd=out)
        # Each GPU is there, or gives errc::no_device.
        self.assertRegex(run(out / "caller", LD_LIBRARY_PATH=out), r"\A0 ((0|12) ){4}\Z")
