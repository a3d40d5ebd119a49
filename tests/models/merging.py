"""Many small ONNX models with their expected results, compiled as one to share the kernels."""

from dataclasses import dataclass

import numpy as np
import onnx
from making import FOLDER, OPKILN, run
from onnx import helper
from opkiln.network.lowering import Target, read_network
from opkiln.network.runner import CompiledModel
from opkiln.refusal import Refusal

MOST_PORTS = 1000  # Of one merged model.


@dataclass
class Case:
    name: str
    model: onnx.ModelProto  # Its constants are initializers, and no inputs.
    inputs: list
    expected: list
    rtol: float
    atol: float


def refusal_of(case):
    """The message that the case alone gets from `opkiln scan`, or None."""
    file = FOLDER / "alone.onnx"
    onnx.save(case.model, file)
    try:
        read_network(file, [], Target(["portable"], [], None, fuses=True))
    except Refusal as refusal:
        return str(refusal).removeprefix(f"{file}: ")
    return None


def merged(cases):
    """Each case becomes a function, since only functions can differ in their opsets."""
    whole, functions = helper.make_graph([], "merged", [], []), []
    for case in cases:
        graph = case.model.graph
        for side in ("input", "initializer", "output"):
            for each in getattr(graph, side):
                copy = getattr(whole, side).add()
                copy.CopyFrom(each)
                copy.name = f"{case.name} {side} {each.name}"
        ports = [(side, x.name) for side in ("input", "initializer") for x in getattr(graph, side)]
        outputs = [each.name for each in graph.output]
        functions += case.model.functions
        functions.append(
            helper.make_function(
                "case",
                case.name,
                [x for _, x in ports],
                outputs,
                graph.node,
                case.model.opset_import,
            )
        )
        given = [f"{case.name} {side} {name}" for side, name in ports]
        results = [f"{case.name} output {name}" for name in outputs]
        whole.node.append(helper.make_node(case.name, given, results, case.name, domain="case"))
    opsets = [helper.make_opsetid("case", 1)]
    return helper.make_model(whole, functions=functions, opset_imports=opsets)


def difference(case, results):
    for number, (got, wanted) in enumerate(zip(results, case.expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {number} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        if wanted.dtype.kind == "f":
            wide = (each.astype(float) for each in (got, wanted))
            is_wrong = ~np.isclose(*wide, case.rtol, case.atol, equal_nan=True)
        else:
            is_wrong = got != wanted
        if is_wrong.any():
            return (
                f"output {number} differs in {is_wrong.sum()} of {got.size} elements: "
                f"{got[is_wrong][:4]}, not {wanted[is_wrong][:4]}"
            )
    return None


def differences(cases, name, options):
    file, folder = FOLDER / f"{name}.onnx", FOLDER / name
    onnx.save(merged(cases), file)
    run(*OPKILN, "compile", file, "-o", folder, *options)
    results = iter(CompiledModel(folder)(*(each for case in cases for each in case.inputs)))
    return {x.name: difference(x, [next(results) for _ in x.model.graph.output]) for x in cases}


def wrong_ones(cases, name, options):
    """Compiles and runs them in as few models as can be, and says what is wrong with which."""
    groups, ports, found = [[]], 0, {}
    for case in cases:
        own = len(case.inputs) + len(case.expected)
        if (ports := ports + own) > MOST_PORTS:
            groups.append([])
            ports = own
        groups[-1].append(case)
    for number, group in enumerate(groups):
        found |= differences(group, f"{name}_{number}", options)
    return {name: text for name, text in found.items() if text}
