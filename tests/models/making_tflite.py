"""Small .tflite models with seeded weights, and what Google's interpreters make of them."""

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from making import FOLDER
from tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3
# The tables of options that are not named after their operator.
OPTIONS = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"], "Pool2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "Reducer"),
    **dict.fromkeys(["REDUCE_ANY", "REDUCE_ALL"], "Reducer"),
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "BATCH_MATMUL": "BatchMatMul",
    "L2_NORMALIZATION": "L2Norm",
}


class Tensor:
    def __init__(self, number, dtype, quantizer):
        self.number, self.dtype, self.quantizer = number, np.dtype(dtype), quantizer


class TfliteBuilder:
    """`builder.RELU(x)` adds an operator and gives its output. Arrays and lists are constants.

    The output is like the first `Tensor` among its inputs, but for a given `dtype` or `quantizer`.
    Other keywords are the operator's options.
    """

    def __init__(self, seed=1):
        self.random = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.inputs = []

    def tensor(self, name, dims, dtype, quantizer=None, axis=0):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        name = f"{name} {len(self.graph.tensors)}"
        self.graph.tensors.append(schema.TensorT(shape=list(dims), type=kind, name=name))
        if quantizer:
            scales, zeros = np.broadcast_arrays(np.ravel(quantizer[0]), quantizer[1])
            self.graph.tensors[-1].quantization = schema.QuantizationParametersT(
                scale=scales.tolist(), zeroPoint=zeros.tolist(), quantizedDimension=axis
            )
        return Tensor(len(self.graph.tensors) - 1, dtype, quantizer)

    def input(self, dims, dtype=np.float32, quantizer=None, most=None):
        """Integers are drawn from their whole range, or from 0 to `most`."""
        port = self.tensor("input", dims, dtype, quantizer)
        self.graph.inputs.append(port.number)
        self.inputs.append((dims, dtype, most))
        return port

    def constant(self, array, quantizer=None, axis=0):
        if not isinstance(array, np.ndarray):
            array = np.asarray(array, np.float32 if np.asarray(array).dtype == float else np.int32)
        result = self.tensor("constant", array.shape, array.dtype, quantizer, axis)
        self.graph.tensors[-1].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return result

    def noise(self, dims, dtype=np.float32, most=None):
        if np.dtype(dtype).kind == "f":
            return self.random.standard_normal(dims).astype(dtype)
        low, high = (0, most) if most else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return self.random.integers(low, high, dims, dtype, endpoint=True)

    def sample(self):
        return [self.noise(*each) for each in self.inputs]

    def __getattr__(self, op):
        def add(*operands, dtype=None, quantizer=None, outputs=1, **options):
            like = next(x for x in operands if isinstance(x, Tensor))
            inputs = [x if isinstance(x, Tensor | None) else self.constant(x) for x in operands]
            quantizer = quantizer or (None if dtype else like.quantizer)
            results = [self.tensor(op, [], dtype or like.dtype, quantizer) for _ in range(outputs)]
            code = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
            version = 2 if op == "BROADCAST_TO" else 1  # LiteRT has no other.
            self.model.operatorCodes.append(
                schema.OperatorCodeT(min(code, 127), None if op.isupper() else op, version, code)
            )
            operator = schema.OperatorT(
                len(self.model.operatorCodes) - 1,
                [x.number if x else -1 for x in inputs],
                [x.number for x in results],
            )
            kind = OPTIONS.get(op, op.title().replace("_", "")) + "Options"
            if hasattr(schema, kind):
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
                operator.builtinOptions = getattr(schema, f"{kind}T")(**options)
            self.graph.operators.append(operator)
            return results if outputs > 1 else results[0]

        return add

    def content(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, name, *outputs, has_shapes=True):
        """TensorFlow Lite Micro needs the shape of every tensor. LiteRT infers them."""
        self.graph.outputs = [each.number for each in outputs]
        if has_shapes:
            peer = litert(self.content())
            for found in peer.get_tensor_details():
                if found["index"] < len(self.graph.tensors):
                    self.graph.tensors[found["index"]].shape = found["shape"].tolist()
        file = FOLDER / f"{name}.tflite"
        file.write_bytes(self.content())
        return file


def litert(content):
    kernels = OpResolverType.BUILTIN_REF
    peer = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    peer.allocate_tensors()
    return peer


def litert_results(file, inputs):
    """Of its reference kernels."""
    peer = litert(file.read_bytes())
    for port, array in zip(peer.get_input_details(), inputs, strict=True):
        peer.set_tensor(port["index"], array)
    peer.invoke()
    return [peer.get_tensor(port["index"]) for port in peer.get_output_details()]


def micro_results(file, inputs):
    peer = runtime.Interpreter.from_file(str(file), arena_size=1 << 24)
    for number, array in enumerate(inputs):
        peer.set_input(array, number)
    peer.invoke()
    count = schema.Model.GetRootAs(file.read_bytes()).Subgraphs(0).OutputsLength()
    return [peer.get_output(number) for number in range(count)]
