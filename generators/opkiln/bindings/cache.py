"""The user's cache folder, and building into it through the `opkiln` command."""

import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from .. import library
from ..meson import TOOLCHAIN_VARIABLES
from ..refusal import Refusal


@functools.cache
def release_digest() -> str:
    """Of all that goes into a library. It changes with each edit of a checkout."""
    generator = [*library.PACKAGE.rglob("*.py"), *library.PACKAGE.rglob("*.in")]
    texts = [*sorted(library.subproject_files().values()), *map(Path.read_bytes, sorted(generator))]
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def cache_folder(title: str, *circumstances: object) -> Path:
    toolchain = [os.environ.get(each) for each in TOOLCHAIN_VARIABLES]
    key = ascii([release_digest(), os.uname().machine if os.name == "posix" else "", toolchain])
    digest = hashlib.sha256((key + ascii(circumstances)).encode()).hexdigest()[:20]
    root = os.environ.get("OPKILN_CACHE") or user_cache_path("opkiln", appauthor=False)
    return Path(root, "built", f"{title}-{digest}")


def run_command(*arguments: str | Path) -> None:
    """Its progress goes to `sys.stderr`. Builds into one folder take turns by themselves."""
    paths = os.pathsep.join(filter(None, [str(library.PACKAGE.parent), os.getenv("PYTHONPATH")]))
    said = []
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "opkiln", *arguments],
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as command:
        for line in command.stderr or []:
            said.append(line)
            if line.startswith(("[", "opkiln: building", "opkiln: waiting")):
                print(line, end="", file=sys.stderr, flush=True)
    if command.returncode != 0:
        faults = [
            x for x in said if not x.startswith(("[", " " * 15, "usage:", "opkiln: building"))
        ]
        raise Refusal("".join(faults).strip().removeprefix("opkiln: "))
