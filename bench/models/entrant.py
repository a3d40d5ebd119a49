"""What each runtime is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[], Sequence[Array]]


@dataclass(frozen=True)
class Course:
    model: Path
    inputs: dict[str, Array]  # In the model's order.
    threads: int
    folder: Path  # For what a runtime makes of the model.

    @property
    def arrays(self) -> list[Array]:
        return list(self.inputs.values())


class CannotRun(Exception):
    """The runtime has no way to take this model."""
