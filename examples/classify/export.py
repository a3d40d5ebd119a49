"""Downloads one of timm's ImageNet models, and writes classifier.onnx and settings.json."""

import json
import sys
from pathlib import Path

import timm
import torch


def export(name: str, folder: Path) -> None:
    if name not in timm.list_pretrained("*in1k"):
        sys.exit(f"classify: timm has no ImageNet-1k model {name!r}")
    try:
        model = timm.create_model(name, pretrained=True).eval()
    except OSError as fault:
        sys.exit(f"classify: {name} cannot be downloaded from Hugging Face: {fault}")
    config, labels = timm.data.resolve_model_data_config(model), timm.data.ImageNetInfo()
    folder.mkdir(parents=True, exist_ok=True)
    example = (torch.zeros(1, *config["input_size"]),)
    torch.onnx.export(model, example, folder / "classifier.onnx", dynamo=True, verbose=False)
    settings = {
        "height": config["input_size"][1],
        "width": config["input_size"][2],
        "crop": config["crop_pct"],
        "mean": [255 * each for each in config["mean"]],
        "deviation": [255 * each for each in config["std"]],
        "labels": [labels.index_to_description(i) for i in range(labels.num_classes())],
    }
    (folder / "settings.json").write_text(json.dumps(settings))


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
