"""The library of examples/camera, built by the installed command."""

import functools
import platform
import re
import sys
import unittest

from outside import FOLDER, HERE, ROOT, build, entries, opkiln, run

EXAMPLE = ROOT / "examples/camera"
STRICT_C = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
OUT = FOLDER / "camera"


@functools.cache
def build_camera():
    return run(opkiln(), "build", EXAMPLE / "camera.toml", "-o", OUT)


def kernels_in(file):
    found = re.findall(
        r"kernel_config<opkiln::detail::(\w+)_op, opkiln::types<opkiln::(\w+)", symbols(file)
    )
    return set(found)


def symbols(file, *options):
    return run("nm", "-C", *options, file)


def compile_caller(name, *flags):
    include = run(opkiln(), "path", "include").strip()
    command = ["c++", "-std=c++20", "-O2", *flags, f"-DCALLER={name}", "-I", include, "-I", OUT]
    run(*command, "-c", HERE / "caller.cpp", "-o", f"{name}.o")
    return f"{name}.o"


class Camera(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.report = build_camera()

    def test_a_c_program_runs_its_three_kernels_and_has_no_others(self):
        run("cc", *STRICT_C, "-I", OUT, EXAMPLE / "main.c", OUT / "libcamera.a", "-o", "from_c")
        self.assertEqual(
            run(FOLDER / "from_c"),
            "rotated: daebfc\nf32: corner 4, inside 9\nqs8: corner 5, inside 15\n"
            "the library has no such kernel; add to its manifest:\n"
            + entries("conv1x1", "f16", "nhwc").replace("'", '"'),
        )
        three = {("depthwise", "f32"), ("depthwise", "qs8"), ("rotate", "u8")}
        for file in [FOLDER / "from_c", OUT / "libcamera.a", OUT / "libcamera.so"]:
            self.assertEqual(kernels_in(file), three)
        others = "conv1x1|local_|relayout|oracle|gradient_|bias_backward|operator new|malloc"
        self.assertEqual(re.findall(others, symbols(OUT / "libcamera.so")), [])
        self.assertEqual(len(re.findall(r"^ +[1-9]\d{3,}  \w+_cpu", self.report, re.MULTILINE)), 3)

    def test_numpy_through_ctypes(self):
        said = run(sys.executable, EXAMPLE / "turn.py", OUT / "libcamera.so")
        self.assertEqual(said, "agrees with NumPy\n")

    def test_building_again_writes_nothing(self):
        before = {file: file.stat().st_mtime_ns for file in OUT.glob("[!.]*")}
        run(opkiln(), "build", EXAMPLE / "camera.toml", "-o", OUT)
        self.assertEqual({file: file.stat().st_mtime_ns for file in OUT.glob("[!.]*")}, before)

    def test_two_libraries_with_a_kernel_in_common_share_a_program(self):
        both = entries("rotate", "u8", ["nchw", "nhwc"])
        tiny = build(f'version = 1\nname = "tiny"\n{both}', "-Doptimization=1")
        (tiny / "two.c").write_text(
            f'#define main tiny_main\n#include "{HERE}/turn.c"\n#undef main\n'
            f'#define main camera_main\n#include "{EXAMPLE}/main.c"\n#undef main\n'
            "int main(void) { return tiny_main() || camera_main(); }\n"
        )
        for suffix in ["a", "so"]:
            libraries = [tiny / f"libtiny.{suffix}", OUT / f"libcamera.{suffix}"]
            run("cc", *STRICT_C, "-I.", "-I", OUT, "two.c", *libraries, "-o", "two", cwd=tiny)
            said = run(tiny / "two", LD_LIBRARY_PATH=f"{tiny}:{OUT}")
            self.assertIn("daebfc\nrotated: daebfc\n", said)

    @unittest.skipUnless(platform.machine() == "x86_64", "it names x86's instruction sets")
    def test_callers_with_other_flags(self):
        callers = [
            compile_caller("wide", "-march=icelake-server"),
            compile_caller("loose", "-march=native", "-ffast-math"),
            compile_caller("plain"),
        ]
        self.assertEqual(re.findall("sweep|roll_|compiled_here", symbols(callers[2])), [])
        # Planning is compiled for size, which must not spread to its callers.
        self.assertRegex(run("objdump", "-tC", callers[2]), r"\.text\s+\w+ plain\(int\)\n")
        (FOLDER / "callers.cpp").write_text(
            "int loose(int); int plain(int);\n"
            "int main(int count, char**) { return (count > 1 ? loose(1) : plain(1)) != 4; }\n"
        )
        for library in ["libcamera.so", "libcamera.a"]:
            run("c++", "callers.cpp", *callers, OUT / library, "-o", "callers")
            run(FOLDER / "callers", "loose", LD_LIBRARY_PATH=OUT)
        # The linker has seen the wide file's copy of each inline function first.
        run("qemu-x86_64", "-cpu", "Nehalem", "callers")
