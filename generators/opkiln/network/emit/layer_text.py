"""The C++ of each layer: its kernel, its problem, and the functions that pack and run it."""

from dataclasses import dataclass
from itertools import accumulate

from ...refusal import quoted
from ..ir.graph import BOOL, F16, F32, I8, I16, I32, I64, U8, Array, Dtype
from ..ir.placed import Placed
from ..ir.program import Call, Repeat, Weights, braced
from ..ir.sliding import lead_bytes
from ..passes.arena import Arena
from ..weights_file import WeightsFile

# In NAME.h. C has no type for a half, and C99 none for a truth value of one byte.
C_TYPES: dict[Dtype, str] = {F32: "float", F16: "uint16_t", BOOL: "uint8_t"}
C_TYPES |= {each: f"{each}_t" for each in (I8, U8, I16, I32, I64)}
CPP_TYPES = C_TYPES | {F16: "ops::float16", BOOL: "bool"}
WIDTH = 100
MOST_NAMED = 24  # Nodes, in a layer's comment.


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


def function(head: str, result: str, attributes: str, opening: str = "") -> str:
    body = opening + wrapped(f"return {result};", "  ", " " * 6)
    return f"template <class On>\n[[{attributes}]] {head} {{\n{body}}}\n"


@dataclass
class LayerText:
    plan: str
    packing: str  # Empty without weights, or if an earlier layer packs the same.
    running: str
    workspace_end: str


