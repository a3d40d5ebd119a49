"""The generated files of a model."""

import struct
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Self

from ..kernel import backend_tag
from ..library import PACKAGE
from ..sources import banner, c_types, includes
from .arena import Arena
from .graph import ELEMENTS, Network, Port
from .kernels import times
from .layer_text import C_TYPES, LayerWriter, as_comment, wrapped
from .weights_file import HEADER, WeightsFile, fletcher_sums

FIGURES_MARK = "opkiln figures:"


@dataclass(frozen=True)
class Settings:
    name: str
    instruction_sets: list[str]  # Empty for all.
    workers: int = 1
    packs: bool = True  # Once, into memory of its own. Else each layer does as it runs.
    is_bare_metal: bool = False
    backend: str = "cpu"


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


@dataclass(frozen=True)
class Generated:
    fields: dict[str, str]  # Of the templates.
    weights: bytes

    def sources(self, figures: Figures | None = None) -> dict[str, str]:
        name, workspace = self.fields["name"], ""
        if figures:
            workspace = "/* Of a workspace for one run, at any alignment. */\n"
            workspace += f"#define {name.upper()}_WORKSPACE_BYTES {figures.workspace}\n"
        templates = {
            f"{name}.h": "model.h",
            f"{name}.cpp": "model.cpp",
            f"{name}_weights.cpp": "weights.cpp",
        }
        texts = {x: (PACKAGE / f"network/{y}.in").read_text("utf-8") for x, y in templates.items()}
        return {
            target: banner(name) + Template(text).substitute(self.fields, workspace=workspace)
            for target, text in texts.items()
        }


def described(ports: list[Port]) -> list[dict[str, object]]:
    return [{"name": x.name, "dtype": ELEMENTS[x.tensor.dtype], "shape": x.dims} for x in ports]


def port_texts(network: Network, name: str) -> dict[str, str]:
    parameters, arguments, facts, arrays = [], [], "", ""
    for side, ports in (("input", network.inputs), ("output", network.outputs)):
        for number, port in enumerate(ports):
            argument, element = f"{side}_{number}", C_TYPES[ELEMENTS[port.tensor.dtype]]
            n, c, h, w = port.tensor.shape
            arguments.append(argument)
            parameters.append(f"{'const ' * (side == 'input')}{element}* {argument}")
            facts += f"/* {as_comment(port.name)}: {times(port.dims) or 'one number'} */\n"
            size = f"{name}_{argument}_size".upper()
            facts += f"#define {size} {n * c * h * w}\n"
            arrays += f'      {{"{argument}", on.{argument}, {size}}},\n'
    return {
        "parameters": ", ".join(parameters),
        "arguments": ", ".join(arguments),
        "port_fields": "".join(f"  {each};\n" for each in parameters),
        "port_arrays": arrays,
        "input_count": str(len(network.inputs)),
        "port_sizes": facts,
    }


def generate(network: Network, arena: Arena, settings: Settings) -> Generated:
    name = settings.name
    file = WeightsFile({"inputs": described(network.inputs), "outputs": described(network.outputs)})
    writer = LayerWriter(network, arena, file, settings.backend, settings.packs)
    kernels = [layer for layer in network.layers if layer.op != "view"]
    texts = [writer.text_of(layer, number) for number, layer in enumerate(kernels, start=1)]
    weights = file.finish()
    numbers = range(1, len(texts) + 1)
    word_sum, sum_of_sums = fletcher_sums(weights)
    headers = {f"backend/{settings.backend}/{text.header}" for text in texts} | {
        "message.hpp",
        "weights.hpp",
    }
    fields = port_texts(network, name) | {
        "name": name,
        "NAME": name.upper(),
        "types": c_types(),
        "includes": includes(headers),
        "backend": backend_tag(settings.backend, settings.instruction_sets),
        "workers": str(settings.workers),
        "header": wrapped(", ".join(map(str, weights[: HEADER.size])), " " * 4, " " * 4),
        "layers": "\n".join(text.declaration for text in texts),
        "workspace_ends": wrapped(", ".join(x.workspace_end for x in texts), " " * 4, " " * 4),
        "packed_sizes": "".join(f" +\n    {x.packed_bytes}" for x in texts if x.packed_bytes),
        "preparing": "".join(f" &&\n      prepare_{i}(storage, ok)" for i in numbers),
        "running": "".join(f" &&\n      run_{i}(on, ok)" for i in numbers),
        "figures_mark": FIGURES_MARK,
        "weights_size": str(len(weights)),
        "sum": str(word_sum),
        "sum_of_sums": str(sum_of_sums),
    }
    return Generated(fields, weights)
