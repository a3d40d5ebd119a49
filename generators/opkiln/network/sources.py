"""The generated files of a model."""

from dataclasses import dataclass
from string import Template

from ..kernel import backend_tag
from ..library import PACKAGE
from ..sources import banner, c_types, includes
from .arena import Arena
from .graph import ELEMENTS, Network, Port
from .kernels import times
from .layer_text import C_TYPES, LayerWriter, as_comment, wrapped
from .weights_file import HEADER, WeightsFile


@dataclass(frozen=True)
class Settings:
    name: str
    instruction_sets: list[str]  # Empty for all.
    workers: int = 1
    packs: bool = True  # Once, into memory of its own. Else each layer does as it runs.
    backend: str = "cpu"


@dataclass(frozen=True)
class Generated:
    sources: dict[str, str]
    weights: bytes


def described(ports: list[Port]) -> list[dict[str, object]]:
    return [{"name": x.name, "dtype": ELEMENTS[x.tensor.dtype], "shape": x.dims} for x in ports]


def port_texts(network: Network, name: str) -> dict[str, str]:
    parameters, arguments, facts = [], [], ""
    for side, ports in (("input", network.inputs), ("output", network.outputs)):
        for number, port in enumerate(ports):
            argument, element = f"{side}_{number}", C_TYPES[ELEMENTS[port.tensor.dtype]]
            n, c, h, w = port.tensor.shape
            arguments.append(argument)
            parameters.append(f"{'const ' * (side == 'input')}{element}* {argument}")
            facts += f"/* {as_comment(port.name)}: {times(port.dims) or 'one number'} */\n"
            facts += f"#define {name.upper()}_{argument.upper()}_SIZE {n * c * h * w}\n"
    return {
        "parameters": ", ".join(parameters),
        "any_null": " || ".join(f"{each} == nullptr" for each in arguments),
        "port_sizes": facts,
    }


def generate(network: Network, arena: Arena, settings: Settings) -> Generated:
    name = settings.name
    file = WeightsFile({"inputs": described(network.inputs), "outputs": described(network.outputs)})
    writer = LayerWriter(network, arena, file, settings.backend, settings.packs)
    kernels = [layer for layer in network.layers if layer.op != "view"]
    texts = [writer.text_of(layer, number) for number, layer in enumerate(kernels, start=1)]
    weights = file.finish()
    packed = [f"step_{i}.needs.packed_bytes" for i, x in enumerate(kernels, start=1) if x.stages]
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
        "packed_sizes": "".join(f" +\n    {each}" for each in packed if settings.packs),
        "preparing": "".join(text.preparing for text in texts),
        "running": "".join(text.running for text in texts),
    }
    templates = {
        f"{name}.h": "model.h",
        f"{name}.cpp": "model.cpp",
        f"{name}_weights.cpp": "weights.cpp",
    }
    sources = {
        target: banner(name)
        + Template((PACKAGE / f"network/{source}.in").read_text("utf-8")).substitute(fields)
        for target, source in templates.items()
    }
    return Generated(sources, weights)
