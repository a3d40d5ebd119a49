"""The rules of docs/architecture.md on who includes whom, and the one version number."""

import re
import unittest
from pathlib import Path

import counted

ROOT = Path(__file__).resolve().parent.parent.parent
OPS = ROOT / "include/ops"
INCLUDES = {
    str(file.relative_to(OPS)): re.findall(
        r'^#\s*(?:include|define OPKILN_KERNEL_FILE)\s*[<"](.*?)[>"]',
        file.read_text(),
        re.MULTILINE,
    )
    for file in OPS.rglob("*.*")
}
# The storeys of the library, from the ground up. A file includes none from a higher one.
VOCABULARY = "version shape half dtype layout backend status view filter activation quantization "
VOCABULARY += "kernel_key memory_needs options executor context weights channel_values dims"
STOREYS = [
    r"detail/base/.*",
    rf"({VOCABULARY.replace(' ', '|')})\.h(pp)?",
    r"detail/core/.*",
    r"(?!ops\.hpp)((c|functions|detail/\w+)/)?\w+\.h(pp)?",  # The operators, and their families.
    r"backend/.*",
    r"ops\.hpp",
]
BUILDS_ON = {"cuda": {"gpu"}, "hip": {"gpu"}}
# Beyond the standard library and Mp11.
OUTSIDE = {
    "openmp.hpp": r"omp\.h",
    "detail/base/flags.hpp": r"opkiln needs C\+\+20.*",  # No file: a message that ends the compile.
    "c/dlpack.hpp": r"dlpack/dlpack\.h",
    "c/types.h": r"std(def|int)\.h",
    "backend/cpu/isa/": r"(cpuid|\w+intrin|arm_neon|arm_acle|sys/auxv)\.h",
    "backend/cuda/": r"(cuda_\w+|cublasLt)\.h",
    "backend/hip/": r"hip/\w+\.h",
}


def ours(file):
    return [name.removeprefix("ops/") for name in INCLUDES[file] if name.startswith("ops/")]


def storey_of(file):
    return next(i for i, pattern in enumerate(STOREYS) if re.fullmatch(pattern, file))


def backend_of(file):
    found = re.match(r"backend/(\w+)", file)
    return found and found[1].replace("cublas", "cuda")


class Structure(unittest.TestCase):
    def assert_each_include(self, is_allowed):
        pairs = [(file, name) for file in INCLUDES for name in ours(file)]
        self.assertGreater(len(pairs), 400)
        self.assertEqual([pair for pair in pairs if not is_allowed(*pair)], [])

    def test_includes_run_one_way(self):
        self.assertEqual({storey_of(file) for file in INCLUDES}, set(range(len(STOREYS))))
        self.assert_each_include(lambda file, name: storey_of(name) <= storey_of(file))

    def test_a_backend_is_included_only_by_itself_and_by_those_that_build_on_it(self):
        def is_allowed(file, name):
            own = backend_of(file)
            others = {"cpu", "reference"} if file == "ops.hpp" else BUILDS_ON.get(own, set())
            return backend_of(name) in {None, own} | others

        self.assert_each_include(is_allowed)

    def test_kernel_files_include_only_their_kind(self):
        included = [x for file in INCLUDES if file.endswith(".inc") for x in INCLUDES[file]]
        self.assertGreater(len(included), 40)
        self.assertEqual([name for name in included if not name.endswith(".inc")], [])

    def test_the_core_needs_only_the_standard_library_and_mp11(self):
        for file, names in INCLUDES.items():
            allowed = [r"\w+", "ops/.*", "boost/mp11/.*"]
            allowed += [pattern for start, pattern in OUTSIDE.items() if file.startswith(start)]
            with self.subTest(file):
                self.assertEqual([x for x in names if not re.fullmatch("|".join(allowed), x)], [])

    def test_every_inner_file_is_included(self):
        used = {name for file in INCLUDES for name in ours(file)}
        inner = {x for x in INCLUDES if x.startswith("detail/") or x.count("/") > 1}
        # Public, but for build programs and firmware alone.
        inner -= {"backend/cpu/packer.hpp", "backend/cpu/firmware.hpp"}
        self.assertEqual(inner - used, set())

    def test_the_macros_have_the_version_of_the_build(self):
        macros = re.findall(r"#define OPKILN_VERSION_\w+ (\d+)", (OPS / "version.h").read_text())
        self.assertIn(f"  version: '{'.'.join(macros)}',", (ROOT / "meson.build").read_text())


if __name__ == "__main__":
    counted.main()
