"""A manifest's entries for the operators on arrays."""

import re

from test_generate import TOP, Case, counted, entry


def array_entry(op, dtype="f32", **more):
    values = {key: f'"{value}"' for key, value in {"op": op, "dtype": dtype, **more}.items()}
    return entry(layout=None, **values)


class ArrayEntries(Case):
    def test_each_becomes_its_type(self):
        for text, expected in [
            (array_entry("copy", "i64->i64"), "copy<ops::i64, ops::cpu>"),
            (array_entry("batch_matmul", "i8,i8->i32"), "batch_matmul<ops::i8, ops::cpu>"),
            (array_entry("gather"), "gather<ops::f32(ops::f32, ops::i64), ops::cpu>"),
            (
                array_entry("attention", "f16,f16,f16,f16->f16"),
                "attention<ops::f16, ops::cpu, ops::with_mask>",
            ),
            (
                array_entry("reduce", reduction="last_max"),
                "reduce<ops::reduction::last_max, ops::arg<0>, ops::i64(ops::f32), ops::cpu>",
            ),
            (
                array_entry("map", "i64", function="add(x1, i64(-3))"),
                "map<ops::fn::add<ops::arg<1>, ops::integer<-3, ops::i64>>, "
                "ops::i64(ops::i64, ops::i64), ops::cpu>",
            ),
        ]:
            with self.subTest(text):
                self.assertEqual(self.types(TOP + text), [f"ops::{expected}"])

    def test_an_expression_is_read_as_it_is_printed(self):
        texts = ["cast(i8, x0)", "max(x0, -inf)", "add(x0, 0.1)", "mul(x0, -1e-05)", "add(x0, nan)"]
        texts += ["where(boolean(1), x0, 3)", "code(u8, x0, -2147483648)", "add(x0, -0.0)"]
        header = self.generate(TOP + "".join(array_entry("map", function=x) for x in texts))
        self.assertEqual(re.findall(r": map (.*) f32->f32 cpu", header["camera.h"]), texts)

    def test_the_functions_exist_only_with_such_kernels(self):
        self.assertNotIn("_array", self.generate(TOP + entry())["camera.h"])
        files = self.generate(TOP + entry() + array_entry("copy", name="int") * 2)
        self.assertIn("camera_array_run(", files["camera.h"])
        self.assertEqual(files["camera.hpp"].count("using copy_int ="), 1)

    def test_they_are_listed(self):
        self.assertIn("first_max", self.opkiln("list", "reduce").stdout)
        self.assertIn("batch_matmul", self.opkiln("list").stdout)

    def test_refusals(self):
        for text, words in [
            (array_entry("map"), "it lacks function"),
            (array_entry("reduce"), "it lacks reduction"),
            (array_entry("copy", function="x0"), "copy has no function"),
            (array_entry("copy") + 'layout = "nchw"', 'there is no key "layout"'),
            (array_entry("cpoy"), 'the nearest is "copy"'),
            (array_entry("resize", "i32"), "resize has no dtype"),
            (array_entry("copy", backend="cdua"), 'the nearest is "cuda"'),
            (array_entry("copy", name="a;b"), "name is"),
            (array_entry("copy", name="a") + array_entry("resize", name="a"), "two kernels have"),
            (array_entry("copy", name="a") + array_entry("copy"), "are the same kernel"),
            (array_entry("map", "f32->f32", function="add(x0, x1)"), "reads x1"),
            (array_entry("reduce", reduction="sum", function="x1"), "reads x1"),
            (array_entry("map", function="sigmod(x0)"), 'the nearest is "sigmoid"'),
            (array_entry("map", function="add(x0)"), "add takes 2 operand(s), but has 1"),
            (array_entry("map", function="cast(x0)"), "there is no dtype of cast"),
            (array_entry("map", function="x0 + 1"), "at column 1"),
            (array_entry("map", function="add(x0, 1 2)"), "must have the form"),
            (array_entry("map", function="x16"), "at most 16 inputs"),
            (array_entry("map", function="add(x0, 1e39)"), "too large for f32"),
            (array_entry("map", function="add(x0, 2147483648)"), "a number of i32"),
            (array_entry("map", function="neg(" * 150 + "x0" + ")" * 150), "nested deeper"),
            (array_entry("map", function="x0" + " " * 30000), "longer than the limit"),
        ]:
            with self.subTest(text[:200]):
                self.assert_refused(TOP + text, words)


if __name__ == "__main__":
    counted.main()
