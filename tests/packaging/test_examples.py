"""Three projects outside the checkout, each built by the commands in its opening comment."""

import os
import re
import shutil
import unittest

from outside import FOLDER, ROOT, opkiln, run


def output_of(project, file):
    folder = shutil.copytree(ROOT / "examples", FOLDER / f"{project} user") / project
    opening = re.split(r"^(?![#/ ])|^#include", (folder / file).read_text(), flags=re.MULTILINE)[0]
    commands = re.findall(r"^(?:# |(?://| \*) {5})(.*)", opening, re.MULTILINE)
    script = "exec </dev/null\n" + "\n".join(commands) + " 2>&1"
    path = f"{opkiln().parent}{os.pathsep}{os.environ['PATH']}"
    return run("bash", "-ec", script, cwd=folder, PATH=path)


class Examples(unittest.TestCase):
    def test_a_camera_pipeline_in_cmake(self):
        said = output_of("pipeline", "CMakeLists.txt")
        self.assertIn("RGB at column 10: 0 0 1\nRGB at column 350: 1 0 0\n", said)

    def test_c_firmware_from_a_manifest(self):
        self.assertEqual(output_of("board", "main.c").splitlines()[-1], "..++..--..")

    def test_a_port_from_megdnn(self):
        self.assertEqual(
            output_of("megdnn", "port.cpp").splitlines(),
            [
                "channel-wise: 3 4 5 0 3 4 5 0",
                "1x1: 91 182",
                "local: 12 2300",
                "relayout: 1 3 5 0 2 4 6 0",
                "rotate: 3 6 2 5 1 4",
            ],
        )
