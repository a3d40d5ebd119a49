"""`opkiln scan` and `opkiln compile`."""

import configparser
import platform
import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from ..build import Request, building, find_cross_file
from ..camera import Camera
from ..manifest import VERSION
from ..meson import BuildFolder, Project
from ..output import check_places
from ..refusal import Refusal
from ..sizes import code_bytes, sections_of
from .emit.sources import Figures, Settings, family_of, generate, is_firmware
from .emit.standalone import HEADER_MARK, headers_for, standalone_sources
from .frontend.frames import take_frames
from .inspect.layers import layers_file
from .ir.graph import F32, Model
from .ir.program import Call, Repeat
from .limits import MOST_BYTES, MOST_LAYERS
from .ops.builder import Builder
from .passes.arena import plan_arena
from .passes.layouts import place_in_best_layout
from .passes.pipeline import Preferences, optimise
from .passes.placement import place_model
from .passes.rewrite import rewrite
from .passes.strips import take_in_strips
from .passes.windows import transposed_as_phases, use_winograd
from .stack import stack_bound
from .weights_file import MAGIC

OWN_SETS = {
    "x86_64": ["avx512_vnni", "avx512", "avx_vnni", "avx2"],
    "aarch64": ["neon_dot", "neon"],
}
# In elements. Below it a block's tensors stay in the second cache, and strips only cost time.
LEAST_FUSED = 192 << 10
LEAST_FUSED_WITHOUT_CACHE = 8 << 10


@dataclass(frozen=True)
class Target:
    instruction_sets: list[str]
    cross_files: list[str]
    layout: str | None  # Of the convolutions, if the user chose it.
    fuses: bool
    uses_winograd: bool = True
    most_ram: int | None = None
    writes_sources: bool = False  # For firmware that is built elsewhere.

    @cached_property
    def cross_settings(self) -> configparser.ConfigParser:
        found = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            found.read([find_cross_file(each) for each in self.cross_files], "utf-8")
        except (configparser.Error, UnicodeError) as fault:
            raise Refusal(f"a cross file cannot be read: {fault}") from None
        return found

    def host_machine(self, key: str) -> str | None:
        value = self.cross_settings.get("host_machine", key, fallback=None)
        return value and value.strip("'")

    @property
    def is_bare_metal(self) -> bool:
        return self.writes_sources or self.host_machine("system") == "none"

    @property
    def cpu_family(self) -> str:
        found = (self.host_machine("cpu_family") or platform.machine()).lower()
        return {"amd64": "x86_64", "arm64": "aarch64"}.get(found, found)

    @property
    def compiled_sets(self) -> list[str]:
        """Those that the model is compiled for. Empty for all of the processor's."""
        own = OWN_SETS.get(self.cpu_family, [])
        if self.writes_sources or (self.is_bare_metal and self.cpu_family == "arm"):
            own = ["helium"]
        if not self.instruction_sets:
            return [*own, "mcu"] if self.is_bare_metal and own in ([], ["helium"]) else []
        sets = [each for each in self.instruction_sets if each in [*own, "mcu", "portable"]]
        if self.writes_sources and not is_firmware(sets):
            raise Refusal("--sources is for firmware, whose --isa is helium, mcu or both")
        if not sets:
            raise Refusal(f"--isa names no instruction set of {self.cpu_family}; add portable")
        # `mcu` runs anywhere, so what follows it would never run.
        return (
            [x for x in ("helium", "mcu") if x in sets[: 1 + (sets[0] == "helium")]]
            if is_firmware(sets)
            else sets
        )

    def families(self, multiplies_codes: bool) -> dict[str, list[str]]:
        """The sets that are worth compiling apart, the best first. Empty if there is one family."""
        if self.cpu_family != "x86_64" or self.is_bare_metal:
            return {}
        sets = self.compiled_sets or [*OWN_SETS["x86_64"], "portable"]
        if not multiplies_codes:
            sets = [x for x in sets if not (x.endswith("vnni") and family_of(x) in sets)]
        found = {family: list(group) for family, group in groupby(sets, family_of)}
        is_split = len(found) > 1 and sum(map(len, found.values())) == len(sets)
        return found if is_split else {}

    @property
    def multiplies_unsigned_codes(self) -> bool:
        """As VNNI does. Its kernels would first copy signed ones, to flip their sign."""
        sets = self.compiled_sets or OWN_SETS.get(self.cpu_family, [])
        return any(each.endswith("vnni") for each in sets)

    @property
    def blocked_layout(self) -> str:
        is_x86 = self.cpu_family == "x86_64" and not self.writes_sources
        sets = self.instruction_sets or ["avx512"]
        if is_x86 and any(name.startswith("avx512") for name in sets):
            return "nchw16c"
        return "nchw88" if is_x86 and "avx2" in map(family_of, sets) else "nchw44"


