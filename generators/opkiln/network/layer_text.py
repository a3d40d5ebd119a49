"""The C++ of each layer: its kernel, its problem, and the functions that pack and run it."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..refusal import quoted
from .arena import Arena
from .graph import BLOCKS, Array, Layer, Network, Stage, Tensor
from .kernels import braced, kernel_of, problem_of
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
    body = wrapped(f"return {result};", "  ", " " * 6)
    return f"template <class On>\n[[{attributes}]] {head} {{\n{body}}}\n"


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
    plan: str
    packing: str  # Empty without weights, or if an earlier layer packs the same.
    running: str
    workspace_end: str
    header: str
    has_weights: bool


class LayerWriter:
    def __init__(self, network: Network, arena: Arena, file: WeightsFile) -> None:
        self.network, self.arena, self.file = network, arena, file
        self.packers: dict[
            tuple[object, ...], int
        ] = {}  # The layer that packs each set of weights.
        self.plans: dict[tuple[str, ...], int] = {}  # The first layer with each plan.
        self.pointers = {
            network.owner(port.tensor): f"on.{side}_{number}"
            for side, ports in (("input", network.inputs), ("output", network.outputs))
            for number, port in enumerate(ports)
        }
        # They come first, so that a library with packed filters can embed the start of the file.
        for tensor in (x for layer in network.layers for x in layer.inputs if x.constant):
            self.stored(laid_out(tensor))
        self.constant_bytes = len(file.data)

    def stored(self, array: Array, owner: object = None) -> str:
        return f"stored<{C_TYPES[array.dtype.name]}>({self.file.add(array, owner)})"

    def pointer(self, tensor: Tensor) -> str:
        if tensor.constant:
            return self.stored(laid_out(tensor))
        if tensor in self.arena.offsets:
            return f"on.in_arena<ops::{tensor.dtype}>({self.arena.offsets[tensor]})"
        return self.pointers[self.network.owner(tensor)]

    def stage_weights(self, layer: Layer, stage: Stage) -> str:
        given = stage.filter
        codes = None if layer.inputs[0].dtype == "f32" else given.codes
        parts = [self.stored(given.values.astype(np.float32) if codes is None else codes)]
        # Biases of zeros are equal only until training, which should move no offset.
        bias_type = np.float32 if layer.output.dtype == "f32" else np.int32
        bias = stage.bias
        parts.append("nullptr" if bias is None else self.stored(bias.astype(bias_type), parts[0]))
        if codes is not None and given.scales is not None and given.scales.size > 1:
            parts.append(self.stored(given.scales.astype(np.float32)))
        return braced(parts)

    def packing(self, layer: Layer, number: int) -> tuple[str, int]:
        """The function that packs, if this layer has one, and the layer whose weights it reads."""
        each = [self.stage_weights(layer, stage) for stage in layer.stages]
        weights = each[0] if len(each) == 1 else braced(each)
        earlier = max(self.packers.values(), default=0)
        packer = self.packers.setdefault((weights, *packing_key(layer)), number)
        if packer != number:
            return "", packer
        slot = f"{{packed_end<On, {earlier}>, plan_{number}<On>::packed_bytes()}}"
        text = f"template <class On>\nconstexpr slot slot_of<On, {number}>{slot};\n"
        text += function(
            f"bool pack(layer<{number}> /*which*/, std::span<std::byte> storage, reporter& ok)",
            f"ok(plan_{number}<On>::pack({weights}, storage).error())",
            "gnu::noinline, gnu::cold",
        )
        return text, packer

    def text_of(self, layer: Layer, number: int) -> LayerText:
        kernel, plan = kernel_of(layer), f"plan_{number}<On>"
        names = list(map(as_comment, layer.nodes)) or ["A change of layout, or a copy."]
        addend = ", ops::with_residual" * (len(layer.inputs) > 1 and bool(layer.stages))
        problem = (
            f"constexpr layer_{number}<ops::cpu>::problem problem_{number}{problem_of(layer)};"
        )
        declaration = (
            filled(names, "// ", "// ")
            + "template <class On>\n"
            + wrapped(f"using layer_{number} = {kernel.cpp_type_on('On')};", "", " " * 4)
            + wrapped(problem, "", " " * 4)
            + "template <class On>\n"
            + f"using plan_{number} = "
            + f"ops::constant_plan<layer_{number}<On>, problem_{number}{addend}>;\n"
        )
        key = kernel.cpp_type_on("On"), problem_of(layer), addend
        if (first := self.plans.setdefault(key, number)) != number:
            declaration = filled(names, "// ", "// ")
            declaration += f"template <class On>\nusing plan_{number} = plan_{first}<On>;\n"
        arguments = list(map(self.pointer, layer.inputs))
        start, packing = str(self.arena.free_from[layer]), ""
        if layer.stages:
            packing, packer = self.packing(layer, number)
            arguments.insert(1, f"packed<On, {packer}>(on, {start}, ok)")
            start += f" + packing_bytes<On, {packer}>"
        arguments += [self.pointer(layer.output), f"on.workspace_from({start})"]
        running = function(
            f"bool run_{number}(const run_state& on, reporter& ok)",
            f"ok({plan}::run({', '.join(arguments)}).code())",
            "gnu::noinline",
        )
        workspace_end = f"{start} + {plan}::workspace_bytes(workers)"
        return LayerText(declaration, packing, running, workspace_end, kernel.operator.header, bool(layer.stages))
