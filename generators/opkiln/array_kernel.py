"""One kernel on arrays, from the values that name it in a manifest."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from .expression import Arg, Expression, parts_of
from .kernel import backend_tag, identifier
from .read_expression import DTYPES, MOST_INPUTS, read_expression
from .refusal import Refusal, choose, nearest, quoted
from .support import BACKENDS, Backend

FLOATS = ["f32", "f16", "bf16"]
INDEX_REDUCTIONS = ["first_max", "last_max", "first_min", "last_min"]
REDUCTIONS = ["sum", "mean", "product", "max", "min", *INDEX_REDUCTIONS]


@dataclass(frozen=True)
class ArraySignature:
    inputs: tuple[str, ...]
    output: str

    def __str__(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"

    @property
    def cpp(self) -> str:
        return f"ops::{self.output}({', '.join(f'ops::{each}' for each in self.inputs)})"


def alike(dtypes: Iterable[str], inputs: int) -> list[ArraySignature]:
    return [ArraySignature((each,) * inputs, each) for each in dtypes]


@dataclass(frozen=True)
class ArrayOperator:
    name: str
    header: str
    # A bare dtype stands for the first that reads it. None where a function takes any.
    signatures: list[ArraySignature] | None
    keys: tuple[str, ...] = ()  # Besides those that all have.

    def usual(self, dtype: str) -> ArraySignature | None:
        return next((each for each in self.signatures or [] if each.inputs[0] == dtype), None)

    def short(self, signature: ArraySignature) -> str:
        first = signature.inputs[0]
        return first if self.usual(first) == signature else str(signature)


_LOOKUPS = [ArraySignature((x, i), x) for i in ("i64", "i32", "i8", "u8") for x in DTYPES]
_INTEGER_PRODUCTS = [ArraySignature((x, x), "i32") for x in ("i8", "u8", "i16")]
ARRAY_OPERATORS = {
    each.name: each
    for each in [
        ArrayOperator("map", "map.hpp", None, ("function",)),
        ArrayOperator("copy", "copy.hpp", alike(DTYPES, 1)),
        ArrayOperator("reduce", "reduce.hpp", None, ("function", "reduction")),
        ArrayOperator("gather", "gather.hpp", _LOOKUPS),
        ArrayOperator("resize", "resize.hpp", alike([*FLOATS, "i8", "u8"], 1)),
        *(
            ArrayOperator(f"{kind}_normalization", "normalization.hpp", alike(FLOATS, 3))
            for kind in ("layer", "group", "instance")
        ),
        ArrayOperator("batch_matmul", "batch_matmul.hpp", alike(FLOATS, 2) + _INTEGER_PRODUCTS),
        ArrayOperator("attention", "attention.hpp", alike(FLOATS, 3) + alike(FLOATS, 4)),
    ]
}


@dataclass(frozen=True)
class ArrayKernel:
    operator: ArrayOperator
    signature: ArraySignature
    backend_name: str
    function: Expression | None
    reduction: str | None
    given_name: str | None

    @property
    def backend(self) -> Backend:
        return BACKENDS[self.backend_name]

    @property
    def name(self) -> str:
        """Of its C++ alias, and of its shim. The operator's keeps it from being a keyword."""
        if self.given_name:
            return f"{self.operator.name}_{self.given_name}"
        if self.function is None:
            dtypes = self.operator.short(self.signature)
            return identifier(self.operator.name, dtypes, self.backend_name)
        digest = hashlib.sha256(f"{self.signature} {self.function}".encode()).hexdigest()[:10]
        what = self.reduction or str(getattr(self.function, "function", "of"))
        return identifier(
            self.operator.name, what, self.signature.output, self.backend_name, digest
        )

    @property
    def c_name(self) -> str:
        return self.given_name or self.name

    @property
    def summary(self) -> str:
        parts = [self.operator.name, self.reduction, self.function, self.signature]
        return " ".join(str(each) for each in [*parts, self.backend_name] if each is not None)

    def cpp_type(self, instruction_sets: list[str]) -> str:
        takes_signature = self.function is not None or self.operator.name == "gather"
        has_mask = self.operator.name == "attention" and len(self.signature.inputs) == 4
        arguments = [
            self.reduction and f"ops::reduction::{self.reduction}",
            self.function and self.function.cpp,
            self.signature.cpp if takes_signature else f"ops::{self.signature.inputs[0]}",
            backend_tag(self.backend_name, instruction_sets),
            "ops::with_mask" if has_mask else None,
        ]
        return f"ops::{self.operator.name}<{', '.join(each for each in arguments if each)}>"


