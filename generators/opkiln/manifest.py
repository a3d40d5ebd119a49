"""Reading a manifest. docs/selective-builds.md defines the format."""

import json
import math
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from .array_kernel import ARRAY_OPERATORS, ArrayKernel, check_distinct, read_array_kernel
from .kernel import Kernel, read_kernel
from .options import OPTIONS
from .refusal import Refusal, choose, quoted
from .support import INSTRUCTION_SETS, OPERATORS

VERSION = 1
MOST_BYTES = 1 << 20
MOST_KERNELS = 1000
NEEDED_KEYS = ["op", "dtype", "layout", "backend"]
NEEDED_ARRAY_KEYS = ["op", "dtype", "backend"]
ARRAY_KEYS = [*NEEDED_ARRAY_KEYS, "function", "reduction", "name"]

# NAME.h and libNAME would hide the system's files of these names, or clash with opkiln's own.
_TAKEN_NAMES = """
    alloca assert c complex cpuid ctype cuda dl endian errno fcntl features fenv float gcc immintrin
    inttypes iso646 libintl limits locale m malloc math omp opkiln pthread rt sched semaphore
    setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib string strings
    syscall tgmath threads time uchar unistd wchar wctype
"""

Table = dict[str, object]


@dataclass(frozen=True)
class Manifest:
    name: str
    kernels: list[Kernel | ArrayKernel]
    instruction_sets: list[str]  # Empty for all.
    dlpack: bool

    @property
    def tensor_kernels(self) -> list[Kernel]:
        return [each for each in self.kernels if isinstance(each, Kernel)]

    @property
    def array_kernels(self) -> list[ArrayKernel]:
        return [each for each in self.kernels if isinstance(each, ArrayKernel)]


def read_table(given: object, keys: Collection[str], needed: Collection[str]) -> Table:
    if not isinstance(given, dict):
        raise Refusal(f"it is {quoted(given)}, but must be a table")
    table: Table = {}
    for written, value in given.items():
        key = choose("key", written.lower(), keys)
        earlier = table.get(key)
        if key == "kernel" and isinstance(earlier, list) and isinstance(value, list):
            value = earlier + value  # From [[kernel]] and [[Kernel]].
        elif key in table:
            raise Refusal(f"the key {key} is given twice")
        table[key] = value
    if missing := [key for key in needed if key not in table]:
        raise Refusal(f"it lacks {' and '.join(missing)}")
    return table


def read_words(key: str, given: object) -> list[str]:
    values = given if isinstance(given, list) else [given]
    if not values or any(type(value) not in (str, int) for value in values):
        raise Refusal(f"{key} is {quoted(given)}, but must be a value or a list of them")
    words = (str(value).lower().replace("\N{RIGHTWARDS ARROW}", "->") for value in values)
    return list(dict.fromkeys("".join(word.split()) for word in words))


def name_like(text: str, otherwise: str) -> str:
    name = "_".join(re.findall("[a-z0-9]+", text.lower())).lstrip("0123456789_")[:40].strip("_")
    return f"my_{name}" if name in _TAKEN_NAMES.split() else name or otherwise


def read_instruction_sets(given: object) -> list[str]:
    chosen = {choose("isa", isa, INSTRUCTION_SETS) for isa in read_words("isa", given)}
    return [isa for isa in INSTRUCTION_SETS if isa in chosen]


def read_name(given: object) -> str:
    if not isinstance(given, str) or not re.fullmatch(
        r"(?=.{1,40}\Z)[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", given
    ):
        repaired = name_like(str(given), "kernels")
        raise Refusal(
            f"name is {quoted(given)}, but must be at most 40 letters, digits and single "
            f"underscores that start with a letter, such as {quoted(repaired)}"
        )
    name = given.lower()
    if name in _TAKEN_NAMES.split():
        raise Refusal(f'the name "{name}" would hide another header or library; try "my_{name}"')
    return name


