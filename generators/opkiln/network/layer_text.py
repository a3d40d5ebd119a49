"""The C++ of each layer: its kernel, its problem, and the functions that prepare and run it."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..refusal import quoted
from .arena import Arena
from .graph import BLOCKS, Array, Layer, Network, Stage, Tensor
from .kernels import STAGE_NAMES, braced, kernel_of, problem_of
from .weights_file import WeightsFile

C_TYPES = {"float32": "float", "int8": "int8_t", "uint8": "uint8_t", "int32": "int32_t"}
WIDTH = 100


def as_comment(name: str) -> str:
    """In quotes, on one line, and unable to end or begin a comment."""
    return quoted(name).replace("*", "\\x2a").replace("??", "?\\?")


def pieces_of(text: str, room: int) -> list[str]:
    """Cut after the least nested commas, and again where a piece is still too long."""
    depths = list(accumulate((c in "({<") - (c in ")}>") for c in text.replace("->", "--")))
    cuts = [i for i in range(len(text) - 1) if text[i : i + 2] == ", "]
    if len(text) <= room or not cuts:
        return [text]
    least = min(depths[i] for i in cuts)
    ends = [i + 1 for i in cuts if depths[i] == least]
    parts = zip([-1, *ends], [*ends, len(text)], strict=True)
    return [each for first, end in parts for each in pieces_of(text[first + 1 : end], room)]


def filled(pieces: list[str], indent: str, continued: str) -> str:
    lines = [indent + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(continued + piece)
    return "\n".join(lines) + "\n"


def wrapped(code: str, indent: str, continued: str) -> str:
    return filled(pieces_of(code, WIDTH - len(continued)), indent, continued)


def function(head: str, result: str, attributes: str) -> str:
    return f"[[{attributes}]] bool {head} {{\n{wrapped(f'return {result};', '  ', ' ' * 6)}}}\n"


def packing_key(layer: Layer) -> tuple[object, ...]:
    """What packed weights may depend on, besides the plain ones."""
    tensors = [layer.inputs[0], *(x.output for x in layer.stages if x.output), layer.output]
    scales = [x.filter.scales.tobytes() for x in layer.stages if x.filter.scales is not None]
    kinds = [(x.dtype, x.layout, x.quantizer, x.shape[1]) for x in tensors]
    return (layer.op, layer.window, *kinds, *scales)


def laid_out(tensor: Tensor) -> Array:
    assert tensor.constant
    codes = tensor.constant.codes
    array = (
        tensor.constant.values.astype(np.float32)
        if tensor.dtype == "f32" or codes is None
        else codes
    )
    if tensor.layout == "nhwc":
        return array.transpose(0, 2, 3, 1)
    n, c, h, w = tensor.shape
    block = BLOCKS[tensor.layout]
    padded = np.pad(array, [(0, 0), (0, -c % block), (0, 0), (0, 0)])
    return padded.reshape(n, -1, block, h, w).transpose(0, 1, 3, 4, 2)


@dataclass
class LayerText:
    declaration: str
    workspace_end: str
    packed_bytes: str | None  # Of a copy of its own.
    header: str


class LayerWriter:
    def __init__(
        self, network: Network, arena: Arena, file: WeightsFile, backend: str, packs: bool
    ) -> None:
        self.network, self.arena, self.file = network, arena, file
        self.backend, self.packs = backend, packs
        self.packers: dict[tuple[object, ...], str] = {}  # The step that packs each set of weights.
        self.pointers = {
            network.owner(port.tensor): f"on.{side}_{number}"
            for side, ports in (("input", network.inputs), ("output", network.outputs))
            for number, port in enumerate(ports)
        }

    def stored(self, array: Array) -> str:
        return f"stored<{C_TYPES[array.dtype.name]}>({self.file.add(array)})"

    def view(self, tensor: Tensor) -> str:
        if tensor.constant:
            data = self.stored(laid_out(tensor))
        elif tensor in self.arena.offsets:
            data = f"on.in_arena<ops::{tensor.dtype}>({self.arena.offsets[tensor]})"
        else:
            data = self.pointers[self.network.owner(tensor)]
        return f"{{{data}, {braced(tensor.shape)}}}"

    def stage_weights(self, layer: Layer, stage: Stage) -> str:
        """The two arguments for a filter and a bias."""
        given = stage.filter
        codes = None if layer.inputs[0].dtype == "f32" else given.codes
        values = given.values.astype(np.float32) if codes is None else codes
        parts = [self.stored(values), braced(values.shape)]
        if codes is not None and given.scales is not None and given.scales.size > 1:
            parts += ["ops::filter_format::oihw", self.list_of(given.scales.astype(np.float32))]
        bias_type = np.float32 if layer.output.dtype == "f32" else np.int32
        bias = "{}" if stage.bias is None else self.list_of(stage.bias.astype(bias_type))
        return f"{braced(parts)}, {bias}"

    def list_of(self, array: Array) -> str:
        return braced([self.stored(array), array.size])

    def weights(self, layer: Layer) -> str:
        each = [self.stage_weights(layer, stage) for stage in layer.stages]
        if len(each) == 1:
            return each[0]
        names = STAGE_NAMES[-len(each) :]
        return braced(f".{name} = {{{text}}}" for name, text in zip(names, each, strict=True))

    def text_of(self, layer: Layer, number: int) -> LayerText:
        kernel, alias, step = kernel_of(layer, self.backend), f"layer_{number}", f"step_{number}"
        names = list(map(as_comment, layer.nodes)) or ["A change of layout, or a copy."]
        declaration = (
            filled(names, "// ", "// ")
            + wrapped(f"using {alias} = {kernel.cpp_type_on('backend')};", "", " " * 4)
            + wrapped(
                f"constexpr {alias}::problem problem_{number}{problem_of(layer)};", "", " " * 4
            )
            + f"step<{alias}, problem_{number}> {step};\n"
        )
        preparing, packed_bytes = [f"ok({step}.make_plan())"], None
        arguments = [self.view(tensor) for tensor in layer.inputs]
        if layer.stages:
            weights = self.weights(layer)
            if self.packs:
                packer = self.packers.setdefault((weights, *packing_key(layer)), step)
                if packer == step:
                    packing = f"{step}.plan->pack({weights}, {step}.take_from(storage))"
                    preparing.append(f"ok({step}.keep({packing}))")
                    packed_bytes = f"{step}.needs.packed_bytes"
                weights = f"{packer}.weights"
            residual = [f"{{.residual = {each}}}" for each in arguments[1:]]
            arguments = [arguments[0], weights, *residual]
        start = self.arena.free_from[layer]
        arguments += [self.view(layer.output), f"on.workspace_from({start})"]
        storage = "storage" if packed_bytes else "/*storage*/"
        declaration += function(
            f"prepare_{number}(std::span<std::byte>& {storage}, reporter& ok)",
            " && ".join(preparing),
            "gnu::noinline, gnu::cold",
        )
        declaration += function(
            f"run_{number}(const run_state& on, reporter& ok)",
            f"ok({step}.plan->run({', '.join(arguments)}))",
            "gnu::noinline",
        )
        needed = "workspace_bytes" if self.packs else "plain_workspace_bytes"
        workspace_end = f"{start} + {step}.needs.{needed}"
        return LayerText(declaration, workspace_end, packed_bytes, kernel.operator.header)
