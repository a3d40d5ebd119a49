"""The firmware example under qemu, and the machine code of the Arm kernels' inner loops.

The arguments are the firmware and the AArch64 object of inner_loops.cpp.
"""

import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/build"))
import counted  # noqa: E402

FIRMWARE, KERNELS = sys.argv[1:3]
BOARD = "-M mps2-an386 -display none -monitor none -serial none -semihosting -kernel"


def output(*command):
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT, timeout=300)


def functions(objdump, file):
    listing = output(objdump, "-dC", "--no-show-raw-insn", file)
    return dict(re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE))


def densest_loop(code, products):
    """The instructions of the loop in which products have the largest share."""
    lines = [(int(at, 16), text) for at, text in re.findall(r"^ *(\w+):\t(.*)", code, re.MULTILINE)]
    loops = [
        [text for at, text in lines if int(jump[1], 16) <= at <= end]
        for end, last in lines
        if (jump := re.match(r"(?:b(?!l\b)[\w.]*|[ct]bn?z)\t(?:.*, )?([0-9a-f]+) <", last))
        and int(jump[1], 16) < end
    ]
    return max(loops, key=lambda loop: sum(each.startswith(products) for each in loop) / len(loop))


class Case(unittest.TestCase):
    def assert_loop(self, code, name, products, count, most_instructions, most_on_stack=0):
        found = [body for symbol, body in code.items() if re.search(name, symbol)]
        self.assertTrue(found, name)
        for body in found:
            loop = densest_loop(body, products)
            kinds = Counter(each.split()[0] for each in loop)
            self.assertEqual(sum(each.startswith(products) for each in loop), count, kinds)
            self.assertLessEqual(len(loop), most_instructions, kinds)
            self.assertLessEqual(sum("[sp" in each for each in loop), most_on_stack, loop)


class CortexM4(Case):
    def test_the_firmware_gives_the_hosts_bits(self):
        board = output("qemu-system-arm", *BOARD.split(), FIRMWARE).splitlines()[-1]
        with tempfile.TemporaryDirectory() as folder:
            includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'examples'}"]
            source = Path(__file__).with_name("firmware_on_host.cpp")
            output("c++", "-std=c++20", *includes, source, "-o", f"{folder}/host")
            self.assertEqual(output(f"{folder}/host").split(), [board, board])
        self.assertGreater(len(set(bytes.fromhex(board))), 100)

    def test_it_has_no_heap_exceptions_or_floats_and_its_weights_are_in_flash(self):
        symbols = output("arm-none-eabi-nm", "-C", FIRMWARE)
        self.assertEqual(
            re.findall(r"malloc|sbrk|__cxa|_Unwind|typeinfo|__aeabi_[fd]", symbols), []
        )
        weights = re.findall(r"^(\w+) \w block::\w+_weights", symbols, re.MULTILINE)
        self.assertEqual([int(address, 16) < 32768 for address in weights], [True, True])

    def test_its_loops_multiply_in_pairs(self):
        code = functions("arm-none-eabi-objdump", FIRMWARE)
        self.assert_loop(code, "multiply_quads", "smlad", 8, 23, most_on_stack=1)
        self.assert_loop(code, "add_rows<true>", "smlad", 4, 26, most_on_stack=3)


class AArch64(Case):
    def test_inner_loops(self):
        code = functions("aarch64-linux-gnu-objdump", KERNELS)
        for name, *expected in [
            (r"multiply_rows<\S*neon::float_products, false, true, 4, 5>", "fmla", 40, 64),
            (r"multiply_rows<\S*quad_products, true, false, 4, 5>", "sdot", 80, 110),
            (r"multiply_rows<\S*neon::pair_products, true, false, 4, 5>", "smlal", 40, 68),
            (r"neon::roll_rows<1, 3, 2, .*adjacent_channels<float>", "fmla", 54, 115, 3),
            (
                r"neon::sweep_track<\S*fixed_window<5, 1>, .*float_products, \S*<float>",
                "fmla",
                70,
                130,
                2,
            ),
            (r"roll_quads<\S*quad_products, 1, \S*planar_four", "sdot", 24, 120),
        ]:
            with self.subTest(name):
                self.assert_loop(code, name, *expected)


if __name__ == "__main__":
    counted.main()
