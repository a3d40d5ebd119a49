"""The demo as a user runs it. The argument is the program."""

import struct
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

import counted

DEMO = Path(sys.argv[1]).resolve()


def png(width, height, row):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + row) * height))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


class Demo(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_demo(self, *arguments):
        return subprocess.run(
            [DEMO, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )

    def size_of(self, name):
        return struct.unpack(">II", (self.folder / name).read_bytes()[16:24])

    def assert_refuses(self, words, *arguments):
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        done = self.run_demo(*arguments)
        self.assertEqual(done.returncode, 1)
        self.assertIn(words, done.stderr)
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_draws_a_chart(self):
        done = self.run_demo()
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Every stage agrees with the reference", done.stdout)
        self.assertEqual(self.size_of("demo.png"), (360, 480))

    def test_turns_grey_pictures_of_any_size(self):
        for width, height in [(1, 1), (37, 5)]:
            (self.folder / "a b.png").write_bytes(png(width, height, bytes(range(width))))
            self.assertEqual(self.run_demo("a b.png", "out.png").returncode, 0)
            self.assertEqual(self.size_of("out.png"), (height, width))

    def test_refuses_bad_pictures(self):
        self.assert_refuses("cannot read none.png: there is no such file", "none.png")
        for content, words in [
            (b"", "no PNG or JPEG"),
            (b"plain text", "no PNG or JPEG"),
            (png(200, 200, bytes(range(200)))[:100], "damaged or cut short"),
            (png(20000, 20000, b""), "400000000 pixels, but the limit is 33554432"),
        ]:
            (self.folder / "bad.png").write_bytes(content)
            self.assert_refuses(words, "bad.png")

    def test_refuses_bad_outputs(self):
        (self.folder / "demo.png").write_bytes(png(2, 2, b"ab"))
        self.assert_refuses("would replace the input", "demo.png")
        self.assert_refuses("there is no folder", "demo.png", "absent/out.png")
        self.assert_refuses("should end in .png", "demo.png", "out.jpg")


if __name__ == "__main__":
    counted.main()
