"""Under any compiler flags, and any mix of them in a program: the same results, or one error.

OPKILN_ISAS lists the instruction sets that this machine runs, the best first.
"""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import counted

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"
BEST_ISA = os.environ.get("OPKILN_ISAS", "portable").split(",")[0]
GCC, CLANG = "g++", "clang++-19"
# Debian's link to <asm/errno.h> for -m32 cannot be installed beside a cross compiler.
I686 = "-m32 -idirafter /usr/include/x86_64-linux-gnu"
LOOSE_WITHOUT_MACRO = "-ffast-math -fno-finite-math-only"

TURN = """#include <ops/backend/cpu/rotate.hpp>
namespace ops = opkiln;
ops::status TURN(const unsigned char* from, unsigned char* to, ops::shape size) {
  using bytes = ops::view<ops::u8, ops::nhwc>;
  const ops::view<const ops::u8, ops::nhwc> src(from, size);
  return ops::run_rotate<BACKEND>(src, bytes(to, {size.n, size.c, size.w, size.h}));
}
"""
# Two kernels, which compile quickly.
PLAN = """#include <ops/backend/reference/rotate.hpp>
using namespace opkiln;
bool f() { return rotate<u8, nhwc, reference>::plan({}) && rotate<f32, nhwc, reference>::plan({}); }
"""
TURNER = """#include <cstdio>
#include <ops/status.hpp>
opkiln::status turn(const unsigned char*, unsigned char*, opkiln::shape);
int main() {
  unsigned char frame[] = "abcdef", turned[7] = {};
  if (turn(frame, turned, {1, 1, 2, 3})) std::printf("%s", turned);
}
"""
PORTABLE = "-DBACKEND=ops::cpu_with<ops::isa::portable>"


def output(*command):
    return subprocess.check_output(command, text=True, timeout=600)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "turn.cpp").write_text(TURN)
        (self.folder / "plan.cpp").write_text(PLAN)
        (self.folder / "turner.cpp").write_text(TURNER)

    def attempt(self, compiler, flags, *files):
        command = [compiler, "-std=c++20", f"-I{INCLUDE}", *flags.split(), *files]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def build(self, compiler, flags, *files, to="program"):
        done = self.attempt(compiler, flags, *files, "-o", to)
        self.assertEqual(done.returncode, 0, done.stderr[-3000:])
        return self.folder / to

    def assert_one_error(self, done, words):
        errors = re.findall(r"^\S+ (?:fatal )?error: (.*)", done.stderr, re.MULTILINE)
        self.assertEqual(len(errors), 1, errors[:3])
        self.assertRegex(errors[0], words)


class Exactness(Case):
    def test_integer_results_do_not_depend_on_the_flags(self):
        hashes = {}
        for compiler, flags, isa in [
            (GCC, "-O3 -march=native", BEST_ISA),
            (GCC, f"-O0 {I686} -msse2 -mfpmath=sse", "portable"),
            (CLANG, "-O0 -march=native -ffp-contract=fast", BEST_ISA),
        ]:
            program = self.build(compiler, f"{flags} -DISA={isa}", HERE / "integer_bits.cpp")
            for line in output(program).splitlines():
                hashes[flags, line.split()[1]] = line.split()[0]
        self.assertEqual(len(hashes), 6)
        self.assertEqual(len(set(hashes.values())), 1, hashes)

    def test_link_time_optimisation_gives_no_warning(self):
        flags = "-O2 -flto -Wall -Wextra -Werror -DTURN=turn -DBACKEND=ops::cpu"
        self.assertEqual(output(self.build(GCC, flags, "turn.cpp", "turner.cpp")), "daebfc")


