"""Running layers on codes, where they lie between a dequantize and a quantize.

Any other layer stays in floats, as the model describes it.
"""

from dataclasses import replace

import numpy as np

from .fuse import apply
from .graph import CONVOLUTIONS, POOLS, Array, Layer, Network, Quantizer, Stage, Tensor


def like(codes: Tensor, floats: Tensor) -> Tensor:
    return Tensor(floats.shape, codes.dtype, codes.quantizer)


def quantize_earlier(network: Network, layer: Layer) -> None:
    """Before a view, so that it meets the layer that computes."""
    while layer.op == "quantize" and (view := network.feeder(layer)) and view.op == "view":
        between = like(layer.output, view.inputs[0])
        layer.inputs, view.inputs = view.inputs, [between]
        view.output, layer.output = layer.output, between
        network.layers.remove(layer)
        network.layers.insert(network.layers.index(view), layer)


def dequantize_later(network: Network, layer: Layer) -> None:
    before = network.producer(layer.inputs[0]) if layer.op == "view" else None
    if before and before.op == "dequantize":
        codes = like(before.inputs[0], layer.output)
        after = Layer("dequantize", before.nodes, [codes], layer.output)
        layer.inputs, layer.output = [before.inputs[0]], codes
        network.layers.insert(network.layers.index(layer) + 1, after)


def codes_behind(network: Network, floats: Tensor) -> Tensor | None:
    if (given := floats.constant) and given.scales is not None and given.zero_points is not None:
        quantizer = Quantizer(given.scales.item(), given.zero_points.item())
        return (
            Tensor(floats.shape, "qs8", quantizer, constant=given)
            if quantizer.scale >= 2.0**-126
            else None
        )
    before = network.producer(floats)
    return before.inputs[0] if before and before.op == "dequantize" else None


def sum_scales(stage: Stage, source: Tensor) -> Array | None:
    """One per output, if the kernels take these weights."""
    scales, zero_points = stage.filter.scales, stage.filter.zero_points
    if (
        scales is None
        or np.any(zero_points)
        or scales.size != scales.shape[0]
        or not source.quantizer
    ):
        return None
    each = np.broadcast_to(scales.ravel(), stage.filter.values.shape[:1])
    products: Array = each * np.float32(source.quantizer.scale)
    return products if np.all((products > 0) & np.isfinite(products)) else None


def longest_sums(stage: Stage) -> Array:
    """For each output, in units of the sum's scale and without the bias."""
    assert stage.filter.codes is not None
    sums: Array = 255 * np.abs(stage.filter.codes.astype(np.int64)).sum(axis=(1, 2, 3))
    return sums


def with_bias_codes(stage: Stage, scales: Array, output: Quantizer) -> Stage | None:
    """None if the sums could overflow.

    A trained network has dead channels, whose weights are so tiny that the bias fills all 32 bits.
    Those get a coarser scale, provided that it cannot move a result by a quarter of a code.
    """
    given = stage.filter
    assert given.codes is not None and given.scales is not None
    bias = np.zeros(scales.shape) if stage.bias is None else stage.bias.astype(np.float64) / scales
    terms = given.codes[0].size
    # Rounding can add half a unit to each weight, and to the bias.
    room = 2**31 - 128 * (terms + 1)
    if room <= 0 or not np.all(np.isfinite(bias)):
        return None
    coarser = np.exp2(np.ceil(np.log2(np.maximum((np.abs(bias) + longest_sums(stage)) / room, 1))))
    if np.any((coarser > 1) & (128 * terms * coarser * scales > output.scale / 4)):
        return None
    if np.any(coarser > 1):
        each = coarser.reshape(-1, 1, 1, 1)
        codes = np.rint(given.codes / each).astype(given.codes.dtype)
        given = replace(given, codes=codes, scales=(given.scales * each).astype(np.float32))
    return Stage(given, None if stage.bias is None else np.rint(bias / coarser).astype(np.int32))


def requantize(network: Network, layer: Layer) -> None:
    if layer.op == "quantize" and (codes := codes_behind(network, layer.inputs[0])):
        layer.op = "view" if codes.quantizer == layer.output.quantizer else "activate"
        layer.inputs = [codes]


def run_on_codes(network: Network, last: Layer) -> None:
    layer = network.feeder(last) if last.op == "quantize" else None
    if not layer or layer.op not in CONVOLUTIONS | POOLS | {"activate", "add", "multiply"}:
        return
    inputs = [codes for each in layer.inputs if (codes := codes_behind(network, each))]
    needs_floats = {"sigmoid", "silu", "hard_sigmoid" if layer.stages else ""}
    if len(inputs) < len(layer.inputs) or layer.activation.function in needs_floats:
        return
    if "average" in layer.op and inputs[0].shape[2] * inputs[0].shape[3] > 1 << 23:
        return
    if layer.stages:
        (stage,) = layer.stages
        scales = sum_scales(stage, inputs[0])
        assert last.output.quantizer
        if scales is None or not (coded := with_bias_codes(stage, scales, last.output.quantizer)):
            return
        layer.stages = [coded]
    layer.inputs = inputs
    if "max" in layer.op and inputs[0].quantizer != last.output.quantizer:
        layer.output = like(inputs[0], layer.output)
        last.op, last.inputs = "activate", [layer.output]
    else:
        network.absorb(layer, last)


def read_codes(network: Network, layer: Layer) -> None:
    """A convolution whose results stay floats."""
    codes = codes_behind(network, layer.inputs[0]) if layer.op in CONVOLUTIONS else None
    scales = sum_scales(layer.stages[0], codes) if codes and not codes.constant else None
    if codes and scales is not None and np.all(longest_sums(layer.stages[0]) < 2**31):
        layer.inputs[0] = codes


def use_integers(network: Network) -> None:
    apply(network, quantize_earlier)
    apply(network, dequantize_later)
    network.drop_unused()
    apply(network, requantize, run_on_codes)
    apply(network, read_codes)
    network.drop_unused()
