"""From a model's file to the kernel calls that it takes on a target."""

import configparser
import platform
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from ..build import find_cross_file
from ..camera import Camera
from ..refusal import Refusal
from .emit.sources import family_of, is_firmware
from .frontend.frames import take_frames
from .ir.graph import F32, Model
from .ir.program import Call, Repeat
from .limits import MOST_LAYERS
from .ops.builder import Builder
from .passes.halves import use_halves
from .passes.layouts import place_in_best_layout
from .passes.pipeline import Preferences, optimise
from .passes.placement import place_model
from .passes.rewrite import rewrite
from .passes.strips import take_in_strips
from .passes.windows import transposed_as_phases, use_winograd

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
    gpu: str | None = None  # "cuda" or "hip".
    uses_halves: bool = False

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
        if self.cpu_family != "x86_64" or self.is_bare_metal or self.gpu:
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


def lower_for_gpu(graph: Builder, target: Target) -> list[Repeat]:
    """Launches cost most, so every block is fused. The kernels like channels to be adjacent."""
    optimise(graph, Preferences(1 if target.fuses else None))
    if target.uses_halves:
        use_halves(graph)
    return place_model(graph, target.layout or "nhwc", is_firmware=False)


def lower_for_cpu(graph: Builder, target: Target) -> list[Repeat]:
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
        return place_model(graph, target.layout, for_firmware)
    return place_in_best_layout(graph, target.blocked_layout, for_firmware)


def lower(model: Model, target: Target) -> Network:
    graph = model.graph
    assert isinstance(graph, Builder)
    program = (lower_for_gpu if target.gpu else lower_for_cpu)(graph, target)
    if (count := sum(len(step.calls) for step in program)) > MOST_LAYERS:
        raise Refusal(f"it has {count} layers; the limit is {MOST_LAYERS}")
    if is_firmware(target.compiled_sets) and target.fuses:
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
