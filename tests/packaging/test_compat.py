"""The programs and files of each past release, unchanged, with the installed command."""

import os
import shutil
import unittest

from outside import FOLDER, ROOT, opkiln, run


class PastReleases(unittest.TestCase):
    def test_each_still_works(self):
        releases = sorted(ROOT.glob("tests/compat/*/commands.sh"))
        self.assertGreater(len(releases), 0)
        for script in releases:
            with self.subTest(script.parent.name):
                folder = shutil.copytree(script.parent, FOLDER / f"release {script.parent.name}")
                path = f"{opkiln().parent}{os.pathsep}{os.environ['PATH']}"
                run("bash", "commands.sh", cwd=folder, PATH=path)
