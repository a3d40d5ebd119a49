"""The C interface with each kind of plan, against NumPy."""

import ctypes
import functools
import unittest

import numpy as np
from interface import Library, Refused
from numpy.testing import assert_allclose, assert_array_equal
from outside import build, entries

CONVOLUTIONS = ["conv1x1", "conv1x1_backward_data", "conv1x1_backward_filter", "bias_backward"]
MANIFEST = (
    'version = 1\nname = "each"\nisa = ["mcu"]\ndlpack = true\n'
    + entries(CONVOLUTIONS, "f32", "nhwc", "reference")
    + entries("relayout", "u8->f32", "nhwc->nchw44", "reference")
    + entries("rotate", "u8", "nchw", rotation="half")
    + entries(["depthwise", "conv1x1"], "qs8", "nhwc", rounding="tflite")
    + entries(["depthwise", "conv1x1"], ["qs8", "qa8"], "nhwc", "reference")
    + entries(["inverted_residual", "average_pool", "conv_transpose"], "f32", "nhwc", "reference")
    + entries("multiply", "qs8", "nhwc", "reference")
)
RANDOM = np.random.default_rng(1)


@functools.cache
def library():
    return Library(build(MANIFEST, "-Doptimization=0"), "each")


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


class Interface(unittest.TestCase):
    def setUp(self):
        self.lib = library()
        self.capsules = []

    def plan_conv(self, op="conv1x1", **more):
        return self.lib.plan(f"{op} f32 nhwc reference", input=(2, 5, 3, 4), outputs=7, **more)

    def dlpack(self, array):
        self.capsules.append(array.__dlpack__())
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = get(("PyCapsule_GetPointer", ctypes.pythonapi))(self.capsules[-1], b"dltensor")
        return {"dl_tensor": self.lib.ffi.cast("void*", address)}

    def test_a_convolution_and_its_gradients(self):
        lib, tensor = self.lib, self.lib.tensor
        x, w, bias, added = floats(2, 3, 4, 5), floats(7, 5), floats(7), floats(2, 3, 4, 7)
        y, dx, dw, dbias = map(np.empty_like, (added, x, w, bias))
        plan = self.plan_conv(activation={"function": lib.c.OPKILN_RELU})
        addends = {"residual": tensor(added), "full_bias": tensor(added)}
        lib.run(plan, src=tensor(x), dst=tensor(y), weights=lib.weights(w, bias), **addends)
        assert_allclose(y, np.maximum(x @ w.T + bias + 2 * added, 0), atol=1e-5)

        lib.run(
            self.plan_conv("conv1x1_backward_data"),
            src=tensor(y),
            dst=tensor(dx),
            weights=lib.weights(w),
        )
        assert_allclose(dx, y @ w, atol=1e-4)
        plan = self.plan_conv("conv1x1_backward_filter")
        lib.run(plan, src=tensor(x), dst_gradient=tensor(y), gradient=(lib.pointer(dw), dw.size))
        assert_allclose(dw, np.einsum("nhwo,nhwi->oi", y, x), atol=1e-4)
        plan = lib.plan("bias_backward f32 nhwc reference", input=(2, 7, 3, 4))
        lib.run(plan, dst_gradient=tensor(y), gradient=(lib.pointer(dbias), dbias.size))
        assert_allclose(dbias, y.sum((0, 1, 2)), atol=1e-4)

    def test_a_fused_block_takes_a_chain_of_weights(self):
        lib, tensor = self.lib, self.lib.tensor
        x, y = floats(1, 2, 3, 4), floats(1, 2, 3, 4)
        filters = [floats(6, 4), floats(6), floats(4, 6)]
        expand, depthwise, project = map(lib.weights, filters)
        stage = {"activation": {"function": lib.c.OPKILN_RELU}}
        sizes = {"input": (1, 4, 2, 3), "expanded": 6, "outputs": 4, "window": (1, 1)}
        plan = lib.plan("inverted_residual f32 nhwc reference", expand=stage, **sizes)
        expand.next = depthwise
        with self.assertRaisesRegex(Refused, "`next` must be null in the last stage"):
            lib.run(plan, src=tensor(x), dst=tensor(y), weights=expand)
        depthwise.next = project
        lib.run(plan, src=tensor(x), dst=tensor(y), weights=expand, residual=tensor(x))
        wide = np.maximum(x @ filters[0].T, 0) * filters[1]
        assert_allclose(y, wide @ filters[2].T + x, atol=1e-5)

    def test_a_struct_of_a_later_release(self):
        lib, size = self.lib, self.lib.ffi.sizeof("opkiln_problem")
        memory = np.zeros(size // 8 + 2, np.intp)
        memory[:5] = [memory.nbytes, 1, 2, 3, 4]
        words = [lib.ffi.new("char[]", x) for x in b"bias_backward f32 nhwc reference".split()]
        arguments = [lib.ffi.new("opkiln_plan*"), lib.ffi.new("opkiln_kernel*", words)]
        lib.call("plan", *arguments, lib.pointer(memory, "opkiln_problem"))
        memory[-1] = 1
        with self.assertRaisesRegex(Refused, "it sets a field of a later release"):
            lib.call("plan", *arguments, lib.pointer(memory, "opkiln_problem"))

    def test_a_problem_of_release_1_0(self):
        lib = self.lib
        words = [lib.ffi.new("char[]", x) for x in b"bias_backward f32 nhwc reference".split()]
        arguments = [lib.ffi.new("opkiln_plan*"), lib.ffi.new("opkiln_kernel*", words)]
        problem = lib.sized("problem", input=[1, 2, 3, 4], output_padding=[1, 1])
        with self.assertRaisesRegex(Refused, "output_padding: bias_backward has no such field"):
            lib.call("plan", *arguments, problem)
        problem.struct_size = lib.ffi.offsetof("opkiln_problem", "output_padding")
        lib.call("plan", *arguments, problem)

    def test_conv_transpose(self):
        lib, tensor = self.lib, self.lib.tensor
        x, filter, y = floats(1, 1, 2, 1), floats(1), floats(1, 1, 4, 1)
        geometry = {"window": [1, 1], "stride": [1, 2], "output_padding": [0, 1]}
        plan = lib.plan(
            "conv_transpose f32 nhwc reference", input=[1, 1, 1, 2], outputs=1, **geometry
        )
        lib.run(plan, src=tensor(x), dst=tensor(y), weights=lib.weights(filter))
        assert_allclose(y.reshape(2, 2), x.reshape(2, 1) * [filter[0], 0], atol=1e-6)

    def test_operators_without_weights(self):
        lib, tensor = self.lib, self.lib.tensor
        x, y = floats(1, 1, 2, 3), floats(1, 1, 1, 3)
        window = {"window": (2, 2), "padding": (1, 0, 0, 0), "counts_padding": 1}
        plan = lib.plan("average_pool f32 nhwc reference", input=(1, 3, 1, 2), **window)
        lib.run(plan, src=tensor(x), dst=tensor(y))
        assert_allclose(y, x.sum(2, keepdims=True) / 4, atol=1e-6)

        codes, factors = np.int8([[1, 2], [3, 4]]), np.int8([6, 8])
        sizes = {"input": (1, 2, 1, 2), "other_input": (1, 2, 1, 1)}
        scales = {"quantization": {"src": (1, 0), "dst": (1, 0)}, "other": (0.5, 2)}
        plan = lib.plan("multiply qs8 nhwc reference", **sizes, **scales)
        lib.run(plan, src=tensor(codes), other=tensor(factors), dst=tensor(codes))
        assert_array_equal(codes, [[2, 6], [6, 12]])

    def test_dlpack_tensors_with_strides_and_blocks(self):
        lib = self.lib
        image = RANDOM.integers(256, size=(1, 9, 11, 4), dtype=np.uint8)[:, 2:8, 1:10:2]
        blocks = np.full((1, 1, 6, 5, 4), np.nan, np.float32)
        channels, scale = lib.ffi.new("ptrdiff_t[]", [2, 1, 0]), lib.ffi.new("float[]", [0.5])
        lists = {"channels": channels, "channel_count": 3, "scale": scale, "scale_count": 1}
        plan = lib.plan("relayout u8->f32 nhwc->nchw44 reference", input=(1, 4, 6, 5), **lists)
        lib.run(plan, src=self.dlpack(image), dst=self.dlpack(blocks))
        assert_array_equal(blocks[:, 0, ..., :3], image[..., 2::-1] / 2)
        assert_array_equal(blocks[..., 3], 0)
        for src, words in [
            (image.astype(np.int8), "code 0, 8 bits and 1 lane.s., which is not u8"),
            (image[0], "it has 3 axes, but nhwc has 4"),
            (image[:, 1:], "the height is 5, but the plan needs 6"),
            (image[:, ::-1], "the row stride is -44"),
        ]:
            with self.assertRaisesRegex(Refused, f"^2: src: .*{words}"):
                lib.run(plan, src=self.dlpack(src), dst=self.dlpack(blocks))

    def test_the_callers_parallel_for(self):
        lib, counts = self.lib, []

        @lib.ffi.callback("void(void*, ptrdiff_t, opkiln_task, const void*)")
        def backwards(_pool, count, work, state):
            counts.append(count)
            for task in reversed(range(count)):
                work(state, task, task % 3)

        image = RANDOM.integers(256, size=(4, 400, 300), dtype=np.uint8)
        turned = np.empty_like(image)
        plan = lib.plan(
            "rotate u8 nchw cpu", input=(1, *image.shape), rotation=lib.c.OPKILN_HALF_TURN
        )
        lib.run(
            plan,
            {"parallel_for": backwards, "workers": 3},
            src=lib.tensor(image),
            dst=lib.tensor(turned),
        )
        assert_array_equal(turned, image[:, ::-1, ::-1])
        self.assertGreater(sum(counts), 2)

    def test_errors_name_their_cause(self):
        lib, x, w, y = (
            self.lib,
            floats(2, 3, 4, 5),
            floats(7, 5),
            np.zeros((2, 3, 4, 7), np.float32),
        )
        good = {"src": lib.tensor(x), "dst": lib.tensor(y), "weights": lib.weights(w)}

        def run(**changes):
            lib.run(self.plan_conv(), **good | changes)

        for call, words in [
            (
                lambda: lib.plan("rotate u8 nchw cpu", input=(1, 1, 2, 2)),
                "^8: .* only with options, so the problem must state the same rotation; add",
            ),
            (
                lambda: lib.plan("rotate f32 nchw cpu"),
                '^8: (?s:.*)\nop = "rotate"\ndtype = "f32"\n',
            ),
            (lambda: lib.plan("rotate f23 nchw cpu"), '^1: kernel: there is no dtype "f23"'),
            (lambda: lib.plan(f"rotate u8 {'x' * 999} cpu"), '^1: kernel: there is no layout "x+$'),
            (lambda: lib.plan("rotate u8 nchw"), "give its op, dtype, layout and backend"),
            (lambda: self.plan_conv(struct_size=0), "problem: its struct_size is 0"),
            (lambda: self.plan_conv(dilation=(2, 2)), "dilation: conv1x1 has no such field"),
            (lambda: self.plan_conv(activation={"function": 257}), "its function is unknown"),
            (lambda: lib.run(lib.ffi.new("opkiln_plan*")), "the plan is empty"),
            (lambda: run(weights=lib.ffi.NULL), "weights: there are none"),
            (
                lambda: run(weights=lib.weights(w[1:])),
                "filter_size: it is 30, but the plan needs 35",
            ),
            (
                lambda: run(packed=lib.ffi.new("opkiln_packed*")),
                "weights: this call has no use for it",
            ),
            (lambda: run(src={}), "src: the data pointer is null"),
            (lambda: run(src=lib.tensor(y)), "^4: dst overlaps src"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(Refused, words):
                call()
        assert_array_equal(y, 0)
