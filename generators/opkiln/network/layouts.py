"""Choosing each tensor's layout. Convolutions share one, and what is between them keeps it."""

from dataclasses import replace

from .graph import BLOCKS, ELEMENTWISE, POOLS, Layer, Network, Tensor

MOST_PADDING = 1.5  # Of the convolutions' outputs in blocks, over their own size.


def working_layout(network: Network, blocked: str) -> str:
    """`blocked` fills the target's vectors of floats."""
    convolutions = [layer for layer in network.layers if layer.stages]
    on_codes = sum(layer.inputs[0].dtype != "f32" for layer in convolutions)
    if 2 * on_codes > len(convolutions):
        return "nhwc"
    plain = sum(layer.output.bytes for layer in convolutions)
    padded = sum(replace(layer.output, layout=blocked).bytes for layer in convolutions)
    return blocked if padded <= MOST_PADDING * plain else "nchw"


def has_same_bytes(tensor: Tensor, layout: str) -> bool:
    _, channels, height, width = tensor.shape
    blocks = {BLOCKS[layout], BLOCKS[tensor.layout]}
    if height * width == 1:
        return all(channels % block == 0 for block in blocks)
    return blocks == {1} and channels == 1


class Arranger:
    def __init__(self, network: Network, working: str) -> None:
        self.network, self.working = network, working
        self.layers: list[Layer] = []
        self.converted: dict[tuple[Tensor, str], Tensor] = {}

    def copy(self, tensor: Tensor, layout: str, op: str = "relayout") -> Tensor:
        self.layers.append(Layer(op, [], [tensor], replace(tensor, layout=layout)))
        return self.layers[-1].output

    def convert(self, tensor: Tensor, layout: str) -> Tensor:
        if tensor.constant:
            return replace(tensor, layout=layout)
        if tensor.layout != layout and (tensor, layout) not in self.converted:
            op = "view" if has_same_bytes(tensor, layout) else "relayout"
            self.converted[tensor, layout] = self.copy(tensor, layout, op)
        return self.converted.get((tensor, layout), tensor)

    def layouts_of(self, layer: Layer) -> tuple[str, str]:
        """Of the first input, and of all the other tensors."""
        source = layer.inputs[0]
        if layer.viewed:
            return layer.viewed
        if layer.op == "conv2d":
            return source.layout, self.working
        if layer.op == "fully_connected":
            return "nhwc" if source.layout == "nchw" else source.layout, "nhwc"
        if layer.op == "softmax":
            layout = source.layout if BLOCKS[source.layout] == 1 else "nchw"
        elif layer.op in ELEMENTWISE | POOLS | {"view", "relayout"}:
            whole = [x.layout for x in layer.inputs if x.shape == source.shape and not x.constant]
            layout = self.working if self.working in whole else source.layout
        else:
            layout = self.working
        return layout, layout

    def arrange(self) -> None:
        for layer in self.network.layers:
            first, rest = self.layouts_of(layer)
            layer.inputs = [
                self.convert(x, rest if i else first) for i, x in enumerate(layer.inputs)
            ]
            layer.output.layout = rest
            self.layers.append(layer)
        self.network.layers = self.layers
        # Kernels write straight to an output, unless its bytes are another's of the caller's.
        taken = {port.tensor for port in self.network.inputs}
        for port in self.network.outputs:
            port.tensor = self.convert(port.tensor, "nchw")
            if self.network.owner(port.tensor) in taken:
                port.tensor = self.copy(port.tensor, "nchw")
            taken.add(self.network.owner(port.tensor))


def choose_layouts(network: Network, working: str) -> None:
    Arranger(network, working).arrange()
