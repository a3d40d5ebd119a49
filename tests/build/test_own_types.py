"""An epilogue or a layout that cannot work is one short error. The arguments are the compiler's."""

import subprocess
import sys
import unittest
from pathlib import Path

import counted

ROOT = Path(__file__).resolve().parents[2]
OPENING = """
#include <ops/backend/cpu/packer.hpp>
#include <ops/backend/reference/convolution.hpp>
#include <ops/epilogue.hpp>
#include <ops/kernel_set.hpp>
using namespace opkiln;
using own = epilogue<fn::gelu<arg<0>>>;
struct nhcw { static constexpr layout_description info{"nhcw", "nhcw", 1}; };
struct nhc { static constexpr layout_description info{"nhc", "nhc", 1}; };
"""
NO_EPILOGUE = "an epilogue needs a forward convolution"
IN_A_SET = "kernel_set<conv1x1<f32, nchw, reference, own>>::plan<conv1x1>({}, {})"
CASES = {
    "conv1x1<qs8, nchw, reference, own>::plan({})": NO_EPILOGUE,
    "conv1x1_backward_data<f32, nchw, reference, own>::plan({})": NO_EPILOGUE,
    "conv1x1<f32, nchw, reference, own, relu>::plan({})": "two options of this kernel fix the same",
    IN_A_SET: "a kernel_set cannot tell epilogues apart",
    "conv1x1<f32, nhc, reference>::plan({})": "each of n, c, h and w once",
}


class Refusals(unittest.TestCase):
    def test_each_is_one_error(self):
        """In one file, since the headers take most of the time."""
        source = OPENING + "".join(f"auto case_{i} = {x};\n" for i, x in enumerate(CASES))
        flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc++", "-"]
        done = subprocess.run(
            [*sys.argv[1:], *flags], input=source, capture_output=True, text=True, check=False
        )
        errors = [line for line in done.stderr.splitlines() if "error: " in line]
        self.assertEqual(len(errors), len(CASES), done.stderr[:4000])
        for words in set(CASES.values()):
            with self.subTest(words):
                found = sum(words in each for each in errors)
                self.assertEqual(found, list(CASES.values()).count(words))


if __name__ == "__main__":
    counted.main()
