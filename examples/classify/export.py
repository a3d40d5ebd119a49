"""A timm model from Hugging Face as an ONNX file, and a picture as its input."""

from pathlib import Path

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps


def load(name: str) -> torch.nn.Module:
    return timm.create_model(name, pretrained=True).eval()


def tensor_of(picture: Image.Image, name: str) -> NDArray[np.float32]:
    """Resized, cropped and normalised as the model was trained."""
    config = timm.data.resolve_data_config(timm.models.get_pretrained_cfg(name).to_dict())
    upright = ImageOps.exif_transpose(picture).convert("RGB")
    return np.asarray(timm.data.create_transform(**config)(upright)[None], np.float32)


def export(model: torch.nn.Module, file: Path) -> None:
    example = (torch.zeros(1, *model.pretrained_cfg["input_size"]),)
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model, example, file, dynamo=True, verbose=False, **names)
