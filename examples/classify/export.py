"""Downloads a timm model from Hugging Face, and writes it as ONNX in f32 and in int8."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image, ImageOps


def load(name: str, seeded: bool = False) -> torch.nn.Module:
    torch.manual_seed(1)
    model = timm.create_model(name, pretrained=not seeded)
    if seeded:
        # Fresh batch norms let the signal fade, and some start with a weight of zero.
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
                torch.nn.init.normal_(layer.bias, 0, 0.3)
                layer.momentum = 1
        model.train()(torch.randn(8, 3, 224, 224))
    return model.eval()


def tensor_of(picture: Image.Image, name: str) -> NDArray[np.float32]:
    """Resized, cropped and normalised as the model was trained."""
    config = timm.data.resolve_data_config(timm.models.get_pretrained_cfg(name).to_dict())
    upright = ImageOps.exif_transpose(picture).convert("RGB")
    return np.asarray(timm.data.create_transform(**config)(upright)[None], np.float32)


def export(model: torch.nn.Module, file: Path, dynamo: bool = True) -> None:
    example = (torch.zeros(1, *model.pretrained_cfg["input_size"]),)
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model, example, file, dynamo=dynamo, verbose=False, **names)


def quantize(
    model: Path, file: Path, samples: list[NDArray[np.float32]], **options: object
) -> None:
    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        rest: Iterator[NDArray[np.float32]] = iter(samples)

        def get_next(self) -> dict[str, NDArray[np.float32]] | None:
            return next(({"image": sample} for sample in self.rest), None)

    quantization.quantize_static(model, file, Samples(), **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as mobilenetv2_100.ra_in1k")
    parser.add_argument("folder", type=Path)
    parser.add_argument("pictures", type=Path, nargs="+", help="to calibrate int8 with")
    given = parser.parse_args()
    folder = given.folder
    folder.mkdir(parents=True, exist_ok=True)

    samples = [tensor_of(Image.open(file), given.model) for file in given.pictures]
    np.save(folder / "input.npy", samples[0])
    (folder / "seeded").unlink(missing_ok=True)
    try:
        model = load(given.model)
    except OSError as fault:
        print(f"{given.model} gets seeded weights, since it cannot be downloaded: {fault}")
        model = load(given.model, seeded=True)
        (folder / "seeded").touch()
    export(model, folder / "f32.onnx")
    export(model, folder / "f32-torchscript.onnx", dynamo=False)
    samples += [sample[..., ::-1].copy() for sample in samples]
    source = folder / "f32-torchscript.onnx"
    quantize(source, folder / "int8-defaults.onnx", samples)
    for name, codes in (("u8", "QUInt8"), ("s8", "QInt8")):
        options = {"per_channel": True, "activation_type": quantization.QuantType[codes]}
        quantize(source, folder / f"int8-{name}.onnx", samples, **options)


if __name__ == "__main__":
    main()
