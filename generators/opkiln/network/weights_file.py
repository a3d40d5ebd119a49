"""NAME.weights. docs/models.md defines the format."""

import hashlib
import json
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..refusal import Refusal
from .ir.graph import Array

MAGIC = b"OPKILNWT"
VERSION = 1
HEADER = struct.Struct("<8sIIQ")  # The magic, the version, the description's bytes, a fingerprint.
ALIGNMENT = 16


class WeightsFile:
    def __init__(self, description: dict[str, Any]) -> None:
        self.description = json.dumps(description).encode()
        self.data = bytearray(HEADER.size) + self.description
        self.offsets: dict[object, int] = {}  # By the hash of what lies there.

    def add(self, array: Array, owner: object = None) -> int:
        """Gives its offset in the file. Equal bytes of one owner are stored once."""
        data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).tobytes()
        key = hashlib.sha256(data).digest(), owner
        if key not in self.offsets:
            self.align()
            self.offsets[key] = len(self.data)
            self.data += data
        return self.offsets[key]

    def align(self) -> None:
        self.data += bytes(-len(self.data) % ALIGNMENT)

    def finish(self) -> bytes:
        self.align()
        fingerprint = fingerprint_of(self.data)
        HEADER.pack_into(self.data, 0, MAGIC, VERSION, len(self.description), fingerprint)
        return bytes(self.data)


def fingerprint_of(file: bytes | bytearray) -> int:
    return int.from_bytes(hashlib.sha256(memoryview(file)[HEADER.size :]).digest()[:8], "little")


def fletcher_sums(file: bytes) -> tuple[int, int]:
    """Of its 32-bit words, modulo 2^64. NAME_prepare checks these: SHA-256 is slower."""
    words, total, total_of_totals = np.frombuffer(file, "<u4"), 0, 0
    for first in range(0, len(words), 1 << 20):
        running = np.cumsum(words[first : first + (1 << 20)], dtype=np.uint64)
        total_of_totals += total * len(running) + int(running.sum())
        total += int(running[-1])
    return total % 2**64, total_of_totals % 2**64


def read_checked(file: Path) -> tuple[bytes, dict[str, Any]]:
    """The header and the description of a file that is whole."""
    data = file.read_bytes()
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise Refusal(f"{file} is not a weights file of opkiln's, or is cut short")
    _, version, length, fingerprint = HEADER.unpack_from(data)
    if version != VERSION:
        raise Refusal(f"{file} has version {version}, but this opkiln reads {VERSION}")
    if fingerprint == fingerprint_of(data):
        with suppress(ValueError):  # The fingerprint does not cover the length.
            return data[: HEADER.size], json.loads(data[HEADER.size :][:length])
    raise Refusal(f"{file} is damaged or cut short: these weights do not have their own checksum")
