"""Checks whole models against PyTorch with cuDNN, and races the two as captured graphs.

Each result is printed and saved as it comes. Both sides take an NCHW image of f32, and give f32.
"""

import argparse
import ctypes
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

import torch
from networks import ENTRIES, Entry, Layers
from race import microseconds
from torch import Tensor
from torch.nn import functional

DTYPES = {"f16": torch.float16, "f32": torch.float32}
# Of the largest result, from PyTorch's in f32.
BOUNDS = {"f16": 1e-2, "f32": 1e-4}
FORMATS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}


class TorchLayers(Layers):
    """It draws its weights in the first pass, and keeps them for the others."""

    def __init__(self, entry: Entry, dtype: torch.dtype, order: torch.memory_format) -> None:
        super().__init__()
        self.entry, self.dtype, self.order = entry, dtype, order
        self.kept: list[tuple[Tensor, Tensor]] = []
        self.used = 0

    def __call__(self, image: Tensor) -> Tensor:
        self.used = 0
        return self.entry.network(self, image.to(self.dtype, memory_format=self.order)).float()

    def next_weights(self, outputs: int, inputs: int, side: int) -> tuple[Tensor, Tensor]:
        if self.used == len(self.kept):
            weights, bias = (
                torch.tensor(each, dtype=self.dtype) for each in self.weights(outputs, inputs, side)
            )
            self.kept.append((weights.contiguous(memory_format=self.order), bias))
        self.used += 1
        return self.kept[self.used - 1]

    def conv(
        self, x: Tensor, outputs: int, side: int = 1, stride: int = 1, groups: int = 1
    ) -> Tensor:
        weights = self.next_weights(outputs, x.shape[1] // groups, side)
        return functional.conv2d(x, *weights, stride, side // 2, groups=groups)

    def relu(self, x: Tensor, most: float | None = None) -> Tensor:
        return x.clamp_(0, most)

    def max_pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def classify(self, x: Tensor, classes: int) -> Tensor:
        weights, bias = self.next_weights(classes, x.shape[1], 1)
        return functional.linear(x.mean((2, 3)), weights.flatten(1), bias)


class Context(ctypes.Structure):
    """`opkiln_context`. The machine with the card may lack cffi."""

    _fields_: ClassVar = [
        ("struct_size", ctypes.c_size_t),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
        *((name, ctypes.c_void_p) for name in ("parallel_for", "pool")),
        ("workers", ctypes.c_int),
        *((name, ctypes.c_void_p) for name in ("stream", "cublas")),
    ]


class OurModel:
    def __init__(self, entry: Entry, folder: Path) -> None:
        self.name = entry.name
        self.library = ctypes.CDLL(str(folder.resolve() / f"lib{entry.name}.so"))
        self.call("prepare")
        size = getattr(self.library, f"{entry.name}_workspace_bytes")
        size.restype = ctypes.c_size_t
        self.workspace = torch.empty(size(), dtype=torch.uint8)
        self.logits = torch.zeros(entry.batch, 1000)

    def call(self, function: str, *arguments: object) -> None:
        message = ctypes.create_string_buffer(4096)
        if getattr(self.library, f"{self.name}_{function}")(*arguments, message) != 0:
            raise RuntimeError(message.value.decode())

    def __call__(self, image: Tensor) -> Tensor:
        context = Context(ctypes.sizeof(Context), self.workspace.data_ptr(), len(self.workspace))
        context.stream = torch.cuda.current_stream().cuda_stream
        arrays = (ctypes.c_void_p(each.data_ptr()) for each in (image, self.logits))
        self.call("run", *arrays, ctypes.byref(context))
        return self.logits


def error_of(model: Callable[[Tensor], Tensor], image: Tensor, wanted: Tensor) -> float:
    return float((model(image) - wanted).abs().max() / wanted.abs().max())


def race(entry: Entry, folder: Path) -> dict[str, float]:
    ours = OurModel(entry, folder)
    image = torch.randn(entry.input)
    wanted = TorchLayers(entry, torch.float32, FORMATS["nchw"])(image)
    if not (error := error_of(ours, image, wanted)) <= BOUNDS[entry.precision]:
        raise ArithmeticError(f"the error is {error:.2g} of the largest result")
    figures = {"error": error, "ours": microseconds(partial(ours, image))}
    for name, order in FORMATS.items():
        peer = TorchLayers(entry, DTYPES[entry.precision], order)
        peer(image)  # cuDNN tries its engines, which it cannot do in a capture.
        figures[name] = microseconds(partial(peer, image))
    return figures


def line_of(entry: Entry, figures: dict[str, float]) -> str:
    theirs, layout = min((figures[name], name) for name in FORMATS)
    ratio, verdict = theirs / figures["ours"], ""
    if entry.target:
        verdict = f"{entry.target:4.2f} {'met' if ratio >= entry.target else 'MISSED'}"
    return f"{figures['ours']:9.1f} {theirs:9.1f} {layout} {ratio:6.2f} {verdict}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as build_models.py wrote it")
    parser.add_argument("--json", type=Path, required=True, help="where to write every time")
    given = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    results: dict[str, dict[str, float]] = {}
    print(f"{'':26}{'ours, us':>9} {'peer, us':>9}{'ratio':>12} target")
    for entry in ENTRIES:
        try:
            with torch.inference_mode():
                results[entry.name] = race(entry, given.folder)
        except (OSError, RuntimeError, ArithmeticError) as fault:
            print(f"{entry.name:26}FAILED: {str(fault).splitlines()[0]}", flush=True)
            continue
        given.json.write_text(json.dumps(results, indent=1) + "\n")
        print(f"{entry.name:26}{line_of(entry, results[entry.name])}", flush=True)
    return int(len(results) < len(ENTRIES))


if __name__ == "__main__":
    sys.exit(main())
