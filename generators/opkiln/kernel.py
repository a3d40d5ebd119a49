"""One kernel type, from the values that name it in a manifest."""

from dataclasses import dataclass

from .options import OPTIONS, Fixed
from .refusal import Refusal, choose, nearest, quoted
from .support import BACKENDS, LAYOUT_ALIASES, OPERATORS, Backend, Operator, Signature


def identifier(*words: str) -> str:
    """Of values as a manifest spells them, such as `u8->f32` and `cuda+cublas`."""
    return "_".join(words).replace("->", "_to_").replace(",", "_").replace("+", "_")


def backend_tag(name: str, instruction_sets: list[str]) -> str:
    if name == "cpu" and instruction_sets:
        return f"ops::cpu_with<{', '.join(f'ops::isa::{isa}' for isa in instruction_sets)}>"
    return BACKENDS[name].tag


@dataclass(frozen=True)
class Kernel:
    operator: Operator
    signature: Signature
    layouts: list[str]  # One, or the input's and the output's.
    backend_name: str
    options: list[Fixed]

    @property
    def backend(self) -> Backend:
        return BACKENDS[self.backend_name]

    @property
    def name(self) -> str:
        """Of its C++ alias, and of its shim."""
        words = [
            self.operator.name,
            str(self.signature),
            "->".join(self.layouts),
            self.backend_name,
        ]
        return identifier(*words, *(option.word for option in self.options))

    def cpp_type(self, instruction_sets: list[str]) -> str:
        return self.cpp_type_on(backend_tag(self.backend_name, instruction_sets))

    def cpp_type_on(self, backend: str) -> str:
        def spelt(names: list[str]) -> str:
            tags = ", ".join(f"ops::{name}" for name in names)
            return [tags, f"ops::from_to<{tags}>", f"ops::types<{tags}>"][len(names) - 1]

        dtypes = self.signature.dtypes[: 1 if self.signature.is_usual else None]
        arguments = [spelt(dtypes), spelt(self.layouts), backend]
        arguments += [option.tag for option in self.options]
        return f"ops::{self.operator.name}<{', '.join(arguments)}>"


def read_signature(operator: Operator, text: str) -> Signature:
    for each in operator.signatures:
        if text in (str(each), each.in_full):
            return each
    choices = [str(each) for each in operator.signatures]
    raise Refusal(f"{operator.name} has no dtype {quoted(text)}; {nearest(text, choices)}")


def read_layouts(operator: Operator, text: str) -> list[str]:
    parts = [LAYOUT_ALIASES.get(part, part) for part in text.split("->", maxsplit=1)]
    layouts = list(dict.fromkeys(parts))
    for layout in layouts:
        if layout not in operator.layouts:
            hint = nearest(layout, operator.layouts)
            raise Refusal(f"{operator.name} has no layout {quoted(layout)}; {hint}")
    if len(layouts) > 1 and not operator.converts_layout:
        raise Refusal(
            f"{operator.name} keeps its layout, so {quoted(text)} needs a relayout kernel; "
            f"the nearest is {quoted(layouts[0])}"
        )
    return layouts


def read_kernel(values: dict[str, str]) -> Kernel:
    """A rounding is dropped where the output is not quantized, so that it can go with a list."""
    operator = OPERATORS[choose("op", values["op"], OPERATORS)]
    signature = read_signature(operator, values["dtype"])
    layouts = read_layouts(operator, values["layout"])
    backend = choose("backend", values["backend"], BACKENDS)
    fixed = {key: option.read(key, values[key]) for key, option in OPTIONS.items() if key in values}
    for key in fixed:
        if key not in operator.options:
            raise Refusal(f"{operator.name} has no option {key}; {nearest(key, operator.options)}")

    mix, activations = f"{operator.name} in {signature}", signature.activations
    if not signature.roundings:
        fixed.pop("rounding", None)
    elif rounding := fixed.get("rounding"):
        mix, activations = f"{mix} with {rounding.value}", signature.roundings[rounding.value]
    if (activation := fixed.get("activation")) and activation.value not in activations:
        raise Refusal(
            f"{mix} has no activation {activation.value}; {nearest(activation.value, activations)}"
        )
    is_float = signature.dtypes[0] in ("f32", "f16", "bf16")
    if "winograd" in fixed and fixed["winograd"].value == "4" and not is_float:
        raise Refusal(f"{operator.name} in {signature} has no winograd 4; integers take 2")
    return Kernel(operator, signature, layouts, backend, list(fixed.values()))
