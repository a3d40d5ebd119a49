"""Writing files so that none is lost or left half written."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from .refusal import Refusal
from .sources import banner


def mark_of(name: str) -> bytes:
    return banner(name).rstrip().encode()


def starts_with(file: Path, mark: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(mark)) == mark


def foreign(file: Path) -> Refusal:
    return Refusal(
        f"{file} was not generated for this library, and would be lost; move it, or choose another "
        "folder or name"
    )


def check_places(files: Iterable[str], folder: Path, mark: bytes) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise Refusal(f"{folder} is not a folder")
    for file in files:
        if os.path.lexists(folder / file) and not starts_with(folder / file, mark):
            raise foreign(folder / file)


def real_path(file: Path) -> Path:
    """Unlike `Path.resolve`, it leaves a loop of links for `open` to report."""
    return Path(os.path.realpath(file))


def replace_all(contents: Mapping[Path, bytes]) -> None:
    """All are written aside first, so that a full disk changes nothing. Links are followed."""
    targets = {real_path(file): data for file, data in contents.items()}
    with ExitStack() as stack:
        aside = {}
        for folder in {file.parent for file in targets}:
            folder.mkdir(parents=True, exist_ok=True)
            aside[folder] = stack.enter_context(tempfile.TemporaryDirectory(".opkiln", ".", folder))
        for file, data in targets.items():
            Path(aside[file.parent], file.name).write_bytes(data)
            if os.path.lexists(file):
                shutil.copymode(file, Path(aside[file.parent], file.name))
        for file in targets:
            os.replace(Path(aside[file.parent], file.name), file)


def replace_changed(contents: Mapping[str, bytes], folder: Path) -> None:
    files = {folder / name: data for name, data in contents.items()}
    replace_all({x: data for x, data in files.items() if not x.exists() or x.read_bytes() != data})


def is_written_in_place(file: Path) -> bool:
    """A new file in its place would cut off a pipe, a device, an open descriptor or a hard link."""
    is_descriptor = Path(os.path.abspath(file)).parts[1:2] in [("dev",), ("proc",)]
    return file.exists() and (is_descriptor or not file.is_file() or file.stat().st_nlink > 1)


def write_results(results: list[tuple[Path, bytes]]) -> None:
    """To the paths that a user named, which may be anything that can be written to."""
    for file, _ in results:
        if file.is_dir():
            raise Refusal(f"{file} is a folder")
        if file.exists() and not os.access(file, os.W_OK):
            raise Refusal(f"{file} is read-only")
    in_place = [(file, data) for file, data in results if is_written_in_place(file)]
    replace_all({file: data for file, data in results if not is_written_in_place(file)})
    for file, data in in_place:
        file.write_bytes(data)


def publish(
    sources: Mapping[str, str], folder: Path, name: str, others: Mapping[str, bytes] | None = None
) -> None:
    """Also removes the sources that an earlier library of this name had, and this one has not."""
    check_places(sources, folder, mark_of(name))
    replace_changed(
        {file: text.encode() for file, text in sources.items()} | {**(others or {})}, folder
    )
    for file in folder.glob(f"{name}[._]*"):
        is_source = file.suffix in (".cpp", ".cu", ".hip", ".hpp")
        if is_source and file.name not in sources and starts_with(file, mark_of(name)):
            file.unlink()
