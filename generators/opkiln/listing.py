"""The text of `opkiln list`."""

from collections.abc import Iterable
from textwrap import fill

from .options import OPTIONS
from .refusal import choose
from .support import INSTRUCTION_SETS, OPERATORS, Operator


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
            line("backend", operator.backends),
            line("options", operator.options),
        ]
    )


def listing(only: str | None) -> str:
    operators = [OPERATORS[choose("op", only.lower(), OPERATORS)]] if only else OPERATORS.values()
    used = {key for operator in operators for key in operator.options}
    shared = ["values", line("isa", INSTRUCTION_SETS)]
    shared += [line(key, [option.form]) for key, option in OPTIONS.items() if key in used]
    return "\n\n".join([*map(section, operators), "\n".join(shared)])
