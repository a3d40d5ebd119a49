"""Building generated sources into libraries, in a folder that may hold the user's own files."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import library
from .ledger import Ledger
from .manifest import Manifest
from .meson import BuildFolder, Project, set_up
from .output import check_places, mark_of, publish
from .refusal import Refusal, nearest, quoted
from .sources import shim_name, sources_of

# What Meson, Ninja or a compiler's list of dependencies cannot take in a path.
AWKWARD_IN_PATHS = re.compile("[\0-\x1f\ud800-\udfff|\"'$#;*?<>^`]" + r"|\\" * (os.sep == "/"))


@dataclass(frozen=True)
class Request:
    folder: Path
    cross_files: list[str]
    options: list[str]
    is_name_derived: bool = False  # From the origin's, so that two origins may have the same.


def find_cross_file(given: str) -> Path:
    shipped = library.cross_files()
    if Path(given).is_file():
        return Path(given).resolve()
    if given in shipped:
        return shipped[given]
    raise Refusal(f"there is no cross file {given}. Of those shipped, {nearest(given, shipped)}")


@contextmanager
def taking_turns(work: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # Generating needs only the standard library.

    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"opkiln: waiting for another build into {work.parent}", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@dataclass
class Build:
    """A library that is compiled, and has its name in the folder to itself."""

    project: Project
    folder: Path
    ledger: Ledger
    objects: BuildFolder

    def publish(
        self,
        sources: Mapping[str, str],
        headers: Mapping[str, bytes] | None = None,
        hidden: Mapping[str, bytes] | None = None,
    ) -> list[str]:
        """Gives the libraries' names. With `headers` it writes those in their place."""
        name, folder = self.project.name, self.folder
        made = [] if headers else self.objects.libraries()
        libraries = {x: (self.objects.path / x).read_bytes() for x in made}
        # Again, because compiling takes a while.
        self.ledger.check_places(libraries)
        check_places(self.project.data, folder, self.project.data_mark)
        self.ledger.announce(libraries)
        others = {**self.project.data, **libraries, **(headers or {}), **(hidden or {})}
        publish(sources, folder, name, others)
        for file in folder.glob(f"lib{name}.*"):
            is_library = file.name.partition(".")[2] in ("a", "so", "dylib", "dll", "dll.a")
            if is_library and file.name not in libraries and self.ledger.owns(file.name):
                file.unlink()
        self.ledger.settle(libraries, self.project.origin)
        return list(libraries)


def check_origin(project: Project, folder: Path, ledger: Ledger) -> None:
    name = project.name
    is_manifests = (folder / f"{name}.hpp").exists() and (folder / f"{name}.h").exists()
    is_anothers = ledger.origin not in (None, project.origin) and (folder / f"{name}.h").exists()
    if is_manifests or is_anothers:
        source = quoted(ledger.origin) if is_anothers else "a manifest"
        raise Refusal(
            f"{folder} has a library {name} that was made from {source}. Give this one another "
            f"name with --name, or replace that one with --name {name}"
        )


@contextmanager
def building(project: Project, request: Request) -> Iterator[Build]:
    name, folder = project.name, request.folder
    check_places(project.sources, folder, mark_of(name))
    check_places(project.data, folder, project.data_mark)
    cross_files = [find_cross_file(each) for each in request.cross_files]
    work = folder.resolve() / f".{name}.build"
    with taking_turns(work), ExitStack() as stack:
        ledger = Ledger(folder, name)
        if request.is_name_derived:
            check_origin(project, folder, ledger)
        ledger.adopt_copies_of(x for x in work.glob(f"objects/lib{name}.*") if x.is_file())
        if AWKWARD_IN_PATHS.search(str(work)):
            work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opkiln-")))
        objects = set_up(project, work, cross_files, request.options)
        ledger.check_places(objects.libraries())
        objects.compile(project)
        yield Build(project, folder, ledger, objects)


def build(manifest: Manifest, origin: str, request: Request) -> None:
    name = manifest.name
    compilers = {shim_name(manifest, each): each.backend.compiler for each in manifest.kernels}
    project = Project(
        name,
        origin,
        sources_of(manifest),
        [f"{name}.cpp", *(source for source, compiler in compilers.items() if compiler == "cpp")],
        {source: compiler for source, compiler in compilers.items() if compiler != "cpp"},
    )
    print(f"opkiln: building {len(manifest.kernels)} kernel(s)", file=sys.stderr)
    shims = {kernel.name: shim_name(manifest, kernel) for kernel in manifest.kernels}
    shims["the C functions, with validation"] = f"{name}.cpp"
    with building(project, request) as built:
        from .sizes import size_table  # Generating needs only the standard library.

        print(size_table({title: built.objects.object_of(x) for title, x in shims.items()}))
        libraries = built.publish(project.sources)
    print("wrote", *(request.folder / file for file in [f"{name}.h", f"{name}.hpp", *libraries]))
