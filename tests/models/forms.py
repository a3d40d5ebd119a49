"""Seeded nodes in the forms that ONNX's own cases lack, with ONNX Runtime's results.

Each function yields the models of one family. Sizes are odd and past the widest vector.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import onnxruntime
from merging import Case
from onnx import TensorProto, helper, numpy_helper

F32, I8, U8, I32, I64 = np.float32, np.int8, np.uint8, np.int32, np.int64
TOLERANCE = 1e-5  # Of an element, and also of the largest in its result.
random = np.random.default_rng()


@dataclass
class Data:
    """An input at run time. Any other operand is a constant."""

    array: np.ndarray


def noise(*dims, scale=1.0):
    return (scale * random.standard_normal(dims)).astype(F32)


def whole(low, high, *dims, dtype=I64):
    return random.integers(low, high, dims, dtype, endpoint=True)


def codes(dtype, *dims):
    return whole(np.iinfo(dtype).min, np.iinfo(dtype).max, *dims, dtype=dtype)


def weight_codes(beside, *dims):
    """Without VNNI, ONNX Runtime's sums saturate on unsigned inputs unless weights have 7 bits."""
    return whole(-64, 63, *dims, dtype=I8) if beside == U8 else codes(I8, *dims)


def data(*dims):
    return Data(noise(*dims))


def floats(*values):
    return np.array(values, F32)


def pick(*choices):
    return choices[random.integers(len(choices))]


def node(op, opset, /, *operands, outputs=1, **attributes):
    """With an `opset` of None it is one of com.microsoft. None also leaves an operand out."""
    names = ["" if each is None else f"in{i}" for i, each in enumerate(operands)]
    graph = helper.make_graph([], op, [], [])
    feeds, domain = {}, "" if opset else "com.microsoft"
    for name, each in zip(names, operands, strict=True):
        if isinstance(each, Data):
            kind = helper.np_dtype_to_tensor_dtype(each.array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, kind, each.array.shape))
            feeds[name] = each.array
        elif name:
            array = np.asarray(each, F32 if isinstance(each, float) else None)
            graph.initializer.append(numpy_helper.from_array(array, name))
    results = [f"out{i}" for i in range(outputs)]
    graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    graph.node.append(helper.make_node(op, names, results, domain=domain, **attributes))
    opsets = [helper.make_opsetid("", opset or 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Else its sums of 8-bit products saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    largest = max(np.abs(x[np.isfinite(x)]).max(initial=0) * (x.dtype == F32) for x in expected)
    shapes = [np.shape(each.array if isinstance(each, Data) else each) for each in operands]
    title = f"{op}-{opset} {shapes} {attributes}"
    return Case(title, model, list(feeds.values()), expected, TOLERANCE, TOLERANCE * largest)


def old_attributes():
    x = data(2, 5, 7, 19)
    yield node("Clip", 7, x, min=-0.3, max=0.8)
    yield node("Clip", 7, x, max=0.8)
    yield node("Clip", 13, x, None, Data(np.array(0.5, F32)))
    yield node("Slice", 9, x, starts=[1, -9], ends=[99, -2], axes=[1, 3])
    yield node("Split", 11, x, outputs=2, axis=-1, split=[3, 16])
    yield node("Split", 18, x, outputs=3, axis=2, num_outputs=3)
    yield node("Squeeze", 11, data(1, 5, 1, 19), axes=[-2])
    yield node("Squeeze", 13, data(1, 5, 1, 19))
    yield node("Unsqueeze", 11, x, axes=[-1, 0])
    yield node("Flatten", 11, x, axis=-3)
    yield node("Dropout", 7, x, ratio=0.3)
    yield node("TopK", 9, x, outputs=2, k=3, axis=2)
    yield node("Scatter", 9, data(3, 19), [[2] * 19], data(1, 19))
    for op, axis in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), (None, -2)):
        yield node(op, pick(11, 12), x, axis=axis)
        yield node(op, 13, x, axis=axis or 1)
    for mode in ("constant", "reflect", "edge"):
        yield node("Pad", 7, x, pads=[0, 0, 2, 1, 0, 0, 0, 3], mode=mode, value=1.5)
        yield node("Pad", 13, x, [0, 0, -2, 4, 0, 0, 3, -1], mode=mode)
    yield node("Pad", 19, x, [2, 8, 1, 3], None, [-1, 2], mode="wrap")


