"""Merging layers into those before them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .graph import CONVOLUTIONS, IDENTITY, Activation, Constant, Layer, Network, Window
from .windows import LONGEST


def open_convolution(network: Network, layer: Layer, index: int = 0) -> Layer | None:
    """The feeder, if more can still be added to its sums."""
    before = network.feeder(layer, index)
    is_open = before and before.op in CONVOLUTIONS and before.activation == IDENTITY
    return before if before and is_open and len(before.inputs) == 1 else None


def take_padding(network: Network, layer: Layer) -> None:
    before = (
        open_convolution(network, layer) if layer.op in CONVOLUTIONS - {"fully_connected"} else None
    )
    if (
        not before
        or before.op != "depthwise"
        or before.window != Window(padding=before.window.padding)
    ):
        return
    (stage,) = before.stages
    top, left, bottom, right = map(int, np.add(before.window.padding, layer.window.padding))
    only_pads = stage.bias is None and np.all(stage.filter.values == 1)
    if (
        only_pads
        and before.inputs[0].shape[1] == before.output.shape[1]
        and max(top, left, bottom, right) <= LONGEST
    ):
        layer.window = replace(layer.window, padding=(top, left, bottom, right))
        layer.inputs[0] = before.inputs[0]
        layer.nodes = before.nodes + layer.nodes
        network.layers.remove(before)


def fold_channel_constants(network: Network, layer: Layer) -> None:
    """Batch normalisation and biases."""
    if layer.op not in ("add", "multiply") or layer.activation != IDENTITY:
        return
    other, before = layer.inputs[1], open_convolution(network, layer)
    if not before or not other.constant or other.constant.values.size != other.shape[1]:
        return
    (stage,) = before.stages
    values = np.broadcast_to(other.constant.values.ravel(), layer.output.shape[1:2])
    if layer.op == "add":
        stage.bias = values if stage.bias is None else stage.bias + values
    elif stage.filter.codes is None:
        stage.filter = Constant(stage.filter.values * values.reshape(-1, 1, 1, 1))
        stage.bias = None if stage.bias is None else stage.bias * values
    else:
        return
    network.absorb(before, layer)


def join_gate(network: Network, layer: Layer) -> None:
    """x * sigmoid(x), and the same with the hard sigmoid."""
    gated = {"sigmoid": "silu", "hard_sigmoid": "hard_swish"}
    for index in (0, 1) if layer.op == "multiply" else ():
        gate = network.feeder(layer, index)
        if gate and gate.op == "activate" and gate.inputs[0] is layer.inputs[1 - index]:
            if function := gated.get(gate.activation.function):
                gate.activation = Activation(function)
                network.absorb(gate, layer)
            return


def take_residual(network: Network, layer: Layer) -> None:
    if layer.op != "add" or layer.inputs[0].shape != layer.inputs[1].shape:
        return
    feeders = [(each, i) for i in (0, 1) if (each := open_convolution(network, layer, i))]
    if feeders:
        before, index = max(feeders, key=lambda each: network.layers.index(each[0]))
        before.inputs.append(layer.inputs[1 - index])
        before.activation = layer.activation
        network.absorb(before, layer)


def take_activation(network: Network, layer: Layer) -> None:
    before = network.feeder(layer) if layer.op == "activate" else None
    if before and before.op in CONVOLUTIONS | {"add", "multiply"} and before.activation == IDENTITY:
        before.activation = layer.activation
        network.absorb(before, layer)


def apply(network: Network, *rules: Callable[[Network, Layer], None]) -> None:
    for layer in list(network.layers):
        for rule in rules:
            if layer in network.layers:
                rule(network, layer)


def fuse_epilogues(network: Network) -> None:
    apply(network, take_padding, join_gate)
    apply(network, fold_channel_constants, take_residual, take_activation)


def fuse_blocks(network: Network, least: int) -> None:
    """Where a tensor between the stages has at least this many elements for each image."""

    def is_pointwise(layer: Layer) -> bool:
        is_dense = layer.op == "conv1x1" and layer.window == Window()
        return is_dense and layer.stages[0].filter.values.shape[1] == layer.inputs[0].shape[1]

    def is_inner(layer: Layer, last: Layer) -> bool:
        dtypes = {layer.inputs[0].dtype, layer.output.dtype, last.output.dtype}
        return len(layer.inputs) == 1 and len(dtypes) == 1

    def fuse(network: Network, project: Layer) -> None:
        middle = network.feeder(project) if is_pointwise(project) else None
        if not middle or middle.op != "depthwise" or not is_inner(middle, project):
            return
        window = middle.window
        if middle.inputs[0].shape[1] != middle.output.shape[1] or max(
            window.padding[::2]
        ) >= window.reach(0):
            return
        expand = network.feeder(middle)
        inner = (
            [expand, middle]
            if expand and is_pointwise(expand) and is_inner(expand, project)
            else [middle]
        )
        if math.prod(inner[0].output.shape[1:]) < least:
            return
        for layer in reversed(inner):
            stage = replace(layer.stages[0], activation=layer.activation, output=layer.output)
            project.stages.insert(0, stage)
            project.nodes = layer.nodes + project.nodes
            network.layers.remove(layer)
        project.op = "separable" if len(inner) == 1 else "inverted_residual"
        project.inputs[0], project.window = inner[0].inputs[0], window

    apply(network, fuse)
