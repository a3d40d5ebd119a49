"""The command line."""

import argparse
import signal
import sys
from pathlib import Path

from . import library
from .build import build
from .listing import listing
from .manifest import read_manifest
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
    build(read_manifest(given.manifest), given.output, given.cross_file, given.define)


def run_path(given: argparse.Namespace) -> None:
    print(library.ROOT / given.folder)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opkiln", description="Cuts a library with just the kernels that a manifest names."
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
    built.add_argument(
        "--cross-file",
        action="append",
        default=[],
        metavar="FILE",
        help=f"a Meson cross file, or one of: {', '.join(library.cross_files())}",
    )
    built.add_argument(
        "-D",
        dest="define",
        action="append",
        default=[],
        metavar="OPTION=VALUE",
        help="a Meson option, such as optimization=s or opkiln:nvidia_architectures=90",
    )

    path = commands.add_parser("path", help="print where the bundled files are")
    path.add_argument("folder", choices=["include", "cmake", "cross"])
    path.set_defaults(run=run_path)
    return parser


def main() -> None:
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # For `opkiln list | head`.
    given = make_parser().parse_args()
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
