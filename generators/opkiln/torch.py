"""Depthwise and locally connected layers for PyTorch, with their gradients.

Each is three operators under `torch.ops.opkiln`. All three are bilinear, so each one's gradients
are the other two.
"""

import functools
import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from .bindings.convolutions import Sizes, conv_problem, filter_format, whole_numbers
from .bindings.kernels import Kernel, plan_of
from .bindings.threads import workers_for
from .refusal import Refusal

__all__ = ["DepthwiseConv2d", "LocallyConnected2d"]

DTYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
Numbers = Sequence[int]
WINDOW = "int[] stride, int[] padding, int[] dilation"


def order_of(x: Tensor) -> torch.memory_format:
    is_last = not x.is_contiguous() and x.is_contiguous(memory_format=torch.channels_last)
    return torch.channels_last if is_last else torch.contiguous_format


def empty_like(x: Tensor, shape: Numbers) -> Tensor:
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=order_of(x))


def kernel_for(op: str, x: Tensor) -> Kernel:
    if x.dtype not in DTYPES or x.device.type not in ("cpu", "cuda"):
        raise Refusal(
            f"the input is {x.dtype} on {x.device}, but must be float32, float16 or bfloat16, on "
            "the CPU or a GPU"
        )
    kind = op, DTYPES[x.dtype], "nhwc" if order_of(x) == torch.channels_last else "nchw"
    if not x.is_cuda:
        return Kernel(*kind)
    card = torch.cuda.get_device_properties(x.device)
    if torch.version.hip:
        architecture = card.gcnArchName.partition(":")[0]
        return Kernel(*kind, "hip", (f"-Dopkiln:amd_architectures={architecture}",))
    return Kernel(*kind, "cuda", (f"-Dopkiln:nvidia_architectures={card.major}{card.minor}",))


# For sizes that are numbers. While PyTorch compiles, they may be symbols.
known_problem = functools.lru_cache(maxsize=1024)(conv_problem)


def launch(
    op: str, shapes: tuple[Numbers, Numbers], window: Sequence[Numbers], **given: Tensor | None
) -> None:
    """`shapes` are the forward input's and the weight's. The first tensor decides the kernel."""
    tensors = {name: each for name, each in given.items() if each is not None}
    first, family = tensors["src"], op.partition("_")[0]
    for name, each in tensors.items():
        if (each.dtype, each.device) != (first.dtype, first.device):
            raise Refusal(
                f"the {name} is {each.dtype} on {each.device}, but the input is {first.dtype} on "
                f"{first.device}"
            )
        is_image = name in ("src", "dst", "dst_gradient")
        order = order_of(first) if is_image else torch.contiguous_format
        tensors[name] = each.contiguous(memory_format=order)
    problem, output = known_problem(family, *map(tuple, [*shapes, *window]))
    gradient = tensors.get("dst_gradient", first if op.endswith("data") else None)
    if gradient is not None and tuple(gradient.shape) != output:
        raise Refusal(f"the gradient is {tuple(gradient.shape)}, but the output is {output}")
    products = math.prod(shapes[1]) * math.prod(output[:1] + output[2:] * (family != "local"))
    workers = 1 if first.is_cuda else workers_for(products, torch.get_num_threads())
    kernel = kernel_for(op, first)
    with torch.cuda.device(first.device) if first.is_cuda else nullcontext():
        plan = plan_of(kernel, problem, workers, first.device)
        tensors["workspace"] = first.new_empty(plan.workspace_bytes, dtype=torch.uint8)
        stream = torch.cuda.current_stream().cuda_stream if first.is_cuda else 0
        plan.run(tensors, lambda x: (x.data_ptr(), x.numel()), filter_format(family), stream)


