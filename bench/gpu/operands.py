"""A workload's tensors, their layouts, and the result that every candidate must give."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from workload import Workload

DTYPES = {"f32": torch.float32, "f16": torch.float16, "i8": torch.int8, "u8": torch.uint8}
BLOCKS = {"nchw44": 4, "nhwcd4": 4, "nchw16c": 16}


@dataclass
class Candidate:
    run: Callable[[], Tensor]
    expected: Tensor


def laid_out(logical: Tensor, layout: str) -> Tensor:
    if layout not in BLOCKS:
        return (logical.permute(0, 2, 3, 1) if layout == "nhwc" else logical).contiguous()
    n, c, h, w = logical.shape
    block = BLOCKS[layout]
    blocks = functional.pad(logical, (0, 0, 0, 0, 0, -c % block)).reshape(n, -1, block, h, w)
    order = (0, 3, 1, 4, 2) if layout == "nhwcd4" else (0, 1, 3, 4, 2)
    return blocks.permute(order).contiguous()


def require_close(candidate: Candidate) -> None:
    got, expected = candidate.run(), candidate.expected
    difference = (got.reshape(expected.shape).float() - expected.float()).abs().max().item()
    share = {torch.float32: 1e-3, torch.float16: 1e-2}.get(got.dtype, 0)
    # A moved tensor is expected in its own dtype, and exactly. A sum is expected as float64.
    allowed = share * expected.abs().max().item() if expected.dtype == torch.float64 else 0
    if not difference <= allowed:
        raise ArithmeticError(f"its result is off by {difference:.3g}")


class Operands:
    """Named as in the forward operator, and in NCHW."""

    # A power of two, so that the expected codes are exact.
    output_scale = 256.0

    def __init__(self, work: Workload) -> None:
        self.work = work
        self.src = self.random(work.input)
        if work.moves:
            return
        _, inputs, _, _ = work.input
        _, outputs, h, w = work.output
        taps = (work.window, work.window)
        self.groups = inputs if work.op.startswith("depthwise") else 1
        is_local = work.op == "local"
        self.filter = self.random(
            (h, w, inputs, *taps, outputs) if is_local else (outputs, inputs // self.groups, *taps)
        )
        self.bias = self.random((outputs,))
        self.gradient = self.random(work.output)
        self.sums = self.compute_sums().double()

    def random(self, shape: tuple[int, ...]) -> Tensor:
        dtype = DTYPES[self.work.dtype]
        if dtype.is_floating_point:
            return (torch.rand(shape) - 0.5).to(dtype)
        lowest = -16 if dtype.is_signed else 0
        return torch.randint(lowest, 16 if dtype.is_signed else 256, shape, dtype=dtype)

    def convolve(self, src: Tensor, weights: Tensor, gradient: Tensor) -> Tensor:
        """Depthwise, its gradients or conv1x1, by whichever kernel PyTorch prefers."""
        work = self.work
        geometry = ([work.stride] * 2, [work.pad] * 2, [work.dilation] * 2)
        if "backward" not in work.op:
            return functional.conv2d(src, weights, None, *geometry, self.groups)
        of_data = work.op.endswith("data")
        wanted = [of_data, not of_data, False]
        return torch.ops.aten.convolution_backward(
            gradient, src, weights, None, *geometry, False, [0, 0], self.groups, wanted
        )[0 if of_data else 1]

    def windows(self, src: Tensor) -> Tensor:
        """A view of the local layer's input as (y, x, image, channel, tap down, tap across)."""
        work = self.work
        padded = functional.pad(src, [work.pad] * 4) if work.pad else src
        taps = padded.unfold(2, work.window, work.stride).unfold(3, work.window, work.stride)
        return taps.permute(2, 3, 0, 1, 4, 5)

    def compute_sums(self) -> Tensor:
        src, weights = self.src.float(), self.filter.float()
        if self.work.op == "local":
            return torch.einsum("yxnihw,yxihwo->noyx", self.windows(src), weights)
        # PyTorch's own kernels sum small integers exactly, which a transform would not.
        with torch.backends.cudnn.flags(enabled=False):
            return self.convolve(src, weights, self.gradient.float())

    def expected(self) -> Tensor:
        """Of our kernels, which add the bias and requantize."""
        work = self.work
        if work.moves:
            return self.src.rot90(-1, (2, 3)) if work.op == "rotate" else self.src
        if "backward" in work.op:
            return self.sums
        total = self.sums + self.bias.double().reshape(-1, 1, 1)
        if work.dtype != "i8":
            return total
        return (total / self.output_scale).round().clamp(-128, 127).to(torch.int8)
