"""What exists. support.json is written by tests/build/support_table.cpp, from the C++ trait."""

import json
from dataclasses import dataclass

from .library import PACKAGE


@dataclass(frozen=True)
class Signature:
    src: str
    weights: str | None
    dst: str
    is_usual: bool  # Then its first dtype alone stands for it.
    activations: list[str]
    roundings: dict[str, list[str]]  # Each with the activations that it allows.

    @property
    def dtypes(self) -> list[str]:
        return [each for each in (self.src, self.weights, self.dst) if each]

    @property
    def in_full(self) -> str:
        return f"{','.join(self.dtypes[:-1])}->{self.dst}"

    def __str__(self) -> str:
        return self.src if self.is_usual else self.in_full


@dataclass(frozen=True)
class Operator:
    name: str
    signatures: list[Signature]
    layouts: list[str]
    converts_layout: bool
    options: list[str]
    header: str


@dataclass(frozen=True)
class Backend:
    tag: str
    header: str  # Under ops/backend/. {} is the operator's header.
    compiler: str = "cpp"
    suffix: str = ".cpp"


BACKENDS = {
    "cpu": Backend("ops::cpu", "cpu/{}"),
    "reference": Backend("ops::reference", "reference.hpp"),
    "cuda": Backend("ops::cuda", "cuda.hpp", "cuda", ".cu"),
    "cuda+cublas": Backend("ops::cuda_with<ops::cublas>", "cublas.hpp", "cublas", ".cu"),
    "cuda+cublas_tf32": Backend("ops::cuda_with<ops::cublas_tf32>", "cublas.hpp", "cublas", ".cu"),
    "hip": Backend("ops::hip", "hip.hpp", "hip", ".hip"),
}

_TABLE = json.loads((PACKAGE / "support.json").read_bytes())
OPERATORS = {
    name: Operator(
        name, **each | {"signatures": [Signature(**fields) for fields in each["signatures"]]}
    )
    for name, each in _TABLE["operators"].items()
}
INSTRUCTION_SETS: list[str] = _TABLE["instruction_sets"]
LAYOUT_ALIASES = {"nchw4": "nchw44", "nchw44_dot": "nchw44"}
