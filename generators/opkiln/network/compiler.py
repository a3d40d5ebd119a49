"""`opkiln scan` and `opkiln compile`."""

import sys
from pathlib import Path

from ..build import Request, building
from ..manifest import VERSION
from ..meson import BuildFolder, Project
from ..output import check_places
from ..refusal import Refusal
from ..sizes import code_bytes, sections_of
from .emit.sources import Figures, Settings, generate
from .emit.standalone import HEADER_MARK, headers_for, standalone_sources
from .inspect.layers import layers_file
from .lowering import Network, Target
from .stack import stack_bound
from .weights_file import MAGIC


def manifest_text(network: Network, settings: Settings) -> str:
    text = f'version = {VERSION}\nname = "{settings.name}"\n'
    if settings.instruction_sets:
        text += f"isa = {settings.instruction_sets}\n".replace("'", '"')
    backend = {"backend": settings.gpu or "cpu"}
    entries = [entry | backend for call in network.calls for entry in call.kernel.entries]
    tables = ["".join(f'{key} = "{value}"\n' for key, value in x.items()) for x in entries]
    return text + "".join(f"\n[[kernel]]\n{table}" for table in dict.fromkeys(tables))


def ram_bytes(code: list[Path]) -> int:
    return sum(each.size for file in code for each in sections_of(file) if each.is_variable)


def in_lines(rows: list[tuple[int, str]]) -> str:
    return "\n".join(f"{count:>10} bytes  {what}" for count, what in rows)


def memory_report(
    code: list[Path], figures: Figures, weights: int, settings: Settings, is_for_target: bool
) -> str:
    """The code and the stack are left out if they were compiled for another processor."""
    ram, arena = ram_bytes(code), figures.arena * settings.has_own_arena
    rows = [(code_bytes([x for file in code for x in sections_of(file)]), "code")] * is_for_target
    rows += [
        (weights, "weights"),
        (ram, "RAM, of which"),
        (arena, "  the arena, with the workspace"),
        (figures.packed, "  packed copies of the weights"),
        (ram - arena - figures.packed, "  other variables"),
    ]
    if not settings.has_own_arena:
        rows.append((figures.workspace, "workspace from the caller, besides that RAM"))
    if settings.is_bare_metal and is_for_target:
        entries = [f"{settings.name}_{each}" for each in ("prepare", "run")]
        rows.append((stack_bound(code[0], entries), "stack at most, besides that RAM"))
    return in_lines(rows)


def compile_for_gpu(network: Network, settings: Settings, origin: str, request: Request) -> None:
    assert settings.gpu
    name, generated = settings.name, generate(network.model, network.program, settings)
    print(f"opkiln: building {len(network.calls)} layer(s)", file=sys.stderr)
    data = {f"{name}.weights": generated.weights}
    shims = {settings.source: settings.gpu}
    project = Project(name, origin, generated.sources(), [], shims, data, MAGIC)
    with building(project, request) as built:
        code = built.objects.object_of(settings.source)
        figures = Figures.read(code)
        rows = [
            (code_bytes(sections_of(code)), "code, for all architectures"),
            (len(generated.weights), "weights"),
            (figures.packed, "device memory for the weights"),
            (figures.arena, "device memory for the arena")
            if settings.has_own_arena
            else (figures.workspace, "workspace from the caller"),
        ]
        layers = {
            f".{name}.layers": layers_file(network.program, generated.arena, generated.weights)
        }
        libraries = built.publish(generated.sources(figures), None, layers)
    print(in_lines(rows))
    print("wrote", *(request.folder / x for x in [f"{name}.h", settings.source, *data, *libraries]))


def compile_network(
    network: Network, target: Target, settings: Settings, origin: str, request: Request
) -> None:
    if settings.gpu:
        return compile_for_gpu(network, settings, origin, request)
    name, generated = settings.name, generate(network.model, network.program, settings)
    print(f"opkiln: building {len(network.calls)} layer(s)", file=sys.stderr)
    parts = generated.layer_parts(settings.families)
    main = f"{name}_functions.cpp" if parts else f"{name}.cpp"

    def functions_part(objects: BuildFolder) -> dict[str, str]:
        figures = Figures.largest([Figures.read(objects.object_of(each)) for each in parts])
        return {main: generated.functions_part(settings.families, figures)}

    project = Project(
        name,
        origin,
        generated.sources(),
        [main],
        data={f"{name}.weights": generated.weights},
        data_mark=MAGIC,
        packer=generated.packer() if settings.packed_sets else None,
        packed_sets=settings.packed_sets,
        lists_headers=target.writes_sources,
        parts=parts,
        last_part=functions_part if parts else None,
    )
    with building(project, request) as built:
        code = [built.objects.object_of(each) for each in [main, *parts]]
        figures = Figures.read(code[0])
        embedded = code_bytes(sections_of(built.objects.object_of(f"{name}_weights.cpp")))
        is_for_target = not target.writes_sources or target.host_machine("system") == "none"
        report = memory_report(code, figures, embedded, settings, is_for_target)
        ram = ram_bytes(code) + figures.arena * (not settings.has_own_arena)
        if target.most_ram is not None and ram > target.most_ram:
            raise Refusal(f"it does not fit --ram {target.most_ram}; it takes {ram}")
        sources, headers = generated.sources(figures), None
        if target.writes_sources:
            objects = built.objects.path
            whole = standalone_sources(generated, sources, settings.packed_sets, objects)
            sources, headers = whole, headers_for(sources[f"{name}.cpp"], objects)
            check_places(headers, request.folder, HEADER_MARK)
        layers = {
            f".{name}.layers": layers_file(network.program, generated.arena, generated.weights)
        }
        libraries = built.publish(sources, headers, layers)
    print(report)
    others = [f"{name}_weights.cpp", "include"] if headers else libraries
    print(
        "wrote", *(request.folder / x for x in [f"{name}.h", f"{name}.cpp", *project.data, *others])
    )
