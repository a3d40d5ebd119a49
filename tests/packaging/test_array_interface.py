"""The C interface of the operators on arrays, against NumPy."""

import functools
import unittest

import numpy as np
from interface import Library, Refused
from numpy.testing import assert_allclose, assert_array_equal
from outside import build

KERNELS = [
    {"op": "map", "name": "gate", "function": "mul(x0, sigmoid(x1))"},
    {"op": "reduce", "name": "best", "reduction": "first_max", "function": "abs(x0)"},
    {"op": "gather", "dtype": "f32,i32->f32"},
    {"op": "resize"},
    {"op": "layer_normalization"},
    {"op": "batch_matmul"},
    {"op": "attention", "name": "masked", "dtype": "f32,f32,f32,f32->f32"},
]
MANIFEST = 'version = 1\nname = "arrays"\nisa = ["portable"]\n' + "".join(
    "[[kernel]]\n"
    + "".join(f"{k} = {v!r}\n" for k, v in ({"dtype": "f32", "backend": "cpu"} | each).items())
    for each in KERNELS
)
RANDOM = np.random.default_rng(1)


@functools.cache
def library():
    return Library(build(MANIFEST, "-Doptimization=0"), "arrays")


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


class ArrayInterface(unittest.TestCase):
    def setUp(self):
        self.lib = library()
        self.lists = []

    def numbers(self, values):
        self.lists.append(self.lib.ffi.new("ptrdiff_t[]", list(values)))
        return self.lists[-1]

    def form(self, array):
        form = {"rank": array.ndim, "shape": self.numbers(array.shape)}
        if not array.flags.c_contiguous:
            form["strides"] = self.numbers(each // array.itemsize for each in array.strides)
        return form

    def plan(self, name, inputs, axes=None, **fields):
        lib = self.lib
        forms = lib.ffi.new("opkiln_array[]", [self.form(each) for each in inputs])
        if axes is not None:
            fields |= {"axes": self.numbers(axes), "axis_count": len(axes)}
        problem = lib.sized("array_problem", inputs=forms, input_count=len(inputs), **fields)
        plan = lib.ffi.new("opkiln_array_plan*")
        lib.call("array_plan", plan, name.encode(), problem)
        return plan

    def result(self, plan, inputs, dtype=np.float32):
        lib = self.lib
        facts = lib.sized("array_description")
        lib.call("array_describe", plan, 1, facts)
        output = np.empty(list(facts.shape)[: facts.rank], dtype)
        workspace = np.empty(facts.workspace_bytes, np.uint8)
        context = lib.sized(
            "context", workspace=lib.pointer(workspace), workspace_bytes=workspace.size
        )
        pointers = [lib.pointer(each) for each in inputs]
        lib.call("array_run", plan, pointers, len(inputs), lib.pointer(output), context)
        return output

    def compute(self, name, *inputs, dtype=np.float32, **fields):
        return self.result(self.plan(name, inputs, **fields), inputs, dtype)

    def test_each_operator(self):
        x, y, ids = floats(2, 3, 4), floats(4, 3).T, np.array([2, 0], np.int32)
        assert_allclose(self.compute("gate", x, y), x / (1 + np.exp(-y)), atol=1e-6)
        best = self.compute("best", x, axes=[1], dtype=np.int64)
        assert_array_equal(best, abs(x).argmax(1, keepdims=True))
        assert_array_equal(self.compute("gather_f32_i32_to_f32_cpu", x, ids, axes=[1]), x[:, ids])
        doubled = self.compute(
            "resize_f32_cpu", x, height=6, width=4, interpolation=1, coordinates=2
        )
        assert_array_equal(doubled, x.repeat(2, 1))
        assert_allclose(self.compute("batch_matmul_f32_cpu", x, y.T), x @ y.T, atol=1e-5)

        scale, bias = floats(4), floats(4)
        plan = self.plan("layer_normalization_f32_cpu", [x], epsilon=0.5, keeps_mean=1)
        expected = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5) * scale + bias
        assert_allclose(self.result(plan, [x, scale, bias]), expected, atol=1e-5)

        value, mask = floats(3, 5), floats(1, 3)
        weights = np.exp(x @ y.T * 0.5 + mask)
        expected = weights / weights.sum(-1, keepdims=True) @ value
        assert_allclose(self.compute("masked", x, y, value, mask, scale=0.5), expected, atol=1e-5)

    def test_refusals(self):
        x = floats(2, 3)
        for words, call in [
            ('8: the library has no kernel named "gaet"', lambda: self.plan("gaet", [x, x])),
            ("inputs: there are 1, but gate needs 2", lambda: self.plan("gate", [x])),
            ("groups: gate has no such field", lambda: self.plan("gate", [x, x], groups=2)),
            ("does not broadcast", lambda: self.plan("gate", [x, x.T])),
            ("the limit is 8", lambda: self.plan("gate", [x, floats(*[1] * 9)])),
            ("without gaps", lambda: self.plan("layer_normalization_f32_cpu", [x.T])),
            ("takes one", lambda: self.plan("layer_normalization_f32_cpu", [x], axes=[0, 1])),
            ("the kernel needs 2", lambda: self.result(self.plan("gate", [x, x]), [x])),
            ("1: ", lambda: self.result(self.lib.ffi.new("opkiln_array_plan*"), [x])),
        ]:
            with self.subTest(words), self.assertRaisesRegex(Refused, words):
                call()
