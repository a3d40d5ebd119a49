"""Runs the GPU build of a model on the SIMT executor."""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from opkiln.bindings.interface import LIBRARY_SUFFIX
from opkiln.camera import add_camera_arguments, read_camera
from opkiln.network.emit.sources import Settings, generate
from opkiln.network.inspect.run import run_model
from opkiln.network.lowering import Target, read_network
from opkiln.network.runner import CompiledModel
from opkiln.refusal import Refusal

HERE = Path(__file__).resolve().parent
COMPILER = [os.environ.get("CXX", "g++"), "-std=c++20", "-fPIC", "-fno-strict-aliasing"]
COMPILER += ["-fno-gnu-unique"] * ("clang" not in COMPILER[0])
COMPILER += [f"-I{HERE.parent}", f"-I{HERE.parent.parent / 'include'}"]


def run_compiler(*arguments, folder):
    if subprocess.run([*COMPILER, *arguments], cwd=folder, check=False).returncode != 0:
        raise Refusal("the model did not compile for the executor")


def executor_objects(folder):
    """They are compiled once for each folder."""
    objects = [folder / f"{each}.o" for each in ("executor", "stream", "machine")]
    for each in objects:
        if not each.exists():
            run_compiler("-O2", "-c", HERE / f"{each.stem}.cpp", "-o", each, folder=folder)
    return objects


class EmulatedModel(CompiledModel):
    """The sources that nvcc would get, with the executor as their platform."""

    def __init__(self, network, folder, name="model", flags=("-O2",), has_own_arena=True):
        settings = Settings(name, [], has_own_arena=has_own_arena, gpu="cuda")
        generate(network.model, network.program, settings).write_into(folder)
        platform = ["-include", "simt/platform.hpp", f"-D{name.upper()}_BACKEND=simt::backend"]
        with ThreadPoolExecutor() as others:
            executor = others.submit(executor_objects, folder)
            run_compiler(*flags, *platform, "-x", "c++", "-c", settings.source, folder=folder)
        library = folder / f"lib{name}{LIBRARY_SUFFIX}"
        parts = [f"{name}.o", f"{name}_weights.cpp", *executor.result(), "-lboost_context"]
        # Each library has an executor of its own.
        run_compiler("-shared", "-Wl,-Bsymbolic", *parts, "-o", library, folder=folder)
        super().__init__(folder, name)
        self.executor = ctypes.CDLL(str(library))

    def use_machine(self, warp_size, order):
        is_reversed, shuffles = order == "reversed", order == "shuffled"
        self.executor.simt_use_machine(warp_size, is_reversed, shuffles)

    @property
    def launches(self):
        return self.executor.simt_launches()


def main():
    parser = argparse.ArgumentParser(prog="./dev emulate", description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("inputs", type=Path, nargs="*", metavar="INPUT.npy")
    parser.add_argument(
        "-o", "--output", type=Path, nargs="+", action="extend", required=True, metavar="OUTPUT.npy"
    )
    parser.add_argument("--input-shape", action="append", default=[], metavar="[INPUT=]1x3x224x224")
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32")
    parser.add_argument(
        "--warp", type=int, choices=[32, 64], default=32, help="32 has tensor cores"
    )
    parser.add_argument(
        "--order", choices=["forward", "reversed", "shuffled"], default="shuffled", help="of blocks"
    )
    add_camera_arguments(parser)
    given = parser.parse_intermixed_args()
    target = Target([], [], None, True, gpu="cuda", uses_halves=given.precision == "f16")
    try:
        network = read_network(given.model, given.input_shape, target, read_camera(given))
        with tempfile.TemporaryDirectory(prefix="opkiln-") as folder:
            model = EmulatedModel(network, Path(folder))
            model.use_machine(given.warp, given.order)
            run_model(model, given.inputs, given.output, timed=False, profiled=False)
    except (Refusal, OSError) as fault:
        sys.exit(f"emulate: {fault}")
    print(f"{model.launches} launches")


if __name__ == "__main__":
    main()
