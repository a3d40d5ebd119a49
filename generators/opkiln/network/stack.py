"""A bound on a bare-metal model's stack, from the compiler's frames and the object's relocations.

Each function has a section of its own, so a section stands for it. A call through a pointer may
reach any function whose address the same layer takes. Nothing recurses, so each of those is on the
stack at most once.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import lief

# For memcpy and for the compiler's routines that divide or emulate floats, which lie outside the
# object. None of newlib's and libgcc's takes half of it.
OUTSIDE_BYTES = 256
CALL_RELOCATION = re.compile("CALL|JUMP|JAL|BRANCH|PLT")
LAYER_FUNCTION = re.compile(r"_GLOBAL__N_1\d+run_(\d+)I")


class CallGraph:
    def __init__(self, file: Path) -> None:
        binary = lief.ELF.parse(file)
        assert binary is not None
        number_at = {(x.offset, x.name): i for i, x in enumerate(binary.sections)}
        is_function = lief.ELF.Symbol.TYPE.FUNC
        self.section_of = {
            str(x.name): x.shndx for x in binary.symbols if x.type == is_function and x.shndx
        }
        self.functions = set(self.section_of.values())
        self.calls: dict[int, set[int]] = defaultdict(set)
        self.addresses: dict[int, set[int]] = defaultdict(set)  # Of data too.
        for each in binary.relocations:
            if each.symbol is not None and each.section is not None:
                source = number_at[each.section.offset, each.section.name]
                is_call = CALL_RELOCATION.search(each.type.name)
                if is_call or each.symbol.shndx != source:  # Else a table of its own labels.
                    (self.calls if is_call else self.addresses)[source].add(each.symbol.shndx)
        self.frames: dict[int, int] = defaultdict(int)
        self.calls_pointers: set[int] = set()

    def set_frame(self, title: str, size: str) -> None:
        if (section := self.section_named(title)) is not None:
            self.frames[section] = max(self.frames[section], int(size))

    def section_named(self, title: str) -> int | None:
        return self.section_of.get(title.rpartition(":")[2])  # A file's name may come first.

    def read_gcc(self, report: str) -> None:
        """As -fcallgraph-info=su writes it."""
        for title, size in re.findall(r'node: \{ title: "(.*?)" label: .*\\n(\d+) bytes', report):
            self.set_frame(title, size)
        for caller, callee in re.findall(r'sourcename: "(.*?)" targetname: "(.*?)"', report):
            source, target = self.section_named(caller), self.section_named(callee)
            if source is not None and callee == "__indirect_call":
                self.calls_pointers.add(source)
            elif source is not None and target is not None:
                self.calls[source].add(target)  # Under -mlong-calls no relocation says so.

    def read_clang(self, report: str) -> None:
        """As -fstack-usage writes it. It does not say who calls through a pointer, so all may."""
        for title, size in re.findall(r"^(.*)\t(\d+)\t", report, re.MULTILINE):
            self.set_frame(title, size)
        self.calls_pointers = self.functions

    def addressed_from(self, roots: Iterable[int], apart: Collection[int]) -> set[int]:
        seen, waiting = set(roots), list(roots)
        while waiting:
            section = waiting.pop()
            for each in (self.calls[section] | self.addresses[section]) - seen - set(apart):
                seen.add(each)
                waiting.append(each)
        return {each for section in seen for each in self.addresses[section]} & self.functions

    def depth(self, roots: Collection[int], apart: Collection[int] = ()) -> int:
        """Of the deepest call of one of `roots`, without the functions `apart`."""

        @cache
        def descend(section: int) -> tuple[int, int | None]:
            """By direct calls: to the deepest place, and to the deepest call through a pointer."""
            path.add(section)
            below = [descend(x) for x in self.calls[section] - path if x not in apart]
            path.remove(section)
            to_pointers = [x for _, x in below if x is not None]
            to_pointers += [0] * (section in self.calls_pointers)
            frame = self.frames[section]
            deepest = frame + max((x for x, _ in below), default=0)
            return deepest, frame + max(to_pointers) if to_pointers else None

        path: set[int] = set()
        targets = [descend(each) for each in self.addressed_from(roots, apart)]
        passed = sum(to_pointer or 0 for _, to_pointer in targets)
        beyond = max((deepest - (to_pointer or 0) for deepest, to_pointer in targets), default=0)
        return max(
            deepest if to_pointer is None else max(deepest, to_pointer + passed + beyond)
            for deepest, to_pointer in map(descend, roots)
        )


def stack_bound(file: Path, entries: list[str]) -> int:
    """Of a call of any of the functions `entries` in this object."""
    graph = CallGraph(file)
    if (report := file.with_suffix(".ci")).exists():
        graph.read_gcc(report.read_text("utf-8", "replace"))
    else:
        graph.read_clang(file.with_suffix(".su").read_text("utf-8", "replace"))
    layers = defaultdict(set)
    for name, section in graph.section_of.items():
        if found := LAYER_FUNCTION.search(name):
            layers[found[1]].add(section)
    apart = set().union(*layers.values())
    outer = graph.depth([graph.section_of[name] for name in entries], apart)
    return outer + max(map(graph.depth, layers.values()), default=0) + OUTSIDE_BYTES
