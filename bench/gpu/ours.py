"""Our kernels as candidates, through the C functions of entry.cpp."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

import torch
from operands import DTYPES, Candidate, Operands, laid_out
from torch import Tensor


class Call(ctypes.Structure):
    _fields_: ClassVar = [
        *((name, ctypes.c_char_p) for name in ("op", "dtype", "src_layout", "dst_layout")),
        ("input", ctypes.c_ssize_t * 4),
        *((name, ctypes.c_ssize_t) for name in ("outputs", "window", "stride", "pad", "dilation")),
        ("output_scale", ctypes.c_double),
        ("lends_cublas", ctypes.c_ssize_t),
        *((name, ctypes.c_void_p) for name in ("first", "second", "result", "bias", "scratch")),
        ("scratch_bytes", ctypes.c_ssize_t),
        ("stream", ctypes.c_void_p),
    ]


def invoke(library: ctypes.CDLL, step: str, call: Call) -> None:
    function = getattr(library, f"opkiln_bench_{step}")
    function.restype = ctypes.c_char_p
    call.stream = torch.cuda.current_stream().cuda_stream
    if error := function(ctypes.byref(call)):
        raise RuntimeError(error.decode())


def make(
    library: ctypes.CDLL, given: Operands, layouts: tuple[str, str], cublas: bool
) -> Candidate:
    work = given.work
    quantized = work.dtype == "i8" and not work.moves
    expected = given.expected()
    if not work.op.endswith("filter"):
        expected = laid_out(expected, layouts[1])
    tensors = {
        "first": laid_out(given.gradient if work.op.endswith("data") else given.src, layouts[0]),
        "result": torch.zeros(expected.shape, dtype=DTYPES[work.dtype]),
    }
    if not work.moves:
        sums_filter = work.op.endswith("filter")
        tensors["second"] = laid_out(given.gradient, layouts[0]) if sums_filter else given.filter
        tensors["bias"] = given.bias.int() if quantized else given.bias
    names = (work.op, "qs8" if quantized else work.dtype, *layouts)
    sizes = (work.outputs, work.window, work.stride, work.pad, work.dilation)
    call = Call(*(name.encode() for name in names), work.input, *sizes, given.output_scale, cublas)
    invoke(library, "plan", call)
    tensors["scratch"] = torch.empty(call.scratch_bytes, dtype=torch.uint8)
    for name, tensor in tensors.items():
        setattr(call, name, tensor.data_ptr())
    invoke(library, "pack", call)

    def run() -> Tensor:
        invoke(library, "run", call)
        return tensors["result"]

    return Candidate(run, expected)


def our_candidates(path: Path, given: Operands) -> Iterator[tuple[str, Callable[[], Candidate]]]:
    """The library holds one plan, so each must be timed before the next is made."""
    library = ctypes.CDLL(str(path.resolve()))
    work = given.work
    if work.moves:
        yield work.layouts[1], partial(make, library, given, work.layouts, False)
        return
    for layout in ("nchw", "nhwc", "nchw44"):
        yield layout, partial(make, library, given, (layout, layout), False)
        if work.op in ("conv1x1", "local") and work.dtype != "i8" and layout != "nchw44":
            yield (
                f"{layout}, cuBLAS resources",
                partial(make, library, given, (layout, layout), True),
            )
