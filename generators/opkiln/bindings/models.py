"""`opkiln.compile` and `opkiln.load`."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..manifest import name_like
from ..network.runner import CompiledModel
from ..refusal import Refusal, quoted
from .cache import cache_folder, run_command

FilePath = str | PathLike[str]
SWITCHES = ("fuse", "winograd", "pack", "messages")  # Those that have a --no- form.


class Model:
    """A compiled model. Any number of threads may call it at once.

    `inputs` and `outputs` give the `name`, `dtype` and `shape` of each array.
    """

    def __init__(self, folder: FilePath, name: str | None = None) -> None:
        self.folder = Path(folder)
        self._compiled = CompiledModel(self.folder, name)
        self.inputs, self.outputs = self._compiled.inputs, self._compiled.outputs

    def __call__(
        self, /, *arrays: ArrayLike, **named: ArrayLike
    ) -> NDArray[Any] | tuple[NDArray[Any], ...]:
        """Takes the inputs in order or by name. Gives a new array, or a tuple of several."""
        rest = [each["name"] for each in self.inputs[len(arrays) :]]
        if named and set(named) != set(rest):
            raise Refusal(f"the inputs to name are {quoted(rest)}, not {quoted(list(named))}")
        ordered = [*arrays, *(named[each] for each in rest if named)]
        results = self._compiled(*map(np.asarray, ordered))
        return results[0] if len(results) == 1 else tuple(results)


def load(folder: FilePath, name: str | None = None) -> Model:
    """Opens what `opkiln compile` wrote. `name` chooses among several models in the folder."""
    return Model(folder, name)


def option_texts(name: str, value: object) -> list[str]:
    option = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{option}"] if value else [f"--no-{option}"] * (name in SWITCHES)
    if isinstance(value, dict):
        shapes = {key: ",".join(map(str, each)) for key, each in value.items()}
        return [f"--{option}={key}={shape}" for key, shape in shapes.items()]
    if isinstance(value, list | tuple | np.ndarray):
        value = ",".join(map(str, value))
    return [] if value is None else [f"--{option}={value}"]


def compile(path: FilePath, output: FilePath | None = None, **options: object) -> Model:
    """Compiles an .onnx or a .tflite file into `output`, or else into the user's cache folder.

    The options are those of `opkiln compile`, as in `input_shape=(1, 3, 224, 224)`,
    `camera="nv12:1920x1080"` or `winograd=False`.
    """
    file, name = Path(path).absolute(), options.pop("name", None)
    texts = [text for option in options.items() for text in option_texts(*option)]
    # The command runs each time, since the file or its external data may have changed.
    folder = cache_folder("model", file, name, texts) if output is None else Path(output).absolute()
    run_command("compile", file, "-o", folder, *texts, *option_texts("name", name))
    return Model(folder, str(name or name_like(file.stem, "model")))
