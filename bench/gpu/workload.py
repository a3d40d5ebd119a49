"""What is timed on a GPU: the rows of the suite `gpu`, in each dtype and direction."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

GRADIENTS = ("depthwise_backward_data", "depthwise_backward_filter")


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    dtype: str  # On a convolution, i8 means quantized.
    input: tuple[int, int, int, int]
    outputs: int
    window: int
    stride: int
    pad: int
    dilation: int
    layouts: tuple[str, str]  # From and to, of a rotation or a relayout.

    @property
    def moves(self) -> bool:
        return self.op in ("rotate", "relayout")

    @property
    def output(self) -> tuple[int, int, int, int]:
        """Of the forward convolution."""
        n, _, *image = self.input
        reach = (self.window - 1) * self.dilation
        h, w = ((side + 2 * self.pad - reach - 1) // self.stride + 1 for side in image)
        return n, self.outputs, h, w

    @property
    def label(self) -> str:
        direction = " to ".join(self.layouts) if self.op == "relayout" else self.op[10:]
        return f"{self.name} {self.dtype} {direction}".strip()

    @property
    def target(self) -> float | None:
        """The peer's time over ours. PyTorch reaches no 8-bit depthwise of cuDNN's."""
        if self.op.startswith("depthwise"):
            return None if self.dtype == "i8" else 3.0 if self.window >= 31 else 1.5
        return {"conv1x1": 0.95, "local": 2.0, "rotate": 0.8, "relayout": 0.8}[self.op]


def variants(row: dict[str, str]) -> Iterator[Workload]:
    n, c, h, w = (int(row[name]) for name in ("n", "c_in", "h", "w"))
    dtypes = row["dtypes"].split("|")
    if "f32" in dtypes and "f16" not in dtypes:
        dtypes.insert(dtypes.index("f32") + 1, "f16")
    for dtype in dtypes:
        one = Workload(
            name=row["id"],
            op=row["op"],
            dtype=dtype,
            input=(n, c, h, w),
            outputs=int(row["c_out"]),
            window=int(row["kernel"] or 1),
            stride=int(row["stride"] or 1),
            pad=int(row["pad"] or 0),
            dilation=int(row["dilation"] or 1),
            layouts=(row["layout"], row["layout"]),
        )
        if one.op == "relayout":
            yield replace(one, layouts=("nchw", row["layout"]))
            yield replace(one, layouts=(row["layout"], "nchw"))
            continue
        yield one
        if one.op == "depthwise" and dtype != "i8":
            yield from (replace(one, op=gradient) for gradient in GRADIENTS)


def read_workloads(path: Path) -> list[Workload]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["suite"] == "gpu"]
    return [each for row in rows for each in variants(row)]
