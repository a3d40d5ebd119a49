"""DIR/.NAME.layers: what a compiled model's layers are. docs/inspecting.md defines the format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ...refusal import Refusal
from ..ir.graph import times
from ..ir.program import Call, Repeat
from ..passes.arena import Arena
from ..weights_file import HEADER

VERSION = 1
SHOWN_OPTIONS = ["window", "stride", "dilation", "activation", "reduction", "winograd"]


@dataclass(frozen=True)
class Layer:
    """One call of a kernel, or one pipeline of them. The layers of a loop share their step."""

    step: int
    turns: int
    nodes: list[str]
    kernel: str
    output: str
    products: int  # These three are of one turn.
    weight_bytes: int
    tensor_bytes: int


@dataclass(frozen=True)
class Block:
    """A part of the arena, from one step to another."""

    offset: int
    bytes: int
    first: int
    last: int


@dataclass(frozen=True)
class LayerTable:
    layers: list[Layer]
    blocks: list[Block]


def products_of(call: Call) -> int:
    """As the definition counts them, whatever the method."""
    op, source, result = call.kernel.entries[0]["op"], call.inputs[0], call.output
    if op == "batch_matmul":
        return result.size * source.dims[-1]
    if op == "attention":
        return (source.size + result.size) * call.inputs[1].dims[-2]
    filters = [each.filter for each in call.weights]
    if not filters:
        return 0
    pixels = [result.size // len(filters[-1])] * len(filters)
    if op in ("inverted_residual", "conv_transpose"):
        pixels[0] = source.size // source.dims[1]
    return sum(each.size * count for each, count in zip(filters, pixels, strict=True))


def kernel_text(call: Call) -> str:
    entry = call.kernel.entries[0]
    words = [entry[key] for key in ("op", "dtype", "layout") if key in entry]
    shown = [key for key in SHOWN_OPTIONS if entry.get(key) not in (None, "1x1", "identity")]
    return " ".join(words + [f"{key}={entry[key]}" for key in shown])


def layer_of(calls: list[Call], number: int, step: Repeat) -> Layer:
    arrays = step.arrays if step.is_pipeline else [*calls[0].inputs, calls[0].output]
    stages = [each for call in calls for each in call.weights]
    stored = [x for each in stages for x in (each.filter, each.bias, each.scales) if x is not None]
    sizes = [
        (x.buffer.array is None, min(x.size * x.dtype.itemsize, x.span()[1] - x.span()[0]))
        for x in arrays
    ]
    return Layer(
        number,
        step.turns,
        [name for call in calls for name in call.names],
        " + ".join(map(kernel_text, calls)),
        times(calls[-1].output.dims),
        sum(map(products_of, calls)),
        sum(each.nbytes for each in stored)
        + sum(size for is_tensor, size in sizes if not is_tensor),
        sum(size for is_tensor, size in sizes if is_tensor),
    )


def layers_file(program: list[Repeat], arena: Arena, weights: bytes) -> bytes:
    layers = [
        layer_of(calls, number, step)
        for number, step in enumerate(program)
        for calls in ([step.calls] if step.is_pipeline else [[each] for each in step.calls])
    ]
    blocks = [Block(x.offset, x.bytes, x.first, x.last) for x in arena.leases]
    head = {"version": VERSION, "weights": weights[: HEADER.size].hex()}
    return json.dumps(head | asdict(LayerTable(layers, blocks)), indent=0).encode()


def read_layers(folder: Path, name: str, weights_header: bytes) -> LayerTable:
    file = folder / f".{name}.layers"
    try:
        kept = json.loads(file.read_bytes())
        if (kept["version"], kept["weights"]) == (VERSION, weights_header.hex()):
            layers = [Layer(**each) for each in kept["layers"]]
            return LayerTable(layers, [Block(**each) for each in kept["blocks"]])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        pass
    raise Refusal(f"{file} is missing or does not describe this model; compile the model again")
