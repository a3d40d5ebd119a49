"""No file of the user's is lost or mixed up, and no damaged file passes for a sound one."""

import functools
import io
import os
import shutil
import subprocess
import threading
import unittest

import numpy as np
from making import FOLDER, OPKILN, QUICK, VARIABLES, attempt, run, scaling
from numpy.testing import assert_array_equal
from opkiln.network.runner import CompiledModel

X = np.float32([[1, 2, 3, 4]])
MANIFEST = 'version = 1\nname = "test"\n[[kernel]]\nop = "rotate"\ndtype = "u8"\nlayout = "nhwc"\n'
MANIFEST += 'backend = "reference"\n'


def saved(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@functools.cache
def doubling():
    """Its name is one that Meson keeps for itself."""
    run(*OPKILN, "compile", scaling("test"), "-o", "doubling", *QUICK, "-Db_lto=true")
    (FOLDER / "x.npy").write_bytes(saved(X))
    return FOLDER / "doubling"


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


class Case(unittest.TestCase):
    def setUp(self):
        self.out = FOLDER / self.id()
        shutil.copytree(doubling(), self.out, ignore=shutil.ignore_patterns("*.build"))

    def assert_refused(self, arguments, *causes):
        before = files_of(self.out)
        done = attempt(*OPKILN, *arguments)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        for cause in causes:
            self.assertIn(cause, done.stderr)
        self.assertEqual(files_of(self.out), before)

    def assert_gives(self, right, folder=None):
        run(*OPKILN, "run", folder or self.out, "x.npy", "-o", self.out / "y.npy")
        assert_array_equal(np.load(self.out / "y.npy"), right)


class Building(Case):
    def compiling(self, file, *options):
        return ["compile", file, "-o", self.out, *QUICK, *options]

    def test_a_library_that_opkiln_did_not_write_is_kept(self):
        (manifest := self.out / "test.toml").write_text(MANIFEST)
        for file in (self.out / "libtest.a", self.out / "libtest.so"):
            ours = file.read_bytes()
            file.write_bytes(ours + b"an object of the user's")
            self.assert_refused(self.compiling("test.onnx"), f"{file.name} was not generated")
            file.write_bytes(ours)
        file.unlink()
        file.symlink_to("nowhere")
        self.assert_refused(["build", manifest, "-o", self.out], "libtest.so was not generated")

    def test_its_own_are_replaced_through_links_and_without_a_ledger(self):
        (self.out / "libtest.so").rename(self.out / "libtest.so.1")
        (self.out / "libtest.so").symlink_to("libtest.so.1")
        run(*OPKILN, *self.compiling(scaling("tripling", 3), "--name", "test"))
        self.assertTrue((self.out / "libtest.so").is_symlink())
        self.assert_gives(3 * X)

        # As release 1.0 left a folder.
        (self.out / ".test.ledger").unlink()
        shutil.rmtree(subproject := self.out / ".test.build/subprojects/opkiln")
        (installed := FOLDER / "installed").mkdir()
        subproject.symlink_to(installed)
        run(*OPKILN, *self.compiling("test.onnx"))
        self.assert_gives(2 * X)
        self.assertEqual(list(installed.iterdir()), [])

    def test_another_file_does_not_take_a_derived_name(self):
        self.assert_refused(self.compiling(scaling("224_Test", 3)), '"test.onnx"', "--name")

    def test_two_builds_at_once_take_turns(self):
        def start(file):
            command = [*OPKILN, *map(str, self.compiling(file, "--name", "test"))]
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            return self.enterContext(subprocess.Popen(command, env=VARIABLES, **pipes))

        builds = [start(scaling("shifted", 5, "Add")), start(scaling("scaled", 7))]
        waited = ["waiting for another build" in each.stderr.read() for each in builds]
        self.assertEqual([each.wait() for each in builds], [0, 0])
        self.assertEqual(sorted(waited), [False, True])
        self.assert_gives(X + 5 if waited[0] else 7 * X)
        self.assertIn("Add" if waited[0] else "Mul", (self.out / "test.h").read_text())

    def test_a_path_that_meson_cannot_take(self):
        folder = self.out / os.fsdecode(b"a\\b|caf\xe9\n")
        run(*OPKILN, "compile", "test.onnx", "-o", folder, *QUICK)
        self.assert_gives(2 * X, folder)

    def test_a_manifest_under_link_time_optimisation_has_its_sizes(self):
        (manifest := self.out / "test.toml").write_text(MANIFEST)
        folder = self.out / "a b&(c)%d=e,f@g:h~[i]{j}!+\N{CAT FACE}"
        table = run(*OPKILN, "build", manifest, "-o", folder, "-Db_lto=true", "-Doptimization=0")
        self.assertRegex(table, r"\b\d{4,}  rotate_u8_nhwc_reference")
        self.assert_refused(["compile", "test.onnx", "-o", folder], "--name")


class Running(Case):
    def running(self, *outputs, source="x.npy"):
        return ["run", self.out, source, *(each for file in outputs for each in ("-o", file))]

    def test_weights_that_are_not_the_librarys(self):
        file = self.out / "test.weights"
        sound = file.read_bytes()
        for data in [sound[:-1], sound[:-1] + b"\1", sound.replace(b"[1, 4]", b"[1, 1]")]:
            file.write_bytes(data)
            self.assert_refused(self.running(self.out / "y.npy"), "test.weights is damaged")
        run(*OPKILN, "compile", scaling("other", 3), "-o", "other model", *QUICK)
        assert_array_equal(CompiledModel(FOLDER / "other model")(X)[0], 3 * X)
        shutil.copy(FOLDER / "other model/other.weights", file)
        self.assert_refused(self.running(self.out / "y.npy"), "compiled with other weights")

    def test_links_stay_links(self):
        for name in ("soft", "hard"):
            (self.out / f"{name} target").write_text("old")
            (self.out / f"{name} target").chmod(0o600)
        (self.out / "soft").symlink_to("soft target")
        (self.out / "hard").hardlink_to(self.out / "hard target")
        for name in ("soft", "hard"):
            run(*OPKILN, *self.running(self.out / name))
            self.assertEqual((self.out / f"{name} target").read_bytes(), saved(2 * X))
            self.assertEqual((self.out / name).stat().st_mode & 0o777, 0o600)

    def test_pipes_are_read_and_written(self):
        os.mkfifo(pipe := self.out / "pipe")
        read = []
        reader = threading.Thread(target=lambda: read.append(pipe.read_bytes()), daemon=True)
        reader.start()
        for output, printed in [(pipe, b""), ("/dev/stdout", saved(2 * X))]:
            command = [*OPKILN, *self.running(output, source="/dev/stdin")]
            self.assertEqual(
                subprocess.check_output(command, input=saved(X), env=VARIABLES), printed
            )
        reader.join(60)
        self.assertEqual(read, [saved(2 * X)])
        self.assertTrue(pipe.is_fifo())

    def test_damaged_arrays_and_bad_outputs(self):
        file, output = self.out / "bad.npy", self.out / "y.npy"
        for data in [
            saved(X).replace(b"4)", b"4 "),
            saved(X).replace(b"<f4", b"<?9"),
            saved(X)[:-1],
        ]:
            file.write_bytes(data)
            self.assert_refused(self.running(output, source=file), "bad.npy is not an array")
        self.assert_refused(self.running(self.out), "is a folder")
        self.assert_refused(self.running(output, output), "has 1 output(s)")
