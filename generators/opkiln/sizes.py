"""The bytes of code, constants and variables in object files: ELF, Mach-O or COFF."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import lief

from .refusal import Refusal


@dataclass(frozen=True)
class Section:
    """One that is loaded into a program."""

    name: str
    size: int
    is_variable: bool
    is_shared: bool = False  # The linker keeps one of those with this name.


def elf_sections(binary: lief.ELF.Binary) -> Iterator[Section]:
    flags = lief.ELF.Section.FLAGS
    for each in binary.sections:
        if each.has(flags.ALLOC):
            name = str(each.name)
            is_variable = each.has(flags.WRITE) and not name.startswith(".data.rel.ro")
            yield Section(name, each.size, is_variable, each.has(flags.GROUP))


def mach_o_sections(binary: lief.MachO.Binary) -> Iterator[Section]:
    for each in binary.sections:
        if each.segment_name in ("__TEXT", "__DATA"):
            is_variable = each.segment_name == "__DATA" and each.name != "__const"
            yield Section(f"{each.segment_name},{each.name!s}", each.size, is_variable)


def coff_sections(binary: lief.COFF.Binary) -> Iterator[Section]:
    flags = lief.PE.Section.CHARACTERISTICS
    for each in binary.sections:
        has = each.has_characteristic
        if has(flags.MEM_READ) and not has(flags.MEM_DISCARDABLE):
            name = str(each.coff_string or each.name)
            is_shared = has(flags.LNK_COMDAT) and "$" in name
            yield Section(name, each.sizeof_raw_data, has(flags.MEM_WRITE), is_shared)


def sections_of(file: Path) -> list[Section]:
    lief.logging.disable()
    match binary := lief.parse(file):
        case lief.ELF.Binary():
            return list(elf_sections(binary))
        case lief.MachO.Binary():
            return list(mach_o_sections(binary))
        case lief.COFF.Binary():
            return list(coff_sections(binary))
    raise Refusal(f"{file} is not an object in the format ELF, Mach-O or COFF")


def code_bytes(sections: list[Section]) -> int:
    """With the constants."""
    return sum(each.size for each in sections if not each.is_variable)


def size_table(objects: Mapping[str, Path]) -> str:
    sections = {name: sections_of(file) for name, file in objects.items()}
    rows = [(code_bytes(each), name) for name, each in sections.items()]
    everything = [section for each in sections.values() for section in each]
    shared = {each.name: each for each in everything if each.is_shared}
    merged = [*shared.values(), *(each for each in everything if not each.is_shared)]
    rows.append((code_bytes(merged), "in all, with shared code counted once"))
    return "\n".join([f"{'bytes':>9}  kernel", *(f"{size:>9}  {name}" for size, name in rows)])
