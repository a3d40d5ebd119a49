"""The generated files of a model."""

import hashlib
import struct
from dataclasses import astuple, dataclass, field
from pathlib import Path
from string import Template
from typing import Self

from ...kernel import backend_tag
from ...library import PACKAGE
from ...refusal import Refusal
from ...sources import banner, c_types, includes
from ...support import BACKENDS
from ..ir.graph import Model, Value, times
from ..ir.program import Call, Repeat
from ..limits import MOST_BYTES
from ..passes.arena import Arena, plan_arena
from ..weights_file import WeightsFile, fletcher_sums
from .layer_text import (
    C_TYPES,
    CPP_TYPES,
    GpuLayerWriter,
    LayerText,
    LayerWriter,
    as_comment,
    running_text,
    wrapped,
)

FIGURES_MARK = "opkiln figures:"


@dataclass(frozen=True)
class Settings:
    name: str
    instruction_sets: list[str]  # Empty for all.
    workers: int = 1
    packs: bool = True  # Once. Else each layer does as it runs, unless the build has.
    is_bare_metal: bool = False
    families: dict[str, list[str]] = field(default_factory=dict)  # Of sets, if compiled apart.
    has_messages: bool = True
    has_own_arena: bool = True
    arena_section: str | None = None
    gpu: str | None = None  # "cuda" or "hip".

    @property
    def source(self) -> str:
        return self.name + BACKENDS[self.gpu or "cpu"].suffix

    @property
    def is_firmware(self) -> bool:
        return is_firmware(self.instruction_sets)

    @property
    def packed_sets(self) -> list[str]:
        """The build packs for one instruction set, or for the two of which flags choose one."""
        is_settled = len(self.instruction_sets) == 1 or self.is_firmware
        return self.instruction_sets if is_settled else []

    @property
    def backend(self) -> str:
        tag = backend_tag("cpu", self.instruction_sets)
        return (
            f"boost::mp11::mp_front<ops::instruction_sets_of<{tag}>>" if self.is_firmware else tag
        )


def is_firmware(instruction_sets: list[str]) -> bool:
    return instruction_sets[:1] in (["helium"], ["mcu"])


def filled_in(template: str, fields: dict[str, str]) -> str:
    return Template((PACKAGE / f"network/emit/{template}.in").read_text("utf-8")).substitute(fields)


def family_of(instruction_set: str) -> str:
    """The sets of a family share most of their kernels."""
    derived = {"avx512_vnni": "avx512", "avx_vnni": "avx2", "helium": "portable", "mcu": "portable"}
    return derived.get(instruction_set, instruction_set)


def unused_sets(sets: list[str]) -> str:
    """Macros that spare the compiler the kernels of other instruction sets."""
    unused = {"avx512", "avx2", "portable"} - set(map(family_of, sets))
    return "".join(f"#define OPKILN_WITHOUT_{each.upper()}\n" for each in sorted(unused) if sets)


def conjunction(terms: list[str]) -> str:
    return " &&\n         ".join(terms) or "true"


