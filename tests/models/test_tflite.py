""".tflite models against TensorFlow Lite Micro, and against LiteRT where that has no kernel."""

import os
import re
import unittest
from contextlib import suppress
from functools import partial

import numpy as np
from making import FOLDER, OPKILN, QUICK, ROOT, attempt, run
from making_tflite import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    TfliteBuilder,
    litert_results,
    micro_results,
    schema,
)
from numpy import float32, int8, int16, int32, int64, uint8
from numpy.testing import assert_allclose, assert_array_equal
from opkiln.network.frontend.tflite.reader import TRANSLATIONS
from opkiln.network.lowering import Target, read_model, read_network
from opkiln.network.runner import CompiledModel
from opkiln.refusal import Refusal

BEST_SET = os.environ.get("OPKILN_ISAS", "portable").split(",")[0]
HOST = Target([], [], None, fuses=True)
SHARES, SIGNED_UNIT = (1 / 256, -128), (1 / 128, 0)


TILED_SHAPES = [
    (88, (9, 10), 3, 1),
    (32, (8, 11), 3, 2),
    (64, (3, 3), 3, 1),
    (24, (6, 9), 5, 1),
    (40, (5, 7), 1, 1),
]


def window(stride=(1, 1), padding=SAME, activation=0, **others):
    strides = {"strideH": stride[0], "strideW": stride[1]}
    return {"padding": padding, "fusedActivationFunction": activation, **strides, **others}


def pool(size, *rest):
    return window(*rest, filterHeight=size[0], filterWidth=size[1])


def weights(d, x, dims, axis=0, per_channel=True):
    """A filter and a bias for the input `x`, of its kind."""
    if x.dtype == float32:
        return d.noise(dims) / 4, d.noise(dims[axis])
    scales = d.random.uniform(1e-3, 4e-3, dims[axis] if per_channel else 1).astype(float32)
    bias = d.noise(dims[axis], int16).astype(int32) // 8
    return (
        d.constant(d.noise(dims, x.dtype), (scales, 121 * (x.dtype == uint8)), axis),
        d.constant(bias, (scales * float32(x.quantizer[0]), 0)),
    )


def products(d, x, **output):
    """`x` is 2x7x9x6."""
    yield d.CONV_2D(x, *weights(d, x, (5, 3, 2, 6)), **window((2, 3), SAME, RELU6), **output)
    gaps = window(padding=VALID, dilationHFactor=2)
    yield d.CONV_2D(x, *weights(d, x, (4, 3, 2, 3)), **gaps, **output)
    doubled = window((2, 2), SAME, RELU_N1_TO_1, depthMultiplier=2)
    yield d.DEPTHWISE_CONV_2D(x, *weights(d, x, (1, 2, 3, 12), 3), **doubled, **output)
    yield d.FULLY_CONNECTED(x, *weights(d, x, (5, 54), per_channel=False), **output)
    yield d.FULLY_CONNECTED(x, weights(d, x, (7, 6))[0], None, keepNumDims=True, **output)
    for padding, sides in (SAME, [13, 18]), (VALID, [16, 19]):
        spread, bias = weights(d, x, (4, 3, 3, 6))
        shape = [2, *sides, 4]
        like = {"dtype": x.dtype, **output}
        yield d.TRANSPOSE_CONV(shape, spread, x, bias, **window((2, 2), padding), **like)
    yield d.BATCH_MATMUL(x, x, adjY=True, **output)
    yield d.BATCH_MATMUL(x, weights(d, x, (1, 9, 5), per_channel=False)[0], adjX=True, **output)
    computed = d.RESHAPE(x, [-1, 6])
    yield d.FULLY_CONNECTED(x, computed, None, fusedActivationFunction=RELU, **output)


def images(d, x):
    yield d.AVERAGE_POOL_2D(x, **pool((3, 2), (2, 2), SAME, RELU))
    yield d.AVERAGE_POOL_2D(x, **pool((2, 2), (1, 1), VALID))
    yield d.MAX_POOL_2D(x, **pool((3, 3), (2, 1), SAME, RELU_N1_TO_1))
    for mode in {}, {"alignCorners": True}, {"halfPixelCenters": True}:
        yield d.RESIZE_BILINEAR(x, [12, 5], **mode)
        yield d.RESIZE_NEAREST_NEIGHBOR(x, [13, 6], **mode)


