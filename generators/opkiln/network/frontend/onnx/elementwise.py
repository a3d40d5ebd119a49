"""The nodes that take each element on its own."""

import functools
import math

import numpy as np
from onnx import helper

from ....refusal import Refusal
from ...ir.graph import BOOL, I64, Dtype, Value
from ...ops.layers import floats_only
from .node import OnnxNode, translates

NAMED_ALIKE = (
    "Add Sub Mul Div Neg Abs Sign Floor Ceil Round Sqrt Exp Expm1 Log Log1p Erf Sin Cos Tan Asin "
    "Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Equal Less Where Relu Sigmoid Softplus"
)
FUNCTIONS = {op: op.lower() for op in NAMED_ALIKE.split()}
FUNCTIONS |= {"LessOrEqual": "less_equal", "IsNaN": "is_nan", "HardSwish": "hard_swish"}
FUNCTIONS |= {
    f"{kind}{x}": f"bit_{x.lower()}"
    for kind in ("", "Bitwise")
    for x in ("And", "Or", "Xor", "Not")
}


@translates(" ".join(FUNCTIONS))
def function(at: OnnxNode) -> Value:
    return at.to.apply(FUNCTIONS[at.op], *at.values)


@translates("Greater GreaterOrEqual")
def greater(at: OnnxNode) -> Value:
    return at[0] > at[1] if at.op == "Greater" else at[0] >= at[1]


@translates("Sum Mean Min Max")
def variadic(at: OnnxNode) -> Value:
    name = at.op.lower() if at.op in ("Min", "Max") else "add"
    result = functools.reduce(functools.partial(at.to.apply, name), at.values)
    return result / len(at.values) if at.op == "Mean" else result


@translates("Reciprocal")
def reciprocal(at: OnnxNode) -> Value:
    return 1 / at[0]


@translates("Mod")
def remainder(at: OnnxNode) -> Value:
    return at.to.apply("fmod" if at.get("fmod") else "mod", at[0], at[1])


@translates("Pow")
def power(at: OnnxNode) -> Value:
    to, x, y = at.to, at[0], at[1]
    if y.scalar in (1, 2, 3, 4) and y.rank <= x.rank:
        return [x, x * x, x * x * x, (x * x) * (x * x)][int(y.scalar or 0) - 1]
    if x.dtype.kind == "f" or y.dtype.kind != "f":
        return to.apply("pow", x, to.cast(y, x.dtype))
    # In floats, a whole result might fall just short and be cut off.
    whole = to.cast(y, x.dtype)
    rough = to.cast(to.apply("pow", to.cast(x, y.dtype), y), x.dtype)
    return to.apply(
        "where", to.apply("equal", to.cast(whole, y.dtype), y), to.apply("pow", x, whole), rough
    )


@translates("BitShift")
def shift(at: OnnxNode) -> Value:
    return at.to.apply(
        "shift_left" if at.get("direction") == "LEFT" else "shift_right", at[0], at[1]
    )


@translates("IsInf")
def is_infinite(at: OnnxNode) -> Value:
    to, x = at.to, floats_only(at[0])
    above, below = (
        to.apply("equal", x, sign * math.inf) if at.get(name, 1) else to.full(x.dims, False, BOOL)
        for sign, name in ((1, "detect_positive"), (-1, "detect_negative"))
    )
    return to.apply("bit_or", above, below)


@translates("Clip")
def clip(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    low, high = (at.optional(i) or at.get(name) for i, name in ((1, "min"), (2, "max")))
    low, high = (to.reshape(y, ()) if isinstance(y, Value) else y for y in (low, high))
    if low is not None and high is not None:
        return to.apply("clamp", x, low, high)
    return (
        to.apply("max", x, low)
        if low is not None
        else x
        if high is None
        else to.apply("min", x, high)
    )


@translates("HardSigmoid")
def hard_sigmoid(at: OnnxNode) -> Value:
    slope, offset = at.get("alpha", 0.2), at.get("beta", 0.5)
    if math.isclose(slope, 1 / 6, rel_tol=1e-6) and offset == 0.5:
        return at.to.apply("hard_sigmoid", at[0])
    return at.to.apply("clamp", at[0] * slope + offset, 0, 1)


@translates("LeakyRelu PRelu")
def leaky_relu(at: OnnxNode) -> Value:
    x, slope = at[0], at[1] if at.op == "PRelu" else at.get("alpha", 0.01)
    return (
        at.to.apply("leaky_relu", x, slope)
        if x.dtype.kind == "f"
        else at.to.apply("where", x < 0, x * slope, x)
    )


@translates("Elu Selu Celu")
def exponential_linear(at: OnnxNode) -> Value:
    to, x, is_scaled = at.to, at[0], at.op == "Selu"
    alpha = at.get("alpha", 1.6732632 if is_scaled else 1)
    below = to.apply("expm1", x / alpha if at.op == "Celu" else x) * float(alpha)
    result = to.apply("where", x < 0, below, x)
    return result * float(at.get("gamma", 1.050701)) if is_scaled else result


@translates("Mish")
def mish(at: OnnxNode) -> Value:
    return at.to.apply("mish", at[0])


@translates("Gelu com.microsoft.Gelu com.microsoft.FastGelu com.microsoft.BiasGelu")
def gelu(at: OnnxNode) -> Value:
    is_tanh = at.get("approximate") == "tanh" or at.op.endswith("FastGelu")
    return at.to.apply(
        "gelu_tanh" if is_tanh else "gelu", at[0] + at[1] if at.optional(1) else at[0]
    )


@translates("com.microsoft.QuickGelu")
def quick_gelu(at: OnnxNode) -> Value:
    return at[0] * at.to.apply("sigmoid", at[0] * at.get("alpha", 1.702))


def dtype_of(element_type: int) -> Dtype:
    return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))


@translates("Cast CastLike")
def cast(at: OnnxNode) -> Value:
    return at.to.cast(at[0], at[1].dtype if at.op == "CastLike" else dtype_of(at.get("to")))


@translates("Identity")
def identity(at: OnnxNode) -> Value | list[Value]:
    return at.inputs[0] if isinstance(at.inputs[0], list) else at[0]


@translates("Dropout", "Not in training mode")
def dropout(at: OnnxNode) -> tuple[Value, ...]:
    if at.setting(2, "training_mode") and at.setting(1, "ratio", 0.5):
        raise Refusal("it is in training mode; export the model after eval()")
    return at[0], at.to.full(at[0].dims, True, BOOL if at.opset >= 10 else at[0].dtype)


@translates("OneHot")
def one_hot(at: OnnxNode) -> Value:
    to, (depth,) = at.to, at.integers(1, "depth")
    axis = at.get("axis", -1) % (at[0].rank + 1)
    places = to.unsqueeze(to.cast(at[0], I64), axis)
    to.count_constant(depth)
    classes = np.arange(depth).reshape(-1, *[1] * (at[0].rank - axis))
    is_on = to.apply("equal", to.apply("where", places < 0, places + depth, places), classes)
    return to.apply("where", is_on, to.gather(at[2], 1), to.gather(at[2], 0))


@translates("Trilu")
def triangle(at: OnnxNode) -> Value:
    to, x = at.to, at[0]
    rows, columns = (to.constant(np.arange(size)) for size in x.dims[-2:])
    diagonal, wanted = columns - to.unsqueeze(rows, 1), at.optional(1) or 0
    return to.apply("where", diagonal >= wanted if at.get("upper", 1) else diagonal <= wanted, x, 0)