@dataclass(frozen=True)
class Network:
    model: Model
    program: list[Repeat]

    @property
    def calls(self) -> list[Call]:
        return [call for step in self.program for call in step.calls]

    @property
    def multiplies_codes(self) -> bool:
        return any(call.weights and call.inputs[0].dtype != F32 for call in self.calls)


def is_tflite(file: Path) -> bool:
    with file.open("rb") as stream:
        has_mark = file.is_file() and stream.read(8)[4:] == b"TFL3"
    return has_mark or file.suffix.lower() == ".tflite"


def read_model(file: Path, input_shapes: list[str]) -> Model:
    """Each format's package takes a while to load."""
    if is_tflite(file):
        from .frontend.tflite.reader import read_model as read_tflite

        return read_tflite(file, input_shapes)
    from .frontend.onnx.reader import read_model as read_onnx

    return read_onnx(file, input_shapes)


def lower(model: Model, target: Target) -> Network:
    graph = model.graph
    assert isinstance(graph, Builder)
    least = LEAST_FUSED_WITHOUT_CACHE if target.is_bare_metal else LEAST_FUSED
    for_firmware = is_firmware(target.compiled_sets)
    optimise(
        graph,
        Preferences(
            least if target.fuses else None, target.multiplies_unsigned_codes, for_firmware
        ),
    )
    if not target.is_bare_metal and not for_firmware:  # There, memory counts for more.
        rewrite(graph, transposed_as_phases(target.uses_winograd))
        rewrite(graph, *[use_winograd()] * target.uses_winograd)
    if target.layout:
        program = place_model(graph, target.layout, for_firmware)
    else:
        program = place_in_best_layout(graph, target.blocked_layout, for_firmware)
    if (count := sum(len(step.calls) for step in program)) > MOST_LAYERS:
        raise Refusal(f"it has {count} layers; the limit is {MOST_LAYERS}")
    if for_firmware and target.fuses:
        program = take_in_strips(program, target.most_ram)
    return Network(model, program)


def read_network(
    file: Path, input_shapes: list[str], target: Target, camera: Camera | None = None
) -> Network:
    try:
        model = read_model(file, input_shapes)
        if camera:
            take_frames(model, camera)
        return lower(model, target)
    except Refusal as refusal:
        raise Refusal(f"{file}: {refusal}") from None


def manifest_text(network: Network, settings: Settings) -> str:
    text = f'version = {VERSION}\nname = "{settings.name}"\n'
    if settings.instruction_sets:
        text += f"isa = {settings.instruction_sets}\n".replace("'", '"')
    entries = [entry for call in network.calls for entry in call.kernel.entries]
    tables = ["".join(f'{key} = "{value}"\n' for key, value in x.items()) for x in entries]
    return text + "".join(f"\n[[kernel]]\n{table}" for table in dict.fromkeys(tables))


def ram_bytes(code: list[Path]) -> int:
    return sum(each.size for file in code for each in sections_of(file) if each.is_variable)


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
    return "\n".join(f"{count:>10} bytes  {what}" for count, what in rows)


def compile_network(
    network: Network, target: Target, settings: Settings, origin: str, request: Request
) -> None:
    name, arena = settings.name, plan_arena(network.program, settings.is_firmware)
    if arena.tensor_bytes > MOST_BYTES:
        raise Refusal(f"the arena would have {arena.tensor_bytes} bytes; the limit is {MOST_BYTES}")
    if (
        scratch := settings.workers * max((x.scratch for x in network.calls), default=0)
    ) > MOST_BYTES:
        raise Refusal(f"a layer's workspace would have {scratch} bytes; the limit is {MOST_BYTES}")
    generated = generate(network.model, network.program, arena, settings)
    if (size := len(generated.weights)) > MOST_BYTES:
        raise Refusal(f"the weights would have {size} bytes; the limit is {MOST_BYTES}")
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
        layers = {f".{name}.layers": layers_file(network.program, arena, generated.weights)}
        libraries = built.publish(sources, headers, layers)
    print(report)
    others = [f"{name}_weights.cpp", "include"] if headers else libraries
    print(
        "wrote", *(request.folder / x for x in [f"{name}.h", f"{name}.cpp", *project.data, *others])
    )
