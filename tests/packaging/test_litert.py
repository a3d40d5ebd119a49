"""tflite rounding against LiteRT's reference kernels, bit for bit, on random one-layer models."""

import unittest

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.testing import assert_array_equal
from test_interface import library

TYPES = {
    "int8": schema.TensorType.INT8,
    "uint8": schema.TensorType.UINT8,
    "int32": schema.TensorType.INT32,
}
ACTIVATIONS = {
    schema.ActivationFunctionType.NONE: (0, 0, 0),
    schema.ActivationFunctionType.RELU: (101, 0, 0),
    schema.ActivationFunctionType.RELU6: (102, 0, 0),
    schema.ActivationFunctionType.RELU_N1_TO_1: (1, -1, 1),
}


def made(kind, **fields):
    value = kind()
    vars(value).update(fields)
    return value


class Layer:
    def __init__(self, random, depthwise, dtype):
        def pick(low, high):
            return int(random.integers(low, high + 1))

        def codes(*shape):
            return random.integers(limits.min, limits.max + 1, shape, dtype)

        def scale(about):
            # Powers of two make ties.
            return np.float32(
                2 ** (np.round(np.log2(about)) if has_ties else np.log2(about) + random.random())
            )

        limits, signed, has_ties = np.iinfo(dtype), dtype == np.int8, pick(0, 3) == 0
        self.depthwise, self.inputs = depthwise, pick(1, 20)
        self.window = pick(1, 5) if depthwise else 1
        self.stride = pick(1, 2)
        self.outputs = self.inputs * pick(1, 2) if depthwise else pick(1, 20)
        self.activation = list(ACTIVATIONS)[pick(0, 3)]
        self.image = codes(1, pick(5, 12), pick(5, 12), self.inputs)
        self.result = (
            1,
            *(-(-side // self.stride) for side in self.image.shape[1:3]),
            self.outputs,
        )
        shape = (
            (1, self.window, self.window, self.outputs)
            if depthwise
            else (self.outputs, 1, 1, self.inputs)
        )
        self.filter = codes(*shape)
        self.bias = random.integers(-3000, 3000, self.outputs, np.int32)
        typical = 2.0 ** pick(-10, -7)
        if pick(0, 7) == 0:
            # Small sums, and multipliers on both sides of 1.
            self.filter = (self.filter % 3 + (-1 if signed else 127)).astype(dtype)
            self.bias //= 100
            typical = 1
        self.src = (scale(0.02), pick(limits.min, limits.max))
        self.dst = (scale(0.03), pick(limits.min, limits.max))
        self.scales = np.array([scale(typical) for _ in range(self.outputs if signed else 1)])
        self.filter_zero = 0 if signed else 128

    def model(self):
        def tensor(dtype, shape, scales, zero, buffer=0, axis=0):
            scales = np.atleast_1d(scales)
            codes = made(
                schema.QuantizationParametersT,
                scale=scales,
                zeroPoint=[zero] * len(scales),
                quantizedDimension=axis,
            )
            return made(
                schema.TensorT,
                type=TYPES[dtype.name],
                shape=shape,
                buffer=buffer,
                quantization=codes,
            )

        dtype = self.image.dtype
        tensors = [
            tensor(dtype, self.image.shape, *self.src),
            tensor(dtype, self.filter.shape, self.scales, self.filter_zero, 1, 3 * self.depthwise),
            tensor(self.bias.dtype, self.bias.shape, self.scales * self.src[0], 0, 2),
            tensor(dtype, self.result, *self.dst),
        ]
        kind = "DepthwiseConv2DOptions" if self.depthwise else "Conv2DOptions"
        options = made(
            getattr(schema, f"{kind}T"),
            padding=schema.Padding.SAME,
            strideW=self.stride,
            strideH=self.stride,
            fusedActivationFunction=self.activation,
            depthMultiplier=self.outputs // self.inputs,
        )
        step = made(
            schema.OperatorT,
            inputs=[0, 1, 2],
            outputs=[3],
            builtinOptionsType=getattr(schema.BuiltinOptions, kind),
            builtinOptions=options,
        )
        code = (
            schema.BuiltinOperator.DEPTHWISE_CONV_2D
            if self.depthwise
            else schema.BuiltinOperator.CONV_2D
        )
        data = [
            None,
            *(np.frombuffer(each.tobytes(), np.uint8) for each in (self.filter, self.bias)),
        ]
        model = made(
            schema.ModelT,
            version=3,
            operatorCodes=[
                made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)
            ],
            subgraphs=[
                made(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[3], operators=[step])
            ],
            buffers=[made(schema.BufferT, data=each) for each in data],
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def by_litert(self):
        reference = Interpreter(
            model_content=self.model(), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        reference.allocate_tensors()
        reference.set_tensor(0, self.image)
        reference.invoke()
        return reference.get_tensor(3)

    def by_opkiln(self, dtype, backend):
        lib = library()
        _, height, width, _ = self.image.shape
        down, across = (
            max((made - 1) * self.stride + self.window - read, 0)
            for made, read in zip(self.result[1:3], (height, width), strict=True)
        )
        per_channel = self.scales if dtype == "qs8" else None
        problem = {
            "input": (1, self.inputs, height, width),
            "stride": (self.stride, self.stride),
            "padding": (down // 2, across // 2, down - down // 2, across - across // 2),
            "activation": ACTIVATIONS[self.activation],
            "quantization": {
                "src": self.src,
                "filter": (0 if dtype == "qs8" else self.scales[0], self.filter_zero),
                "dst": self.dst,
                "rounding": lib.c.OPKILN_TFLITE,
            },
        }
        if self.depthwise:
            problem |= {
                "window": (self.window, self.window),
                "multiplier": self.outputs // self.inputs,
            }
        else:
            problem |= {"outputs": self.outputs}
        op, order = (
            ("depthwise", lib.c.OPKILN_HWIO) if self.depthwise else ("conv1x1", lib.c.OPKILN_OHWI)
        )
        result = np.empty(self.result, self.image.dtype)
        weights = lib.weights(self.filter, self.bias, per_channel, order)
        plan = lib.plan(f"{op} {dtype} nhwc {backend}", **problem)
        lib.run(plan, src=lib.tensor(self.image), dst=lib.tensor(result), weights=weights)
        return result


class LiteRT(unittest.TestCase):
    def check(self, dtype, storage, backends):
        random, unsaturated = np.random.default_rng(2), 0
        for number in range(600):
            layer = Layer(random, number % 2 == 0, storage)
            expected = layer.by_litert()
            unsaturated += np.count_nonzero(
                (expected > expected.min()) & (expected < expected.max())
            )
            for backend in backends:
                assert_array_equal(layer.by_opkiln(dtype, backend), expected, f"layer {number}")
        self.assertGreater(unsaturated, 100000)

    def test_signed_codes_with_a_scale_for_each_channel(self):
        self.check("qs8", np.int8, ["reference", "cpu"])

    def test_unsigned_codes(self):
        self.check("qa8", np.uint8, ["reference"])
