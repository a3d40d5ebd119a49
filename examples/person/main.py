"""Builds firmware from a person detector, and shows it a picture under qemu."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from opkiln.network.weights_file import read_checked
from PIL import Image, ImageOps

MAKEFILE = Path(__file__).resolve().with_name("Makefile")


def picture_text(file: Path, shape: list[int]) -> str:
    """Such models take the whole picture, stretched, and a level of 0 as the lowest code."""
    _, height, width, channels = shape
    upright = ImageOps.exif_transpose(Image.open(file)).convert("L" if channels == 1 else "RGB")
    codes = np.asarray(upright.resize((width, height)), int).ravel() - 128
    return f"const signed char picture[] = {{{','.join(map(str, codes))}}};\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev person", description=__doc__)
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument("picture", type=Path, metavar="PICTURE")
    parser.add_argument("--cpu", choices=["cortex-m4", "cortex-m55"], default="cortex-m4")
    given = parser.parse_args()
    options = ["-o", given.folder, "--name", "person", "--sources"]
    subprocess.run([sys.executable, "-m", "opkiln", "compile", given.model, *options], check=True)

    ports = read_checked(given.folder / "person.weights")[1]
    inputs, outputs = ports["inputs"], ports["outputs"]
    shape = inputs[0]["shape"]
    is_picture = len(shape) == 4 and shape[0] == 1 and shape[3] in (1, 3)
    if not is_picture or [each["dtype"] for each in inputs + outputs] != ["int8", "int8"]:
        sys.exit("person: the model must take one int8 picture, and give int8 probabilities")
    (given.folder / "picture.c").write_text(picture_text(given.picture, shape))
    makefile = os.path.relpath(MAKEFILE, given.folder.resolve())
    subprocess.run(
        ["make", "-s", "-f", makefile, f"CPU={given.cpu}", "run"], cwd=given.folder, check=True
    )


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
    except OSError as fault:
        sys.exit(f"person: {fault}")
