"""A model's sources as a folder that needs nothing but a C++ compiler and its standard library."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ... import library
from ...refusal import Refusal
from ...sources import banner
from .sources import Generated, filled_in

HEADER_MARK = b"/* Copied by opkiln. Edits will be lost. */\n"
INCLUDE = re.compile(r"^(#\s*(?:include|define OPKILN_KERNEL_FILE)\s*)<((?:ops|boost)/.*?)>", re.M)
KERNEL_FILE_READER = "include/ops/backend/cpu/isa"  # A path in quotes counts from there.
WORDS_IN_LINE = 8


def mp11_root(depfile: Path) -> Path:
    """Where the compiler found it, as it built the packer."""
    found = re.search(r"((?:\\ |\S)*)boost/mp11/list\.hpp", depfile.read_text("utf-8"))
    assert found
    return depfile.parent / found[1].replace("\\ ", " ")


def with_relative_includes(file: str, text: str) -> str:
    def relative(line: re.Match[str]) -> str:
        folder = KERNEL_FILE_READER if "define" in line[1] else posixpath.dirname(file)
        return f'{line[1]}"{posixpath.relpath(f"include/{line[2]}", folder or ".")}"'

    return INCLUDE.sub(relative, text)


def headers_for(source: str, objects: Path) -> dict[str, bytes]:
    """All that it includes, on any processor."""
    roots = {"ops": library.ROOT / "include", "boost": mp11_root(objects / "headers.d")}
    found: dict[str, bytes] = {}
    waiting = [source]
    while waiting:
        for _, name in INCLUDE.findall(waiting.pop()):
            if (file := f"include/{name}") not in found:
                waiting.append((roots[name.partition("/")[0]] / name).read_text("utf-8"))
                found[file] = HEADER_MARK + with_relative_includes(file, waiting[-1]).encode()
    return found


def words_text(file: Path) -> str:
    data = file.read_bytes()
    words = [f"0x{each:08x}," for each in np.frombuffer(data + bytes(-len(data) % 4), "<u4")]
    lines = range(0, len(words), WORDS_IN_LINE)
    return "".join(f"    {' '.join(words[first : first + WORDS_IN_LINE])}\n" for first in lines)


def standalone_sources(
    generated: Generated, sources: Mapping[str, str], sets: list[str], objects: Path
) -> dict[str, str]:
    """With the packed weights as an array, since not every toolchain has `.incbin`."""
    name = generated.fields["name"]
    if not (objects / "headers.d").exists():
        raise Refusal("--sources needs a C++20 compiler for this machine, to pack the weights")
    words = generated.for_the_flags([words_text(objects / f"{name}.{x}.packed") for x in sets])
    weights = filled_in("weights_array.cpp", generated.fields | {"words": words})
    packed = f"{banner(name)}#define {name.upper()}_IS_PACKED\n"
    main = sources[f"{name}.cpp"].replace(banner(name), packed, 1)
    return {
        **sources,
        f"{name}.cpp": with_relative_includes(f"{name}.cpp", main),
        f"{name}_weights.cpp": banner(name) + weights,
    }
