"""opkiln from Python. docs/python.md describes these names, and `opkiln.torch`.

The other modules serve the `opkiln` command, and are no public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .refusal import Refusal as Error

if TYPE_CHECKING:
    from .bindings.models import Model, compile, load
    from .bindings.operators import conv1x1, depthwise, local, relayout, rotate

__all__ = [
    "Error",
    "Model",
    "compile",
    "conv1x1",
    "depthwise",
    "load",
    "local",
    "relayout",
    "rotate",
]


def __getattr__(name: str) -> object:
    """On first use, because `opkiln generate` needs only the standard library."""
    if name not in __all__:
        raise AttributeError(f"module 'opkiln' has no attribute {name!r}")
    module = "models" if name in ("Model", "compile", "load") else "operators"
    globals()[name] = found = getattr(import_module(f".bindings.{module}", __name__), name)
    return found
