"""Copies Mp11 alone out of this machine's Boost into a folder. Fails if there is no Boost."""

import os
import shutil
import sys
from pathlib import Path


def main(folder: Path) -> int:
    prefixes = [os.environ.get("BOOST_ROOT"), "/usr/local", "/opt/homebrew", "/usr"]
    for prefix in filter(None, prefixes):
        for boost in (Path(prefix, "include/boost"), Path(prefix, "boost")):
            if (boost / "mp11.hpp").is_file():
                shutil.copytree(boost / "mp11", folder / "boost/mp11", dirs_exist_ok=True)
                shutil.copy2(boost / "mp11.hpp", folder / "boost")
                return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
