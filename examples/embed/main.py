"""Prints how alike in meaning sentences are, from a transformer that opkiln compiles."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from opkiln.network.runner import CompiledModel
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# A compiled model has one shape, so sentences are padded to the first of these that holds them.
LENGTHS = (32, 128, 512)
INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def download(file: str) -> str:
    try:
        return str(hf_hub_download(REPOSITORY, file))
    except OSError as fault:
        sys.exit(f"embed: {REPOSITORY} cannot be downloaded from Hugging Face: {fault}")


def tokenized(texts: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_file(download("tokenizer.json")).compile()
    try:
        return [
            tokenizer.encode(x.encode().decode(), padding=None, truncation=None).ids for x in texts
        ]
    except UnicodeError:
        sys.exit("embed: a text is not valid UTF-8")


def compiled_for(length: int, cache: Path) -> CompiledModel:
    """A later call finds the objects of an earlier one, and compiles nothing."""
    folder = cache / f"{length}-tokens"
    shapes = [f"--input-shape={name}=1x{length}" for name in INPUTS]
    command = ["compile", download("onnx/model.onnx"), "-o", str(folder), *shapes]
    done = subprocess.run(
        [sys.executable, "-m", "opkiln", *command], stdout=sys.stderr, check=False
    )
    if done.returncode != 0:
        sys.exit(1)
    return CompiledModel(folder)


def embedding(model: CompiledModel, tokens: list[int], length: int) -> NDArray[np.float32]:
    """The mean of the tokens' vectors, scaled to a norm of 1."""
    ids, mask, types = np.zeros((len(INPUTS), length), np.int64)
    ids[: len(tokens)], mask[: len(tokens)] = tokens, 1
    (vectors,) = model(ids, mask, types)
    total = vectors[0, : len(tokens)].sum(axis=0)
    return np.asarray(total / np.linalg.norm(total), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev embed", description=__doc__)
    parser.add_argument("texts", nargs="+", metavar="TEXT")
    parser.add_argument("--cache", type=Path, required=True)
    given = parser.parse_args()
    if len(given.texts) < 2:
        parser.error("give at least two texts to compare, each in quotes")
    sentences = tokenized(given.texts)
    if (longest := max(map(len, sentences))) > LENGTHS[-1]:
        sys.exit(f"embed: a text has {longest} tokens; the model takes {LENGTHS[-1]}")
    length = min(each for each in LENGTHS if each >= longest)
    model = compiled_for(length, given.cache)
    vectors = np.array([embedding(model, each, length) for each in sentences])

    print("   " + "".join(f"{i + 1:6}" for i in range(len(vectors))))
    for i, (cosines, text) in enumerate(zip(vectors @ vectors.T, given.texts, strict=True)):
        print(f"{i + 1:3}" + "".join(f"{each:6.2f}" for each in cosines), "", text)


if __name__ == "__main__":
    main()
