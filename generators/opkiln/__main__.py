"""The command line."""

import argparse
import io
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from . import library
from .build import Request, build
from .camera import add_camera_arguments, read_camera
from .listing import listing
from .manifest import name_like, read_instruction_sets, read_manifest, read_name
from .output import publish
from .refusal import Refusal
from .sources import sources_of


def run_list(given: argparse.Namespace) -> None:
    print(listing(given.operator))


def run_generate(given: argparse.Namespace) -> None:
    manifest = read_manifest(given.manifest)
    files = sources_of(manifest)
    if given.dry_run:
        print(*files, sep="\n")
    else:
        publish(files, given.output, manifest.name)


def run_build(given: argparse.Namespace) -> None:
    request = Request(given.output, given.cross_file, given.define)
    build(read_manifest(given.manifest), given.manifest.name, request)


def sets_of(given: argparse.Namespace) -> list[str]:
    return read_instruction_sets(",".join(given.isa).split(",")) if given.isa else []


def gpu_of(given: argparse.Namespace) -> str | None:
    """The backend, if it is one. It refuses the options that the backend would ignore."""
    if given.backend == "cpu":
        if given.precision == "f16":
            raise Refusal("--precision f16 needs --backend cuda or hip")
        return None
    defaults = {"isa": [], "cross_file": [], "workers": 1, "sources": False}
    for key in [*defaults, "pack", "ram", "messages", "arena_section"]:
        if vars(given).get(key, defaults.get(key)) != defaults.get(key):
            raise Refusal(f"--{key.replace('_', '-')} is for the CPU, not for {given.backend}")
    return str(given.backend)


# The next four import NumPy and ONNX, which takes a second that the other commands can spare.


def run_model_compiler(given: argparse.Namespace) -> None:
    from .network.compiler import compile_network, manifest_text
    from .network.emit.sources import Settings
    from .network.lowering import Target, read_network

    name = name_like(given.model.stem, "model") if given.name is None else read_name(given.name)
    sets, camera = sets_of(given), read_camera(given)
    # Without packed copies, each run would transform the weights again.
    uses_winograd = given.winograd and getattr(given, "pack", None) is not False
    most_ram, writes_sources = getattr(given, "ram", None), getattr(given, "sources", False)
    gpu = gpu_of(given)
    target = Target(
        sets,
        given.cross_file,
        given.layout,
        given.fuse,
        uses_winograd,
        most_ram,
        writes_sources,
        gpu,
        given.precision == "f16",
    )
    network = read_network(given.model, given.input_shape, target, camera)
    if "output" not in given:
        print(manifest_text(network, Settings(name, sets, gpu=gpu)), end="")
        return
    if not 1 <= given.workers <= 256:
        raise Refusal(f"--workers is {given.workers}, but must be from 1 to 256")
    settings = Settings(
        name,
        target.compiled_sets,
        given.workers,
        packs=not target.is_bare_metal if given.pack is None else given.pack,
        is_bare_metal=target.is_bare_metal,
        families=target.families(network.multiplies_codes),
        has_messages=not target.is_bare_metal if given.messages is None else given.messages,
        has_own_arena=not given.callers_arena,
        arena_section=given.arena_section,
        gpu=gpu,
    )
    request = Request(given.output, given.cross_file, given.define, given.name is None)
    compile_network(network, target, settings, given.model.name, request)


def run_run(given: argparse.Namespace) -> None:
    from .network.inspect.run import run_model
    from .network.runner import CompiledModel

    model = CompiledModel(given.folder, given.name)
    run_model(model, given.inputs, given.output, given.bench, given.profile)


def run_verify(given: argparse.Namespace) -> None:
    from .network.inspect.verify import verify
    from .network.lowering import Target

    if given.tolerance is not None and not given.tolerance >= 0:
        raise Refusal(f"--tolerance is {given.tolerance}, but must be at least 0")
    target = Target(sets_of(given), [], given.layout, given.fuse, given.winograd)
    verify(given.model, given.input_shape, target, given.define, given.inputs, given.tolerance)


def run_report(given: argparse.Namespace) -> None:
    from .network.inspect.report import write_report

    write_report(given.folder, given.name, given.inputs, given.output)


def run_path(given: argparse.Namespace) -> None:
    print(library.ROOT / ("" if given.folder == "include" else "packaging") / given.folder)


def add_model_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, metavar="MODEL", help="an .onnx or a .tflite file")
    command.add_argument(
        "--input-shape",
        action="append",
        default=[],
        metavar="[INPUT=]1x3x224x224",
        help="for an input whose shape the model leaves open",
    )
    command.add_argument(
        "--isa",
        action="append",
        default=[],
        help="compile only these instruction sets, such as avx2,portable",
    )
    command.add_argument(
        "--layout",
        choices=["nchw", "nhwc", "nchw44", "nchw88", "nchw16c"],
        help="of the tensors between convolutions; by default, chosen for the target",
    )
    command.add_argument(
        "--fuse",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="use separable and inverted_residual for large blocks",
    )
    command.add_argument(
        "--winograd",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="use Winograd's method for the 3x3 convolutions where it is faster",
    )


def byte_count(text: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,12})([KM]?)", text, re.ASCII | re.IGNORECASE)):
        raise argparse.ArgumentTypeError("give a number of bytes, or of KiB or MiB as 48K or 2M")
    return int(found[1]) << {"": 0, "K": 10, "M": 20}[found[2].upper()]