def read_listed_signature(operator: ArrayOperator, text: str) -> ArraySignature:
    choices = {operator.short(each): each for each in operator.signatures or []}
    if found := choices.get(text) or {str(each): each for each in choices.values()}.get(text):
        return found
    raise Refusal(f"{operator.name} has no dtype {quoted(text)}; {nearest(text, choices)}")


def read_free_signature(text: str, function: Expression, reduction: str | None) -> ArraySignature:
    used = 1 + max((x.number for x in parts_of(function) if isinstance(x, Arg)), default=0)
    inputs, arrow, output = text.partition("->")
    if not arrow:
        dtype = choose("dtype", text, DTYPES)
        output = "i64" if reduction in INDEX_REDUCTIONS else dtype
    names = inputs.split(",") if arrow else [dtype] * (1 if reduction else used)
    most = 1 if reduction else MOST_INPUTS
    if len(names) > most:
        raise Refusal(f"dtype has {len(names)} inputs, but the limit is {most}")
    if used > len(names):
        raise Refusal(f"the function reads x{used - 1}, but there are {len(names)} input(s)")
    outputs = ["i64", "i32"] if reduction in INDEX_REDUCTIONS else DTYPES
    return ArraySignature(
        tuple(choose("dtype", each, DTYPES) for each in names),
        choose("output dtype", output, outputs),
    )


def read_array_kernel(values: dict[str, str]) -> ArrayKernel:
    operator = ARRAY_OPERATORS[values["op"]]
    for key in ("function", "reduction"):
        if key in values and key not in operator.keys:
            raise Refusal(f"{operator.name} has no {key}")
    if operator.keys and operator.keys[-1] not in values:
        raise Refusal(f"it lacks {operator.keys[-1]}")
    backend = choose("backend", values["backend"], BACKENDS)
    name = values.get("name")
    if name is not None and not re.fullmatch(r"(?=.{1,60}\Z)[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise Refusal(
            f"name is {quoted(name)}, but must be at most 60 letters, digits and single "
            "underscores that start with a letter"
        )
    if operator.signatures is not None:
        signature = read_listed_signature(operator, values["dtype"])
        return ArrayKernel(operator, signature, backend, None, None, name)
    function = read_expression(values.get("function", "x0"))
    reduction = values.get("reduction")
    if reduction is not None:
        choose("reduction", reduction, REDUCTIONS)
    signature = read_free_signature(values["dtype"], function, reduction)
    return ArrayKernel(operator, signature, backend, function, reduction, name)


def check_distinct(kernels: Iterable[ArrayKernel]) -> None:
    """One that is listed twice in the same way counts once."""
    by_name: dict[str, ArrayKernel] = {}
    by_type: dict[str, ArrayKernel] = {}
    for kernel in kernels:
        for name in (kernel.c_name, kernel.name):
            if by_name.setdefault(name, kernel).summary != kernel.summary:
                raise Refusal(f"two kernels have the name {quoted(name)}")
        if (other := by_type.setdefault(kernel.summary, kernel)).c_name != kernel.c_name:
            raise Refusal(f"{quoted(other.c_name)} and {quoted(kernel.c_name)} are the same kernel")