def register(family: str) -> None:
    def output_for(x: Tensor, weight: Tensor, _bias: Tensor | None, *window: Numbers) -> Tensor:
        return empty_like(x, conv_problem(family, x.shape, weight.shape, *window)[1])

    def forward(x: Tensor, weight: Tensor, bias: Tensor | None, *window: Numbers) -> Tensor:
        y = empty_like(x, known_problem(family, x.shape, weight.shape, *map(tuple, window))[1])
        launch(family, (x.shape, weight.shape), window, src=x, filter=weight, bias=bias, dst=y)
        return y

    def backward_data(gradient: Tensor, weight: Tensor, size: Numbers, *window: Numbers) -> Tensor:
        result, op = empty_like(gradient, size), f"{family}_backward_data"
        launch(op, (size, weight.shape), window, src=gradient, filter=weight, dst=result)
        return result

    def backward_filter(x: Tensor, gradient: Tensor, size: Numbers, *window: Numbers) -> Tensor:
        result, op = x.new_empty(size), f"{family}_backward_filter"
        launch(op, (x.shape, size), window, src=x, dst_gradient=gradient, gradient=result)
        return result

    def define(suffix: str, function: object, third: str) -> Any:  # noqa: ANN401
        schema = f"(Tensor first, Tensor second, {third}, {WINDOW}) -> Tensor"
        name = f"opkiln::{family}{suffix}"
        return torch.library.custom_op(name, function, mutates_args=(), schema=schema)

    to_output = define("", forward, "Tensor? bias")
    to_input = define("_backward_data", backward_data, "SymInt[] size")
    to_weight = define("_backward_filter", backward_filter, "SymInt[] size")
    to_output.register_fake(output_for)
    to_input.register_fake(lambda gradient, _, size, *_window: empty_like(gradient, size))
    to_weight.register_fake(lambda x, _, size, *_window: x.new_empty(size))

    def remember(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:  # noqa: ANN401
        ctx.save_for_backward(*inputs[:2])
        ctx.window = inputs[3:]

    def differentiate(operator: Any, *rules: Any) -> None:  # noqa: ANN401
        def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
            needed = zip(rules, ctx.needs_input_grad, strict=False)
            found = [rule(g, *ctx.saved_tensors, ctx.window) if x else None for rule, x in needed]
            return (*found, *[None] * (6 - len(found)))

        operator.register_autograd(backward, setup_context=remember)

    differentiate(
        to_output,
        lambda g, x, weight, window: to_input(g, weight, x.shape, *window),
        lambda g, x, weight, window: to_weight(x, g, weight.shape, *window),
        lambda g, *_: g.sum((0, 2, 3)),
    )
    differentiate(
        to_input,
        lambda g, _, weight, window: to_output(g, weight, None, *window),
        lambda g, dy, weight, window: to_weight(g, dy, weight.shape, *window),
    )
    differentiate(
        to_weight,
        lambda g, x, dy, window: to_input(dy, g, x.shape, *window),
        lambda g, x, _, window: to_output(x, g, None, *window),
    )


register("depthwise")
register("local")


def apply(operator: Any, x: Tensor, *rest: object) -> Tensor:  # noqa: ANN401
    """Like PyTorch's convolutions, it follows autocast and takes one image without a batch."""
    given = [x[None] if x.dim() == 3 else x, *rest]
    if torch.is_autocast_enabled(x.device.type):
        dtype = torch.get_autocast_dtype(x.device.type)
        given = [each.to(dtype) if isinstance(each, Tensor) else each for each in given]
    y = operator(*given)
    return y[0] if x.dim() == 3 else y


class DepthwiseConv2d(torch.nn.Conv2d):  # type: ignore[misc]
    """`nn.Conv2d(channels, channels, ..., groups=channels)`, with the same state."""

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(channels, channels, *window, channels, bias, device=device, dtype=dtype)

    def forward(self, x: Tensor) -> Tensor:
        sides = (0, 0) if self.padding == "valid" else self.padding
        if sides == "same":
            spans = [(k - 1) * gap for k, gap in zip(self.kernel_size, self.dilation, strict=True)]
            sides = [span // 2 for span in spans] + [span - span // 2 for span in spans]
        if x.dim() in (3, 4) and x.shape[-3] != self.in_channels:
            raise Refusal(f"the input has {x.shape[-3]} channels, not {self.in_channels}")
        window = self.stride, sides, self.dilation
        return apply(torch.ops.opkiln.depthwise, x, self.weight, self.bias, *window)


class LocallyConnected2d(torch.nn.Module):  # type: ignore[misc]
    """A convolution with other weights and another bias at each position of its output.

    `weight` is (output height, output width, in_channels, kernel height, kernel width,
    out_channels), which is the order in which the kernel reads it.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        input_size: Sizes,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size = whole_numbers("input_size", input_size, 1, [1, 2])
        self.stride = whole_numbers("stride", stride, 1, [1, 2])
        self.padding = whole_numbers("padding", padding, 0, [1, 2, 4])
        window = whole_numbers("kernel_size", kernel_size, 1, [1, 2])
        image = 1, 1, *self.input_size
        size = conv_problem("depthwise", image, (1, 1, *window), stride, padding)[1][2:]
        made = {"device": device, "dtype": dtype}
        self.weight = torch.nn.Parameter(
            torch.empty(*size, in_channels, *window, out_channels, **made)
        )
        self.bias = torch.nn.Parameter(torch.empty(out_channels, *size, **made)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """As `nn.Conv2d` does."""
        bound = math.prod(self.weight.shape[2:5]) ** -0.5
        for each in self.parameters():
            torch.nn.init.uniform_(each, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        y = apply(torch.ops.opkiln.local, x, self.weight, None, self.stride, self.padding, (1, 1))
        return y if self.bias is None else y + self.bias.to(y.dtype)

    def extra_repr(self) -> str:
        _, _, inputs, *window, outputs = self.weight.shape
        sizes = f"input_size={self.input_size}, kernel_size={tuple(window)}"
        return f"{inputs}, {outputs}, {sizes}, stride={self.stride}, padding={self.padding}"
