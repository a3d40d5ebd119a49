"""Single kernels on plain addresses, each built on its first use."""

import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..manifest import VERSION
from ..output import replace_changed
from ..sources import C_FUNCTIONS
from .cache import cache_folder, run_command
from .interface import LIBRARY_SUFFIX, call, ffi, new, open_library, pointer
from .threads import run_on_threads

DECLARATIONS = "".join(f"int kernel_{x}({given}, opkiln_error*);" for x, given, _ in C_FUNCTIONS)
Problem = tuple[tuple[str, int | tuple[int, ...]], ...]  # The fields of an opkiln_problem.


@dataclass(frozen=True)
class Kernel:
    op: str
    dtype: str
    layout: str
    backend: str = "cpu"
    options: tuple[str, ...] = ()  # Of `opkiln build`.

    @property
    def entry(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in ("op", "dtype", "layout", "backend")}


@functools.cache
def library_of(kernel: Kernel) -> Any:  # noqa: ANN401
    folder = cache_folder(kernel.op, kernel)
    # It appears in one step, so a library that exists is whole.
    if not (file := folder / f"libkernel{LIBRARY_SUFFIX}").exists():
        print(f"opkiln: first use of {' '.join(kernel.entry.values())}", file=sys.stderr)
        entry = "".join(f'{key} = "{value}"\n' for key, value in kernel.entry.items())
        manifest = f'version = {VERSION}\nname = "kernel"\n[[kernel]]\n{entry}'
        replace_changed({"kernel.toml": manifest.encode()}, folder)
        run_command("build", folder / "kernel.toml", "-o", folder, *kernel.options)
    return open_library(file, DECLARATIONS)


class Plan:
    def __init__(self, kernel: Kernel, problem: Problem, workers: int) -> None:
        self.library, self.workers = library_of(kernel), workers
        self.plan = ffi.new("opkiln_plan*")
        words = [ffi.new("char[]", each.encode()) for each in kernel.entry.values()]
        wanted = ffi.new("opkiln_kernel*", words), new("opkiln_problem", **dict(problem))
        call(self.library.kernel_plan, self.plan, *wanted)
        described = new("opkiln_description")
        call(self.library.kernel_describe, self.plan, workers, described)
        self.output: tuple[int, ...] = tuple(getattr(described.output, axis) for axis in "nchw")
        self.workspace_bytes: int = max(described.workspace_bytes, described.plain_workspace_bytes)

    def run(
        self,
        arrays: Mapping[str, Any],
        facts_of: Callable[[Any], tuple[int, int]],
        filter_format: int = 0,
        stream: int = 0,
    ) -> None:
        """`arrays` are the C interface's by their names, with `filter`, `bias` and `workspace`.

        `facts_of` gives one's address and its number of elements.
        """
        facts = {name: facts_of(each) for name, each in arrays.items() if each is not None}
        given = {name: (pointer(address), size) for name, (address, size) in facts.items()}
        workspace, workspace_bytes = given.pop("workspace")
        context = new("opkiln_context", workspace=workspace, workspace_bytes=workspace_bytes)
        context.stream = pointer(stream)
        arguments, weights = new("opkiln_arguments"), new("opkiln_weights", format=filter_format)
        if "filter" in given:
            weights.filter, weights.filter_size = given.pop("filter")
            weights.bias, weights.bias_size = given.pop("bias", (ffi.NULL, 0))
            arguments.weights = weights
        if "gradient" in given:
            arguments.gradient = (*given.pop("gradient"), filter_format)
        for name, (address, _) in given.items():
            getattr(arguments, name).data = address

        # It holds the memory, should an interrupt end the wait for other threads.
        def launch(_held: object = (arrays, weights)) -> None:
            call(self.library.kernel_run, self.plan, arguments, context)

        run_on_threads(launch, context, self.workers)


@functools.lru_cache(maxsize=1024)
def plan_of(kernel: Kernel, problem: Problem, workers: int = 1, device: object = None) -> Plan:
    """A GPU's plan is for the current device, which `device` tells from the others."""
    return Plan(kernel, problem, workers)
