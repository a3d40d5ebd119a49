"""The `opkiln` command, as far as it needs no compiler."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/build"))
import counted  # noqa: E402

CAMERA = (ROOT / "examples/camera/camera.toml").read_text()
TOP = 'version = 1\nname = "camera"\n'


def entry(**changes):
    keys = {"op": '"depthwise"', "dtype": '"f32"', "layout": '"nhwc"', "backend": '"cpu"'} | changes
    return "[[kernel]]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items() if v is not None)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"

    def opkiln(self, *arguments):
        return subprocess.run(
            [sys.executable, "-m", "opkiln", *arguments],
            env=os.environ | {"PYTHONPATH": str(ROOT / "generators")},
            capture_output=True,
            text=True,
            check=False,
            timeout=60,
        )

    def run_on(self, text, *more, command="generate"):
        manifest = self.folder / "kernels.toml"
        manifest.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.opkiln(command, manifest, "-o", self.out, *more)

    def generate(self, text):
        done = self.run_on(text)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return {file.name: file.read_text() for file in self.out.iterdir()}

    def types(self, text):
        return re.findall(r"precompiled<\n +(.*)>;", self.generate(text)["camera.hpp"])

    def assert_refused(self, text, *words):
        done = self.run_on(text)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        for each in words:
            self.assertIn(each, done.stderr)
        self.assertFalse(self.out.exists())


class Output(Case):
    def test_one_shim_for_each_kernel(self):
        shims = ["depthwise_f32_nchw44_cpu_window3x3", "depthwise_qs8_nchw44_cpu_window3x3"]
        shims.append("rotate_u8_nhwc_cpu")
        names = {"camera.h", "camera.hpp", "camera.cpp", *(f"camera_{s}.cpp" for s in shims)}
        self.assertEqual(set(self.run_on(CAMERA, "--dry-run").stdout.split()), names)
        self.assertFalse(self.out.exists())
        self.assertEqual(set(self.generate(CAMERA)), names)

    def test_the_way_a_file_is_saved_makes_no_difference(self):
        clean = self.generate(CAMERA)
        for text in [
            CAMERA.upper(),
            CAMERA.replace("[[kernel]]", "[[Kernel]]", 1),
            CAMERA.replace("\n", "\r\n").encode("utf-8-sig"),
            CAMERA.encode("utf-16"),
            CAMERA.replace('"3x3"', "3").replace('"nchw44"', '"NCHW44_DOT"'),
            CAMERA.replace('"3x3"', '"3 \N{MULTIPLICATION SIGN} 3"'),
            CAMERA.replace('"qs8"', '"qs8, qs8 -> qs8", "f32"').rstrip(),
        ]:
            with self.subTest(text):
                self.assertEqual(self.generate(text), clean)

    def test_only_what_changes_is_written(self):
        self.generate(CAMERA)
        (self.out / "camera_notes.cpp").write_text("mine")
        for file in self.out.iterdir():
            os.utime(file, (1, 1))
        files = self.generate(CAMERA.replace('["f32", "qs8"]', '"f32"'))
        rewritten = {name for name in files if (self.out / name).stat().st_mtime != 1}
        self.assertEqual(rewritten, {"camera.h", "camera.hpp"})
        self.assertEqual([name for name in files if "qs8" in name], [])
        self.assertEqual(files["camera_notes.cpp"], "mine")

    def test_libraries_share_a_folder(self):
        both = self.generate(CAMERA.replace('"camera"', '"camera_two"')) | self.generate(CAMERA)
        self.assertEqual(self.generate(CAMERA), both)

    def test_a_users_file_is_never_overwritten(self):
        self.out.mkdir()
        (self.out / "camera.cpp").write_text("mine")
        self.assertIn("camera.cpp was not generated", self.run_on(CAMERA).stderr)
        self.assertEqual([file.read_text() for file in self.out.iterdir()], ["mine"])

    def test_lists_expand_to_their_product(self):
        text = entry(dtype='["f32", "qa8,qs8->qa8"]', stride='[1, "2x1"]', rounding='"tflite"')
        codes = "ops::types<ops::qa8, ops::qs8, ops::qa8>"
        tflite = "ops::rounded<ops::rounding::tflite>"
        self.assertEqual(
            self.types(TOP + text),
            [
                "ops::depthwise<ops::f32, ops::nhwc, ops::cpu, ops::stride<1, 1>>",
                "ops::depthwise<ops::f32, ops::nhwc, ops::cpu, ops::stride<2, 1>>",
                f"ops::depthwise<{codes}, ops::nhwc, ops::cpu, ops::stride<1, 1>, {tflite}>",
                f"ops::depthwise<{codes}, ops::nhwc, ops::cpu, ops::stride<2, 1>, {tflite}>",
            ],
        )

    def test_conversions_and_instruction_sets(self):
        text = entry(op='"relayout"', dtype='"u8->f32"', layout='"nhwc->nchw"')
        self.assertEqual(
            self.types(TOP + 'isa = ["portable", "avx2"]\n' + text),
            [
                "ops::relayout<ops::from_to<ops::u8, ops::f32>, ops::from_to<ops::nhwc, ops::nchw>,"
                " ops::cpu_with<ops::isa::avx2, ops::isa::portable>>"
            ],
        )

    def test_list(self):
        self.assertIn("qa8,qs8->qa8", self.opkiln("list").stdout)
        self.assertNotIn("depthwise", self.opkiln("list", "Rotate").stdout)
        self.assertIn('the nearest is "rotate"', self.opkiln("list", "rotat").stderr)


class Refusals(Case):
    def test_an_entry_is_named_with_the_nearest_choice(self):
        for changes, words in [
            ({"windw": 3}, 'no key "windw"; the nearest is "window"'),
            ({"op": '"depthwize"'}, 'the nearest is "depthwise"'),
            ({"dtype": '"fp16"'}, 'the nearest is "f16"'),
            ({"op": '"local"', "dtype": '"qs8"'}, 'local has no dtype "qs8"'),
            ({"layout": '"nchw64"'}, 'depthwise has no layout "nchw64"; the nearest is "nchw44"'),
            ({"layout": '"nchw->nhwc"'}, "needs a relayout kernel"),
            ({"backend": '"cdua"'}, 'the nearest is "cuda"'),
            ({"backend": None}, "it lacks backend"),
            ({"op": '"conv1x1"', "window": 3}, "conv1x1 has no option window"),
            ({"dtype": '"qs8"', "activation": '"silu"'}, "in qs8 has no activation silu"),
            (
                {"dtype": '"qs8"', "activation": '"hard_swish"', "rounding": '"tflite"'},
                "with tflite has no activation hard_swish",
            ),
            ({"rounding": '"tflite"'}, "rounding is for quantized outputs"),
            ({"window": '"3x"'}, 'must have the form "3x5"'),
            ({"window": '"3>; evil<3"'}, "must have the form"),
            ({"window": 0}, "from 1 to 65535"),
            ({"window": "true"}, "must be a value or a list"),
            ({"dtype": "[]"}, "must be a value or a list"),
            ({"input_shape": "[1, 3, 224, 224]"}, '"1x32x112x112"'),
            ({"OP": '"rotate"'}, "op is given twice"),
        ]:
            with self.subTest(changes):
                self.assert_refused(
                    TOP + entry() + entry(**changes), "entry 2", "[[kernel]]", words
                )

    def test_a_large_product_is_refused_before_it_is_made(self):
        many = list(range(1, 2000))
        self.assert_refused(TOP + entry(window=many, stride=many, dilation=many), "limit of 1000")
        self.assert_refused(TOP + entry(window=many[:600]) * 2, "entry 2", "room for 400")

    def test_a_name_never_becomes_code(self):
        for name in ["a;b", "../up", "a b", "a\\n", "9lives", "a__b", "caf\\u00e9", "", "x" * 41]:
            with self.subTest(name):
                self.assert_refused(f'version = 1\nname = "{name}"\n' + entry(), "name is")
        self.assert_refused('version = 1\nname = "math"\n' + entry(), "would hide")

    def test_broken_files(self):
        self.assert_refused("", "it lacks version and name and kernel")
        self.assert_refused(TOP + "op = ", "not TOML")
        self.assert_refused(b"\x89PNG\xff\xfe", "not TOML")
        self.assert_refused("a = " + "[" * 100000, "not TOML")
        self.assert_refused("#" * (2**20 + 1), "limit of 1048576 bytes")
        self.assert_refused("version = 2\nlater = 1", "reads version = 1")
        self.assert_refused(TOP + entry()[1:].replace("]]", "]"), "double brackets")
        self.assert_refused(TOP + 'isa = "avx"\n' + entry(), 'the nearest is "avx2"')
        absent = self.opkiln("generate", self.folder / "absent.toml", "-o", self.out)
        self.assertRegex(absent.stderr, r"\Aopkiln: \S+absent.toml: No such file or directory\n\Z")

    def test_an_unknown_cross_file(self):
        done = self.run_on(CAMERA, "--cross-file", "cortex_m4", command="build")
        self.assertIn('the nearest is "cortex-m4"', done.stderr)
        self.assertFalse(self.out.exists())


if __name__ == "__main__":
    counted.main()