class LayerWriter:
    def __init__(
        self, calls: list[Call], arena: Arena, file: WeightsFile, is_firmware: bool
    ) -> None:
        self.plan_kind = "firmware_plan" if is_firmware else "constant_plan"
        self.arena, self.file = arena, file
        self.plans: dict[tuple[str, ...], int] = {}  # The first layer with each plan.
        self.slots: dict[tuple[object, ...], int] = {}  # Of each set of packed weights.
        self.packers: list[int] = []  # The layer that fills each slot.
        # They come first, so that a library with packed filters can embed the start of the file.
        buffers = dict.fromkeys(each.buffer for call in calls for each in call.inputs)
        self.offsets = {x: file.add(x.array) for x in buffers if x.array is not None}
        self.constant_bytes = len(file.data)

    def stored(self, array: Array, owner: object = None) -> str:
        return f"stored<{CPP_TYPES[array.dtype]}>({self.file.add(array, owner)})"

    def scales(self, array: Array) -> str:
        return self.stored(array)

    def packed(self, slot: int, start: str) -> tuple[str, str]:
        """A layer's packed weights, and where its workspace starts after any room for them."""
        return f"packed<On, {slot}>(on, {start}, ok)", f"{start} + packing_bytes<On, {slot}>"

    def packing_outcome(self, packing: str, slot: int) -> str:
        return f"ok({packing}.error())"

    def running_outcome(self, running: str) -> str:
        return f"ok.layer_ended({running}.code())"

    def pointer(self, placed: Placed) -> str:
        buffer, element, size = placed.buffer, CPP_TYPES[placed.dtype], placed.dtype.itemsize
        if buffer.argument:
            text = f"on.{buffer.argument}" + f" + {placed.offset}" * bool(placed.offset)
        elif buffer.array is not None:
            text = f"stored<{element}>({self.offsets[buffer] + placed.offset * size})"
        else:
            text = f"on.in_arena<{element}>({self.arena.offsets[buffer] + placed.offset * size})"
        return text + f" + turn * {placed.step}" * bool(placed.step)

    def stage_weights(self, weights: Weights) -> str:
        parts = [self.stored(weights.filter)]
        # Biases of zeros are equal only until training, which should move no offset.
        parts.append("nullptr" if weights.bias is None else self.stored(weights.bias, parts[0]))
        return braced(parts + ([] if weights.scales is None else [self.scales(weights.scales)]))

    def packing(self, call: Call, number: int) -> tuple[str, int]:
        """The function that packs, if this layer has one, and the slot that it reads."""
        each = list(map(self.stage_weights, call.weights))
        weights = each[0] if len(each) == 1 else braced(each)
        slot = self.slots.setdefault((weights, call.packing), len(self.packers))
        if slot < len(self.packers):
            return "", slot
        self.packers.append(number)
        return function(
            f"bool pack(slot_number<{slot}> /*which*/, std::span<std::byte> storage, reporter& ok)",
            self.packing_outcome(f"plan_{number}<On>::pack({weights}, storage)", slot),
            "gnu::noinline, gnu::cold",
        ), slot

    def plan(self, call: Call, number: int) -> str:
        options = "".join(f", ops::{each}" for each in call.options)
        names = list(map(as_comment, call.names[:MOST_NAMED])) or ["A change of layout, or a copy."]
        text = filled(names, "// ", "// ") + "template <class On>\n"
        if (
            first := self.plans.setdefault((call.kernel.cpp, call.problem, options), number)
        ) != number:
            return f"{text}using plan_{number} = plan_{first}<On>;\n"
        problem = f"constexpr layer_{number}<ops::cpu>::problem problem_{number}{call.problem};"
        return (
            text
            + wrapped(f"using layer_{number} = {call.kernel.cpp};", "", " " * 4)
            + wrapped(problem, "", " " * 4)
            + "template <class On>\n"
            + f"using plan_{number} = "
            + f"ops::{self.plan_kind}<layer_{number}<On>, problem_{number}{options}>;\n"
        )

    def text_of(self, call: Call, number: int, is_repeated: bool) -> LayerText:
        arguments = list(map(self.pointer, call.inputs))
        start, packing = str(self.arena.free_from[call]), ""
        if call.weights:
            packing, slot = self.packing(call, number)
            weights, start = self.packed(slot, start)
            arguments.insert(1, weights)
        arguments += [self.pointer(call.output), f"on.workspace_from({start})"]
        turn = ", [[maybe_unused]] std::ptrdiff_t turn" * is_repeated
        running = function(
            f"bool run_{number}(const run_state& on, reporter& ok{turn})",
            self.running_outcome(f"plan_{number}<On>::run({', '.join(arguments)})"),
            "gnu::noinline",
        )
        workspace_end = f"{start} + plan_{number}<On>::workspace_bytes(workers)"
        return LayerText(self.plan(call, number), packing, running, workspace_end)

    def pipeline_texts(self, step: Repeat, numbers: list[int]) -> list[LayerText]:
        """The last layer's text runs them all."""
        start, texts, weights = str(self.arena.free_from[step.calls[0]]), [], []
        for call, number in zip(step.calls, numbers, strict=True):
            packing, slot = self.packing(call, number) if call.weights else ("", None)
            own, start = ("{}", start) if slot is None else self.packed(slot, start)
            weights.append(own)
            texts.append(LayerText(self.plan(call, number), packing, "", start))
        plans = ", ".join(f"plan_{number}<On>" for number in numbers)
        arguments = list(map(self.pointer, step.arrays))
        if len(numbers) > 1:
            plans = f"ops::row_pipeline<{plans}>"
            arguments.insert(1, braced(weights))
        elif step.calls[0].weights:
            arguments.insert(1, weights[0])
        room, lead = step.workspace, lead_bytes(step.layers)
        arguments.append(f"on.workspace_at({self.arena.offsets.get(room, 0)}, {room.bytes})")
        fits = f"plan::workspace_bytes() <= {room.bytes}"
        if lead is not None and step.calls[-1].output.buffer.bytes == step.calls[-1].output.size:
            fits += f" && plan::lead_bytes() <= {lead}"
        texts[-1].running = function(
            f"bool run_{numbers[-1]}(const run_state& on, reporter& ok)",
            self.running_outcome(f"plan::run({', '.join(arguments)})"),
            "gnu::noinline, gnu::cold",
            wrapped(f"using plan = {plans};", "  ", " " * 6) + f"  static_assert({fits});\n",
        )
        return texts

    def texts_of(self, step: Repeat, numbers: list[int]) -> list[LayerText]:
        if step.is_pipeline:
            return self.pipeline_texts(step, numbers)
        return [
            self.text_of(*each, step.turns > 1) for each in zip(step.calls, numbers, strict=True)
        ]


class GpuLayerWriter(LayerWriter):
    """Scales stay on the host, packed weights have labels to keep, and errors have texts."""

    def scales(self, array: Array) -> str:
        return f"scales_at({self.file.add(array)})"

    def packed(self, slot: int, start: str) -> tuple[str, str]:
        return f"packed_weights[{slot}]", start

    def packing_outcome(self, packing: str, slot: int) -> str:
        return f"ok(kept_in({slot}, {packing}))"

    def running_outcome(self, running: str) -> str:
        return f"ok({running})"


def running_text(step: Repeat, numbers: list[int]) -> str:
    if step.is_pipeline:
        return f"run_{numbers[-1]}<On>(on, ok)"
    if step.turns == 1:
        return " && ".join(f"run_{i}<On>(on, ok)" for i in numbers)
    body = " &&\n                  ".join(f"run_{i}<On>(on, ok, turn)" for i in numbers) or "true"
    return (
        f"repeat({step.turns}, [&](std::ptrdiff_t turn) {{\n           return {body};\n         }})"
    )
