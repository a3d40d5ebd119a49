"""The steps of `./dev gpu-check` that only a card runs, with stand-ins for what needs the card."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
sys.path.insert(0, str(ROOT / "tests/build"))
import counted  # noqa: E402

CLEAN = "echo '3 passed, 0 failed, 0 skipped'; echo '========= ERROR SUMMARY: 0 errors'"
OVERRUN = "echo '========= Invalid __global__ write of size 4 bytes'; exit 1"
DETACHED = "echo '========= Error: Device not supported. Please refer to the manual'; exit 1"

WORKLOADS = """id,op,suite,n,c_in,h,w,c_out,kernel,stride,pad,dilation,layout,dtypes
first,rotate,gpu,1,1,2,2,1,,,,,nhwc,u8
second,rotate,gpu,1,1,2,2,1,,,,,nhwc,u8|f16
"""
# The second row hangs after its first variant.
RACE = """import json, sys, time
print(json.dumps({"label": sys.argv[3] + " u8", "ours": {"a": 1}, "peers": {"b": 2}}), flush=True)
time.sleep(60 if sys.argv[3] == "second" else 0)
"""


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)


class Sanitizer(InFolder):
    def status_with(self, own, library):
        tool = self.folder / "compute-sanitizer"
        tool.write_text(
            f'#!/bin/sh\nif [ "$OPKILN_SUITE" = cuda_cublas ]; then {library}; else {own}; fi\n'
        )
        tool.chmod(0o755)
        return subprocess.run(
            [ROOT / "scripts/gpu-sanitizer.sh", self.folder],
            env=os.environ | {"PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}"},
            capture_output=True,
            check=False,
        ).returncode

    def test_an_error_in_our_kernels_or_under_cublas_fails(self):
        self.assertEqual(self.status_with(CLEAN, CLEAN), 0)
        self.assertEqual(self.status_with(OVERRUN, CLEAN), 1)
        self.assertEqual(self.status_with(CLEAN, OVERRUN), 1)

    def test_a_device_that_it_cannot_attach_to_is_skipped_and_hides_no_error(self):
        self.assertEqual(self.status_with(DETACHED, DETACHED), 77)
        self.assertEqual(self.status_with(CLEAN, DETACHED), 77)
        self.assertEqual(self.status_with(DETACHED, OVERRUN), 1)

    def test_a_sample_that_ran_no_case_fails(self):
        self.assertEqual(self.status_with(CLEAN, "echo '0 passed, 0 failed, 9 skipped'"), 1)


class Benchmark(InFolder):
    def start(self, *options):
        for name in ["main.py", "workload.py"]:
            shutil.copy(ROOT / "bench/gpu" / name, self.folder)
        (self.folder / "race.py").write_text(RACE)
        (self.folder / "rows.csv").write_text(WORKLOADS)
        command = [sys.executable, "main.py", "none.so", "--workloads=rows.csv", "--json=out.json"]
        return subprocess.Popen(
            [*command, *options],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def saved(self):
        return [each["label"] for each in json.loads((self.folder / "out.json").read_text())]

    def test_results_outlive_the_end_of_the_whole_run(self):
        with self.start() as race:
            next(line for line in race.stdout if line.startswith("second u8"))
            os.killpg(race.pid, signal.SIGTERM)  # As `timeout` does.
        self.assertEqual(race.returncode, -signal.SIGTERM)
        self.assertEqual(self.saved(), ["first u8", "second u8"])

    def test_a_row_past_its_limit_keeps_what_it_finished(self):
        with self.start("--row-seconds=3") as race:
            table = race.stdout.read()
        self.assertEqual(race.returncode, 1)
        self.assertRegex(table, r"second f16 +FAILED: it took more than 3 s")
        self.assertEqual(self.saved(), ["first u8", "second u8"])


if __name__ == "__main__":
    counted.main()