def movements():
    x = data(3, 5, 6, 35)
    for _ in range(6):
        axes = random.permutation(4)[:2] - pick(0, 4)
        yield node("Slice", 13, x, whole(-7, 7, 2), whole(-40, 40, 2), axes, [pick(1, 2), -3])
        yield node("Transpose", 13, x, perm=random.permutation(4).tolist())
    yield node("Slice", 13, x, [-1], [np.iinfo(I64).min], [-1], [-1])
    for axis, size in enumerate(x.array.shape):
        yield node("Gather", 13, x, Data(whole(-size, size - 1, 2, 3)), axis=axis - 4)
        yield node("GatherElements", 13, x, Data(whole(-size, size - 1, 2, 4, 5, 33)), axis=axis)
        yield node("Concat", 13, x, noise(*x.array.shape), x, axis=axis - 4)
        yield node("CumSum", 14, x, axis, exclusive=axis % 2, reverse=axis // 2)
    yield node("GatherND", 13, x, Data(whole(-5, 4, 3, 7, 2)), batch_dims=1)
    yield node("Tile", 13, x, [2, 1, 3, 2])
    yield node("Expand", 13, data(5, 1, 35), [2, 1, 3, 1])
    yield node("Trilu", 14, x, -2, upper=0)
    yield node("OneHot", 11, Data(whole(-9, 9, 5, 7)), 7, floats(-1, 2), axis=1)
    yield node("ReverseSequence", 10, x, Data(whole(1, 5, 3)), batch_axis=0, time_axis=1)
    yield node("SpaceToDepth", 13, data(2, 3, 6, 38), blocksize=2)
    for mode in ("DCR", "CRD"):
        yield node("DepthToSpace", 13, data(2, 18, 3, 19), blocksize=3, mode=mode)
    for reduction in ("add", "mul", "max"):
        places = whole(-5, 4, 3, 9, 6, 20)
        yield node("ScatterElements", 18, x, places, data(3, 9, 6, 20), axis=1, reduction=reduction)
        yield node("ScatterND", 18, x, whole(-3, 2, 11, 2), data(11, 6, 35), reduction=reduction)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    yield node("Col2Im", 18, data(2, 3 * 6, 4 * 17), [7, 19], [2, 3], **window)


def reductions():
    x = data(3, 18, 5, 37)
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"):
        for axes in ([-1], [1], pick([0, 2], [-2, -1], [1, 3], None)):
            given = Data(1 + x.array / 16) if kind == "Prod" and axes else x
            yield node(f"Reduce{kind}", 11, given, axes=axes, keepdims=pick(0, 1))
    for dtype, kind in itertools.product((I32, I64), ("Sum", "Mean", "Max")):
        yield node(f"Reduce{kind}", 18, Data(whole(-99, 99, 5, 37, dtype=dtype)), [pick(0, 1)])
    ties = Data(whole(-3, 3, 18, 37).astype(F32))
    for axis, is_last in itertools.product((0, -1), (0, 1)):
        yield node(pick("ArgMax", "ArgMin"), 13, ties, axis=axis, select_last_index=is_last)
        yield node("TopK", 11, ties, [9], outputs=2, axis=axis, largest=is_last)
        yield node("LpNormalization", 13, x, axis=axis, p=1 + is_last)
    for axis in (-1, 2):
        scale, bias = (noise(*x.array.shape[axis:]) for _ in range(2))
        yield node("LayerNormalization", 17, x, scale, bias, axis=axis, outputs=pick(1, 3))
        yield node("RMSNormalization", 23, x, Data(scale), axis=axis)
    yield node("InstanceNormalization", 13, data(2, 18, 37), noise(18), noise(18), epsilon=0.01)
    yield node("GroupNormalization", 21, x, noise(18), noise(18), num_groups=3)
    yield node("BatchNormalization", 9, data(5, 37), *noise(3, 37), 0.5 + abs(noise(37)))
    yield node("LRN", 13, x, size=5, alpha=0.3, beta=0.6, bias=2.0)
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", (2, 3, 5, 19), (2, 3, 18, 19)),
        ("...ij,jk", (2, 5, 19), (19, 18)),
        ("ij,jk,kl->li", (5, 19), (19, 7), (7, 18)),
        ("iij->j", (5, 5, 19)),
    ]:
        yield node("Einsum", 12, *(data(*each) for each in shapes), equation=equation)


