"""What `opkiln scan`, `compile` and `run` say of bad input, and that they then write nothing."""

import unittest

import numpy as np
import onnx
from making import FOLDER, OPKILN, QUICK, ModelBuilder, attempt, run


def small_model(name, dims=(1, 2, 3), **options):
    d = ModelBuilder()
    return d.save(name, d.Add(d.input("x", dims), np.ones(300, np.float32)[:3]), **options)


class Refusals(unittest.TestCase):
    def assert_refused(self, arguments, *causes):
        before = set(FOLDER.iterdir())
        done = attempt(*OPKILN, *arguments)
        self.assertEqual((done.returncode, done.stdout), (1, ""), done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        for cause in causes:
            self.assertIn(cause, done.stderr)
        self.assertEqual(set(FOLDER.iterdir()), before)

    def assert_not_compiled(self, file, *causes, options=()):
        self.assert_refused(["compile", file, "-o", "refused", *options], *causes)

    def test_one_message_names_every_cause(self):
        d = ModelBuilder()
        x, open_ended = d.input("x", [1, 4, 8, 8]), d.input("y", ["batch", 3])
        narrow = d.Conv(x, d.noise(2, 3, 1, 1), name="narrow")
        outputs = [
            d.NonZero(narrow, name="first"),
            d.NonZero(open_ended, name="second"),
            d.Mystery(x, domain="custom", name="third"),
            d.Reshape(x, d.input("sizes", [2], np.int64), name="moving"),
            d.Conv(x, d.noise(2, 4, 9, 9), name="vast"),
            d.Gather(x, [1, 8], axis=2, name="stray"),
            d.Relu(d.input("doubles", [2], np.float64)),
        ]
        file = d.save("faults", *outputs)
        causes = [
            'input "y" has no fixed shape, but ["batch", 3]; give its shape with --input-shape',
            'the operator "NonZero" is not supported, in 2 node(s): "first", "second"',
            'the operator "custom.Mystery" is not supported, in 1 node(s): "third"',
            'node "moving" (Reshape)',
            'node "narrow" (Conv)',
            'node "vast" (Conv)',
            'node "stray" (Gather): its indices reach from 1 to 8, in a table of 8',
            'input "doubles" is float64',
        ]
        self.assert_not_compiled(file, *causes)
        self.assert_refused(["scan", file], *causes)

    def test_a_fault_of_many_nodes_is_told_once(self):
        d = ModelBuilder()
        x = d.input("x", [1, 2, 3, 3])
        outputs = [d.Conv(x, d.noise(2, 2, 1, 1), d.noise(3), name=f"n{i}") for i in range(200)]
        done = attempt(*OPKILN, "scan", d.save("repeated", *outputs))
        self.assertEqual(done.stderr.count("its bias has 3 values"), 1, done.stderr)
        self.assertIn('"n0", "n1", "n2" and 197 more', done.stderr)

    def test_limits_hold_before_the_memory_is_spent(self):
        d = ModelBuilder()
        x = d.input("x", [1 << 24])
        for _ in range(200):
            x = d.Add(x, d.Sqrt(d.ConstantOfShape([1 << 24])))
        self.assert_not_compiled(d.save("folded", x), "its constants are past the limit")

        head = '<domain: "own", opset_import: ["": 17, "own": 1]>'
        text = '<ir_version: 9, opset_import: ["": 17, "own": 1]>'
        text += "g (float[2] x) => (float[2] y) { y = own.F40(x) }"
        text += f"{head} F0(a) => (b) {{ b = Exp(a) }}"
        for i in range(40):
            text += f"{head} F{i + 1}(a) => (b) {{ t = own.F{i}(a) b = own.F{i}(t) }}"
        onnx.save(onnx.parser.parse_model(text), FOLDER / "nested.onnx")
        self.assert_not_compiled("nested.onnx", "nodes; the limit is 50000")

    def test_an_index_outside_its_table_is_an_error_of_the_run(self):
        d = ModelBuilder()
        file = d.save("table", d.Gather(d.noise(5, 3), d.input("places", [2], np.int64)))
        run(*OPKILN, "compile", file, "-o", "table", *QUICK)
        for stray in (5, -6, 1 << 32, -(1 << 63)):
            np.save(FOLDER / "places.npy", np.int64([-5, stray]))
            self.assert_refused(["run", "table", "places.npy", "-o", "rows.npy"], "index")

    def test_broken_files(self):
        whole = small_model("whole").read_bytes()
        for name, data in {
            "short": whole[:-30],
            "empty": b"",
            "text": b"version https://git",
        }.items():
            (FOLDER / f"{name}.onnx").write_bytes(data)
            self.assert_not_compiled(f"{name}.onnx", f"{name}.onnx: it is not an ONNX model")
        self.assert_not_compiled("absent.onnx", "absent.onnx: No such file")

        d = ModelBuilder()
        self.assert_not_compiled(
            d.save("dangling", d.Relu("nowhere")), 'nothing gives its input "nowhere"'
        )

    def test_external_data_that_is_short_or_gone(self):
        file = small_model(
            "split", save_as_external_data=True, location="split.data", size_threshold=0
        )
        (FOLDER / "split.data").write_bytes(bytes(5))
        self.assert_not_compiled(file, "external data")
        (FOLDER / "split.data").unlink()
        self.assert_not_compiled(file, 'its external data "split.data" is no file')

    def test_shapes_and_limits(self):
        file = small_model("open", ("n", 2, 3))
        for text, cause in {
            "1x0x3": "must have the form 1x3x224x224",
            "1x2": 'input "x" has 3 dimensions, not 2',
            "1x2x4": "(Add)",
            "z=1x2x3": 'The model has: "x"',
            "99999x99999x3": "the limit is 268435456",
        }.items():
            self.assert_not_compiled(file, cause, options=["--input-shape", text])
        d = ModelBuilder()
        vast = d.Add(d.input("x", [1]), d.ConstantOfShape([1 << 20, 1 << 20]))
        self.assert_not_compiled(d.save("vast", vast), "(ConstantOfShape)", "the limit is")
        self.assert_not_compiled(small_model("plain"), "name is", options=["--name", "a;b"])

    def test_a_file_of_the_users_is_kept(self):
        (FOLDER / "own").mkdir()
        (FOLDER / "own/plain.weights").write_text("mine")
        self.assert_refused(["compile", small_model("plain"), "-o", "own"], "would be lost")
        self.assertEqual([x.read_text() for x in (FOLDER / "own").iterdir()], ["mine"])

    def test_run(self):
        run(*OPKILN, "compile", small_model("1 My Model"), "-o", "ran", *QUICK)
        array = np.arange(6.0).reshape(2, 3)
        np.save(FOLDER / "doubles.npy", np.asfortranarray(array.astype(">f8")))
        self.assertIn(
            "ms, the median", run(*OPKILN, "run", "ran", "doubles.npy", "-o", "out.npy", "--bench")
        )
        np.testing.assert_array_equal(
            np.load(FOLDER / "out.npy"), np.float32([array + 1]), strict=True
        )

        np.save(FOLDER / "turned.npy", array.T)
        np.save(FOLDER / "bytes.npy", array.astype(np.uint8))
        for inputs, cause in {
            "turned.npy": 'input "x" is 1x2x3, but the array is 3x2',
            "bytes.npy": "is float32, but the array is uint8",
            "ran/my_model.h": "is not an array",
            "doubles.npy doubles.npy": "takes 1 input(s), not 2",
        }.items():
            self.assert_refused(["run", "ran", *inputs.split(), "-o", "no.npy"], cause)
        self.assert_refused(["run", ".", "doubles.npy", "--bench"], "has no compiled model")

        weights = FOLDER / "ran/my_model.weights"
        self.assertEqual(weights.read_bytes()[:12], b"OPKILNWT\1\0\0\0")
        weights.write_bytes(weights.read_bytes().replace(b"WT\1", b"WT\2", 1))
        self.assert_refused(["run", "ran", "doubles.npy", "--bench"], "has version 2")
