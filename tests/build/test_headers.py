"""What the compiler makes of the headers. The arguments are the compiler's command."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import counted

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"
FOOTPRINT = HERE.parent.parent / "bench/footprint"
COMPILER = [*sys.argv[1:], "-std=c++20", f"-I{INCLUDE}", "-fno-exceptions", "-fno-rtti"]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]


def check_syntax(source, *flags):
    command = [*COMPILER, *flags, "-fsyntax-only", "-x", "c++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


class Headers(unittest.TestCase):
    def test_each_public_header_compiles_alone(self):
        # The GPU backends need their vendors' compilers.
        headers = sorted(INCLUDE.glob("ops/*.hpp"))
        headers += [INCLUDE / f"ops/backend/{name}.hpp" for name in ["cpu", "reference"]]
        headers.append(INCLUDE / "ops/c/interface.hpp")
        operators = INCLUDE.glob("ops/backend/cpu/*.hpp")
        headers += [each for each in operators if (INCLUDE / "ops" / each.name).exists()]
        self.assertGreater(len(headers), 30)
        for header in headers:
            with self.subTest(header.name):
                flags = ["-fopenmp"] if header.name == "openmp.hpp" else []
                done = check_syntax(f"#include <{header.relative_to(INCLUDE)}>", *WARNINGS, *flags)
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_host_code_sees_no_gpu_header(self):
        found = check_syntax("#include <ops/ops.hpp>", "-H").stderr
        self.assertIn("backend/cpu", found)
        self.assertEqual(
            re.findall(r"\S*/(?:gpu|cuda|hip|cublas)[./_]\S*", found.replace(str(INCLUDE), "")), []
        )


class Symbols(unittest.TestCase):
    def symbols(self, *flags, source=HERE / "two_kernels.cpp"):
        """And after them, the program's texts."""
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "program"
            # Without optimisation, everything that is instantiated keeps its symbol.
            subprocess.run([*COMPILER, *WARNINGS, "-O0", *flags, source, "-o", program], check=True)
            subprocess.run([program], check=True)
            listings = (["nm", "-C"], ["readelf", "--string-dump=.rodata"])
            return "".join(
                subprocess.check_output([*each, program], text=True, errors="replace")
                for each in listings
            )

    @staticmethod
    def kernels(symbols):
        found = re.findall(
            r"kernel_config<opkiln::detail::(\w+)_op, opkiln::(.*?>), (.*?>)", symbols
        )
        return {
            (name, *re.findall(r"opkiln::(\w+)", rest))
            for name, *both in found
            for rest in ["".join(both)]
        }

    def test_two_kernels_bring_no_third(self):
        symbols = self.symbols()
        same = ("f32", "f32", "f32", "from_to", "nchw16c", "nchw16c")
        self.assertEqual(self.kernels(symbols), {("depthwise", *same), ("conv1x1", *same)})
        self.assertIn("roll_rows", symbols)
        others = "rotate_job|relayout_job|_local|oracle|staged_depthwise|pair_products|_gradient<"
        self.assertEqual(re.findall(f"{others}|float16|exponential|fixed_window", symbols), [])
        self.assertEqual(re.findall(r"operator new|\bmalloc|pthread_create", symbols), [])

    def test_a_constant_problem_links_no_validation_text_and_no_other_tile(self):
        unused = ["must be", "panel_product", "picked_pixels<", "any_window<", "weave"]
        backend = "-DBACKEND=ops::cpu_with<ops::isa::portable>"
        at_run_time = self.symbols(backend, source=FOOTPRINT / "floats.cpp")
        self.assertEqual([each for each in unused if each not in at_run_time], [])
        constant = self.symbols(backend, source=FOOTPRINT / "constant.cpp")
        self.assertIn("roll_rows<1", constant)
        self.assertEqual([each for each in unused if each in constant], [])

    def test_a_third_would_be_found(self):
        symbols = self.symbols("-DTHIRD", "-DBACKEND=ops::reference")
        self.assertEqual(
            {kernel[0] for kernel in self.kernels(symbols)}, {"depthwise", "conv1x1", "rotate"}
        )
        self.assertIn("rotate_job", symbols)


class CompileErrors(unittest.TestCase):
    def assert_only_error(self, body, words, *flags, header="backend/cpu/depthwise.hpp"):
        source = f"#include <ops/{header}>\nusing namespace opkiln;\nvoid f() {{ {body} }}"
        errors = re.findall(r"error: (.*)", check_syntax(source, *flags).stderr)
        self.assertEqual(len(errors), 1, errors)
        self.assertIn(words, errors[0])

    def assert_refuses_source(self, view, words):
        plan = "depthwise<f32, nchw44, cpu>::plan({})"
        run = f"{plan}->run({view}(), packed_weights(), view<f32, nchw44>())"
        self.assert_only_error(f"(void){run};", words)

    def test_unsupported_dtype(self):
        self.assert_only_error(
            "(void)local<qs8, nchw, cpu>::plan({});",
            "opkiln: this operator takes the dtypes f32, f16 and bf16",
            header="local.hpp",
        )

    def test_unsupported_layout(self):
        self.assert_only_error(
            "(void)depthwise<f32, chwn4, cpu>::plan({});",
            "takes layouts with the batch outermost and blocks of at most 16 channels",
        )

    def test_unsupported_option(self):
        self.assert_only_error(
            "(void)rotate<u8, nhwc, cpu, window<3>>::plan({});",
            "has no such option",
            header="rotate.hpp",
        )

    def test_backend_not_included(self):
        self.assert_only_error(
            "(void)rotate<u8, nhwc, cpu>::plan({});", "include <ops/ops.hpp>", header="rotate.hpp"
        )

    def test_invalid_constant_problem(self):
        source = """#include <ops/backend/cpu/depthwise.hpp>
            #include <ops/constant_plan.hpp>
            using namespace opkiln;
            constexpr depthwise_problem wrong{.input = {1, 8, 9, 9}, .window = 3, .stride = 0};
            constant_plan<depthwise<f32, nhwc, cpu>, wrong> plan;"""
        output = check_syntax(source).stderr
        self.assertIn("this constant problem is not valid", re.search("error: .*", output)[0])
        self.assertIn("stride", output)

    def test_view_in_another_layout(self):
        self.assert_refuses_source("view<f32, nhwc>", "this view's layout is not the kernel's")

    def test_view_of_another_dtype(self):
        self.assert_refuses_source("view<f16, nchw44>", "this view's dtype is not the one")

    def test_view_in_another_memory(self):
        self.assert_refuses_source("view<f32, nchw44, memory::device>", "wrong memory space")

    def test_host_view_on_a_gpu(self):
        run = "rotate<u8, nhwc, cuda>::plan({})->run(view<u8, nhwc>(), {})"
        self.assert_only_error(f"(void){run};", "wrong memory space", header="rotate.hpp")

    def test_host_bias_on_a_gpu(self):
        plan = "depthwise<f32, nhwc, hip>::plan({})"
        pack = f"{plan}->pack({{}}, std::array<float, 3>(), std::span<std::byte>())"
        self.assert_only_error(f"(void){pack};", "bias is in device memory", header="depthwise.hpp")

    def test_fast_math(self):
        self.assert_only_error(
            "(void)depthwise<f32, nhwc, cpu>::plan({});",
            "which -ffast-math gives up",
            "-ffast-math",
        )


if __name__ == "__main__":
    counted.main()