def expand(lists: dict[str, list[str]], keys: list[str], room: int) -> list[dict[str, str]]:
    if (count := math.prod(map(len, lists.values()))) > room:
        raise Refusal(
            f"it expands to {count} kernel(s), and the limit of {MOST_KERNELS} in a manifest "
            f"leaves room for {room}"
        )
    # In a fixed order of keys, so that the order in the file makes no difference.
    keys = [key for key in keys if key in lists]
    return [dict(zip(keys, x, strict=True)) for x in product(*(lists[key] for key in keys))]


def is_on_arrays(given: object) -> bool:
    """It decides which keys an entry has, so it comes before they are checked."""
    fields = given.items() if isinstance(given, dict) else []
    names = [
        name for key, value in fields if key.lower() == "op" for name in read_words("op", value)
    ]
    kinds = {choose("op", x, [*OPERATORS, *ARRAY_OPERATORS]) in ARRAY_OPERATORS for x in names}
    if len(kinds) > 1:
        raise Refusal("operators with a layout and those on arrays need entries of their own")
    return True in kinds


def read_array_entry(given: object, room: int) -> list[ArrayKernel]:
    entry = read_table(given, ARRAY_KEYS, NEEDED_ARRAY_KEYS)
    lists = {key: read_words(key, value) for key, value in entry.items()}
    if "function" in entry:  # With its spaces, without which "1 2" would be a number.
        texts = entry["function"]
        lists["function"] = list(map(str, texts if isinstance(texts, list) else [texts]))
    return [read_array_kernel(values) for values in expand(lists, ARRAY_KEYS, room)]


def read_entry(given: object, room: int) -> list[Kernel]:
    keys = [*NEEDED_KEYS, *OPTIONS]
    entry = read_table(given, keys, NEEDED_KEYS)
    lists = {key: read_words(key, value) for key, value in entry.items()}
    kernels = [read_kernel(values) for values in expand(lists, keys, room)]
    if "rounding" in lists and not any(kernel.signature.roundings for kernel in kernels):
        raise Refusal('rounding is for quantized outputs, such as dtype = "qs8"')
    return kernels


def read_kernels(entries: object) -> list[Kernel | ArrayKernel]:
    if not isinstance(entries, list) or not entries:
        raise Refusal("it needs at least one entry that starts with [[kernel]], in double brackets")
    kernels: list[Kernel | ArrayKernel] = []
    for number, entry in enumerate(entries, start=1):
        try:
            read = read_array_entry if is_on_arrays(entry) else read_entry
            kernels += read(entry, MOST_KERNELS - len(kernels))
        except Refusal as refusal:
            fields = entry.items() if isinstance(entry, dict) else []
            shown = "".join(f"\n    {quoted(k)[1:-1]} = {quoted(v)}" for k, v in list(fields)[:16])
            raise Refusal(f"entry {number}: {refusal}\n    [[kernel]]{shown}") from None
    check_distinct(each for each in kernels if isinstance(each, ArrayKernel))
    return list({kernel.name: kernel for kernel in kernels}.values())


def read_document(document: Table) -> Manifest:
    # Before the keys, which a later version may add to.
    for key, version in document.items():
        if key.lower() == "version" and (type(version) is not int or version != VERSION):
            raise Refusal(
                f"version is {quoted(version)}, but this opkiln reads version = {VERSION}"
            )
    needed = ["version", "name", "kernel"]
    top = read_table(document, [*needed, "isa", "dlpack"], needed)
    instruction_sets = read_instruction_sets(top["isa"]) if "isa" in top else []
    if not isinstance(dlpack := top.get("dlpack", False), bool):
        raise Refusal(f"dlpack is {quoted(dlpack)}, but must be true or false")
    return Manifest(
        read_name(top["name"]),
        read_kernels(top["kernel"]),
        instruction_sets,
        dlpack,
    )


def read_manifest(file: Path) -> Manifest:
    with file.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    try:
        if len(data) > MOST_BYTES:
            raise Refusal(f"it is longer than the limit of {MOST_BYTES} bytes")
        try:
            document = tomllib.loads(data.decode(json.detect_encoding(data)))
        except (ValueError, RecursionError) as fault:
            raise Refusal(f"it is not TOML: {fault}") from None
        return read_document(document)
    except Refusal as refusal:
        raise Refusal(f"{file}: {refusal}") from None