@dataclass(frozen=True)
class Figures:
    """Bytes of memory. They depend on the kernels, so the C++ compiler works them out."""

    workspace: int
    arena: int
    packed: int

    @classmethod
    def read(cls, object_file: Path) -> Self:
        after_mark = object_file.read_bytes().partition(FIGURES_MARK.encode() + b"\0")[2]
        return cls(*struct.unpack_from("<3Q", after_mark))

    @classmethod
    def largest(cls, parts: list[Self]) -> Self:
        return cls(*map(max, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True)
class Generated:
    fields: dict[str, str]  # Of the templates.
    packer_fields: dict[str, str]
    weights: bytes
    packed_sets: list[str]
    arena: Arena

    def for_the_flags(self, lines: list[str]) -> str:
        """One of these, which are for each packed set, as the preprocessor chooses."""
        if len(lines) < 2:
            return "".join(lines)
        return "#ifdef __ARM_FEATURE_MVE\n{}#else\n{}#endif\n".format(*lines)

    def sources(self, figures: Figures | None = None) -> dict[str, str]:
        name, workspace = self.fields["name"], ""
        if figures:
            workspace = "/* Of a workspace for one run, at any alignment. */\n"
            workspace += f"#define {name.upper()}_WORKSPACE_BYTES {figures.workspace}\n"
        model = "gpu_model" if self.fields["gpu"] else "model"
        templates = {
            f"{name}.h": f"{model}.h",
            self.fields["source"]: f"{model}.cpp",
            f"{name}_weights.cpp": "weights.cpp",
        }
        files = [f'#define EMBEDDED "{name}.{each}.packed"\n' for each in self.packed_sets]
        fields = self.fields | {"workspace": workspace, "packed_files": self.for_the_flags(files)}
        return {
            file: banner(name) + filled_in(source, fields) for file, source in templates.items()
        }

    def write_into(self, folder: Path) -> None:
        """For a build of one's own."""
        for file, text in self.sources().items():
            (folder / file).write_text(text, "utf-8")
        (folder / f"{self.fields['name']}.weights").write_bytes(self.weights)

    def layer_parts(self, families: dict[str, list[str]]) -> dict[str, str]:
        name, parts = self.fields["name"], {}
        for family, sets in families.items():
            own = {"family": family, "backend": backend_tag("cpu", sets)}
            own["unused_sets"] = unused_sets(sets)
            text = filled_in("layers_part.cpp", self.fields | own)
            parts[f"{name}_on_{family}.cpp"] = banner(name) + text
        return parts

    def functions_part(self, families: dict[str, list[str]], figures: Figures) -> str:
        own = {
            "declarations": "".join(f"const layers* best_of_{each}();\n" for each in families),
            "families": ", ".join(f"&best_of_{each}" for each in families),
            "arena_bytes": str(figures.arena),
            "packed_bytes": str(figures.packed),
        }
        return banner(self.fields["name"]) + filled_in("functions_part.cpp", self.fields | own)

    def packer(self) -> str:
        return banner(self.fields["name"]) + filled_in(
            "packer.cpp", self.fields | self.packer_fields
        )


def ports_of(model: Model) -> dict[str, list[tuple[str, Value]]]:
    return {
        "input": list(zip(model.input_names, model.graph.inputs, strict=True)),
        "output": list(zip(model.output_names, model.graph.end.inputs, strict=True)),
    }


def described(model: Model) -> dict[str, list[dict[str, object]]]:
    return {
        f"{side}s": [{"name": name, "dtype": x.dtype.name, "shape": x.dims} for name, x in ports]
        for side, ports in ports_of(model).items()
    }


def port_texts(model: Model, name: str) -> dict[str, str]:
    parameters, names, arguments, fields, facts, arrays = [], [], [], "", "", ""
    visits = []
    for side, ports in ports_of(model).items():
        for number, (title, value) in enumerate(ports):
            argument, constness = f"{side}_{number}", "const " * (side == "input")
            given, own = (f"{constness}{x[value.dtype]}*" for x in (C_TYPES, CPP_TYPES))
            parameters.append(f"{given} {argument}")
            names.append(argument)
            arguments.append(argument if given == own else f"reinterpret_cast<{own}>({argument})")
            fields += f"  {own} {argument};\n"
            size = f"{name}_{argument}_size".upper()
            facts += f"/* {as_comment(title)}: {times(value.dims)} of {value.dtype} */\n"
            facts += f"#define {size} {value.size}\n"
            arrays += f'      {{"{argument}", on.{argument}, {size}}},\n'
            visits.append(f"next(on.{argument}, host.{argument}, {size})")
    return {
        "parameters": ", ".join(parameters),
        "port_names": ", ".join(names),
        "arguments": ", ".join(arguments),
        "port_fields": fields,
        "port_arrays": arrays,
        "each_port": conjunction(visits),
        "input_count": str(len(model.input_names)),
        "port_sizes": facts,
    }


def reporter_text(has_messages: bool, can_trace: bool = False) -> str:
    fields = {"has_messages": has_messages, "can_trace": can_trace}
    return filled_in("reporter.cpp", {key: str(each).lower() for key, each in fields.items()})


def check_size(what: str, size: int) -> None:
    if size > MOST_BYTES:
        raise Refusal(f"{what} would have {size} bytes; the limit is {MOST_BYTES}")


def generate(model: Model, program: list[Repeat], settings: Settings) -> Generated:
    name, calls = settings.name, [call for step in program for call in step.calls]
    arena = plan_arena(program, settings.is_firmware)
    check_size("the arena", arena.tensor_bytes)
    check_size("a layer's workspace", settings.workers * max((x.scratch for x in calls), default=0))
    file = WeightsFile(described(model))
    writer = (GpuLayerWriter if settings.gpu else LayerWriter)(
        calls, arena, file, settings.is_firmware
    )
    numbers = {call: number for number, call in enumerate(calls, start=1)}
    texts: dict[Call, LayerText] = {}
    for step in program:
        texts |= zip(
            step.calls, writer.texts_of(step, [numbers[x] for x in step.calls]), strict=True
        )
    weights = file.finish()
    check_size("the weights", len(weights))

    def shared_part(plans: list[LayerText]) -> str:
        packed = ", ".join(f"plan_{number}<On>" for number in writer.packers)
        slots = range(len(writer.packers))
        own = {
            "plans": "\n".join(text.plan + text.packing for text in plans),
            "packed_plans": wrapped(packed, " " * 4, " " * 4),
            "packing": conjunction(
                [
                    f"pack<On>(slot_number<{i}>{{}}, slot_of<On, {i}>.within(storage), ok)"
                    for i in slots
                ]
            ),
        }
        return filled_in("plans.cpp", own)

    word_sum, sum_of_sums = fletcher_sums(weights)
    plans, running = (
        shared_part(list(texts.values())),
        "\n".join(x.running for x in texts.values() if x.running),
    )
    ends = ", ".join(dict.fromkeys(text.workspace_end for text in texts.values()))
    headers = {f"backend/cpu/{header}" for call in calls for header in call.kernel.headers}
    headers |= {"functions.hpp"} if "backend/cpu/epilogue.hpp" in headers else set()
    plan_headers = {"constant_plan.hpp", *["backend/cpu/firmware.hpp"] * settings.is_firmware}
    section = f'[[gnu::section("{settings.arena_section}")]] ' * bool(settings.arena_section)
    steps = [running_text(step, [numbers[x] for x in step.calls]) for step in program if step.calls]
    can_trace = not settings.is_bare_metal and not settings.gpu
    has_indices = any(call.kernel.entries[0]["op"] == "gather" for call in calls)
    fields = port_texts(model, name) | {
        "name": name,
        "source": settings.source,
        "gpu": settings.gpu or "",
        "stream_type": f"{settings.gpu}Stream_t",
        "slot_count": str(len(writer.packers)),
        "has_indices": str(has_indices).lower(),
        "NAME": name.upper(),
        "types": c_types(),
        "includes": unused_sets(settings.instruction_sets)
        + includes(headers | {"backend/cpu/instruction_sets.hpp"} | plan_headers),
        "backend": settings.backend,
        "has_own_arena": str(settings.has_own_arena).lower(),
        "arena_section": section,
        "workers": str(settings.workers),
        "reporter": reporter_text(settings.has_messages, can_trace),
        "can_trace": str(int(can_trace)),
        "shared_part": plans,
        "keeps_copies": str(settings.packs).lower(),
        "layers": running,
        "workspace_ends": wrapped(ends, " " * 4, " " * 4),
        "most_arena_bytes": str(2 * MOST_BYTES),
        "running": conjunction(steps),
        "figures_mark": FIGURES_MARK,
        "packed_start": str(writer.constant_bytes + -writer.constant_bytes % 64),
        "graph": str(int(hashlib.sha256((plans + running).encode()).hexdigest()[:16], 16)),
        "weights_size": str(len(weights)),
        "sum": str(word_sum),
        "sum_of_sums": str(sum_of_sums),
    }
    fields |= {part: filled_in(f"{part}.cpp", fields) for part in ("steps", "checks")}
    packed = [call for call in calls if call.weights]
    own = {header for call in packed for header in call.kernel.headers}
    own |= {"functions.hpp"} if "epilogue.hpp" in own else set()
    packer_fields = {
        "shared_part": shared_part([texts[call] for call in packed]),
        "includes": includes(own | {"backend/cpu/packer.hpp", "c/types.h"} | plan_headers),
        "reporter": reporter_text(has_messages=True),
        "isas": ", ".join(f"ops::isa::{each}" for each in settings.packed_sets),
    }
    return Generated(fields, packer_fields, weights, settings.packed_sets, arena)
