"""`opkiln run`."""

import io
from pathlib import Path

import numpy as np

from ...output import is_written_in_place, real_path, write_results
from ...refusal import Refusal
from ..ir.graph import Array
from ..runner import CompiledModel, read_array
from .layers import read_layers
from .timing import bench, layer_seconds, profile_text


def as_npy(array: Array) -> bytes:
    saved = io.BytesIO()
    np.save(saved, array)
    return saved.getvalue()


def run_model(
    model: CompiledModel, inputs: list[Path], outputs: list[Path], timed: bool, profiled: bool
) -> None:
    if not outputs and not timed and not profiled:
        raise Refusal("give -o OUTPUT.npy, --bench or --profile")
    files = [real_path(file) for file in outputs if file.is_file() or not is_written_in_place(file)]
    if len(outputs) not in (0, len(model.outputs)) or len(set(files)) != len(files):
        raise Refusal(f"the model has {len(model.outputs)} output(s); give each its own -o")
    table = read_layers(model.file.parent, model.name, model.header) if profiled else None
    arrays = [read_array(file) for file in inputs]
    write_results(list(zip(outputs, map(as_npy, model(*arrays)), strict=False)))
    if table:
        print(profile_text(table.layers, layer_seconds(model, table.layers, arrays)))
    if timed:
        print(bench(model, arrays))
