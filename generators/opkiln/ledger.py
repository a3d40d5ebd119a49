"""DIR/.NAME.ledger: which libraries in a folder are opkiln's own, and what they were made from.

A source is known by its first line. A library has no such place, and one that a user built from the
generated sources would have any mark that they hold.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from .output import foreign, replace_changed

VERSION = 1


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Ledger:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.file = folder, f".{name}.ledger"
        self.origin: str | None = None  # The name of the model's or the manifest's file.
        self.digests: set[str] = set()
        try:
            kept = json.loads((folder / self.file).read_bytes())
            self.origin, self.digests = kept["origin"], set(kept["libraries"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass  # Then no library counts as opkiln's, and so none is lost.

    def save(self) -> None:
        kept = {"version": VERSION, "origin": self.origin, "libraries": sorted(self.digests)}
        replace_changed({self.file: json.dumps(kept).encode()}, self.folder)

    def owns(self, library: str) -> bool:
        file = self.folder / library
        return file.is_file() and digest_of(file.read_bytes()) in self.digests

    def check_places(self, libraries: Iterable[str]) -> None:
        for library in libraries:
            if os.path.lexists(self.folder / library) and not self.owns(library):
                raise foreign(self.folder / library)

    def adopt_copies_of(self, built: Iterable[Path]) -> None:
        """Takes in the libraries that equal Meson's, as in a folder of release 1.0."""
        for file in built:
            copy = self.folder / file.name
            if copy.is_file() and (data := copy.read_bytes()) == file.read_bytes():
                self.digests.add(digest_of(data))
                self.save()

    def announce(self, libraries: Mapping[str, bytes]) -> None:
        """Before they are written, so that after an interruption both old and new are known."""
        self.digests |= set(map(digest_of, libraries.values()))
        self.save()

    def settle(self, libraries: Mapping[str, bytes], origin: str) -> None:
        self.origin, self.digests = origin, set(map(digest_of, libraries.values()))
        self.save()