def rearrangements(d, x):
    yield d.RESHAPE(x, [-1, 27])
    yield d.SQUEEZE(d.EXPAND_DIMS(d.TRANSPOSE(x, [2, 0, 3, 1]), -2), squeezeDims=[3])
    yield d.CONCATENATION(*d.SPLIT(2, x, outputs=3, numSplits=3)[::-1], axis=-1)
    yield d.SPLIT_V(x, [1, -1, 2], 3, outputs=3, numSplits=3)[1]
    yield d.PACK(*d.UNPACK(x, outputs=2, num=2, axis=0), valuesCount=2, axis=2)
    yield d.SLICE(x, [1, 2, 0, 1], [1, -1, 5, 4])
    masks = {"beginMask": 2, "endMask": 4, "shrinkAxisMask": 1}
    yield d.STRIDED_SLICE(x, [-1, 0, 2, -2], [0, 1, 0, 99], [1, -2, 3, 1], **masks)
    yield d.REVERSE_V2(x, [2])
    even = d.PAD(x, [[0, 0], [1, 0], [1, 2], [0, 2]])
    yield d.SPACE_TO_DEPTH(even, blockSize=4)
    yield d.DEPTH_TO_SPACE(even, blockSize=2)
    for mode in 0, 1:
        yield d.MIRROR_PAD(x, [[0, 0], [2, 1], [0, 3], [0, 0]], mode=mode)
    batches = d.SPACE_TO_BATCH_ND(x, [7, 3], [[0, 0], [0, 0]])
    yield batches
    yield d.BATCH_TO_SPACE_ND(batches, [3, 7], [[0, 1], [2, 0]])
    yield d.GATHER(x, d.input([2, 3], int32, most=8), axis=2)


def functions_of_codes(d, x):
    scale, zero = x.quantizer
    yield d.LOGISTIC(x, quantizer=SHARES)
    yield d.TANH(x, quantizer=SIGNED_UNIT)
    yield d.RELU6(x)
    for op in "RELU", "HARD_SWISH", "ABS":
        yield getattr(d, op)(x, quantizer=(scale * d.random.uniform(0.5, 1.5), -100))
    yield d.LEAKY_RELU(x, alpha=0.3, quantizer=(scale * 0.77, -50))
    positive = d.MAXIMUM(x, d.constant(np.array([zero], int8), x.quantizer))
    yield d.RSQRT(positive, quantizer=(d.random.uniform(2e-3, 4e-3) / scale**0.5, -128))


def arithmetic_on_codes(d, x, y):
    for op in "ADD", "SUB", "MUL":
        yield getattr(d, op)(
            x, y, quantizer=(0.083, 9), fusedActivationFunction=RELU6 * (op == "SUB")
        )
    yield d.SQUARED_DIFFERENCE(x, y, quantizer=(0.21, -128))
    yield d.PRELU(x, y, quantizer=(0.06, 4))
    yield d.LESS(x, y, dtype=bool)
    yield d.QUANTIZE(x, quantizer=(0.031, 17))


def reductions_of_codes(d, x):
    yield d.MEAN(x, [1, 2], keepDims=True, quantizer=(0.007, 5))
    yield d.MEAN(x, [-1])
    yield d.SUM(x, [0, 2], quantizer=(0.2, -3))
    yield d.REDUCE_MAX(x, [1])
    yield d.ARG_MAX(x, 3, dtype=int32, outputType=2)
    yield d.SOFTMAX(x, beta=1.0, quantizer=SHARES)
    yield d.SOFTMAX(d.RESHAPE(x, [-1, 126]), beta=3.5, dtype=int16, quantizer=(2**-16, -32768))


