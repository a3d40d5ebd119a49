"""Where the C++ library is: bundled in the wheel, or around this package in a checkout."""

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent.parent


def version() -> str:
    return str(re.findall(r"\bversion: '(.*?)'", (ROOT / "meson.build").read_text("utf-8"))[0])


def cross_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted((ROOT / "packaging/cross").glob("*.ini"))}


def subproject_files() -> dict[str, bytes]:
    """What Meson reads of the library when it is a subproject."""
    patterns = [
        "meson*",
        "include/**/*",
        "packaging/gpu/**/*",
        "packaging/mp11/*",
    ]
    patterns += ["subprojects/*.wrap", "subprojects/packagefiles/**/*"]
    files = (file for pattern in patterns for file in ROOT.glob(pattern) if file.is_file())
    return {file.relative_to(ROOT).as_posix(): file.read_bytes() for file in files}