class Refusals(Case):
    def test_loose_floats(self):
        for compiler, flags in [
            (GCC, "-ffast-math"),
            (GCC, "-funsafe-math-optimizations"),
            (GCC, "-ffinite-math-only"),
            (CLANG, LOOSE_WITHOUT_MACRO),
            (CLANG, "-freciprocal-math"),
            (CLANG, "-fassociative-math -fno-signed-zeros -fno-trapping-math"),
            (CLANG, "-fno-honor-nans"),
            (CLANG, "-fno-honor-infinities"),
        ]:
            with self.subTest(f"{compiler} {flags}"):
                done = self.attempt(compiler, f"-O1 -c {flags}", "plan.cpp")
                self.assert_one_error(done, "opkiln: .*-ffast-math")

    def test_loose_floats_where_clang_does_not_optimise(self):
        for flags in [LOOSE_WITHOUT_MACRO, "-freciprocal-math", "-fno-honor-nans"]:
            with self.subTest(flags):
                done = self.attempt(CLANG, f"-fsyntax-only {flags}", "plan.cpp")
                self.assert_one_error(done, "precise|NaN")
                self.assertRegex(done.stderr, "opkiln: .*-ffast-math")

    def test_harmless_flags_are_taken(self):
        self.build(CLANG, "-O1 -c -fno-math-errno -ffp-contract=fast", "plan.cpp")

    def test_x87_floats(self):
        for flags in [I686, f"{I686} -msse2", "-mfpmath=387", "-mfpmath=sse,387"]:
            with self.subTest(flags):
                done = self.attempt(GCC, f"-fsyntax-only {flags}", "plan.cpp")
                self.assert_one_error(done, "opkiln: .*x87")

    def test_cpp17(self):
        headers = [*INCLUDE.glob("ops/*.hpp"), *INCLUDE.glob("ops/c/interface.hpp")]
        headers += [INCLUDE / f"ops/backend/{name}.hpp" for name in ["cpu", "reference"]]
        headers += INCLUDE.glob("ops/backend/cpu/*.hpp")
        for header in headers:
            with self.subTest(str(header.relative_to(INCLUDE))):
                done = self.attempt(GCC, "-std=c++17 -fsyntax-only", "-include", header, "plan.cpp")
                self.assert_one_error(done, r"needs C\+\+20")


class MixedProcessors(Case):
    """The linker keeps one copy of a weak function, which may be that for the newer processor."""

    NEWER = r"\t(v[a-z0-9]+|k[a-z]+[bwdq]|(?:shl|shr|sar|ror|mul)x|andn|bzhi|bextr|bls[a-z]+|"
    NEWER += r"lzcnt|popcnt|movbe) "

    def leaks(self, compiler, flags, source):
        """The functions with newer instructions whose names do not say so."""
        built = self.build(compiler, f"-shared -fPIC -march=icelake-server {flags}", source)
        weak = set(re.findall(r" W (.*)", output("nm", built)))
        listing = output("objdump", "-d", "--no-show-raw-insn", built)
        functions = re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE)
        newer = {name for name, code in functions if name in weak and re.search(self.NEWER, code)}
        self.assertGreater(len(newer), 20)
        return output("c++filt", "", *(x for x in newer if "_avx512_" not in x)).split("\n")[1:-1]

    def test_no_function_is_shared_with_newer_instructions(self):
        for compiler, level in [(GCC, "-O0"), (CLANG, "-O0"), (GCC, "-Os")]:
            with self.subTest(f"{compiler} {level}"):
                flags = f"{level} -DISA=portable"
                for source in ("each_code_path.cpp", "each_array_path.cpp"):
                    self.assertEqual(self.leaks(compiler, flags, HERE / source), [])

    def test_a_program_runs_on_the_older_processor(self):
        for flags in ["-O0 -march=x86-64-v3", "-Os -mbmi2"]:
            with self.subTest(flags):
                newer = self.build(GCC, f"-c {PORTABLE} -DTURN=other {flags}", "turn.cpp", to="n.o")
                older = f"{PORTABLE} -DTURN=turn {flags.split()[0]}"
                program = self.build(GCC, older, newer, "turn.cpp", "turner.cpp")
                self.assertEqual(output("qemu-x86_64", "-cpu", "core2duo", program), "daebfc")


if __name__ == "__main__":
    counted.main()
