"""cuDNN, cuBLAS and a device copy as candidates, through PyTorch. None has an epilogue."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from operands import Candidate, Operands, laid_out
from torch import Tensor

FORMATS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}


def copy(given: Operands) -> Candidate:
    target = torch.empty_like(given.src)
    return Candidate(lambda: target.copy_(given.src), given.src)


def convolution(given: Operands, layout: str, forces_cudnn: bool) -> Candidate:
    work = given.work
    # Halves stand in for bytes.
    dtype = torch.float32 if work.dtype == "f32" else torch.float16
    src, weights, gradient = (
        each.to(dtype).contiguous(memory_format=FORMATS[layout])
        for each in (given.src, given.filter, given.gradient)
    )
    if not forces_cudnn:
        return Candidate(lambda: given.convolve(src, weights, gradient), given.sums)
    geometry = ([work.pad] * 2, [work.stride] * 2, [work.dilation] * 2, given.groups)
    # It times the engines, need not be deterministic, and may not use TF32.
    run = partial(torch.cudnn_convolution, src, weights, *geometry, True, False, False)
    return Candidate(run, given.sums)


def product(given: Operands, layout: str) -> Candidate:
    work = given.work
    weights = given.filter.flatten(1)
    padded = torch.nn.functional.pad(given.src, [work.pad] * 4)
    src = laid_out(padded[:, :, :: work.stride, :: work.stride], layout)
    expected = laid_out(given.sums, layout)
    if layout == "nchw":
        batch = weights.expand(len(src), -1, -1)
        return Candidate(partial(torch.bmm, batch, src.flatten(2)), expected)
    multiply = torch._int_mm if work.dtype == "i8" else torch.mm
    return Candidate(partial(multiply, src.flatten(0, 2), weights.t()), expected)


def local(given: Operands, layout: str) -> Candidate:
    # In NHWC the copy is faster with the channels innermost, and the filter is arranged for that.
    last = layout == "nhwc"
    src = given.src.contiguous(memory_format=FORMATS[layout])
    weights = given.filter.permute(0, 1, 3, 4, 2, 5) if last else given.filter
    matrices = weights.flatten(2, 4).flatten(0, 1).contiguous()

    def run() -> Tensor:
        windows = given.windows(src).permute(0, 1, 2, 4, 5, 3) if last else given.windows(src)
        return torch.bmm(windows.contiguous().flatten(3).flatten(0, 1), matrices)

    return Candidate(run, given.sums.permute(2, 3, 0, 1))


def peer_candidates(given: Operands) -> Iterator[tuple[str, Callable[[], Candidate]]]:
    work = given.work
    if work.moves:
        yield "copy", partial(copy, given)
        return
    for layout in FORMATS:
        if work.op == "local":
            yield f"im2col + cuBLAS {layout}", partial(local, given, layout)
        elif work.op == "conv1x1":
            if work.dtype != "i8" or layout == "nhwc":
                yield f"cuBLAS {layout}", partial(product, given, layout)
        else:
            halves = " f16" if work.dtype == "i8" else ""
            yield f"PyTorch {layout}{halves}", partial(convolution, given, layout, False)
            if work.op == "depthwise":
                yield f"cuDNN {layout}{halves}", partial(convolution, given, layout, True)