def section_name(text: str) -> str:
    if not re.fullmatch(r"[\w.$]{1,200}", text, re.ASCII):
        raise argparse.ArgumentTypeError("a section's name has only letters, digits and _.$")
    return text


def add_firmware_arguments(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("firmware")
    group.add_argument(
        "--ram",
        type=byte_count,
        metavar="BYTES",
        help="the most static RAM; layers go in strips to fit",
    )
    group.add_argument(
        "--sources", action="store_true", help="write sources that stand alone, and no library"
    )
    group.add_argument(
        "--messages",
        action=argparse.BooleanOptionalAction,
        help="give errors a text; by default not on bare metal",
    )
    arena = group.add_mutually_exclusive_group()
    arena.add_argument(
        "--arena-section", type=section_name, metavar="NAME", help="put the arena in this section"
    )
    arena.add_argument(
        "--callers-arena", action="store_true", help="have no arena; each run is given one"
    )


def add_folder_commands(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    ran = add_command("run", help="run a compiled model on arrays")
    reported = add_command("report", help="describe a compiled model in a web page")
    for command, run in ((ran, run_run), (reported, run_report)):
        command.add_argument("folder", type=Path, metavar="DIR")
        command.add_argument("inputs", type=Path, nargs="*", metavar="INPUT.npy")
        command.add_argument("--name", help="which model, if the folder has several")
        command.set_defaults(run=run)
    ran.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="OUTPUT.npy",
        help="once for each output",
    )
    ran.add_argument("--bench", action="store_true", help="also time it")
    ran.add_argument("--profile", action="store_true", help="also time each layer")
    reported.add_argument("-o", "--output", type=Path, required=True, metavar="REPORT.html")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opkiln",
        description="Cuts a library with just the kernels that a manifest or a model needs.",
    )
    parser.add_argument("--version", action="version", version=f"opkiln {library.version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    shown = commands.add_parser("list", help="show the kernels and options that exist")
    shown.add_argument("operator", nargs="?", help="show only this one")
    shown.set_defaults(run=run_list)

    generate = commands.add_parser("generate", help="write the headers and the shims")
    built = commands.add_parser("build", help="also build libNAME.a and a shared library")
    for command, run in ((generate, run_generate), (built, run_build)):
        command.add_argument("manifest", type=Path, metavar="MANIFEST")
        command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
        command.set_defaults(run=run)
    generate.add_argument(
        "--dry-run", action="store_true", help="print the files' names, and write nothing"
    )

    scan = commands.add_parser("scan", help="print the manifest that a model needs")
    compiled = commands.add_parser("compile", help="build a library that runs a model")
    verified = commands.add_parser("verify", help="compare a model with ONNX Runtime or LiteRT")
    for command in (scan, compiled, verified):
        add_model_arguments(command)
    for command in (scan, compiled):
        command.add_argument("--name", help="of the library; by default, from the model's file")
        command.add_argument("--backend", choices=["cpu", "cuda", "hip"], default="cpu")
        command.add_argument(
            "--precision",
            choices=["f32", "f16"],
            default="f32",
            help="of the float tensors and weights on a GPU",
        )
        command.set_defaults(run=run_model_compiler)
    verified.add_argument(
        "inputs", type=Path, nargs="*", metavar="INPUT.npy", help="by default, random ones"
    )
    verified.add_argument(
        "--tolerance", type=float, metavar="SHARE", help="of a tensor's largest value"
    )
    verified.set_defaults(run=run_verify)
    compiled.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    compiled.add_argument(
        "--workers", type=int, default=1, metavar="N", help="the most workers that a run may use"
    )
    compiled.add_argument(
        "--pack",
        action=argparse.BooleanOptionalAction,
        help="keep packed copies in RAM where the build cannot pack; not on bare metal",
    )
    add_camera_arguments(compiled)
    add_firmware_arguments(compiled)
    for command in (built, scan, compiled):
        command.add_argument(
            "--cross-file",
            action="append",
            default=[],
            metavar="FILE",
            help=f"a Meson cross file, or one of: {', '.join(library.cross_files())}",
        )
    for command in (built, compiled, verified):
        command.add_argument(
            "-D",
            dest="define",
            action="append",
            default=[],
            metavar="OPTION=VALUE",
            help="a Meson option, such as optimization=s or opkiln:nvidia_architectures=90",
        )

    add_folder_commands(commands.add_parser)

    path = commands.add_parser("path", help="print where the bundled files are")
    path.add_argument("folder", choices=["include", "cmake", "cross"])
    path.set_defaults(run=run_path)
    return parser


def read_arguments() -> argparse.Namespace:
    """argparse takes no input file after an option."""
    parser = make_parser()
    given, rest = parser.parse_known_args()
    if rest and ("inputs" not in given or any(each.startswith("-") for each in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        given.inputs = [*given.inputs, *map(Path, rest)]
    return given


def main() -> None:
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # For `opkiln list | head`.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # A path may be in any encoding.
    given = read_arguments()
    try:
        given.run(given)
    except Refusal as refusal:
        sys.exit(f"opkiln: {refusal}")
    except OSError as fault:
        sys.exit(
            f"opkiln: {fault.filename}: {fault.strerror}" if fault.filename else f"opkiln: {fault}"
        )
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