def real_functions(d, x, y):
    """They are summed, so that few kernels are built."""
    size = d.ADD(d.ABS(x), [0.5])
    unary = "NEG SIGN FLOOR CEIL ROUND EXP SIN COS TANH LOGISTIC ELU GELU SQUARE HARD_SWISH"
    terms = [getattr(d, op)(x) for op in f"{unary} RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1".split()]
    terms += [getattr(d, op)(size) for op in ("LOG", "SQRT", "RSQRT")]
    terms += [d.GELU(x, approximate=True), d.LEAKY_RELU(x, alpha=0.3), d.POW(size, y)]
    terms += [getattr(d, op)(x, y) for op in ("MUL", "MAXIMUM", "MINIMUM", "PRELU")]
    terms += [getattr(d, op)(y, size) for op in ("DIV", "FLOOR_DIV", "FLOOR_MOD")]
    terms += [d.SUB(x, y, fusedActivationFunction=RELU), d.SQUARED_DIFFERENCE(x, y)]
    yield d.ADD_N(*terms)
    rounded, truths = (d.ROUND(x), d.ROUND(y)), []
    for op in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
        truths.append(getattr(d, op)(*rounded, dtype=bool))
    truths += [d.LOGICAL_OR(d.LOGICAL_NOT(truths[1]), d.LOGICAL_AND(truths[3], truths[1]))]
    yield d.ADD_N(*(d.SELECT_V2(z, [2.0**i], [0.0], dtype=float32) for i, z in enumerate(truths)))
    yield d.REDUCE_ANY(truths[0], [3])


def real_reductions(d, x):
    for op in "MEAN", "SUM", "REDUCE_MIN", "REDUCE_PROD":
        yield getattr(d, op)(x, [0, -1], keepDims=op == "SUM")
    yield d.ARG_MIN(x, -2, dtype=int64, outputType=4)
    yield d.SOFTMAX(x, beta=0.7)
    yield d.LOG_SOFTMAX(d.L2_NORMALIZATION(x))
    yield d.CUMSUM(x, 2, exclusive=True, reverse=True)
    yield d.L2_POOL_2D(x, **pool((2, 3)))


def real_rearrangements(d, x):
    """What the test of int8 leaves out."""
    places = d.input([2, 3, 2], int32, most=1)
    yield d.STRIDED_SLICE(x, [0, 0, 1], [0, 0, 4], [1, 1, 2], ellipsisMask=1, newAxisMask=2)
    yield d.STRIDED_SLICE(x, [1, 2, 0, 1], [1, 3, 4, 2], [1] * 4, offset=True)
    yield d.SPACE_TO_BATCH_ND(x, [2, 3], [[1, 0], [2, 1]])
    yield d.TILE(x, [2, 1, 1, 3])
    yield d.PADV2(x, [[1, 0], [0, 0], [0, 0], [0, 1]], 2.5)
    yield d.GATHER(x, places, axis=2, batchDims=1)
    yield d.GATHER_ND(x, places)
    yield d.ONE_HOT(places, 3, 2.0, -1.0, axis=1, dtype=float32)
    yield d.BROADCAST_TO(d.CAST(places, dtype=float32), [4, 2, 3, 2])
    yield d.FILL(d.constant([2, 3]), 1.5, dtype=float32)
    yield d.ADD(d.RANGE(d.constant(9), 1, -2), d.SHAPE(x, dtype=int32, outType=2))


def stored_forms(d, x):
    halves = d.DEQUANTIZE(d.constant(d.noise((5, 1, 1, 6), np.float16)), dtype=float32)
    yield d.CONV_2D(x, halves, d.noise(5), **window())
    codes = d.constant(d.noise((6, 4), int8), ([0.01, 0.02, 0.03, 0.04], 0), axis=1)
    yield d.BATCH_MATMUL(x, d.DEQUANTIZE(codes, dtype=float32))


def layer_of_int4(d, x):
    packed = d.constant(d.noise(32, int8), (0.01, 0))
    d.graph.tensors[-1].type, d.graph.tensors[-1].shape = schema.TensorType.INT4, [3, 21]
    return d.FULLY_CONNECTED(x, packed, None)


