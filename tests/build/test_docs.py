"""Compiles the code in the manual, and follows its links. The arguments are the compiler's command.

A page's C++ blocks go into one function, each within the scope of those before. What they use
without declaring it is in the page's namespace in docs_names.hpp.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import counted

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PAGES = {file: file.read_text() for file in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def without_includes(block):
    return re.sub("^#include .*", "", block, flags=re.MULTILINE)


def anchors(page):
    titles = re.findall("^#+ (.*)", PAGES[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class Manual(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        manifests = [block for page in PAGES for block in blocks(page, "toml")]
        self.assertGreater(len(manifests), 0)
        for manifest in manifests:
            (self.folder / "shown.toml").write_text(manifest)
            command = ["-m", "opkiln", "generate", self.folder / "shown.toml", "-o", self.folder]
            subprocess.run([sys.executable, *command], cwd=ROOT / "generators", check=True)

    def assert_compiles(self, name, source, *compiler):
        (self.folder / name).write_text(source)
        command = [*compiler, f"-I{ROOT / 'include'}", f"-I{HERE}", name]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr[:4000])

    def test_cpp(self):
        source = '#include "docs_names.hpp"\n'
        for page in PAGES:
            each = blocks(page, "cpp")
            programs = [block for block in each if "int main" in block]
            nested = [f"{{\n{without_includes(x)}" for x in each if x not in programs]
            source += "".join(re.findall("^#include .*\n", "".join(each), re.MULTILINE))
            source += f"namespace page_{page.stem.lower().replace('-', '_')} {{\n"
            source += "".join(map(without_includes, programs))
            source += f"void shown() {{\n{''.join(nested)}{'}' * len(nested)}}}\n}}\n"
        self.assertGreater(source.count("::plan("), 3)
        self.assert_compiles("shown.cpp", source, *sys.argv[1:], "-std=c++20", "-fsyntax-only")

    def test_c(self):
        # The tests of models compile the other C block, for which they have the header.
        (block,) = blocks(ROOT / "docs/c-interface.md", "c")
        source = '#include <stdio.h>\n#include "camera.h"\n'
        source += f"void shown(const char* frame, char* turned) {{\n{without_includes(block)}}}\n"
        self.assert_compiles("shown.c", source, "cc", "-std=c99", "-Werror", "-fsyntax-only")

    @unittest.skipUnless(shutil.which("nvcc"), "it needs nvcc")
    def test_cuda(self):
        (block,) = blocks(ROOT / "docs/gpus.md", "cuda")
        header, shim = block.split("// shim.cu")
        (self.folder / "kernels.hpp").write_text(header)
        self.assert_compiles("shim.cu", shim, "nvcc", "-std=c++20", "-arch=sm_90", "--ptx")

    def test_links(self):
        links = [(p, link) for p in PAGES for link in re.findall(r"\]\(([^ )]+)\)", PAGES[p])]
        self.assertGreater(len(links), 50)
        for page, link in links:
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            with self.subTest(f"{page.name}: {link}"):
                self.assertTrue(target.exists())
                self.assertTrue(not anchor or anchor in anchors(target))


if __name__ == "__main__":
    counted.main()
