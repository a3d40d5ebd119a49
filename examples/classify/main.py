"""Prints the five likeliest ImageNet labels of a picture, from a model that opkiln compiles."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import timm
from export import export, load, tensor_of
from PIL import Image


def opkiln(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "opkiln", *arguments]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev classify", description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--model", default="resnet18.a1_in1k", help="one of timm's, on ImageNet-1k")
    parser.add_argument("--cache", type=Path, required=True)
    given = parser.parse_args()
    if given.model not in timm.list_pretrained("*in1k"):
        sys.exit(f"classify: timm has no ImageNet-1k model {given.model!r}")
    try:
        image = tensor_of(Image.open(given.image), given.model)
    except (OSError, Image.DecompressionBombError) as fault:
        sys.exit(f"classify: {given.image} cannot be read: {fault}")

    folder = given.cache / given.model
    if not (folder / "exported").exists():
        try:
            model = load(given.model)
        except OSError as fault:
            sys.exit(f"classify: {given.model} cannot be downloaded from Hugging Face: {fault}")
        folder.mkdir(parents=True, exist_ok=True)
        export(model, folder / "classifier.onnx")
        (folder / "exported").touch()
    opkiln("compile", folder / "classifier.onnx", "-o", folder)
    np.save(folder / "image.npy", image)
    opkiln("run", folder, folder / "image.npy", "-o", folder / "logits.npy")

    logits = np.load(folder / "logits.npy")[0]
    odds = np.exp(logits - logits.max())
    labels = timm.data.ImageNetInfo("imagenet-1k")
    for index in np.argsort(-logits)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels.index_to_description(int(index))}")


if __name__ == "__main__":
    main()
