"""Compiles exported models, checks them against ONNX Runtime, and races it in this process."""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import oracle
from opkiln.network.runner import CompiledModel
from oracle import Array

ROUNDS = 200


@cache
def compiled(file: Path, *options: str) -> tuple[CompiledModel, dict[str, float]]:
    """Into a fresh folder. Also gives the figures that it reports, and its seconds."""
    folder = Path(tempfile.mkdtemp(dir=file.parent))
    command = [sys.executable, "-m", "opkiln", "compile", str(file), "-o", str(folder), *options]
    start = time.perf_counter()
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    figures = {what: float(n) for n, what in re.findall(r"(\d+) bytes +(?:the )?(\w+)", report)}
    figures["seconds"] = time.perf_counter() - start
    model = CompiledModel(folder)
    shutil.rmtree(folder)
    return model, figures


def race(runners: list[Callable[[], object]]) -> list[list[float]]:
    """In turns, so that all meet the same load. A timed run follows one that warms the caches."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(ROUNDS):
        for runner, own in zip(runners, times, strict=True):
            runner()
            start = time.perf_counter()
            runner()
            own.append(1e3 * (time.perf_counter() - start))
    return times


def row(title: str, files: list[Path], image: Array, isa: str) -> str:
    """The peer's time is that of the fastest of the files."""
    model, figures = compiled(files[0], "--isa", isa)
    feed = {"image": image}
    peers = [partial(oracle.session(file).run, None, feed) for file in files]
    ours, *others = race([partial(model, image), *peers])
    theirs = min(others, key=statistics.median)
    ratio = statistics.median(a / b for a, b in zip(theirs, ours, strict=True))
    cells = [f"{statistics.median(each):.1f} ({min(each):.1f})" for each in (ours, theirs)]
    cells += [f"{ratio:.2f}", *(f"{figures[x] / 1e3:,.0f}" for x in ("code", "arena", "packed"))]
    return f"| {title} | {' | '.join(cells)} | {figures['seconds']:.0f} |"


def check_floats(file: Path, image: Array, isa: str) -> bool:
    (ours,) = compiled(file, "--isa", isa)[0](image)
    (theirs,) = oracle.session(file).run(None, {"image": image})
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    print(f"  {file.name}: within {error:.1e} of the largest logit")
    return error <= 1e-4


def check_codes(file: Path, image: Array, isa: str) -> bool:
    exposed, copy = oracle.with_every_layer(file), file.with_stem(f"{file.stem}-exposed")
    onnx.save(exposed, copy)
    layers = compiled(copy, "--isa", isa)[0](image)
    worst = {
        name: max(oracle.differences_by_layer(exposed, [image], layers, **how).values())
        for name, how in {
            "unoptimised": {"optimised": False},
            "exact": {"exact": True},
            "as raced": {},
        }.items()
    }
    (ours,) = compiled(file, "--isa", isa)[0](image)
    (theirs,) = oracle.session(file).run(None, {"image": image})
    is_same = np.array_equal(ours, layers[-1])
    print(
        f"  {file.name}: most codes off in {len(layers) - 1} layers: {worst}; top class "
        f"{ours.argmax()}, and the peer's {theirs.argmax()}; fused as unfused: {is_same}"
    )
    # Optimised, the peer can differ as much from its own unoptimised results, so that is the judge.
    return is_same and worst["unoptimised"] <= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="as export.py writes them")
    parser.add_argument("--isa", required=True)
    given = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime.__version__}, and {given.isa}")
    rows, agreed = [], []
    for folder in given.folders:
        title = folder.name.partition(".")[0] + ", seeded" * (folder / "seeded").exists()
        print(title)
        image = np.load(folder / "input.npy")
        floats = [folder / "f32.onnx", folder / "f32-torchscript.onnx"]
        codes = [folder / "int8-u8.onnx", folder / "int8-s8.onnx"]
        agreed += [check_floats(file, image, given.isa) for file in floats]
        agreed += [
            check_codes(x, image, given.isa) for x in (codes[0], folder / "int8-defaults.onnx")
        ]
        rows += [
            row(f"{title}, f32", floats, image, given.isa),
            row(f"{title}, int8", codes, image, given.isa),
        ]
    print("\n| Model | ms | Peer's ms | Ratio | Code, KB | Arena, KB | Packed, KB | Compiling, s |")
    print("|---" * 8 + "|", *rows, sep="\n")
    sys.exit(0 if all(agreed) else "some results disagree")


if __name__ == "__main__":
    main()