def tiled_layers(d):
    """A shape for each tile that rounds by itself, on its usual path and on its general one."""
    for channels, sides, side, stride in TILED_SHAPES:
        dims, axis = ((1, side, side, channels), 3) if side > 1 else ((channels, 1, 1, channels), 0)
        layer = partial(d.DEPTHWISE_CONV_2D, depthMultiplier=1) if side > 1 else d.CONV_2D
        x = d.input([1, *sides, channels], int8, (0.043, -11))
        yield layer(x, *weights(d, x, dims, axis), **window([stride] * 2), quantizer=(0.04, 3))
        # Multipliers of up to 1.2, of sums that are small enough for them.
        x, bias = d.input([1, *sides, channels], int8, (3.0, 1), 2), d.noise(channels, int32, 50)
        bounded = window([stride] * 2, SAME, RELU_N1_TO_1)
        yield layer(x, weights(d, x, dims, axis)[0], bias, **bounded, quantizer=(0.01, 3))


class Results(unittest.TestCase):
    def check(self, name, d, outputs, oracle, isa="portable"):
        file = d.save(name, *outputs)
        run(*OPKILN, "compile", file, "-o", name, *(isa if x == "portable" else x for x in QUICK))
        model = CompiledModel(FOLDER / name)
        for _ in range(3):
            inputs = d.sample()
            pairs = zip(outputs, model(*inputs), oracle(file, inputs), strict=True)
            for output, found, wanted in pairs:
                with self.subTest(d.graph.tensors[output.number].name):
                    if wanted.dtype == float32 and oracle is litert_results:
                        assert_allclose(found, wanted, 1e-5, 2e-5, strict=True)
                    else:
                        assert_array_equal(found, wanted, strict=True)

    def test_int8_has_the_bits_of_tflite_micro(self):
        d = TfliteBuilder()
        x, y = d.input([2, 7, 9, 6], int8, (0.043, -11)), d.input([9, 6], int8, (0.017, 30))
        outputs = [*products(d, x, quantizer=(0.061, -20)), *images(d, x), *rearrangements(d, x)]
        outputs += [*arithmetic_on_codes(d, x, y), *reductions_of_codes(d, x)]
        outputs += [*functions_of_codes(d, x), layer_of_int4(d, x)]
        ties = d.MUL(d.ROUND(d.MUL(d.input([300]), [150.0])), [0.125])
        outputs += [
            d.QUANTIZE(ties, dtype=int8, quantizer=(0.25, 3)),
            d.DEQUANTIZE(x, dtype=float32),
        ]
        self.check("int8", d, outputs, micro_results)
        self.check("int8_for_firmware", d, outputs, micro_results, "mcu")

    def test_the_fast_tiles_have_them_too(self):
        d = TfliteBuilder()
        self.check("tiles", d, list(tiled_layers(d)), micro_results, BEST_SET)

    def test_uint8_has_the_bits_of_litert(self):
        d = TfliteBuilder()
        x, output = d.input([2, 7, 9, 6], uint8, (0.043, 117)), {"quantizer": (0.061, 100)}
        halved = window((2, 2), SAME, RELU6)
        each = window(depthMultiplier=1)
        outputs = [
            d.CONV_2D(x, *weights(d, x, (5, 3, 2, 6), 0, False), **halved, **output),
            d.DEPTHWISE_CONV_2D(x, *weights(d, x, (1, 3, 3, 6), 3, False), **each, **output),
            d.AVERAGE_POOL_2D(x, **pool((3, 2), (2, 2))),
            d.MAX_POOL_2D(x, **pool((3, 2), (2, 2))),
            d.ADD(x, d.input([6], uint8, (0.02, 3)), **output),
            d.SUB(x, d.input([6], uint8, (0.07, 200)), **output),
            d.SOFTMAX(x, beta=1.0, quantizer=(1 / 256, 0)),
            d.QUANTIZE(x, dtype=int8, quantizer=(0.043, -11)),
        ]
        self.check("uint8", d, outputs, litert_results)

    def test_floats(self):
        d = TfliteBuilder()
        x, y = d.input([2, 7, 9, 6]), d.input([9, 6])
        outputs = [*products(d, x), *images(d, x), *stored_forms(d, x), *real_functions(d, x, y)]
        outputs += [*real_reductions(d, x), *real_rearrangements(d, x)]
        self.check("floats", d, outputs, litert_results)


def folded(file):
    """The outputs of a model of constants, which needs no build."""
    return [each.array for each in read_model(file, []).graph.end.inputs]


