"""`opkiln run`: a compiled model, through its shared library."""

import ctypes
import io
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..output import is_written_in_place, real_path, write_results
from ..refusal import Refusal, quoted
from .ir.graph import Array, times
from .weights_file import read_checked

BENCH_SECONDS = 2
MOST_PORTS = 1022  # With the context and the error, all that ctypes can pass.
LIBRARY_SUFFIX = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")


class CompiledModel:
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
        (header, description), name = read_checked(found[0]), found[0].stem
        file = folder / f"lib{name}{LIBRARY_SUFFIX}"
        if not file.exists():
            raise Refusal(f"there is no {file}; was the model compiled for this machine?")
        # The description sizes the arrays, so it must be the library's own.
        if header not in file.read_bytes():
            raise Refusal(f"{file} was compiled with other weights than {found[0]}; compile again")
        self.inputs: list[dict[str, Any]] = description["inputs"]
        self.outputs = [np.empty(x["shape"], x["dtype"]) for x in description["outputs"]]
        if (ports := len(self.inputs) + len(self.outputs)) > MOST_PORTS:
            raise Refusal(f"it has {ports} inputs and outputs; only C can pass over {MOST_PORTS}")
        try:
            library = ctypes.CDLL(str(file.resolve()))
        except OSError as fault:
            raise Refusal(f"{fault}; was it compiled for this machine?") from None
        self.function = library[f"{name}_run"]
        self.context: ctypes.c_void_p | None = None  # An opkiln_context.
        self.message = ctypes.create_string_buffer(256)
        self.check(library[f"{name}_prepare"](self.message))

    def check(self, code: int) -> None:
        if code != 0:
            raise Refusal(self.message.value.decode())

    def as_input(self, array: Array, number: int) -> Array:
        """Floats of any width and integers that fit, in any order in memory.

        Leading axes of 1 may be left out.
        """
        port = self.inputs[number]
        title, shape, dtype = (
            f"input {quoted(port['name'])}",
            port["shape"],
            np.dtype(port["dtype"]),
        )
        is_wide = dtype.kind == "i" and dtype.itemsize >= 4 and array.dtype.kind in "iu"
        fits = is_wide and np.array_equal(array.astype(dtype), array)
        if array.dtype != dtype and not fits and not array.dtype.kind == dtype.kind == "f":
            raise Refusal(f"{title} is {dtype}, but the array is {array.dtype}")
        if [1] * (len(shape) - array.ndim) + list(array.shape) != shape:
            raise Refusal(f"{title} is {times(shape)}, but the array is {times(array.shape)}")
        return np.asarray(array, dtype, order="C")

    def bound_to(self, *inputs: Array) -> Callable[[], list[Array]]:
        """A run on these inputs, which are checked only once. Each overwrites the last results."""
        if len(inputs) != len(self.inputs):
            raise Refusal(f"the model takes {len(self.inputs)} input(s), not {len(inputs)}")
        arrays = [self.as_input(array, i) for i, array in enumerate(inputs)] + self.outputs
        pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]  # They hold them.

        def run() -> list[Array]:
            self.check(self.function(*pointers, self.context, self.message))
            return self.outputs

        return run

    def __call__(self, *inputs: Array) -> list[Array]:
        return self.bound_to(*inputs)()


def read_array(file: Path) -> Array:
    with file.open("rb") as stream:
        try:
            # Given the file itself NumPy would seek, which a pipe cannot.
            return np.asarray(np.lib.format.read_array(SimpleNamespace(read=stream.read)))
        except (
            Exception
        ) as fault:  # It parses the header as Python, and so has errors of all kinds.
            raise Refusal(f"{file} is not an array as numpy.save writes it: {fault}") from None


def as_npy(array: Array) -> bytes:
    saved = io.BytesIO()
    np.save(saved, array)
    return saved.getvalue()


def bench(model: CompiledModel, inputs: list[Array]) -> str:
    run = model.bound_to(*inputs)
    seconds: list[float] = []
    end = time.perf_counter() + BENCH_SECONDS
    while (start := time.perf_counter()) < end or len(seconds) < 3:
        run()
        seconds.append(time.perf_counter() - start)
    return (
        f"{1e3 * statistics.median(seconds):.3f} ms, the median of {len(seconds)} runs on one "
        f"thread; the fastest took {1e3 * min(seconds):.3f} ms"
    )


def run_model(
    folder: Path, name: str | None, inputs: list[Path], outputs: list[Path], timed: bool
) -> None:
    model = CompiledModel(folder, name)
    if not outputs and not timed:
        raise Refusal("give -o OUTPUT.npy, --bench or both")
    files = [real_path(file) for file in outputs if file.is_file() or not is_written_in_place(file)]
    if len(outputs) not in (0, len(model.outputs)) or len(set(files)) != len(files):
        raise Refusal(f"the model has {len(model.outputs)} output(s); give each its own -o")
    arrays = [read_array(file) for file in inputs]
    write_results(list(zip(outputs, map(as_npy, model(*arrays)), strict=False)))
    if timed:
        print(bench(model, arrays))
