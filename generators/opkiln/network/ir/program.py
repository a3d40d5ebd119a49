"""Kernel calls: a kernel's type, its constant problem and its operands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...expression import Expression, float_literal
from ...kernel import read_kernel
from ...refusal import Refusal
from ..limits import MOST_AXES
from .graph import TAGS, Array, Dims, Dtype, Quantizer
from .placed import Buffer, Placed, joined_axes
from .sliding import Sliding, workspace_bytes

Entry = dict[str, str]  # Of a manifest.


@dataclass(frozen=True)
class KernelType:
    cpp: str  # `On` is its backend.
    headers: tuple[str, ...]  # Of its operator and its options.
    entries: tuple[Entry, ...]


def tensor_kernel(entry: Entry, epilogue: Expression | None = None) -> KernelType:
    """One that has a layout. A manifest has no epilogues, and so lists that as a map."""
    entry = {key: entry[key] for key in ("op", "dtype", "layout")} | {"backend": "cpu"} | entry
    kernel = read_kernel(entry)
    cpp, header = kernel.cpp_type_on("On"), kernel.operator.header
    if not epilogue:
        return KernelType(cpp, (header,), (entry,))
    mapped = {"op": "map", "function": str(epilogue), "dtype": "f32", "backend": "cpu"}
    cpp = f"{cpp[:-1]}, ops::epilogue<{epilogue.cpp}>>"
    return KernelType(cpp, (header, "epilogue.hpp"), (entry, mapped))


def array_kernel(
    op: str, arguments: str, inputs: Sequence[Dtype], output: Dtype, **settings: object
) -> KernelType:
    """`arguments` are those of its template. There, {signature} and {dtype} stand for its types."""
    tags = [TAGS[each] for each in inputs]
    signature = f"ops::{TAGS[output]}({', '.join(f'ops::{each}' for each in tags)})"
    cpp = arguments.replace("{signature}", signature).replace("{dtype}", f"ops::{tags[0]}")
    entry = {"op": op} | {key: str(value) for key, value in settings.items()}
    entry |= {"dtype": f"{','.join(tags)}->{TAGS[output]}", "backend": "cpu"}
    header = "normalization" if op.endswith("normalization") else op
    return KernelType(f"ops::{op}<{cpp}>", (f"{header}.hpp",), (entry,))


@dataclass(frozen=True, eq=False)
class Weights:
    """Of one stage of a convolution. The filter is in OIHW."""

    filter: Array
    bias: Array | None = None
    scales: Array | None = None


@dataclass(eq=False)
class Call:
    kernel: KernelType
    problem: str
    inputs: list[Placed]  # A convolution's second is its residual.
    output: Placed
    weights: list[Weights] = field(default_factory=list)
    packing: object = None  # What packed weights depend on, besides the plain ones.
    options: list[str] = field(default_factory=list)  # Of its constant plan.
    works_in_place: bool = False
    scratch: int = 0  # Roughly the bytes of a worker's workspace, where that can be large.
    sliding: Sliding | None = None  # If it has such a firmware kernel.
    names: list[str] = field(default_factory=list)


@dataclass
class Repeat:
    """Calls that run so many times in turn; or, once, a pipeline of firmware kernels."""

    calls: list[Call]
    turns: int = 1
    is_loop: bool = False

    @cached_property
    def layers(self) -> list[Sliding]:
        return [call.sliding for call in self.calls if call.sliding]

    @property
    def is_pipeline(self) -> bool:
        return bool(self.layers) and not self.is_loop

    @cached_property
    def workspace(self) -> Buffer:
        """Of a pipeline. Any other call's lies above the tensors."""
        return Buffer(workspace_bytes(self.layers) if self.is_pipeline else 0)

    @property
    def arrays(self) -> list[Placed]:
        """Those between a pipeline's layers never exist."""
        if self.is_pipeline:
            return [self.calls[0].inputs[0], *self.calls[-1].inputs[1:], self.calls[-1].output]
        return [each for call in self.calls for each in (*call.inputs, call.output)]


def braced(values: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, values))}}}"


def designated(**fields: object) -> str:
    """Without those that are None or empty."""
    return braced(f".{key} = {value}" for key, value in fields.items() if value not in (None, "{}"))


def quantizer_text(quantizer: Quantizer | None) -> str | None:
    return braced([float_literal(quantizer.scale), quantizer.zero_point]) if quantizer else None


def form_text(placed: Placed) -> str:
    if len(placed.dims) > MOST_AXES:
        raise Refusal(f"a layer has {len(placed.dims)} axes; the limit is {MOST_AXES}")
    if placed.as_layout("nchw"):
        return braced(placed.dims)
    return f"ops::with_strides({braced(placed.dims)}, {braced(placed.strides)})"


def with_fewest_axes(arrays: Sequence[Placed], kept: int = 0) -> list[Placed]:
    """All have the same dims but for the last `kept` axes. Equal problems then read the same."""
    outer = len(arrays[0].dims) - kept
    lead = replace(arrays[0], dims=arrays[0].dims[:outer], strides=arrays[0].strides[:outer])
    order = lead.order()
    dims: Dims = tuple(lead.dims[x] for x in order)
    axes = joined_axes(dims, [tuple(each.strides[x] for x in order) for each in arrays])
    return [
        replace(
            each,
            dims=(*(size for size, _ in axes), *each.dims[outer:]),
            strides=(*(steps[i] for _, steps in axes), *each.strides[outer:]),
        )
        for i, each in enumerate(arrays)
    ]
