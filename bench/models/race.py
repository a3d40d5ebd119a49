"""One model's race: compiling it, checking every runtime's results, and timing them in turns."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from entrant import Array, Course, Run
from opkiln.bindings.interface import ffi, open_library
from opkiln.network.runner import CompiledModel, as_input
from peers import peers_for, right_results

FEWEST_TURNS = 7
# Of the largest output. Quantized networks amplify a rounding that goes the other way.
LARGEST_DEPARTURE = 0.1
SPINNING_SECONDS = 0.06  # For so long, a runtime's idle threads may keep the cores busy.
WARMING_SECONDS = 0.01


@dataclass(frozen=True)
class Outcome:
    model: str
    threads: int
    code_bytes: int
    milliseconds: dict[str, float]  # Of opkiln and each peer.

    @property
    def best_peer(self) -> str:
        return min(
            (x for x in self.milliseconds if x != "opkiln"), key=self.milliseconds.__getitem__
        )

    @property
    def speed_up(self) -> float:
        return self.milliseconds[self.best_peer] / self.milliseconds["opkiln"]


def stored_inputs(model: Path) -> list[Array]:
    found: list[Array] = []
    while (file := model.with_suffix(f".input_{len(found)}.npy")).exists():
        found.append(np.load(file))
    return found


def shape_options(model: Path, inputs: list[Array]) -> list[str]:
    """The stored inputs fix the sizes that an ONNX file leaves open."""
    if model.suffix.lower() == ".tflite":
        return []
    graph = onnx.load(model, load_external_data=False).graph
    ports = [x.name for x in graph.input if all(x.name != y.name for y in graph.initializer)]
    shapes = {name: "x".join(map(str, x.shape)) for name, x in zip(ports, inputs, strict=False)}
    return [f"--input-shape={name}={shape}" for name, shape in shapes.items() if shape]


def random_input(shape: list[int], dtype: np.dtype[np.generic]) -> Array:
    """Wide integers may be indices or masks, so they are 0 or 1."""
    random = np.random.default_rng(1)
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(256 if dtype.name.endswith("int8") else 2, size=shape).astype(dtype)


def compiled(model: Path, folder: Path, options: list[str]) -> tuple[CompiledModel, int]:
    """With its bytes of code."""
    command = [sys.executable, "-m", "opkiln", "compile", "--name=net", f"--output={folder}"]
    done = subprocess.run(
        [*command, *options, "--", model], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return CompiledModel(folder), int(re.findall(r"(\d+) bytes +code", done.stdout)[0])


def thread_pool(folder: Path, threads: int) -> object:
    source, library = Path(__file__).with_name("pool.c"), folder / "pool.so"
    flags = ["-O2", "-fopenmp", "-shared", "-fPIC", f"-I{folder}"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
    return open_library(library, "const opkiln_context* context_with(int);").context_with(threads)


def departure_of(results: Sequence[Array], right: Sequence[Array]) -> float:
    shares = [
        np.abs(np.ravel(x) - np.ravel(y).astype(float)).max() / (np.abs(y.astype(float)).max() or 1)
        for x, y in zip(results, right, strict=True)
    ]
    return float(np.max(shares))


def time_in_turns(runs: dict[str, Run], seconds: float, threads: int) -> dict[str, float]:
    """All meet the same load that way. Each first has the caches and the cores to itself."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    deadline = time.perf_counter() + seconds
    while len(times["opkiln"]) < FEWEST_TURNS or time.perf_counter() < deadline:
        for name, run in runs.items():
            time.sleep(SPINNING_SECONDS * (threads > 1))
            warm = time.perf_counter() + WARMING_SECONDS
            while (start := time.perf_counter()) < warm:
                run()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: float(f"{1e3 * statistics.median(each):.4g}") for name, each in times.items()}


def race(model: Path, folder: Path, isa: str, threads: list[int], seconds: float) -> list[Outcome]:
    inputs = stored_inputs(model)
    options = [f"--isa={isa}", f"--workers={max(threads)}", *shape_options(model, inputs)]
    ours, code_bytes = compiled(model, folder, options)
    inputs = inputs or [random_input(x["shape"], np.dtype(x["dtype"])) for x in ours.inputs]
    named = {x["name"]: as_input(x, inputs[i]) for i, x in enumerate(ours.inputs)}
    outcomes = []
    for count in threads:
        course = Course(model, named, count, folder)
        context = thread_pool(folder, count) if count > 1 else ffi.NULL
        (first, set_up), *others = peers_for(model).items()
        runs = {"opkiln": ours.bound_to(*course.arrays, context=context), first: set_up(course)}
        right = right_results(course)
        if not (departure := departure_of(runs["opkiln"](), right)) <= LARGEST_DEPARTURE:
            sys.exit(f"{model}: opkiln is off by {departure:.2g} of the largest output")
        for name, set_up in others:
            try:
                if not departure_of((run := set_up(course))(), right) <= LARGEST_DEPARTURE:
                    raise ValueError("its results are wrong")
                runs[name] = run
            except ImportError:
                raise
            except Exception as fault:  # Each runtime has errors of its own.
                print(f"{model.name}: without {name}: {str(fault).strip():.100}", file=sys.stderr)
        times = time_in_turns(runs, seconds, count)
        outcomes.append(Outcome(model.stem, count, code_bytes, times))
    return outcomes
