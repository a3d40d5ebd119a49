"""What ONNX's own package knows of a node that has no translation."""

import math
import warnings
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ....refusal import Refusal
from ...ir.graph import Form, Value
from ..faults import one_line
from .elementwise import dtype_of
from .node import OnnxNode

NEVER_FOLDED = ("Random", "Bernoulli", "Multinomial", "Loop", "Scan", "SequenceMap")
# The evaluator has them only from this opset on. Older ones differ in the types that they take.
OLDEST_EVALUATED = {"QuantizeLinear": 19, "DequantizeLinear": 19}


def schema_of(op: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return None


def type_of(value: Value | list[Value] | None) -> onnx.TypeProto:
    if not isinstance(value, Value):
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.dims)


def inferred(raw: onnx.NodeProto, at: OnnxNode) -> list[Form | None]:
    """The outputs' shapes and dtypes, as far as ONNX can tell."""
    inputs = {name: x for name, x in zip(raw.input, at.inputs, strict=True) if isinstance(x, Value)}
    try:
        # Only short lists, such as axes and sizes, decide a shape.
        short = {
            name: x.array for name, x in inputs.items() if x.array is not None and x.size <= 64
        }
        found = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(at.op, at.opset),
            raw,
            {name: type_of(value) for name, value in inputs.items()},
            {name: numpy_helper.from_array(array) for name, array in short.items()},
            opset_imports=[helper.make_opsetid("", at.opset)],
        )
    except Exception:  # It has a class of its own for each kind of fault.
        found = {}
    kinds = [found.get(name, onnx.TypeProto()).tensor_type for name in raw.output]
    return [
        (tuple(x.dim_value for x in kind.shape.dim), dtype_of(kind.elem_type))
        if kind.elem_type
        and kind.HasField("shape")
        and all(x.HasField("dim_value") and x.dim_value >= 0 for x in kind.shape.dim)
        else None
        for kind in kinds
    ]


def can_evaluate(at: OnnxNode) -> bool:
    is_constant = all(x is None or (isinstance(x, Value) and x.is_constant) for x in at.inputs)
    return is_constant and not at.op.startswith(NEVER_FOLDED) and bool(schema_of(at.op, at.opset))


def evaluate(raw: onnx.NodeProto, at: OnnxNode) -> tuple[Value, ...]:
    from onnx.reference import ReferenceEvaluator  # It takes long to load, and is seldom needed.

    at.to.count_constant(sum(math.prod(form[0]) for form in inferred(raw, at) if form))
    feeds = {
        name: x.array for name, x in zip(raw.input, at.inputs, strict=True) if isinstance(x, Value)
    }
    inputs, outputs = ([onnx.ValueInfoProto(name=x) for x in y if x] for y in (feeds, raw.output))
    graph = helper.make_graph([raw], "folded", inputs, outputs)
    opset = max(at.opset, OLDEST_EVALUATED.get(at.op, 0))
    try:
        with warnings.catch_warnings(action="ignore"):
            results = iter(ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds))
    except Exception as fault:  # The evaluator raises whatever NumPy does.
        raise Refusal(one_line(fault)) from None
    return tuple(at.to.constant(np.asarray(next(results) if name else 0)) for name in raw.output)


def has_definition(op: str, opset: int) -> bool:
    schema: Any = schema_of(op, opset)  # Its stub lacks what concerns functions.
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def definition(raw: onnx.NodeProto, at: OnnxNode) -> onnx.FunctionProto:
    """The operator as a function of others, with its attributes' defaults."""
    schema: Any = onnx.defs.get_schema(at.op, at.opset)
    fixed, varying = (
        schema.function_opset_versions,
        schema.context_dependent_function_opset_versions,
    )
    versions = varying or fixed
    version = max((each for each in versions if each <= at.opset), default=min(versions))
    try:
        if varying:
            kinds = [type_of(each).SerializeToString() for each in at.inputs]
            data = schema.get_context_dependent_function_with_opset_version(
                version, raw.SerializeToString(), kinds
            )
        else:
            data = schema.get_function_with_opset_version(version)
    except Exception as fault:  # It has a class of its own for each kind of fault.
        raise Refusal(one_line(fault)) from None
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(data)
    if not function.node:
        raise Refusal("ONNX does not define it for these inputs and attributes")
    if not function.opset_import:
        function.opset_import.append(helper.make_opsetid("", version))
    function.attribute_proto.extend(
        x.default_value for x in schema.attributes.values() if x.default_value.name
    )
    return function
