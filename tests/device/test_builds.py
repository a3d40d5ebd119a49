"""GPU kernels in a user's CMake or Meson project. It needs nvcc with cuBLAS, and hipcc."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
sys.path.insert(0, str(ROOT / "tests/build"))
import counted  # noqa: E402

MANIFEST = """version = 1
name = "mixed"
[[kernel]]
op = "rotate"
dtype = "u8"
layout = "nhwc"
backend = ["cuda+cublas", "hip"]
"""
CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.21)
project(user {languages})
{setting}
find_package(opkiln 1.0 REQUIRED)
opkiln_add_library(mixed mixed.toml)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE mixed)
"""
CALLER = """#include <cublasLt.h>
#include <cstdio>
#include "mixed.h"
int main() {
  opkiln_problem problem{sizeof problem};
  problem.input = {1, 1, 2, 2};
  opkiln_plan plan;
  const opkiln_kernel kernels[]{{"rotate", "u8", "nhwc", "cuda"}, {"rotate", "u8", "nhwc", "hip"}};
  for (const opkiln_kernel& each : kernels)
    std::printf("%d ", mixed_plan(&plan, &each, &problem, nullptr));
  return cublasLtGetVersion() == 0;
}
"""
MESON_PROJECT = """project('user', 'cpp')
opkiln = subproject('opkiln', default_options: ['cuda=enabled', 'cublas=enabled'])
executable('user', 'user.cpp', dependencies: opkiln.get_variable('opkiln_cublas_dep'))
"""


def default_architectures(vendor):
    options = (ROOT / "meson_options.txt").read_text()
    return re.findall(r"\w+", re.search(rf"'{vendor}_architectures'.*?\[(.*?)\]", options)[1])


def write_program(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="opkiln user ")).resolve()
        self.addCleanup(shutil.rmtree, self.folder)

    def call(self, *command, succeeds=True, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "CUDAARCHS"}
        path = f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=inherited | {"PATH": path} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode == 0, succeeds, done.stdout)
        return done.stdout


class CMake(InFolder):
    def setUp(self):
        super().setUp()
        command = f'PYTHONPATH="{ROOT}/generators" exec "{sys.executable}" -m opkiln "$@"'
        write_program(self.folder / "bin/opkiln", command)
        (self.folder / "mixed.toml").write_text(MANIFEST)
        (self.folder / "user.cpp").write_text(CALLER)
        self.call("cmake", "-GNinja", "-S", ROOT, "-B", "checkout")
        self.call("cmake", "--install", "checkout", "--prefix", self.folder / "prefix")

    def configure(self, *options, languages="CXX CUDA", setting="", **how):
        text = CMAKE_PROJECT.format(languages=languages, setting=setting)
        (self.folder / "CMakeLists.txt").write_text(text)
        prefix = f"-DCMAKE_PREFIX_PATH={self.folder / 'prefix'}"
        return self.call("cmake", "-GNinja", "-Bout", prefix, *options, **how)

    def architectures(self):
        commands = self.call("ninja", "-C", "out", "-t", "commands")
        return re.findall(r"\bsm_(\d+)", commands), re.findall(r"--offload-arch=(\w+)", commands)

    def test_an_installed_checkout_builds_both_vendors_and_honours_later_choices(self):
        self.configure()
        nvidia, amd = self.architectures()
        self.assertEqual(nvidia, default_architectures("nvidia"))
        self.assertEqual(amd, default_architectures("amd"))
        self.assertLessEqual({"75", "80", "87", "90"}, set(nvidia))
        self.assertNotIn("warning", self.call("ninja", "-C", "out", "-j1"))
        self.assertIn("no work to do", self.call("ninja", "-C", "out", "-n"))
        hidden = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
        self.assertEqual(self.call("out/user", **hidden), "12 12 ")  # errc::no_device

        # The choice may be the very one that CMake had guessed.
        cache = (self.folder / "out/CMakeCache.txt").read_text()
        guess = re.search(r"CMAKE_CUDA_ARCHITECTURES:STRING=(\d+)", cache)[1]
        self.configure(setting=f"set(CMAKE_CUDA_ARCHITECTURES {guess})")
        self.assertEqual(self.architectures()[0], [guess])
        self.configure(f"-DCMAKE_CUDA_ARCHITECTURES={guess}", "-DCMAKE_HIP_ARCHITECTURES=gfx906")
        self.assertEqual(self.architectures(), ([guess], ["gfx906"]))
        self.configure(
            setting='set(CMAKE_CUDA_ARCHITECTURES 86 CACHE STRING "CUDA architectures" FORCE)'
        )
        self.assertEqual(self.architectures()[0], ["86"])

    def test_cuda_kernels_without_the_language_are_refused(self):
        self.assertIn("add CUDA to the languages", self.configure(languages="CXX", succeeds=False))


class Meson(InFolder):
    def test_headers_and_libraries_are_those_of_the_nvcc_on_the_path(self):
        toolkit = self.folder / "other toolkit"
        (toolkit / "lib").mkdir(parents=True)
        profile = f'#$ INCLUDES="-I{toolkit}/include"\n#$ LIBRARIES=  "-L{toolkit}/lib"'
        write_program(self.folder / "bin/nvcc", f"echo '{profile}' >&2")
        (self.folder / "meson.build").write_text(MESON_PROJECT)
        (self.folder / "user.cpp").write_text("int main() {}\n")
        (self.folder / "subprojects").mkdir()
        (self.folder / "subprojects/opkiln").symlink_to(ROOT)
        self.call("c++", "-shared", "-fPIC", "user.cpp", "-o", toolkit / "lib/libcudart.so")
        # The machine's own toolkit has the library that this one lacks.
        self.assertIn("has no libcublasLt.so", self.call("meson", "setup", "bad", succeeds=False))

        shutil.copy(toolkit / "lib/libcudart.so", toolkit / "lib/libcublasLt.so")
        self.call("meson", "setup", "out")
        compiled = json.loads((self.folder / "out/compile_commands.json").read_text())[0]["command"]
        linked = self.call("ninja", "-C", "out", "-t", "commands", "user").splitlines()[-1]
        self.assertIn(f"-isystem{toolkit}/include", compiled)
        for name in ["cudart", "cublasLt"]:
            self.assertIn(f"{toolkit}/lib/lib{name}.so", linked)
        self.assertNotIn(str(Path(shutil.which("nvcc")).parent.parent / "lib"), linked)


if __name__ == "__main__":
    counted.main()