def elementwise():
    x = data(3, 5, 37)
    for op in ("Elu", "Selu", "Celu", "Softsign", "Mish", "HardSigmoid", "ThresholdedRelu"):
        yield node(op, 18, x)
    yield node("Celu", 12, x, alpha=2.5)
    yield node("Selu", 7, x, alpha=1.5, gamma=0.7)
    yield node("PRelu", 9, x, noise(5, 1))
    yield node("Pow", 13, x, Data(whole(-2, 3, 37)))
    yield node("Pow", 13, Data(abs(x.array)), 0.5)
    yield node("Mean", 8, x, data(37), noise(3, 1, 1))
    yield node("Where", 16, Data(noise(5, 1) > 0), x, noise(37))
    yield node("Mod", 13, x, data(37), fmod=1)
    for dtype in (I8, I32, I64):
        left, right = whole(-99, 99, 5, 37, dtype=dtype), whole(-9, 8, 37, dtype=dtype) | 1
        for op in ("Div", "Mod", "Mul"):
            yield node(op, 14, Data(left), Data(right))
    for kind in ("INT32", "INT64", "BOOL", "FLOAT16"):
        yield node("Cast", 13, Data(x.array * 9), to=getattr(TensorProto, kind))


def padding(size):
    """Explicit, or one of the automatic forms."""
    mode = pick("NOTSET", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
    pads = [int(whole(0, each - 1)) for each in size * 2]
    return {"pads": pads} if mode == "NOTSET" else {"auto_pad": mode}


def pools():
    for _ in range(36):
        op, rank = pick("MaxPool", "AveragePool", "LpPool"), pick(1, 2, 2, 3)
        size, strides = pick([3, 3, 3], [2, 2, 2], [2, 3, 2])[:rank], [pick(1, 2)] * rank
        more = padding(size)
        if "pads" in more:  # ONNX Runtime's automatic padding ignores these two.
            more |= {"ceil_mode": pick(0, 1), "dilations": [pick(1, 1, 2)] * rank}
        if op == "AveragePool":
            is_agreed = not more.get("ceil_mode") or max(more["dilations"]) == 1
            more["count_include_pad"] = pick(0, int(is_agreed))
        x, outputs = data(2, 5, *[6, 8, 37][-rank:]), pick(1, 1, 2) if op == "MaxPool" else 1
        if outputs == 2:
            more["storage_order"] = pick(0, 1)
        yield node(op, 19, x, outputs=outputs, kernel_shape=size, strides=strides, **more)
    yield node("MaxPool", 12, Data(codes(I8, 1, 19, 9, 37)), kernel_shape=[3, 3], pads=[1] * 4)
    for op in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
        yield node(op, 13, data(2, 19, *pick([37], [5, 7], [3, 4, 5])))


def convolutions():
    for op in ["Conv", "ConvTranspose"] * 12:
        rank, (groups, inputs, outputs) = pick(1, 2, 2, 3), pick((1, 5, 19), (3, 2, 6), (18, 1, 1))
        size = pick([3, 3, 3], [2, 3, 2])[:rank]
        more = padding(size) | {"strides": [pick(1, 2)] * rank, "group": groups}
        sides = [4, 7, 19][-rank:]
        if "pads" in more:
            sides, more["dilations"] = [5, 7, 19][-rank:], [pick(1, 2)] * rank
        if op == "ConvTranspose" and "pads" in more and more["strides"][0] > 1:
            more["output_padding"] = whole(0, 1, rank).tolist()
        channels = (groups * outputs, inputs) if op == "Conv" else (groups * inputs, outputs)
        weights, bias = noise(*channels, *size), pick(None, noise(groups * outputs))
        x = data(2, groups * inputs, *sides)
        yield node(op, 11, x, pick(weights, weights, Data(weights)), bias, **more)
    for shape in ([12, 37], [13, 36]):
        x, weights = data(1, 5, 6, 18), noise(5, 19, 3, 3)
        yield node("ConvTranspose", 11, x, weights, strides=[2, 2], output_shape=shape)


def products():
    for left, right in [
        ((19,), (19, 37)),
        ((2, 5, 19), (19,)),
        ((2, 1, 5, 19), (3, 19, 37)),
        ((5, 19), (1, 1, 19, 37)),
    ]:
        yield node("MatMul", 13, data(*left), data(*right))
        yield node("MatMul", 13, data(*left), noise(*right))
        yield node("MatMul", 13, noise(*left), data(*right))
    for a, b, addend in [(0, 0, (37,)), (0, 1, (5, 1)), (1, 0, (5, 37)), (1, 1, ())]:
        left, right = data(*[5, 19][:: 1 - 2 * a]), noise(*[19, 37][:: 1 - 2 * b])
        added = np.asarray(noise(*addend))
        yield node("Gemm", 9, left, right, added, transA=a, transB=b, alpha=0.5, beta=-2.0)
    yield node(
        "MatMul", 13, Data(whole(-99, 99, 5, 19, dtype=I32)), whole(-9, 9, 19, 37, dtype=I32)
    )
    heads = [data(2, count, length, 19) for count, length in ((4, 37), (2, 37), (2, 37))]
    yield node("Attention", 23, *heads, is_causal=1)
    yield node("Attention", 23, *heads, Data(noise(37, 37) > -1), scale=0.4)


def recurrences():
    for (op, gates), direction in itertools.product(
        (("RNN", 1), ("GRU", 3), ("LSTM", 4)), ("forward", "reverse", "bidirectional") * 2
    ):
        ways, size = 1 + (direction == "bidirectional"), 19
        weights = [noise(ways, gates * size, each, scale=0.3) for each in (7, size)]
        lengths = pick(None, Data(np.array([5, 2, 3], I32)), np.array([1, 5, 4], I32))
        operands = [pick(None, noise(ways, 2 * gates * size)), lengths]
        operands += [pick(None, data(ways, 3, size)) for _ in range(1 + (op == "LSTM"))]
        more = {"direction": direction, "hidden_size": size, "clip": pick(None, 0.8)}
        if op == "GRU":
            more["linear_before_reset"] = pick(0, 1)
        if op == "LSTM":
            operands.append(pick(None, noise(ways, 3 * size)))
            more["input_forget"] = pick(0, 0, 1)
        if op != "RNN" and pick(0, 0, 1):
            more["activations"] = ["HardSigmoid", "Softsign", "Tanh"][: gates - 1] * ways
            more |= {"activation_alpha": [0.25] * ways, "activation_beta": [0.4] * ways}
        yield node(op, 14, data(5, 3, 7), *weights, *operands, outputs=2 + (op == "LSTM"), **more)


def resizings():
    x = data(1, 3, 9, 22)
    coordinates = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    for mode, way in itertools.product(("nearest", "linear", "cubic"), coordinates):
        more = {"mode": mode, "coordinate_transformation_mode": way}
        if mode == "nearest":
            more["nearest_mode"] = pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        yield node("Resize", 13, x, None, floats(1, 1, pick(2, 3), pick(0.5, 1.5)), **more)
        yield node("Resize", 11, x, floats(), floats(), [1, 3, pick(4, 17), pick(8, 64)], **more)
    for mode in ("nearest", "linear"):
        yield node("Upsample", 7, x, scales=[1.0, 1.0, 2.0, 3.0], mode=mode)
        yield node("Upsample", 9, x, floats(1, 1, 1.5, 2), mode=mode)
        yield node("Resize", 10, x, floats(1, 1, 0.75, 0.5), mode=mode)
        yield node("Resize", 13, x, None, floats(1, 1, 1.25, 0.75), mode=mode)
        yield node("Resize", 10, data(1, 3, 9, 10), floats(1, 1, 1 / 3, 1.2), mode=mode)
        yield node("Resize", 13, data(2, 3, 19), None, floats(1, 1, 2), mode=mode)
        yield node("Resize", 13, data(1, 2, 3, 4, 9), None, floats(1, 1, 2, 2, 2), mode=mode)
        yield node("Resize", 13, data(1, 4, 5, 19), None, floats(1, 2, 2, 1), mode=mode)
        yield node("Resize", 13, Data(codes(U8, 1, 3, 5, 19)), None, floats(1, 1, 2, 2), mode=mode)
    for mode in ("linear", "cubic"):
        yield node("Resize", 18, x, None, None, [4, 7], axes=[2, 3], mode=mode, antialias=1)
    modes = itertools.product(("nearest", "linear", "cubic"), ("zeros", "border", "reflection"))
    for mode, outside in modes:
        more = {"mode": mode, "padding_mode": outside, "align_corners": pick(0, 1)}
        yield node("GridSample", 20, data(2, 19, 6, 7), data(2, 3, 7, 2), **more)
    yield node("GridSample", 16, data(2, 19, 6, 7), data(2, 3, 7, 2), mode="bilinear")


def spectra():
    yield node("DFT", 17, data(2, 19, 3, 1), onesided=1)
    yield node("DFT", 20, data(2, 3, 19, 2), 16)
    yield node("DFT", 20, data(2, 3, 19, 2), inverse=1, onesided=1)
    yield node("DFT", 20, data(2, 19, 3, 2), 32, 1)
    yield node("STFT", 17, data(2, 99, 1), 7, noise(20))
    yield node("STFT", 17, data(1, 99, 2), 16, None, 32, onesided=0)


def quantizer(dtype, scale):
    return [
        F32(scale * random.uniform(0.8, 1.2)),
        np.asarray(codes(dtype) // 4 + (dtype == U8) * 96, dtype),
    ]


def quantized():
    for dtype in (I8, U8):

        def coded(*dims, dtype=dtype):
            return [Data(codes(dtype, *dims)), *quantizer(dtype, 0.02)]

        scales, zeros = abs(noise(19)) / 50 + 0.01, codes(dtype, 19)
        yield node("QuantizeLinear", 10, data(5, 37), *quantizer(dtype, 0.02))
        yield node("QuantizeLinear", 13, data(19, 5), scales, zeros, axis=-2)
        yield node("DequantizeLinear", 13, Data(codes(dtype, 5, 19)), scales, zeros)
        x, out = coded(1, 6, 7, 19), quantizer(dtype, 0.2)
        for groups, zero in ((1, I8(0)), (1, I8(-7)), (6, I8(0))):
            more = {"pads": [1, 0, 1, 2], "group": groups}
            weights, bias = (
                weight_codes(dtype, 18, 6 // groups, 3, 3),
                whole(-999, 999, 18, dtype=I32),
            )
            scale = pick(scales[:18], scales[0])
            yield node("QLinearConv", 10, *x, weights, scale, zero, *out, bias, **more)
            yield node("ConvInteger", 10, x[0], weights, Data(x[2]), zero, **more)
        x, weights = coded(5, 37), weight_codes(dtype, 37, 19)
        yield node("MatMulInteger", 10, x[0], weights, Data(x[2]), codes(I8, 19))
        yield node("QLinearMatMul", 10, *x, weights, scales, np.zeros(19, I8), *out)
        yield node("QLinearMatMul", 10, *x, *coded(2, 37, 19), *out)
        bias = whole(-999, 999, 19, dtype=I32)
        yield node("QGemm", None, *x, weights.T, scales, np.zeros(19, I8), bias, *out, transB=1)
        yield node("QGemm", None, *x, weights, 0.01, I8(3), bias, alpha=0.5)
        yield node("MatMulIntegerToFloat", None, x[0], weights, x[1], scales, x[2], None, noise(19))
        weights = weight_codes(U8, 37, 19) if dtype == I8 else codes(U8, 37, 19)
        yield node("DynamicQuantizeMatMul", None, data(5, 37), weights, scales, zeros)
        x, out = coded(2, 5, 6, 19), quantizer(dtype, 0.03)
        for op in ("QLinearAdd", "QLinearMul"):
            yield node(op, None, *x, *coded(5, 1, 19), *out)
        yield node("QLinearSigmoid", None, *x, *quantizer(dtype, 0.01))
        yield node("QLinearLeakyRelu", None, *x, *out, alpha=0.1)
        yield node("QLinearConcat", None, *out, *x, *coded(2, 3, 6, 19), axis=1)
        for is_last in (0, 1):
            yield node("QLinearGlobalAveragePool", None, *x, *out, channels_last=is_last)
            window = {"kernel_shape": [3, 3], "pads": [1] * 4, "channels_last": is_last}
            yield node("QLinearAveragePool", None, *x, *out, **window)
        lowest = dtype(np.iinfo(dtype).min)
        yield node("QLinearSoftmax", None, *x, 1 / 256, lowest, axis=-1, opset=13)
    yield node("DynamicQuantizeLinear", 11, data(5, 37), outputs=3)


def fused():
    x = data(2, 5, 37)
    yield node("Gelu", None, x)
    yield node("QuickGelu", None, x, alpha=1.5)
    for op in ("FastGelu", "BiasGelu"):
        yield node(op, None, x, noise(37))
    yield node("FusedMatMul", None, x, data(2, 19, 37), transB=1, alpha=0.3)
    yield node("SkipLayerNormalization", None, x, data(2, 5, 37), *noise(3, 37), epsilon=0.01)
    yield node("SkipSimplifiedLayerNormalization", None, x, data(2, 5, 37), *noise(2, 37))
    for zeros in (None, codes(U8, 19, 2)):
        sizes = {"K": 37, "N": 19, "bits": 4, "block_size": 16}
        yield node("MatMulNBits", None, x, codes(U8, 19, 3, 8), noise(19, 3), zeros, **sizes)
    for each in ((), (76,)):
        weights = [weight_codes(U8, 2, size, 76) for size in (37, 19)]
        quantizers = [abs(noise(2, *each)) / 500, np.zeros((2, *each), I8)] * 2
        operands = [*weights, noise(2, 152), None, data(2, 5, 19), None, None, *quantizers]
        more = {"direction": "bidirectional", "hidden_size": 19}
        yield node("DynamicQuantizeLSTM", None, x, *operands, outputs=3, **more)


FAMILIES = [old_attributes, movements, reductions, elementwise, pools, convolutions, products]
FAMILIES += [recurrences, resizings, spectra, quantized, fused]


def all_forms(seed):
    """Each family starts from the seed, so that a new form changes only those after it."""
    for family in FAMILIES:
        random.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        yield from family()
