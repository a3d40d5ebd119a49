"""The node cases of the installed `onnx` package."""

import re
import warnings

import numpy as np
import onnx
from merging import Case
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# The inputs that are constant in real models, by their names in the operators' schemas.
SETTINGS = """axes axis shape pads constant_value starts ends steps split repeats roi scales sizes
    output_shape image_shape block_shape size depth K k count ratio training_mode dft_length
    frame_step frame_length window min max W R scale Scale bias input_mean input_var slope
    x_scale x_zero_point y_scale y_zero_point w w_scale w_zero_point a_scale a_zero_point
    b b_scale b_zero_point cos_cache sin_cache"""
OWN_CONSTANTS = {
    **dict.fromkeys(["Conv", "ConvTranspose", "QLinearConv", "RNN", "GRU", "MatMulInteger"], "B"),
    **dict.fromkeys(["BatchNormalization", "InstanceNormalization", "LayerNormalization"], "B"),
    **dict.fromkeys(["NegativeLogLikelihoodLoss", "CausalConvWithState"], "weight"),
    **dict.fromkeys(["Scatter", "ScatterElements", "ScatterND"], "indices"),
    "SoftmaxCrossEntropyLoss": "weights",
    "LSTM": "B P",
    "Gemm": "B C",
    "OneHot": "values",
    "ConstantOfShape": "input",
    "Range": "start limit delta",
    "SequenceInsert": "position",
    "MelWeightMatrix": "num_mel_bins sample_rate lower_edge_hertz upper_edge_hertz",
}
DATA = {"Attention": "K"}  # Despite its name.


def constant_inputs(model):
    """Their places among the graph's inputs."""
    if len(model.graph.node) != 1:
        return set()
    (node,) = model.graph.node
    opset = next(x.version for x in model.opset_import if x.domain == node.domain)
    schema = onnx.defs.get_schema(node.op_type, opset, node.domain)
    roles = {*SETTINGS.split(), *OWN_CONSTANTS.get(node.op_type, "").split()} - {
        DATA.get(node.op_type)
    }
    names = {name for name, x in zip(node.input, schema.inputs, strict=False) if x.name in roles}
    return {i for i, each in enumerate(model.graph.input) if each.name in names}


def as_array(value):
    """Anything but a tensor stays as it is."""
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def as_case(given, constants):
    ((inputs, outputs),) = given.data_sets
    model, arrays = onnx.ModelProto(), []
    model.CopyFrom(given.model)
    model.graph.ClearField("input")
    for i, (port, array) in enumerate(
        zip(given.model.graph.input, map(as_array, inputs), strict=True)
    ):
        if i in constants:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), port.name))
        else:
            model.graph.input.append(port)
            arrays.append(array)
    name = given.name.removeprefix("test_")
    return Case(name, model, arrays, list(map(as_array, outputs)), given.rtol, given.atol)


def unexpanded(name):
    return re.sub(r"_expanded(_ver\d+)?$", "", name)


def node_cases():
    """An expanded case is its operator's definition, and has the same constants."""
    with warnings.catch_warnings(action="ignore"):
        given = {each.name: each for each in collect_testcases()}
    return [
        as_case(each, constant_inputs(given[unexpanded(name)].model))
        for name, each in given.items()
    ]
