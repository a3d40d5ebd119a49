"""What `opkiln scan`, `compile` and `run` say of bad input, and that they then write nothing."""

import unittest

import numpy as np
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
        outputs = [
            d.Conv(d.Erf(x, name="first"), x, name="moving"),
            d.Erf(open_ended, name="second"),
            d.Mystery(x, domain="custom", name="third"),
            d.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 2], name="holes"),
            d.ReduceMean(x, [1, 3], name="apart"),
            d.Conv(x, d.noise(2, 3, 1, 1), name="narrow"),
            d.Conv(x, d.noise(2, 4, 9, 9), name="vast"),
            d.Relu(d.input("halves", [2], np.float16)),
        ]
        file = d.save("faults", *outputs)
        causes = [
            'input "y" has no fixed shape, but ["batch", 3]; give its shape with --input-shape',
            'the operator "Erf" is not supported, in "first", "second"',
            'the operator "custom.Mystery" is not supported, in "third"',
            'node "moving" (Conv): its filter must be constant',
            'node "holes" (MaxPool): pooling with a dilation',
            'node "apart" (ReduceMean): the axes [1, 3] are not adjacent',
            'node "narrow" (Conv)',
            'node "vast" (Conv)',
            'input "halves" is float16',
        ]
        self.assert_not_compiled(file, *causes)
        self.assert_refused(["scan", file], *causes)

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
            d.save("dangling", d.Relu("nowhere")), "it is not valid ONNX", "nowhere"
        )

    def test_external_data_that_is_short_or_gone(self):
        file = small_model(
            "split", save_as_external_data=True, location="split.data", size_threshold=0
        )
        (FOLDER / "split.data").write_bytes(bytes(5))
        self.assert_not_compiled(file, "external data")
        (FOLDER / "split.data").unlink()
        self.assert_not_compiled(file, "its external data cannot be read", "split.data")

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
