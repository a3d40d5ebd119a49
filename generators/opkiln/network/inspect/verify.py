"""`opkiln verify`: comparing a model's results with another runtime's."""

import io
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from ...build import Request
from ...refusal import Refusal, quoted
from ..compiler import compile_network
from ..emit.sources import Settings
from ..ir.graph import F16, I8, U8, Array, Model, Value
from ..lowering import Network, Target, is_tflite, lower, read_model
from ..runner import CompiledModel, as_inputs, read_array
from .layers import kernel_text
from .references import Reference

# In a quantized model, one rounding that falls the other way changes many after it.
FLOAT_TOLERANCE, HALF_TOLERANCE, CODE_TOLERANCE = 1e-3, 1e-2, 5e-2


def usual_tolerance(model: Model) -> float:
    dtypes = {x.dtype for node in model.graph.nodes() for x in node.outputs}
    if dtypes & {I8, U8}:
        return CODE_TOLERANCE
    return HALF_TOLERANCE if F16 in dtypes else FLOAT_TOLERANCE


def random_input(value: Value, random: np.random.Generator) -> Array:
    """Wide integers are mostly indices or masks, for which 0 and 1 are safe."""
    if value.dtype.kind == "f":
        return np.asarray(random.standard_normal(value.dims), value.dtype)
    return np.asarray(random.integers(0, 256 if value.dtype in (I8, U8) else 2, value.dims)).astype(
        value.dtype
    )


def departure(found: Array, wanted: Array) -> float:
    """The largest difference, as a share of the largest right value, or of 255 for bytes."""
    if found.shape != wanted.shape:
        return np.inf
    ours, theirs = found.astype(float), wanted.astype(float)
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    worst = np.abs(ours[differs] - theirs[differs]).max(initial=0)
    share = worst / (255 if wanted.dtype in (I8, U8) else largest or 1)
    return np.inf if np.isnan(share) else float(share)


def results_of(
    network: Network, target: Target, options: list[str], inputs: list[Array]
) -> list[Array]:
    families = target.families(network.multiplies_codes)
    settings = Settings("verified", target.compiled_sets, families=families)
    with tempfile.TemporaryDirectory(prefix="opkiln-", ignore_cleanup_errors=True) as folder:
        with redirect_stdout(io.StringIO()):
            compile_network(network, target, settings, "", Request(Path(folder), [], options))
        return CompiledModel(Path(folder))(*inputs)


def first_departure(
    network: Network,
    model: Model,
    compare: Callable[[Model], dict[str, float]],
    tolerance: float,
) -> str:
    """`model` is the same one, read anew. Its outputs become those of each layer's last node."""
    places = {node: i for i, node in enumerate(model.tensors)}
    layers = {}  # By the tensor that they give.
    for number, call in enumerate(network.calls, start=1):
        if nodes := sorted(places.keys() & set(call.names), key=places.__getitem__):
            for tensor, value in model.tensors[nodes[-1]].items():
                layers[tensor] = number, call, nodes, value
    model.output_names = list(layers)
    model.graph.set_outputs([value for *_, value in layers.values()])
    shares = compare(model) if layers else {}
    for tensor, (number, call, nodes, _) in layers.items():
        if shares.get(tensor, 0) > tolerance:
            return (
                f"the first layer that departs is number {number}, {kernel_text(call)}, of the "
                f"node(s) {', '.join(map(quoted, nodes))}: its tensor {quoted(tensor)} is off by "
                f"{shares[tensor]:.2g}"
            )
    return "no layer departs once every layer's result is kept; try --no-fuse"


def verify(
    file: Path,
    input_shapes: list[str],
    target: Target,
    options: list[str],
    input_files: list[Path],
    tolerance: float | None,
) -> None:
    reference, model = Reference(file, is_tflite(file)), read_model(file, input_shapes)
    tolerance = usual_tolerance(model) if tolerance is None else tolerance
    names, random = model.input_names, np.random.default_rng(0)
    ports = [
        {"name": name, "dtype": x.dtype.name, "shape": list(x.dims)}
        for name, x in zip(names, model.graph.inputs, strict=True)
    ]
    given = [*map(read_array, input_files)] or [random_input(x, random) for x in model.graph.inputs]
    inputs = as_inputs(ports, given)
    wanted, network = reference.run(names, inputs)[0], lower(model, target)
    shares = list(map(departure, results_of(network, target, options, inputs), wanted))
    for name, share in zip(model.output_names, shares, strict=True):
        print(f"output {quoted(name)} is off by {share:.2g}", flush=True)
    summary = f"{reference.title} on {'the given' if input_files else 'random'} inputs"
    if max(shares) <= tolerance:
        print(f"it agrees with {summary}, within {tolerance:g}")
        return

    def compare(tapped: Model) -> dict[str, float]:
        right = reference.run(names, inputs, tapped.output_names)[1]
        found = results_of(lower(tapped, target), target, options, inputs)
        pairs = zip(tapped.output_names, found, strict=True)
        return {name: departure(each, right[name]) for name, each in pairs if name in right}

    where = first_departure(network, read_model(file, input_shapes), compare, tolerance)
    raise Refusal(f"it departs from {summary} by more than {tolerance:g}; {where}")
