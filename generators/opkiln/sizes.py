"""The bytes of code and constants in object files."""

from collections.abc import Mapping
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile


def sections_of(file: Path) -> dict[str, int]:
    """A section that the linker keeps only once has the same key in every file."""
    found: dict[str, int] = {}
    with file.open("rb") as stream:
        for section in ELFFile(stream).iter_sections():
            flags = section["sh_flags"]
            if flags & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS":
                key = section.name if flags & SH_FLAGS.SHF_GROUP else f"{file}:{section.name}"
                found[key] = found.get(key, 0) + section["sh_size"]
    return found


def memory_of(file: Path) -> tuple[int, dict[str, int]]:
    """The bytes of code and constants, and those of each section of variables."""
    with file.open("rb") as stream:
        variables = {
            section.name: section["sh_size"]
            for section in ELFFile(stream).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_WRITE
            and not section.name.startswith(".data.rel.ro")
        }
    return sum(sections_of(file).values()), variables


def size_table(objects: Mapping[str, Path]) -> str:
    try:
        sections = {name: sections_of(file) for name, file in objects.items()}
    except ELFError:
        return "the objects are not ELF, so their sizes are unknown"
    rows = [(sum(each.values()), name) for name, each in sections.items()]
    merged = {key: size for each in sections.values() for key, size in each.items()}
    rows.append((sum(merged.values()), "in all, with shared code counted once"))
    return "\n".join([f"{'bytes':>9}  kernel", *(f"{size:>9}  {name}" for size, name in rows)])
