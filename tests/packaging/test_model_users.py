"""A model in a user's CMake or Meson project and at a Python prompt, from a pip install."""

import re
import shutil
import unittest

from outside import FOLDER, HERE, ROOT, opkiln, run
from test_getting import with_command

SAVE = """import onnx, sys
onnx.save(onnx.parser.parse_model(f'''<ir_version: 9, opset_import: ["" : 20]>
    net (float[1, 3, {sys.argv[2]}] x) => (float[1, 3, {sys.argv[2]}] y) {{
        k = Constant<value_float = {sys.argv[1]}>()
        y = Add(x, k) }}'''), "net.onnx")"""


def python(*arguments, **options):
    return run(opkiln().with_name("python"), "-c", *arguments, **options)


class ModelUsers(unittest.TestCase):
    def test_each_build_system_follows_the_models_file(self):
        package = f"-Dopkiln_DIR={run(opkiln(), 'path', 'cmake').strip()}"
        for set_up in ["cmake", "-GNinja", "-Bout", package], ["meson", "setup", "out"]:
            with self.subTest(set_up[0]):
                user = shutil.copytree(HERE / "model", FOLDER / f"{set_up[0]} with a model")
                python(SAVE, 1.0, "4, 2", cwd=user)
                run(*set_up, cwd=user, PATH=with_command())
                run("ninja", "-C", "out", cwd=user)
                self.assertEqual(run(user / "out/app"), "256 1\n")
                self.assertIn("no work to do", run("ninja", "-C", "out", cwd=user))
                python(SAVE, 2.0, "4, 2", cwd=user)
                run("ninja", "-C", "out", cwd=user)
                self.assertEqual(run(user / "out/app"), "257 2\n")

    def test_the_manuals_python(self):
        (user := FOLDER / "prompt").mkdir()
        python(SAVE, 1.0, "224, 224", cwd=user)
        page = (ROOT / "docs/python.md").read_text()
        blocks = re.findall("^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        program = "".join(each for each in blocks if "torch" not in each)
        program += "print(logits.mean(), blurred.shape)"
        said = python(program, cwd=user, OPKILN_CACHE=user / "cache")
        self.assertEqual(said, "1.0 (1, 3, 480, 640)\n")
        run(opkiln(), "report", "out", "-o", "report.html", cwd=user)
        self.assertIn("1x3x224x224 of float32", (user / "report.html").read_text())
