"""The types of the C interface, read from its header, and loading a library that has it."""

import ctypes
import functools
import hashlib
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cffi import FFI

from ..library import ROOT
from ..refusal import Refusal

LIBRARY_SUFFIX = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")

ffi: Any = FFI()
ffi.cdef(re.sub(r"(?m)^#.*", "", (ROOT / "include/ops/c/types.h").read_text("utf-8")))
POINTER = ffi.typeof("void*")
first_loaded: dict[Path, bytes] = {}  # The digest of each path's first library.


def open_library(file: Path, declarations: str) -> Any:  # noqa: ANN401
    own: Any = FFI()
    own.include(ffi)
    own.cdef(declarations)
    file, data = file.resolve(), file.read_bytes()
    digest = hashlib.sha256(data).digest()
    with ExitStack() as stack:
        # For a path that it has loaded, the system gives the same library again, however old.
        if first_loaded.setdefault(file, digest) != digest:
            aside = tempfile.TemporaryDirectory(prefix="opkiln-", ignore_cleanup_errors=True)
            file = Path(stack.enter_context(aside), digest.hex() + LIBRARY_SUFFIX)
            file.write_bytes(data)
        try:  # By itself, cffi takes no path that is not UTF-8, and unloads what is still in use.
            return own.dlopen(pointer(ctypes.CDLL(str(file))._handle))
        except OSError as fault:
            raise Refusal(f"{fault}; was it compiled for this machine?") from None


def new(struct: str, **fields: object) -> Any:  # noqa: ANN401
    """One that starts with its size. It does not keep alive what its pointers point to."""
    return ffi.new(f"{struct}*", {"struct_size": ffi.sizeof(struct), **fields})


@functools.cache
def constant(name: str) -> int:
    """An enum's. cffi gives those only through a library, so it takes the C library."""
    return int(getattr(ffi.dlopen("ucrtbase" if sys.platform == "win32" else None), name))


def pointer(address: int) -> object:
    return ffi.cast(POINTER, address)


def call(function: Any, *arguments: object) -> None:  # noqa: ANN401
    """Other threads run meanwhile."""
    error = ffi.new("opkiln_error*")
    if code := function(*arguments, error):
        raise Refusal(ffi.string(error.message).decode() or f"it failed with error {code}")
