"""`.ci/run` passes only if every step has, tried with steps that stand in for the real ones."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import counted

ROOT = Path(__file__).resolve().parents[2]


def run_with(lint_step):
    with tempfile.TemporaryDirectory() as folder:
        (scripts := Path(folder, ".ci")).mkdir()
        shutil.copy(ROOT / ".ci/run", scripts)
        (scripts / "step").write_text(f'#!/bin/sh\nif [ "$1" = lint ]; then {lint_step}; fi\n')
        (scripts / "step").chmod(0o755)
        variables = os.environ | {"OPKILN_CI_STEP_SECONDS": "3"}
        done = subprocess.run(scripts / "run", env=variables, capture_output=True, check=False)
        return done.returncode, Path(folder, "build/ci/outcomes").read_text()


class Run(unittest.TestCase):
    def test_one_step_decides_and_all_others_still_run(self):
        status, everything = run_with("true")
        self.assertEqual(status, 0, everything)
        for step, outcome in [("false", "lint: FAILED,"), ("sleep 99", "lint: FAILED: timed out")]:
            with self.subTest(step):
                status, outcomes = run_with(step)
                self.assertEqual(status, 1)
                self.assertIn(outcome, outcomes)
                self.assertEqual(outcomes.count("passed"), everything.count("passed") - 1)


if __name__ == "__main__":
    counted.main()
