"""NAME.weights. docs/models.md defines the format."""

import hashlib
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ..refusal import Refusal
from .graph import Array

MAGIC = b"OPKILNWT"
VERSION = 1
HEADER = struct.Struct("<8sIIQ")  # The magic, the version, the description's bytes, a fingerprint.
ALIGNMENT = 16


class WeightsFile:
    def __init__(self, description: dict[str, Any]) -> None:
        self.description = json.dumps(description).encode()
        self.data = bytearray(HEADER.size) + self.description

    def add(self, array: Array) -> int:
        """Gives its offset in the file."""
        self.data += bytes(-len(self.data) % ALIGNMENT)
        offset = len(self.data)
        self.data += np.ascontiguousarray(array, array.dtype.newbyteorder("<")).tobytes()
        return offset

    def finish(self) -> bytes:
        digest = hashlib.sha256(memoryview(self.data)[HEADER.size :]).digest()
        fingerprint = int.from_bytes(digest[:8], "little")
        HEADER.pack_into(self.data, 0, MAGIC, VERSION, len(self.description), fingerprint)
        return bytes(self.data)


def read_description(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        try:
            magic, version, length, _ = HEADER.unpack(stream.read(HEADER.size))
            if magic == MAGIC and version != VERSION:
                raise Refusal(f"{file} has version {version}, but this opkiln reads {VERSION}")
            if magic == MAGIC:
                return dict(json.loads(stream.read(length)))
        except (struct.error, ValueError, TypeError):
            pass
    raise Refusal(f"{file} is not a weights file of opkiln's, or is cut short")
