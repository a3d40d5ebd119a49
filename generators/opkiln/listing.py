"""The text of `opkiln list`."""

from collections.abc import Iterable
from textwrap import fill

from .array_kernel import ARRAY_OPERATORS, REDUCTIONS, ArrayOperator
from .functions import FUNCTIONS
from .options import OPTIONS
from .read_expression import DTYPES
from .refusal import choose
from .support import BACKENDS, INSTRUCTION_SETS, OPERATORS, Operator


def line(key: str, values: Iterable[str]) -> str:
    start = f"  {key:<13}"
    return fill(
        "  ".join(values),
        width=100,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )


def section(operator: Operator) -> str:
    pairs = ["(or any FROM->TO)"] if operator.converts_layout else []
    return "\n".join(
        [
            operator.name,
            line("dtype", map(str, operator.signatures)),
            line("layout", operator.layouts + pairs),
            line("backend", BACKENDS),
            line("options", operator.options),
        ]
    )


def array_section(operator: ArrayOperator) -> str:
    dtypes = list(map(operator.short, operator.signatures or []))
    return "\n".join(
        [
            operator.name,
            line("dtype", dtypes or [*DTYPES, "(or any INPUTS->OUTPUT)"]),
            line("backend", BACKENDS),
            line("keys", [*operator.keys, "name"]),
        ]
    )


def listing(only: str | None) -> str:
    names = [*OPERATORS, *ARRAY_OPERATORS]
    names = [choose("op", only.lower(), names)] if only else names
    operators = [OPERATORS[name] for name in names if name in OPERATORS]
    on_arrays = [ARRAY_OPERATORS[name] for name in names if name in ARRAY_OPERATORS]
    used = {key for operator in operators for key in operator.options}
    shared = ["values", line("isa", INSTRUCTION_SETS)]
    shared += [line(key, [option.form]) for key, option in OPTIONS.items() if key in used]
    values = {
        "function": ["x0 to x15, numbers, and calls of:", *FUNCTIONS],
        "reduction": REDUCTIONS,
    }
    shared += [line(key, values[key]) for key in values if any(key in x.keys for x in on_arrays)]
    return "\n\n".join(
        [*map(section, operators), *map(array_section, on_arrays), "\n".join(shared)]
    )
