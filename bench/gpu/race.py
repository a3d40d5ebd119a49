"""Times the variants of one row, and prints a line of JSON for each. main.py starts it."""

import json
import statistics
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from operands import Candidate, Operands, require_close
from ours import our_candidates
from peers import peer_candidates
from workload import read_workloads


def microseconds(run: Callable[[], object]) -> float:
    """The median of up to five replays of a graph of four runs, so that no host time counts."""
    runs = 4
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(runs):
            run()
    times: list[float] = []
    while len(times) < 5 and sum(times) < 50_000:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / runs)
    return float(statistics.median(times))


def time_each(makers: Iterable[tuple[str, Callable[[], Candidate]]]) -> dict[str, float | str]:
    """A time, or why there is none."""
    times: dict[str, float | str] = {}
    for name, make in makers:
        try:
            candidate = make()
            require_close(candidate)
            times[name] = microseconds(candidate.run)
        except (RuntimeError, ArithmeticError) as fault:
            times[name] = str(fault).splitlines()[0]
    return times


def race(library: Path, workloads: Path, name: str) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    for work in read_workloads(workloads):
        if work.name != name:
            continue
        # All of cuDNN's engines, but only its ten likeliest where some take seconds.
        torch.backends.cudnn.benchmark_limit = 0 if work.window <= 7 else 10
        given = Operands(work)
        ours = time_each(our_candidates(library, given))
        peers = time_each(peer_candidates(given))
        print(json.dumps({"label": work.label, "ours": ours, "peers": peers}), flush=True)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("no device: PyTorch finds no GPU")
    torch.set_default_device("cuda")
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    print(json.dumps({"machine": f"{torch.cuda.get_device_name()}, {versions}"}), flush=True)
    race(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
