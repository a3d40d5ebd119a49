"""A compiled model, through its shared library."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..bindings.interface import LIBRARY_SUFFIX, call, ffi, new, open_library
from ..refusal import Refusal, quoted
from .ir.graph import Array, times
from .weights_file import read_checked

Port = dict[str, Any]  # Its name, dtype and shape.
# A library that was compiled by release 1.0 has only a workspace of its own.
own_workspaces = threading.Lock()


def as_input(port: Port, array: Array) -> Array:
    """Floats of any width and integers that fit, in any order in memory.

    Leading axes of 1 may be left out.
    """
    title, shape, dtype = f"input {quoted(port['name'])}", port["shape"], np.dtype(port["dtype"])
    is_wide = dtype.kind == "i" and dtype.itemsize >= 4 and array.dtype.kind in "iu"
    fits = is_wide and np.array_equal(array.astype(dtype), array)
    if array.dtype != dtype and not fits and not array.dtype.kind == dtype.kind == "f":
        raise Refusal(f"{title} is {dtype}, but the array is {array.dtype}")
    if [1] * (len(shape) - array.ndim) + list(array.shape) != shape:
        raise Refusal(f"{title} is {times(shape)}, but the array is {times(array.shape)}")
    return np.require(array, dtype, ["C", "A"]).reshape(shape)


def as_inputs(ports: list[Port], arrays: Sequence[Array]) -> list[Array]:
    if len(arrays) != len(ports):
        raise Refusal(f"the model takes {len(ports)} input(s), not {len(arrays)}")
    return list(map(as_input, ports, arrays))


class StoredModel:
    """What its weights file says, for whichever machine it was compiled."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        if not folder.is_dir():
            raise Refusal(f"{folder} is not a folder; give the one that `opkiln compile` wrote")
        found = sorted(
            x for x in folder.glob("*.weights") if name is None or x.stem == name.lower()
        )
        if not found:
            raise Refusal(f"{folder} has no compiled model" + f" named {quoted(name)}" * bool(name))
        if len(found) > 1:
            names = ", ".join(each.stem for each in found)
            raise Refusal(f"{folder} has several models; choose with --name among: {names}")
        self.file, self.name = found[0], found[0].stem
        self.header, description = read_checked(self.file)
        self.inputs: list[Port] = description["inputs"]
        self.outputs: list[Port] = description["outputs"]


class CompiledModel(StoredModel):
    def __init__(self, folder: Path, name: str | None = None) -> None:
        super().__init__(folder, name)
        name = self.name
        file = folder / f"lib{name}{LIBRARY_SUFFIX}"
        if not file.exists() or not name.isidentifier():
            raise Refusal(f"there is no {file}; was the model compiled for this machine?")
        # The description sizes the arrays, so it must be the library's own.
        if self.header not in file.read_bytes():
            raise Refusal(f"{file} was compiled with other weights than {self.file}; compile again")
        given = "void*, " * len(self.inputs + self.outputs) + "const opkiln_context*"
        self.library = open_library(
            file,
            f"""int {name}_prepare(opkiln_error*);
                int {name}_run({given}, opkiln_error*);
                int {name}_run_traced({given}, void (*)(void), opkiln_error*);
                int {name}_run_on_host({given}, opkiln_error*);
                size_t {name}_workspace_bytes(void);""",
        )
        with own_workspaces:
            call(getattr(self.library, f"{name}_prepare"))
        self.workspace_bytes: int = getattr(self.library, f"{name}_workspace_bytes", int)()
        self.spare_workspaces: list[Array] = []
        self.is_on_gpu = hasattr(self.library, f"{name}_run_on_host")

    def bound_to(
        self, *inputs: Array, context: object = ffi.NULL, trace: object = None
    ) -> Callable[[], list[Array]]:
        """A run on these inputs, which are checked only once. Each overwrites the last results."""
        outputs = [np.empty(x["shape"], x["dtype"]) for x in self.outputs]
        arrays = [*as_inputs(self.inputs, inputs), *outputs]
        arguments = [*map(ffi.from_buffer, arrays), context, *[trace] * bool(trace)]
        if trace and self.is_on_gpu:
            raise Refusal("a GPU's layers cannot be timed here; use the vendor's profiler")
        suffix = "_on_host" if self.is_on_gpu else "_traced" * bool(trace)
        function = getattr(self.library, f"{self.name}_run{suffix}", None)
        if function is None:
            raise Refusal("the library lacks a function of this release; compile the model again")

        def run() -> list[Array]:
            call(function, *arguments)
            return outputs

        return run

    def __call__(self, *inputs: Array) -> list[Array]:
        """Any number of threads may do so at once."""
        if self.is_on_gpu:
            return self.bound_to(*inputs)()
        if not self.workspace_bytes:
            with own_workspaces:
                return self.bound_to(*inputs)()
        try:
            workspace = self.spare_workspaces.pop()
        except IndexError:
            workspace = np.empty(self.workspace_bytes, np.uint8)
        context = new("opkiln_context", workspace_bytes=workspace.size)
        context.workspace = ffi.from_buffer(workspace)
        results = self.bound_to(*inputs, context=context)()
        self.spare_workspaces.append(workspace)
        return results


def read_array(file: Path) -> Array:
    with file.open("rb") as stream:
        try:
            # Given the file itself NumPy would seek, which a pipe cannot.
            return np.asarray(np.lib.format.read_array(SimpleNamespace(read=stream.read)))
        except Exception as fault:  # It parses the header as Python, with errors of all kinds.
            raise Refusal(f"{file} is not an array as numpy.save writes it: {fault}") from None
