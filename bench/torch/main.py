"""Races opkiln.torch against PyTorch's own operators on the CPU, with the same threads."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from opkiln.torch import DepthwiseConv2d, LocallyConnected2d
from torch import Tensor

Layer = Callable[[Tensor], Tensor]
SECONDS = 1.5


def with_unfold(side: int, window: int, weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    columns = torch.nn.functional.unfold(x, window, padding=window // 2)
    y = torch.einsum("nkp,pko->nop", columns, weight.view(side * side, -1, weight.shape[-1]))
    return y.reshape(len(x), -1, side, side) + bias


def step(layer: Layer, x: Tensor, parameters: list[Tensor]) -> None:
    with torch.set_grad_enabled(bool(parameters)):
        y = layer(x)
    if parameters:
        torch.autograd.grad(y, [x, *parameters], y)


def speed_up(ours: Callable[[], None], theirs: Callable[[], None]) -> str:
    times: list[list[float]] = [[], []]
    ours()  # It may build kernels.
    end = time.perf_counter() + SECONDS
    while time.perf_counter() < end or len(times[0]) < 3:
        for own, run in zip(times, (ours, theirs), strict=True):
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    first, second = map(statistics.median, times)
    return f"{second / first:.1f} ({1e3 * first:.2f} ms)"


def race(title: str, ours: torch.nn.Module, theirs: Layer, dims: tuple[int, ...]) -> None:
    x = torch.randn(dims, requires_grad=True)
    torch.testing.assert_close(ours(x), theirs(x), rtol=1e-3, atol=1e-4)
    cells = [
        speed_up(partial(step, ours, x, parameters), partial(step, theirs, x, parameters))
        for parameters in ([], list(ours.parameters()))
    ]
    print(f"| {title} | {'x'.join(map(str, dims))} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    print("| Layer | Input | Forward | With its gradients |\n|---|---|---|---|")
    for window, dims in (31, (4, 64, 56, 56)), (7, (8, 96, 56, 56)), (3, (1, 96, 56, 56)):
        layer = DepthwiseConv2d(dims[1], window, padding=window // 2)
        own = partial(torch.nn.Conv2d.forward, layer)
        race(f"depthwise {window}x{window}", layer, own, dims)
    for outputs, window, dims in [
        (32, 3, (1, 32, 28, 28)),
        (16, 9, (1, 16, 55, 55)),
        (8, 3, (1, 4, 16, 16)),
        (32, 3, (32, 32, 28, 28)),
    ]:
        local = LocallyConnected2d(dims[1], outputs, dims[2], window, padding=window // 2)
        unfolded = partial(with_unfold, dims[2], window, local.weight, local.bias)
        race(f"local {window}x{window}, {outputs} outputs", local, unfolded, dims)


if __name__ == "__main__":
    main()
