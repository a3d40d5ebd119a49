"""RNN, GRU and LSTM. The inputs of all steps are multiplied at once, and a loop does the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import I64, Value
from ...ops import layers
from ...ops.builder import Builder, builder_of
from ...ops.matrices import Loop
from .node import OnnxNode, translates
from .quantized import multiply_dynamically

Function = Callable[[Value], Value]
# Whether each direction goes backwards.
WAYS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# Those with an alpha, and maybe a beta, and their defaults.
PARAMETERS = {
    "leakyrelu": [0.01],
    "thresholdedrelu": [1.0],
    "elu": [1.0],
    "hardsigmoid": [0.2, 0.5],
}
PARAMETERS |= {"affine": [1.0, 0.0], "scaledtanh": [1.0, 1.0]}


def activate(name: str, numbers: list[float], x: Value) -> Value:
    apply, (alpha, beta, *_) = x.graph.apply, [*numbers, 0, 0]
    match name:
        case "relu" | "tanh" | "sigmoid" | "softplus":
            return apply(name, x)
        case "affine":
            return x * alpha + beta
        case "hardsigmoid":
            return apply("clamp", x * alpha + beta, 0, 1)
        case "leakyrelu":
            return apply("leaky_relu", x, alpha)
        case "thresholdedrelu":
            return apply("where", x > alpha, x, 0)
        case "scaledtanh":
            return apply("tanh", x * beta) * alpha
        case "elu":
            return apply("where", x < 0, apply("expm1", x) * alpha, x)
        case "softsign":
            return x / (apply("abs", x) + 1)
    raise Refusal(f"its activation {quoted(name)} is unknown")


def activations(at: OnnxNode, directions: int) -> Iterator[Function]:
    given = [iter(at.get(f"activation_{name}", [])) for name in ("alpha", "beta")]
    names = at.get("activations") or USUAL[at.op] * directions
    if len(names) < len(USUAL[at.op]) * directions:
        raise Refusal(f"it has {len(names)} activations for {directions} direction(s)")
    for name in map(str.lower, names):
        numbers = [next(x, y) for x, y in zip(given, PARAMETERS.get(name, []), strict=False)]
        yield partial(activate, name, numbers)


@dataclass
class Cell:
    """One direction's step, in the loop's own graph."""

    at: OnnxNode
    to: Builder
    direction: int
    functions: list[Function]
    is_quantized: bool

    def weights(self, index: int, role: str) -> Value:
        return self.to.constant(self.at.constant(index, role)[self.direction])

    def product(self, x: Value, index: int) -> Value:
        """With the weights at this input, in the graph that `x` belongs to."""
        at, to = self.at, builder_of(x)

        def own(index: int) -> Value:
            given = at[index] if to is at.to else to.constant(at.constant(index, "weights"))
            return to.gather(given, self.direction)

        if self.is_quantized:
            return multiply_dynamically(x, own(index), own(6 + 2 * index), own(7 + 2 * index))
        return layers.matmul(x, to.transpose(own(index), (1, 0)))

    def gate(self, number: int, x: Value) -> Value:
        limit = self.at.get("clip")
        return self.functions[number](self.to.apply("clamp", x, -limit, limit) if limit else x)

    def parts(self, x: Value) -> list[Value]:
        count = GATES[self.at.op]
        return self.to.split(x, -1, [x.dims[-1] // count] * count)

    def step(self, given: Value, h: Value, *more: Value) -> list[Value]:
        if self.at.op == "RNN":
            return [self.gate(0, self.product(h, 2) + given)]
        if self.at.op == "GRU":
            return [self.gated_step(given, h)]
        (c,), (i, o, f, new) = more, self.parts(self.product(h, 2) + given)
        holes = (
            self.to.split(self.weights(7, "peepholes"), 0, [h.dims[1]] * 3)
            if self.at.optional(7)
            else []
        )
        i = self.gate(0, i + holes[0] * c if holes else i)
        f = 1 - i if self.at.get("input_forget") else self.gate(0, f + holes[2] * c if holes else f)
        c = f * c + i * self.gate(1, new)
        return [self.gate(0, o + holes[1] * c if holes else o) * self.functions[2](c), c]

    def gated_step(self, given: Value, h: Value) -> Value:
        recurrence = self.to.transpose(self.weights(2, "weights"), (1, 0))
        to, size, (z, r, new) = self.to, h.dims[1], self.parts(given)
        bias = self.weights(3, "bias") if self.at.optional(3) else to.full([6 * size], 0, h.dtype)
        bias = to.slice(bias, 0, range(3 * size, 6 * size))
        is_linear = self.at.get("linear_before_reset")
        gated = range(3 * size if is_linear else 2 * size)
        sums = layers.matmul(h, to.slice(recurrence, 1, gated)) + to.slice(bias, 0, gated)
        own = to.split(sums, 1, [size] * (len(gated) // size))
        z, r = self.gate(0, z + own[0]), self.gate(0, r + own[1])
        last = (
            own[2] * r
            if is_linear
            else layers.matmul(r * h, self.parts(recurrence)[2]) + self.parts(bias)[2]
        )
        return (1 - z) * self.gate(1, new + last) + z * h


def run_direction(at: OnnxNode, cell: Cell, x: Value, is_backward: bool) -> list[Value]:
    """The output of each step, and then the last states."""
    to, (steps, batch, _), given = at.to, x.dims, cell.product(x, 1)
    size = given.dims[2] // GATES[at.op]
    if at.optional(3):
        own, recurrent = to.split(to.gather(at[3], cell.direction), 0, [GATES[at.op] * size] * 2)
        given += own if at.op == "GRU" else own + recurrent
    firsts = [
        to.gather(at[i], cell.direction, at.get("layout", 0))
        if at.optional(i)
        else to.full((batch, size), 0, x.dtype)
        for i in ([5, 6] if at.op == "LSTM" else [5])
    ]
    if any(each.dims != (batch, size) for each in firsts):
        raise Refusal(f"its first state does not have {batch} rows of {size}")
    states = [cell.to.input(each.dims, each.dtype) for each in firsts]
    results, sequences = cell.step(cell.to.input(given.dims[1:], x.dtype), *states), [given]
    lengths = at.optional(4)
    if lengths and (lengths.array is None or np.any(lengths.array < steps)):
        sequences.append(
            to.unsqueeze(to.cast(lengths, I64) > to.constant(np.arange(steps)[:, None]), 2)
        )
        is_running = cell.to.input((batch, 1), sequences[1].dtype)
        results = [
            cell.to.apply("where", is_running, *each) for each in zip(results, states, strict=True)
        ]
    cell.to.set_outputs(results)
    histories = to.add_node(Loop(cell.to, is_backward), *firsts, *sequences)
    outputs = to.apply("where", sequences[1], histories[0], 0) if sequences[1:] else histories[0]
    return [outputs, *(to.gather(each, 0 if is_backward else -1) for each in histories)]


@translates("RNN GRU LSTM com.microsoft.DynamicQuantizeLSTM", "Constant recurrent weights")
def recurrent(at: OnnxNode) -> tuple[Value, ...]:
    to, layout, is_quantized = at.to, at.get("layout", 0), at.op not in GATES
    at = replace(at, op="LSTM") if is_quantized else at
    ways, x = WAYS[at.get("direction", "forward")], to.move_axis(at[0], layout, 0)
    functions = activations(at, len(ways))
    cells = [
        Cell(at, Builder(), i, [next(functions) for _ in USUAL[at.op]], is_quantized)
        for i in range(len(ways))
    ]
    outputs, *states = zip(
        *(run_direction(at, a, x, b) for a, b in zip(cells, ways, strict=True)), strict=True
    )
    # With the directions beside the features, as the usual transpose after it wants them.
    joined = to.concat([to.unsqueeze(each, 2) for each in outputs], 2)
    lasts = (to.concat([to.unsqueeze(x, layout) for x in each], layout) for each in states)
    return to.transpose(joined, (1, 0, 2, 3) if layout else (0, 2, 1, 3)), *lasts
