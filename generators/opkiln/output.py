"""Putting generated files into a folder that may hold the user's own."""

import os
import tempfile
from collections.abc import Iterable, Mapping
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


def check_places(files: Iterable[str], folder: Path, mark: bytes) -> None:
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is not a folder")
    for file in files:
        if (folder / file).exists() and not starts_with(folder / file, mark):
            raise Refusal(
                f"{folder / file} was not generated for this library, and would be lost; move it, "
                "or choose another folder or name"
            )


def replace_changed(contents: Mapping[str, bytes], folder: Path) -> None:
    """All are written aside first, so that a full disk changes nothing."""
    changed = [
        file
        for file, data in contents.items()
        if not (folder / file).exists() or (folder / file).read_bytes() != data
    ]
    if not changed:
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".opkiln-", dir=folder) as aside:
        for file in changed:
            Path(aside, file).write_bytes(contents[file])
        for file in changed:
            os.replace(Path(aside, file), folder / file)


def publish(
    sources: Mapping[str, str], folder: Path, name: str, others: Mapping[str, bytes] | None = None
) -> None:
    """Also removes the shims of kernels that the manifest no longer names."""
    check_places(sources, folder, mark_of(name))
    replace_changed(
        {file: text.encode() for file, text in sources.items()} | {**(others or {})}, folder
    )
    for file in folder.glob(f"{name}_*"):
        is_shim = file.suffix in (".cpp", ".cu", ".hip")
        if is_shim and file.name not in sources and starts_with(file, mark_of(name)):
            file.unlink()