class Arithmetic(unittest.TestCase):
    def test_every_code_at_scales_that_make_ties(self):
        """A multiplier that is off by one f32 rounding moves such a tie."""
        every_code = np.arange(-128, 128).astype(int8)
        for seed in range(30):
            d = TfliteBuilder(seed)
            scale, other = 10 ** d.random.uniform(-2.5, -0.5, 2)
            steps, zero = d.random.integers(3, 60, 2).tolist()
            ratio = (int(steps * d.random.uniform(0.6, 1.9)) + 0.5) / steps
            x = d.constant(every_code.reshape(1, 256, 1, 1), (scale, zero))
            y = d.constant(every_code.reshape(1, 256), (other, -zero))
            rows = d.constant(d.noise((2, 5, 21, 6), int8), x.quantizer)
            outputs = [*functions_of_codes(d, x), *reductions_of_codes(d, rows)]
            ties = {"quantizer": (scale / ratio, 0)}
            outputs += [getattr(d, op)(x, **ties) for op in ("RELU", "ABS", "QUANTIZE")]
            outputs += [d.LEAKY_RELU(x, alpha=0.3, quantizer=(0.3 * scale / ratio, 0))]
            outputs += [d.MEAN(x, [2], **ties), d.ADD(x, y, **ties), d.SUB(x, y, **ties)]
            ties = {"quantizer": (scale * other / ratio, 0)}
            outputs += [
                d.MUL(x, y, **ties),
                d.BATCH_MATMUL(x, y, **ties),
                d.EQUAL(x, y, dtype=bool),
            ]
            file = d.save("ties", *outputs)
            for output, *pair in zip(outputs, folded(file), micro_results(file, []), strict=True):
                assert_array_equal(*pair, f"{d.graph.tensors[output.number].name}, seed {seed}")

    def test_a_softmax_whose_sum_is_too_large_for_tflite_micro(self):
        d, codes = TfliteBuilder(), np.full((2, 5000), -128, int8)
        codes[1, :2] = 127
        shares = d.SOFTMAX(d.constant(codes, (0.1, 0)), beta=1.0, quantizer=SHARES)
        assert_array_equal(*folded(d.save("long", shares)), np.where(codes > 0, 0, -128))

    def test_integers_and_truth_values(self):
        d = TfliteBuilder()
        x, y = d.constant(d.noise((3, 3), int32) % 41 - 20), d.constant([-4, 3, 7])
        outputs = [getattr(d, op)(x, y) for op in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")]
        outputs += [d.MEAN(x, [1]), d.RANK(x), d.BROADCAST_ARGS(d.constant([2, 1, 3]), [5, 1])]
        outputs += [d.SELECT(np.array([True, False, True]), x, d.ZEROS_LIKE(x))]
        outputs += [d.REDUCE_ALL(d.LESS(x, [12], dtype=bool), [0])]
        table = d.constant(d.noise((4, 5), int8), (0.25, 0))
        outputs += [d.EMBEDDING_LOOKUP([3, 0, 3], table, dtype=float32)]
        file = d.save("integers", *outputs)
        for output, *pair in zip(outputs, folded(file), litert_results(file, []), strict=True):
            assert_array_equal(*pair, d.graph.tensors[output.number].name, strict=True)

    def test_hybrid_weights_are_their_real_values(self):
        d, scales = TfliteBuilder(), float32([0.01, 0.02, 0.03])
        x, codes = d.noise((4, 5)), d.noise((3, 5), int8)
        file = d.save("hybrid", d.FULLY_CONNECTED(d.constant(x), d.constant(codes, (scales, 0))))
        assert_allclose(*folded(file), x @ codes.T * scales, atol=1e-5)


def small_network(name):
    d = TfliteBuilder()
    x = d.input([1, 6, 6, 2], int8, (0.05, 1))
    y = d.CONV_2D(x, *weights(d, x, (2, 3, 3, 2)), **window())
    y = d.MAX_POOL_2D(d.PAD(d.ADD(x, y), [[0, 0], [1, 1], [1, 1], [0, 0]]), **pool((2, 2)))
    y = d.RESHAPE(y, [-1, 2])
    return d.save(name, d.SOFTMAX(y, beta=1.0, quantizer=SHARES))


class Files(unittest.TestCase):
    def refusal(self, d, *outputs):
        done = attempt(*OPKILN, "scan", d.save("refused", *outputs, has_shapes=False))
        self.assertEqual(done.returncode, 1)
        self.assertNotIn("Traceback", done.stderr)
        return done.stderr

    def test_images_stay_where_they_are(self):
        calls = read_network(small_network("small"), [], HOST).calls
        entries = [entry for call in calls for entry in call.kernel.entries]
        self.assertEqual(entries[0]["rounding"], "tflite")
        self.assertNotIn("relayout", [entry["op"] for entry in entries])

    def test_another_input_shape(self):
        graph = read_model(small_network("small"), ["3x4x5x2"]).graph
        self.assertEqual(graph.end.inputs[0].dims, (3 * 6 * 7, 2))

    def test_weights_behind_the_flatbuffer_and_only_the_newer_operator_code(self):
        d, numbers = TfliteBuilder(), float32([1, -2, 3])
        result = d.NEG(d.constant(numbers))
        d.model.buffers[1] = schema.BufferT(offset=1024, size=numbers.nbytes)
        d.model.operatorCodes[0].deprecatedBuiltinCode = 0
        file = d.save("large", result, has_shapes=False)
        file.write_bytes(file.read_bytes().ljust(1024) + numbers.tobytes())
        assert_array_equal(*folded(file), -numbers)

    def test_all_faults_are_listed_and_each_missing_operator_once(self):
        d = TfliteBuilder()
        x, codes = d.input([1, 4, 4, 2]), d.input([1, 4, 4, 2], int8, (0.1, 5))
        d.SVDF(x)  # No output needs it.
        message = self.refusal(
            d,
            d.Mine(d.UNIQUE(d.UNIQUE(d.ADD(x, x, fusedActivationFunction=4)))),
            d.EXP(codes),
            d.LOGISTIC(codes),
            d.RELU(codes, quantizer=(0.0, 0)),
            d.SPACE_TO_BATCH_ND(codes, [1, 1], [[1, 0], [0, 0]]),
            d.CONCATENATION(codes, codes, quantizer=(0.2, 5)),
            d.RESHAPE(x, d.input([2], int32)),
            d.MUL(*[d.input([2], int16, (0.1, 0))] * 2),
        )
        for wanted in [
            'the operator "UNIQUE" is not supported, in 2 node(s)',
            'the operator "custom:Mine" is not supported, in 1 node(s)',
            "(ADD): its fused activation must be",
            "(EXP): it is not supported on int8",
            "(LOGISTIC): its output must have the scale 0.00390625 and the zero point -128",
            "has a scale that is not positive",
            "pads it with the code 0",
            "(CONCATENATION): its inputs must have its output's scale",
            "(RESHAPE): its shape must be constant",
            "(MUL): it is not supported on int16",
        ]:
            self.assertEqual(message.count(wanted), 1, message)
        self.assertNotIn("SVDF", message)

    def test_limits(self):
        d = TfliteBuilder()
        self.assertIn("the limit is", self.refusal(d, d.TILE(d.input([4, 4]), [1 << 20] * 2)))

    def test_a_cut_or_damaged_file_is_read_or_refused(self):
        content, file = small_network("small").read_bytes(), FOLDER / "damaged.tflite"
        for length in range(0, len(content) - 16, 7):
            file.write_bytes(content[:length])
            with self.assertRaisesRegex(Refusal, "cut short|not a TensorFlow Lite model"):
                read_model(file, [])
        random = np.random.default_rng(1)
        for place in range(len(content)):
            file.write_bytes(content[:place] + random.bytes(1) + content[place + 1 :])
            with self.subTest(place), suppress(Refusal):
                read_network(file, [], HOST)

    def test_the_manual_names_each_operator_in_its_row(self):
        rows = re.findall(
            r"^\| ([a-z0-9, ]+) \| (`.*) \|$", (ROOT / "docs/tflite.md").read_text(), re.M
        )
        stated = {
            op: set(forms.split(", ")) for forms, ops in rows for op in re.findall(r"\w+", ops)
        }
        self.assertEqual(stated, {op: set(forms) for op, forms in TRANSLATIONS.items()})
