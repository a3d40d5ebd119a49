"""Where the C++ library is: bundled in the wheel, or around this package in a checkout."""

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent.parent


def version() -> str:
    return str(re.findall(r"\bversion: '(.*?)'", (ROOT / "meson.build").read_text("utf-8"))[0])


def cross_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted((ROOT / "cross").glob("*.ini"))}
