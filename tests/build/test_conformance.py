"""The conformance runner passes right cases and fails all others. The argument is the program."""

import json
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import counted


def write_tensor(folder, name, shape, values, **more):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {tuple(shape)}, }}\n".encode()
    body = struct.pack(f"<H{len(header)}s{len(values)}f", len(header), header, *values)
    (folder / f"{name}.npy").write_bytes(b"\x93NUMPY\x01\x00" + body)
    return {"file": f"{name}.npy", "dtype": "Float32", "shape": shape, **more}


def run(expected=(21, 32, 3), dtype="Float32", file="case.json", backend="portable", **changes):
    """Runs a window of (1, 10) over (1, 2, 3), with padding after it only."""
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root) / "the_case"
        folder.mkdir()
        case = {
            "op": "chanwise_forward",
            "params": {"pad_w_end": 1},
            "inputs": {
                "src": write_tensor(folder, "src", [1, 1, 1, 3], [1, 2, 3], strides=[9, 9, 9, 2]),
                "filter": write_tensor(folder, "filter", [1, 1, 1, 1, 2], [1, 10]),
            },
            "output": write_tensor(folder, "expected", [1, 1, 1, 3], expected, dtype=dtype),
            "compare": {"atol": 0, "rtol": 0},
        }
        (folder / file).write_text(json.dumps(case | changes))
        command = [sys.argv[1], root, "--backend", backend]
        return subprocess.run(command, capture_output=True, text=True, check=False)


class Runner(unittest.TestCase):
    def assert_passes(self, done):
        self.assertEqual(done.stdout.splitlines()[-1], "1 passed, 0 failed, 0 skipped", done.stdout)
        self.assertEqual(done.returncode, 0)

    def assert_fails(self, done, words):
        self.assertEqual(done.stdout.splitlines()[-1], "0 passed, 1 failed, 0 skipped")
        self.assertRegex(done.stdout, f"FAILED the_case on portable: .*{words}")
        self.assertEqual(done.returncode, 1)

    def test_right_result(self):
        self.assert_passes(run())
        self.assert_passes(run((21.4, 32, 3), compare={"atol": 0.5, "rtol": 0}))

    def test_wrong_result(self):
        self.assert_fails(run((21, 32.00001, 3)), "element 1 is 32")
        self.assert_fails(run((21, 32, float("nan")), compare={"atol": 9, "rtol": 9}), "element 2")

    def test_refusal(self):
        self.assert_passes(run(params={"stride_w": 0}, refused=True))
        self.assert_fails(run(refused=True), "should be refused")

    def test_unsupported_case(self):
        self.assert_fails(run(dtype="Int32"), "no such kernel")
        self.assert_fails(run(op="pooling"), "the op pooling is unknown")

    def test_nothing_is_left_out_silently(self):
        self.assert_fails(run(file="Case.JSON.txt"), "cannot be run")
        done = run(backend="hip")
        self.assertNotIn("passed", done.stdout)
        self.assertEqual(done.returncode, 2)

    def test_short_file(self):
        self.assert_fails(run((21, 32)), "expected.npy is no")


if __name__ == "__main__":
    counted.main()
