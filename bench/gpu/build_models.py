"""Builds the networks of the race with nvcc. It needs NumPy, and no ONNX."""

import argparse
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from networks import ENTRIES, Entry, Layers
from opkiln.library import ROOT
from opkiln.network.emit.sources import Settings, generate
from opkiln.network.ir.graph import F32, Model, Value
from opkiln.network.lowering import Network, Target, lower
from opkiln.network.ops import layers
from opkiln.network.ops.builder import Builder
from opkiln.network.ops.images import Window


class GraphLayers(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.graph = Builder()

    def conv(
        self, x: Value, outputs: int, side: int = 1, stride: int = 1, groups: int = 1
    ) -> Value:
        weights, bias = map(self.graph.constant, self.weights(outputs, x.dims[1] // groups, side))
        window = Window((side,) * 2, (stride,) * 2, (side // 2,) * 4)
        return layers.with_bias(layers.convolve(x, weights, window, groups), bias)

    def relu(self, x: Value, most: float | None = None) -> Value:
        return self.graph.apply("clamp", x, 0, most) if most else self.graph.apply("relu", x)

    def max_pool(self, x: Value) -> Value:
        return layers.pool("max", x, Window((3, 3), (2, 2), (1,) * 4))

    def classify(self, x: Value, classes: int) -> Value:
        logits = self.conv(self.graph.reduce("mean", x, [2, 3]), classes)
        return self.graph.squeeze(logits, 2, 3)


def network_of(entry: Entry) -> Network:
    to = GraphLayers()
    to.graph.set_outputs([entry.network(to, to.graph.input(entry.input, F32))])
    target = Target([], [], None, True, gpu="cuda", uses_halves=entry.precision == "f16")
    return lower(Model(to.graph, ["image"], ["logits"]), target)


def build(entry: Entry, folder: Path, architecture: str) -> None:
    network, settings = network_of(entry), Settings(entry.name, [], gpu="cuda")
    generate(network.model, network.program, settings).write_into(folder)
    command = ["nvcc", "-std=c++20", "-O2", f"-I{ROOT / 'include'}", f"-arch=sm_{architecture}"]
    command += ["-shared", "-Xcompiler=-fPIC", settings.source, f"{entry.name}_weights.cpp"]
    subprocess.run([*command, "-o", f"lib{entry.name}.so"], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("architecture", help="such as 90")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda entry: build(entry, given.folder, given.architecture), ENTRIES))


if __name__ == "__main__":
    main()
